/** The anywidget module of wixlib.notebook.DrawingWidget. It has no static import, because it is loaded from a string. */
/** @import {Board, Box} from "./types.js" */
/** @typedef {{revision: number, columns: string[], x: string, y: string, board: Board, drawing_count: number, message: string}} WidgetScreen */
/**
 * @typedef {object} WidgetModel
 * @property {(name: string) => any} get
 * @property {(message: object) => void} send
 * @property {(event: string, listener: (message: any) => void) => void} on
 */

/** Return a function that gives a file's blob URL, with its imports rewritten likewise. @param {Record<string, string>} sources */
function createUrlResolver(sources) {
  /** @type {Record<string, string>} */
  const urls = {};
  /** @param {string} fileName @returns {string} */
  const getUrl = (fileName) => {
    if (urls[fileName]) return urls[fileName];
    const source = sources[fileName].replace(/^(import .+ from )"\.\/(.+)"/gm, (_, prefix, name) => `${prefix}"${getUrl(name)}"`);
    const type = fileName.endsWith(".css") ? "text/css" : "text/javascript";
    return (urls[fileName] = URL.createObjectURL(new Blob([source], { type })));
  };
  return getUrl;
}

/** Return a function that sends a request to the kernel and resolves with its result. @param {WidgetModel} model */
function createKernelClient(model) {
  /** @type {Map<number, (response: {result?: any, error?: string}) => void>} */
  const pending = new Map();
  model.on("msg:custom", (response) => pending.get(response.id)?.(response));
  /** @param {object} request @returns {Promise<any>} */
  return (request) =>
    new Promise((resolve, reject) => {
      const id = Math.random(); // every view of the widget receives every response
      pending.set(id, ({ result, error }) => {
        pending.delete(id);
        return error ? reject(new Error(error)) : resolve(result);
      });
      model.send({ id, ...request });
    });
}

/** @param {{model: WidgetModel, el: HTMLElement}} context */
async function render({ model, el }) {
  const getUrl = createUrlResolver(model.get("sources"));
  /** @type {typeof import("./embed.js")} */
  const { mountEditor } = await import(getUrl("embed.js"));
  /** @type {typeof import("./dom.js")} */
  const { createElement, getPart, onClick, setEnabled } = await import(getUrl("dom.js"));
  const callKernel = createKernelClient(model);
  const host = el.appendChild(createElement("div", ""));
  host.dataset.lmSuppressShortcuts = "true"; // otherwise JupyterLab takes the editor's keys as its own commands
  /** Unsubmitted boxes by pair of columns. @type {Map<string, Box[]>} */
  const drafts = new Map();
  let controller = new AbortController();

  async function showScreen() {
    /** @type {WidgetScreen} */
    const { revision, columns, x, y, board, drawing_count: drawingCount, message } = model.get("screen");
    controller.abort();
    const { signal } = (controller = new AbortController());
    const pairKey = JSON.stringify([x, y]);
    /** @param {Box[]} boxes */
    const fetchScore = (boxes) => callKernel({ revision, action: "score", boxes });
    const editor = await mountEditor(host, board, { boxes: drafts.get(pairKey), fetchScore, signal }, getUrl);
    const saveDraft = () => drafts.set(pairKey, editor.drawing.committedBoxes);
    /** @param {object} request */
    const runAction = (request) =>
      callKernel({ revision, ...request }).catch((error) => {
        if (signal.aborted) return;
        saveDraft();
        editor.showMessage(error.message);
      });
    editor.setActions({ submit: "Keep this drawing", skip: "Suggest another pair" });
    editor.addEventListener("edit", saveDraft);
    editor.addEventListener("skip", () => runAction({ action: "skip" }));
    editor.addEventListener("submit", () => {
      drafts.delete(pairKey);
      runAction({ action: "submit", boxes: editor.drawing.committedBoxes });
    });

    const selects = [x, y].map((selected) => {
      const select = document.createElement("select");
      select.append(...columns.map((name) => new Option(name, name, false, name === selected)));
      select.addEventListener("change", () => runAction({ action: "select", x: selects[0].value, y: selects[1].value }));
      return select;
    });
    const removeButton = createElement("button", "button ghost", "Remove the last");
    setEnabled(removeButton, drawingCount > 0);
    onClick(removeButton, () => runAction({ action: "remove" }));
    const labels = ["Across", "Up"].map((text, index) => createElement("label", "", `${text} `, selects[index]));
    getPart(editor.root, "heading").after(createElement("div", "pair-bar", ...labels, `Drawings kept: ${drawingCount}`, removeButton));
    if (message) getPart(editor.root, "subheading").textContent = message;
  }

  model.on("change:screen", showScreen);
  await showScreen();
  return () => controller.abort();
}

export default { render };
