/** The live score: throttled requests, the accuracy and coverage gauges, and the message under them. */
/** @import {Board, Bonus, Box, FetchScore, Score} from "./types.js" */
import { formatPercent, getPart, setText } from "./dom.js";
import { areBoxesEqual } from "./geometry.js";

const MIN_INTERVAL_MS = 120; // between requests
const MAX_WAIT_MS = 1000; // for a slow or failed request, before the next one
const MAX_LAG_MS = 600; // a score is still shown this long after the drawing changed, so that a drag does not flicker

/** @type {Score} */
const EMPTY_SCORE = { accuracy: null, coverage: 0, passes: false, missing: "Draw a box to see your score." };

/** Dispatches "change" when `score`, `isStale` or `hasFailed` may have changed. */
export class LiveScore extends EventTarget {
  score = EMPTY_SCORE;
  /** Whether `score` belongs to an earlier drawing, and must not be shown as this one's. */
  isStale = false;
  hasFailed = false;
  /** @type {Box[]} */
  #boxes = [];
  #staleTimeoutId = 0;
  #needsRequest = false;
  #isRunning = false;
  #lastSentId = 0;
  #lastAppliedId = 0;

  /** @param {FetchScore} fetchScore @param {AbortSignal} signal */
  constructor(fetchScore, signal) {
    super();
    this.fetchScore = fetchScore;
    this.signal = signal;
  }

  get passes() {
    return this.score.passes && !this.isStale;
  }

  /** @param {Box[]} boxes */
  setBoxes(boxes) {
    if (areBoxesEqual(boxes, this.#boxes)) return;
    this.#boxes = boxes;
    if (!boxes.length) return this.#applyScore(++this.#lastSentId, EMPTY_SCORE);
    this.isStale ||= this.score === EMPTY_SCORE;
    this.#expireAfter(MAX_LAG_MS);
    this.#scheduleRequest();
  }

  /** @param {number} milliseconds */
  #expireAfter(milliseconds) {
    this.#staleTimeoutId ||= setTimeout(() => {
      this.isStale = true;
      this.dispatchEvent(new Event("change"));
    }, milliseconds);
  }

  /** @param {number} requestId @param {Score} score */
  #applyScore(requestId, score) {
    clearTimeout(this.#staleTimeoutId);
    this.#staleTimeoutId = 0;
    this.#lastAppliedId = requestId;
    this.score = score;
    this.isStale = this.hasFailed = false;
    this.dispatchEvent(new Event("change"));
  }

  async #scheduleRequest() {
    this.#needsRequest = true;
    if (this.#isRunning) return;
    this.#isRunning = true;
    while (this.#needsRequest && this.#boxes.length && !this.signal.aborted) {
      this.#needsRequest = false;
      await Promise.all([sleep(MIN_INTERVAL_MS), Promise.race([this.#sendRequest(), sleep(MAX_WAIT_MS)])]);
    }
    this.#isRunning = false;
  }

  async #sendRequest() {
    const [requestId, boxes, expiresAt] = [++this.#lastSentId, this.#boxes, performance.now() + MAX_LAG_MS];
    const score = await this.fetchScore(boxes).catch(() => null);
    if (requestId < this.#lastAppliedId) return;
    if (!score) {
      this.isStale = this.hasFailed = true;
      this.dispatchEvent(new Event("change"));
      await sleep(MAX_WAIT_MS);
      if (requestId === this.#lastSentId) this.#scheduleRequest();
    } else if (boxes === this.#boxes) {
      this.#applyScore(requestId, score);
    } else if (performance.now() < expiresAt) {
      this.#applyScore(requestId, score);
      this.#expireAfter(expiresAt - performance.now());
    }
  }
}

/** @param {number} milliseconds */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @param {HTMLElement} root @param {Board} board @param {LiveScore} liveScore @param {Bonus | null} bonus */
export function renderScore(root, board, { score, isStale, hasFailed, passes }, bonus) {
  const { accuracy, coverage } = score;
  const { min_accuracy: minAccuracy, min_coverage: minCoverage } = board;
  renderGauge(getPart(root, "accuracy"), accuracy, minAccuracy, (accuracy ?? 0) > minAccuracy, "above", isStale);
  renderGauge(getPart(root, "coverage"), coverage, minCoverage, coverage > 0 && coverage >= minCoverage, "at least", isStale);
  root.classList.toggle("passes", passes);
  const staleMessage = hasFailed ? "Your score is out of date. Trying again: you can keep drawing." : "Working out your score…";
  setText(getPart(root, "score-message"), isStale ? staleMessage : passes ? getSuccessMessage(accuracy ?? 0, bonus) : score.missing);
}

/** @param {number} accuracy @param {Bonus | null} bonus */
function getSuccessMessage(accuracy, bonus) {
  if (!bonus) return "Goal reached! Submit now, or try for a higher score.";
  if (bonus.uses_test_rows) return `Goal reached! The ${bonus.amount} bonus needs ${bonus.percent}% accuracy on new dots, checked when you submit.`;
  if (Math.round(accuracy * 100) >= bonus.percent) return `Goal reached! Submit now to earn the ${bonus.amount} bonus.`;
  return `Goal reached! Submit now, or reach ${bonus.percent}% accuracy for a ${bonus.amount} bonus.`;
}

/**
 * @param {HTMLElement} gauge @param {number | null} value @param {number} goal
 * @param {boolean} isMet @param {string} comparison @param {boolean} isStale
 */
function renderGauge(gauge, value, goal, isMet, comparison, isStale) {
  const precisePercent = ((value ?? 0) * 100).toFixed(1);
  // A value that only rounds to the goal gets a decimal place, to show which side of the goal it is on.
  const roundsToGoal = value !== null && value !== goal && formatPercent(value) === formatPercent(goal);
  const valueText = isStale ? "?" : value === null ? "–" : roundsToGoal ? `${precisePercent}%` : formatPercent(value);
  const goalText = goal ? `goal: ${comparison} ${formatPercent(goal)}` : "";
  gauge.classList.toggle("met", isMet && !isStale);
  gauge.classList.toggle("stale", isStale);
  gauge.style.setProperty("--value", String(value ?? 0));
  gauge.style.setProperty("--goal", String(goal));
  setText(getPart(gauge, "value"), valueText);
  setText(getPart(gauge, "goal"), goalText);
  getPart(gauge, "goal-marker").hidden = !goal;
  const track = getPart(gauge, "track");
  track.setAttribute("aria-valuenow", precisePercent);
  track.setAttribute("aria-valuetext", `${isStale ? "out of date" : value === null ? "none yet" : valueText} ${goalText}`);
}
