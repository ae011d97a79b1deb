/** The task screen: an editor with autosave, and buttons to submit or give up. */
/** @import {Screen, Task} from "./types.js" */
/** @import {Editor} from "./editor.js" */
import { ApiError, callApi, retryRequest } from "./api.js";
import { Autosave } from "./autosave.js";
import { getPart, setEnabled, setText } from "./dom.js";
import { Telemetry } from "./telemetry.js";

export const MERGED_MESSAGE = "You also drew in another tab. The boxes from both tabs are shown.";
const PENDING_MESSAGE = "Not sent yet. It will be sent when the connection is back, unless you change your drawing.";
const PENDING_DELAY_MS = 1500;

/**
 * @param {Editor} editor @param {Task} task @param {AbortSignal} signal
 * @param {(sendRequest: () => Promise<Screen>) => void} navigate
 */
export function showTask(editor, task, signal, navigate) {
  const { root, drawing } = editor;
  const telemetry = new Telemetry(editor, task.telemetry, signal);
  const autosave = new Autosave(task, telemetry, signal, (error) => navigate(() => Promise.reject(error)));
  /** Aborts a submission or a skip that has had no response. @type {AbortController | null} */
  let closeController = null;
  const cancelClose = () => {
    closeController?.abort();
    closeController = null;
  };
  signal.addEventListener("abort", cancelClose);
  editor.addEventListener("edit", () => {
    cancelClose();
    autosave.enqueueEdit(drawing.boxes);
  });
  autosave.addEventListener("merge", () => {
    cancelClose();
    editor.loadBoxes(autosave.boxes);
    editor.showMessage(MERGED_MESSAGE);
  });
  const renderSaveStatus = () => {
    const status = autosave.isSaved ? "Saved" : "Saving…";
    setText(getPart(root, "save-status"), drawing.isCommitted ? (autosave.revision ? status : "") : "Editing…");
  };
  autosave.addEventListener("change", renderSaveStatus);
  drawing.addEventListener("change", renderSaveStatus);

  /** The editor stays usable meanwhile, and a refusal leaves it as it is. @param {string} action */
  const closeTask = async (action) => {
    cancelClose();
    const { signal: closeSignal } = (closeController = new AbortController());
    const timeoutId = setTimeout(() => closeSignal.aborted || editor.showMessage(PENDING_MESSAGE), PENDING_DELAY_MS);
    const sendRequest = () =>
      callApi("POST", `tasks/${task.id}/${action}/`, { revision: autosave.revision, seconds: autosave.timer.readSeconds(), telemetry });
    try {
      if (!autosave.isSaved) await autosave.flush();
      const screen = await retryRequest(sendRequest, closeSignal);
      if (!signal.aborted) navigate(async () => screen);
    } catch (error) {
      if (closeSignal.aborted) return;
      if (!(error instanceof ApiError)) throw error;
      editor.showMessage(error.message);
      autosave.save(); // detects whether another tab has changed or finished the task
    } finally {
      clearTimeout(timeoutId);
    }
  };
  editor.addEventListener("submit", () => closeTask("submit"));
  editor.addEventListener("skip", () => closeTask("give-up"));

  const canSkipAt = performance.now() + task.wait_seconds * 1000;
  const updateSkipButton = () => {
    const remainingSeconds = Math.ceil((canSkipAt - performance.now()) / 1000);
    const remainingEdits = task.effort_edits - autosave.revision;
    const requirements = [];
    if (remainingSeconds > 0) requirements.push(`${remainingSeconds}\u00a0s`);
    if (remainingEdits > 0) requirements.push(`${remainingEdits} more ${remainingEdits === 1 ? "try" : "tries"}`);
    const condition = requirements.length ? `after ${requirements.join(" and ")}` : "this plot";
    editor.setActions({ skip: `Stuck? ${task.can_swap ? "Swap" : "Skip"} ${condition}` });
    setEnabled(getPart(root, "skip"), requirements.length === 0);
  };
  const intervalId = setInterval(updateSkipButton, 500);
  signal.addEventListener("abort", () => clearInterval(intervalId));
  autosave.addEventListener("change", updateSkipButton);
  updateSkipButton();
}
