/** The Draw tab: the shared editor, with the researcher API as its transport. */
/** @import {Board, Box} from "../drawing/types.js" */
/** @import {Plot} from "../drawing/plot.js" */
/** @typedef {{method: string, url: string, body: object}} ApiRequest */
/**
 * @typedef {object} Options
 * @property {Board & {errors: number[]}} board
 * @property {object} plot identifies the plot in a request
 * @property {ApiRequest} save
 * @property {string} score_url
 * @property {Box[]} boxes
 * @property {number} accuracy on the validation rows
 * @property {number[][]} version the id and revision of each saved drawing
 */
import { createSvg, getPart, setText } from "../drawing/dom.js";
import { mountEditor } from "../drawing/embed.js";

const ERROR_RADIUS = 9;

const host = /** @type {HTMLElement} */ (document.getElementById("editor"));
/** @type {Options} */
const options = JSON.parse(document.getElementById("editor-options")?.textContent ?? "");

/** @param {ApiRequest} request @param {Box[]} boxes */
async function sendBoxes({ method, url, body }, boxes) {
  const headers = { "Content-Type": "application/json", "X-CSRFToken": host.dataset.csrfToken ?? "" };
  const response = await fetch(url, { method, headers, body: JSON.stringify({ ...body, boxes }) }).catch(() => null);
  const result = await response?.json().catch(() => null);
  if (!response?.ok) throw new Error(result?.error?.message ?? "The server did not respond. Your boxes are kept: try again.");
  return result;
}

/** Circle the misclassified points. @param {Plot} plot @param {number[]} indices */
function markErrors(plot, indices) {
  const layer = createSvg("g", { class: "plot-errors", fill: "none", stroke: "var(--plot-foreground)", "stroke-width": 1.5 });
  plot.overlay.before(layer);
  const render = () => {
    const points = indices.map((index) => plot.view.points[index]);
    layer.replaceChildren(...points.map(([x, y]) => createSvg("circle", { cx: plot.frame.toPixelX(x), cy: plot.frame.toPixelY(y), r: ERROR_RADIUS })));
  };
  plot.addEventListener("layout", render);
  render();
}

/** Show the accuracy from before the last change of the drawings, if this tab saw it. */
function showPreviousAccuracy() {
  const [key, version] = [`accuracy ${location.pathname}`, JSON.stringify(options.version)];
  const stored = JSON.parse(sessionStorage.getItem(key) ?? "{}");
  const previous = stored.version === version ? stored.previous : stored.accuracy;
  sessionStorage.setItem(key, JSON.stringify({ version, accuracy: options.accuracy, previous }));
  const element = /** @type {HTMLElement} */ (document.getElementById("previous-accuracy"));
  if (previous !== undefined && options.version.length) element.textContent = `was ${(100 * previous).toFixed(1)}%`;
}

showPreviousAccuracy();
// Unsaved boxes survive a change of plot and a reload.
const draftKey = `draft ${location.pathname} ${JSON.stringify(options.plot)}`;
const editor = await mountEditor(host, options.board, {
  boxes: JSON.parse(sessionStorage.getItem(draftKey) ?? "null") ?? options.boxes,
  fetchScore: (boxes) => sendBoxes({ method: "POST", url: options.score_url, body: options.plot }, boxes),
  signal: new AbortController().signal,
});
const isErrorsOnly = new URLSearchParams(location.search).get("errors_only");
if (!isErrorsOnly) markErrors(editor.plot, options.board.errors);
const subheading = options.board.plot.points.length ? "Drag to draw a box. Each box becomes a rule of your scorecard." : "The scorecard makes no error on this plot's rows.";
setText(getPart(editor.root, "subheading"), subheading);
editor.setActions({ submit: "Save this drawing" });
editor.addEventListener("score", () => {
  if (editor.liveScore.passes) setText(getPart(editor.root, "score-message"), "On the rows that you draw on. Save to see the validation score.");
});
editor.addEventListener("edit", () => sessionStorage.setItem(draftKey, JSON.stringify(editor.drawing.committedBoxes)));
editor.addEventListener("submit", async () => {
  if (host.inert) return;
  host.inert = true; // prevents a double submission
  try {
    await sendBoxes(options.save, editor.drawing.committedBoxes);
    sessionStorage.removeItem(draftKey);
    location.assign(location.pathname);
  } catch (error) {
    host.inert = false;
    editor.showMessage(/** @type {Error} */ (error).message);
  }
});
document.getElementById("cancel-edit")?.addEventListener("click", () => sessionStorage.removeItem(draftKey));
