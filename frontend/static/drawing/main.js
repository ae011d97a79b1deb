/** The entry point of the task page. It renders whichever screen the server returns. */
/** @import {Board, Box, Ending, Screen, Task} from "./types.js" */
import { ApiError, callApi, fetchScreen, retryRequest } from "./api.js";
import { flushStoredQueues } from "./autosave.js";
import { cloneTemplate, getPart, onClick } from "./dom.js";
import { Editor } from "./editor.js";
import { createMarker } from "./markers.js";
import { showPractice } from "./practice.js";
import { MERGED_MESSAGE, showTask } from "./task.js";

const CONFETTI_COUNT = 12;

const container = getPart(document, "screen");
let screenController = new AbortController();
let isNavigating = false;

/**
 * Show the screen that a request returns. On an ApiError, show the current screen with its message.
 * @param {() => Promise<Screen>} sendRequest
 */
async function navigate(sendRequest, message = "") {
  if (isNavigating) return;
  isNavigating = true;
  try {
    const screen = await retryRequest(sendRequest).catch((error) => {
      message = error.message;
      return retryRequest(fetchScreen);
    });
    isNavigating = false;
    showScreen(screen);
    getPart(container, "message")?.replaceChildren(message);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    location.reload(); // the token is no longer valid, and the server renders the error page
  }
}

/** @param {Screen} screen */
function showScreen(screen) {
  screenController.abort();
  screenController = new AbortController();
  showProgress(screen);
  if (screen.stage === "questionnaire") location.reload(); // the server renders that page
  else if (screen.ending) showEnding(screen.ending, screen.stage === "finished");
  else if (screen.board) showEditor(screen.board, screen.task, screenController.signal);
  const result = getPart(container, "bonus-result");
  if (result && screen.bonus_result) {
    result.hidden = false;
    result.textContent = screen.bonus_result.message;
    result.classList.toggle("earned", screen.bonus_result.earned);
  }
  scrollTo(0, 0);
}

/** @param {Board} board @param {Task | null} task null for the practice @param {AbortSignal} signal */
function showEditor(board, task, signal) {
  /** @param {Box[]} boxes */
  const fetchScore = (boxes) => callApi("POST", task ? `tasks/${task.id}/score/` : "practice/score/", { boxes });
  const editor = new Editor(container, board, { boxes: task?.boxes, bonus: task?.bonus, fetchScore, signal });
  editor.plot.element.focus({ preventScroll: true });
  if (task) return showTask(editor, task, signal, navigate);
  showPractice(editor, board);
  for (const action of ["submit", "skip"]) editor.addEventListener(action, () => navigate(() => callApi("POST", "begin/")));
}

/** @param {Screen} screen */
function showProgress({ stage, done, plots }) {
  const text = { practice: "Practice", drawing: `Plot ${done + 1} of ${plots}`, finished: "All done" }[stage] ?? "";
  getPart(document, "progress").textContent = text;
  document.title = text ? `${text} · Wixlib` : "Wixlib";
  const steps = Array.from({ length: plots }, (_, index) => {
    const step = cloneTemplate("progress-step");
    step.classList.toggle("done", index < done);
    step.classList.toggle("current", index === done && stage === "drawing");
    return step;
  });
  getPart(document, "progress-steps").replaceChildren(...steps);
}

/** @param {Ending} ending @param {boolean} isFinished false if consent was declined */
function showEnding({ code, instructions, redirect_url: redirectUrl }, isFinished) {
  const root = cloneTemplate(isFinished ? "finished" : "declined");
  getPart(root, "confetti")?.prepend(...Array.from({ length: CONFETTI_COUNT }, (_, index) => createMarker(index % 2)));
  getPart(root, "instructions").textContent = instructions;
  if (redirectUrl) getPart(root, "continue").setAttribute("href", redirectUrl);
  else getPart(root, "continue").remove();
  if (code) {
    getPart(root, "code").textContent = code;
    onClick(getPart(root, "copy"), () => copyCode(getPart(root, "code"), getPart(root, "copy-status")));
  } else {
    getPart(root, "code-panel")?.remove();
  }
  container.replaceChildren(root);
  getPart(root, "heading").focus();
}

/** @param {HTMLElement} code @param {HTMLElement} status */
async function copyCode(code, status) {
  getSelection()?.selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent ?? "");
    status.textContent = "Copied.";
  } catch {
    // navigator.clipboard is undefined without HTTPS.
    status.textContent = document.execCommand("copy") ? "Copied." : "The code is selected: copy it now.";
  }
}

const helpDialog = /** @type {HTMLDialogElement} */ (getPart(document, "help"));
onClick(getPart(document, "open-help"), () => helpDialog.showModal());

await navigate(fetchScreen, (await flushStoredQueues()) ? MERGED_MESSAGE : "");
