/** Saves a task's edits and active time. Unacknowledged edits stay in localStorage, in case the page closes. */
/** @import {Box, Screen, Task} from "./types.js" */
/** @import {Telemetry} from "./telemetry.js" */
/**
 * @typedef {object} EditQueue
 * @property {number} task
 * @property {string} editor
 * @property {number} base the revision that `edits` follow
 * @property {Box[]} [baseBoxes] the drawing at `base`; absent in a queue that 0.1.0 stored
 * @property {{seconds: number, boxes: Box[]}[]} edits
 */
import { ApiError, callApi, fetchScreen, retryRequest, visitToken } from "./api.js";
import { areBoxesEqual, mergeBoxes } from "./geometry.js";

const STORAGE_PREFIX = `wixlib-1-${visitToken.slice(-12)}-`; // 1 is the version of the EditQueue format
const MAX_EDITS_PER_REQUEST = 20;
const BATCH_DELAY_MS = 1000;
const HEARTBEAT_INTERVAL_MS = 15_000;
const IDLE_TIMEOUT_MS = 60_000;

/** Counts time while the page is visible, up to IDLE_TIMEOUT_MS after the last input. */
class ActivityTimer {
  #seconds;
  #lastReadAt = performance.now();
  #lastInputAt = performance.now();
  #isVisible = !document.hidden;

  /** @param {number} initialSeconds @param {AbortSignal} signal */
  constructor(initialSeconds, signal) {
    this.#seconds = initialSeconds;
    const onActivity = () => {
      this.readSeconds();
      this.#lastInputAt = this.#lastReadAt;
      this.#isVisible = !document.hidden;
    };
    for (const type of ["pointerdown", "pointermove", "keydown", "visibilitychange"]) {
      document.addEventListener(type, onActivity, { signal, passive: true });
    }
  }

  readSeconds() {
    const now = performance.now();
    const activeUntil = Math.min(now, this.#lastInputAt + IDLE_TIMEOUT_MS);
    if (this.#isVisible) this.#seconds += Math.max(0, activeUntil - this.#lastReadAt) / 1000;
    this.#lastReadAt = now;
    return Math.round(this.#seconds * 10) / 10;
  }
}

/** Dispatches "change" when an edit is queued or the queue is flushed, and "merge" after a conflict with another tab. */
export class Autosave extends EventTarget {
  #lastFlush = Promise.resolve();
  #timeoutId = 0;
  #isStored = true;
  #reportedSeconds;

  /** @param {Task} task @param {Telemetry} telemetry @param {AbortSignal} signal @param {(error: unknown) => void} onError */
  constructor(task, telemetry, signal, onError) {
    super();
    this.telemetry = telemetry;
    this.queue = createQueue(task);
    this.timer = new ActivityTimer(task.seconds, signal);
    this.#reportedSeconds = task.seconds;
    this.save = () => signal.aborted || this.flush().catch((error) => signal.aborted || onError(error));

    // A save without edits reports the time, prevents expiry, and detects edits from other tabs.
    const sendHeartbeat = () => this.timer.readSeconds() > this.#reportedSeconds && this.save();
    const intervalId = setInterval(sendHeartbeat, HEARTBEAT_INTERVAL_MS);
    signal.addEventListener("abort", () => clearInterval(intervalId));
    addEventListener("focus", this.save, { signal });
    document.addEventListener("visibilitychange", () => (document.hidden ? this.#saveOnHide() : this.save()), { signal });
    addEventListener("beforeunload", (event) => this.#mayLoseEdits && event.preventDefault(), { signal });
  }

  get revision() {
    return this.queue.base + this.queue.edits.length;
  }

  get boxes() {
    return getLastBoxes(this.queue);
  }

  get isSaved() {
    return this.queue.edits.length === 0;
  }

  get #mayLoseEdits() {
    return !this.isSaved && !this.#isStored && document.body.classList.contains("offline");
  }

  /** @param {Box[]} boxes */
  enqueueEdit(boxes) {
    this.queue.edits.push({ seconds: this.timer.readSeconds(), boxes });
    this.#isStored = storeQueue(this.queue);
    this.#timeoutId ||= setTimeout(this.save, BATCH_DELAY_MS);
    this.dispatchEvent(new Event("change"));
  }

  /** Resolves when the server has acknowledged every edit. There is no timeout. */
  flush() {
    clearTimeout(this.#timeoutId);
    this.#timeoutId = 0;
    this.#lastFlush = this.#lastFlush.then(async () => {
      do {
        try {
          await retryRequest(() => sendEdits(this.queue, (this.#reportedSeconds = this.timer.readSeconds()), this.telemetry));
        } catch (error) {
          this.queue = rebaseQueue(this.queue, await retryRequest(fetchScreen), error);
          this.dispatchEvent(new Event("merge"));
        }
      } while (!this.isSaved);
      this.dispatchEvent(new Event("change"));
    });
    return this.#lastFlush;
  }

  #saveOnHide() {
    // A keepalive request continues after the page closes. If it fails, the next save resends its edits.
    sendEdits(this.queue, this.timer.readSeconds(), this.telemetry, true).catch(() => {});
  }
}

/** @param {Task} task @returns {EditQueue} */
function createQueue({ id, revision, boxes }) {
  const editor = crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
  return { task: id, editor, base: revision, baseBoxes: boxes, edits: [] };
}

/** @param {EditQueue} queue */
const getLastBoxes = (queue) => queue.edits.at(-1)?.boxes ?? queue.baseBoxes ?? [];

/**
 * Replace a rejected queue with one that merges its drawing into the saved one. Throw `error` if the cause was no conflict.
 * The new queue has a new editor ID, because another tab may hold a copy of the old one.
 * @param {EditQueue} queue @param {Screen} screen @param {unknown} error
 */
function rebaseQueue(queue, { task, board }, error) {
  storeQueue({ ...queue, edits: [] });
  if (!board || task?.id !== queue.task || task.revision === queue.base) throw error;
  const rebased = createQueue(task);
  const boxes = mergeBoxes(queue.baseBoxes ?? [], getLastBoxes(queue), task.boxes).slice(0, board.max_boxes);
  if (!areBoxesEqual(boxes, task.boxes)) rebased.edits.push({ seconds: queue.edits.at(-1)?.seconds ?? 0, boxes });
  storeQueue(rebased);
  return rebased;
}

/**
 * Send the oldest edits, and dequeue them once acknowledged.
 * @param {EditQueue} queue @param {number} seconds @param {Telemetry} [telemetry]
 */
async function sendEdits(queue, seconds, telemetry, keepalive = false) {
  const { task, editor, base } = queue;
  const edits = queue.edits.slice(0, MAX_EDITS_PER_REQUEST);
  await callApi("PUT", `tasks/${task}/drawing/`, { editor, base, edits, seconds, telemetry }, keepalive);
  const savedCount = base + edits.length - queue.base; // a concurrent request may have dequeued some
  if (savedCount <= 0) return;
  queue.baseBoxes = queue.edits.splice(0, savedCount).at(-1)?.boxes;
  queue.base += savedCount;
  storeQueue(queue);
}

/** Return false if localStorage is blocked or full. @param {EditQueue} queue */
function storeQueue(queue) {
  try {
    if (queue.edits.length) localStorage.setItem(STORAGE_PREFIX + queue.editor, JSON.stringify(queue));
    else localStorage.removeItem(STORAGE_PREFIX + queue.editor);
    return true;
  } catch {
    return false;
  }
}

/** @returns {EditQueue[]} */
function loadQueues() {
  try {
    return Object.entries(localStorage).flatMap(([key, json]) => (key.startsWith(STORAGE_PREFIX) ? [JSON.parse(json)] : []));
  } catch {
    return [];
  }
}

/** Send the queues that other page loads stored. Return whether any had to be merged. */
export async function flushStoredQueues() {
  let hasMerged = false;
  for (let queue of loadQueues()) {
    try {
      while (queue.edits.length) {
        await retryRequest(() => sendEdits(queue, queue.edits.at(-1)?.seconds ?? 0)).catch(async (error) => {
          queue = rebaseQueue(queue, await retryRequest(fetchScreen), error);
          hasMerged = true;
        });
      }
    } catch (error) {
      if (!(error instanceof ApiError)) throw error; // otherwise its task is closed
    }
  }
  return hasMerged;
}
