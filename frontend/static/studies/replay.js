/** @import {Plot} from "../drawing/plot.js" */
/** @import {Box} from "../drawing/types.js" */
import { getPart } from "../drawing/dom.js";

const MAX_DURATION_MS = 8000;
const MAX_FRAME_MS = 700;

/**
 * Connect a slider and a play button that step through the edits of a drawing.
 * @param {Plot} plot
 * @param {{seconds: number, boxes: Box[]}[]} edits
 * @param {Element} controls
 */
export function initReplay(plot, edits, controls) {
  const frames = [{ seconds: 0, boxes: [] }, ...edits];
  const slider = /** @type {HTMLInputElement} */ (getPart(controls, "position"));
  const button = getPart(controls, "play");
  let timer = 0;

  /** @param {number} index */
  function showFrame(index) {
    slider.valueAsNumber = index;
    plot.showBoxes(frames[index].boxes);
    slider.ariaValueText = `Edit ${index} of ${edits.length}, at ${Math.round(frames[index].seconds)} s`;
    getPart(controls, "caption").textContent = slider.ariaValueText;
    if (index === edits.length) stopPlayback();
  }

  function stopPlayback() {
    clearInterval(timer);
    timer = 0;
    button.textContent = "Replay";
  }

  function startPlayback() {
    showFrame(slider.valueAsNumber % edits.length);
    timer = setInterval(() => showFrame(slider.valueAsNumber + 1), Math.min(MAX_FRAME_MS, MAX_DURATION_MS / edits.length));
    button.textContent = "Pause";
  }

  button.addEventListener("click", () => (timer ? stopPlayback() : startPlayback()));
  slider.addEventListener("input", () => {
    stopPlayback();
    showFrame(slider.valueAsNumber);
  });
  showFrame(edits.length);
}
