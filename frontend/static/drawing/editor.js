/**
 * A plot with its controls and live score. It knows no transport: the task page, the dashboard and the notebook
 * widget each supply `fetchScore`. It dispatches "edit", "score-request", "score", "submit" and "skip".
 */
/** @import {Board, Bonus, Box, FetchScore} from "./types.js" */
/** @typedef {{boxes?: Box[], fetchScore: FetchScore, signal: AbortSignal, bonus?: Bonus | null}} EditorOptions */
import { Controls } from "./controls.js";
import { getPart, onClick, setEnabled, setText } from "./dom.js";
import { Drawing } from "./drawing.js";
import { bindShortcuts } from "./keyboard.js";
import { createFromTemplate } from "./markup.js";
import { Plot } from "./plot.js";
import { PointerController } from "./pointer.js";
import { LiveScore, renderScore } from "./score.js";

export class Editor extends EventTarget {
  root = createFromTemplate("editor");
  #pointer;

  /** @param {ParentNode} container @param {Board} board @param {EditorOptions} options */
  constructor(container, board, { boxes = [], fetchScore, signal, bonus = null }) {
    super();
    const { root } = this;
    container.replaceChildren(root);
    const drawing = (this.drawing = new Drawing(board, boxes));
    new Controls(root, drawing, board.classes);
    getPart(root, "target").textContent = board.target;
    this.plot = new Plot(getPart(root, "plot"), board.plot, { axisKey: getPart(root, "axis-key") });
    this.#pointer = new PointerController(this.plot, drawing);
    bindShortcuts(root, drawing, this.#pointer);

    this.liveScore = new LiveScore((scoredBoxes) => {
      this.dispatchEvent(new Event("score-request"));
      return fetchScore(scoredBoxes);
    }, signal);
    const updateScore = () => {
      renderScore(root, board, this.liveScore, bonus);
      setEnabled(getPart(root, "submit"), this.liveScore.passes && drawing.isCommitted);
      this.dispatchEvent(new Event("score"));
    };
    const renderBoxes = () => {
      this.plot.showBoxes(drawing.boxes, drawing.selectedIndex);
      this.liveScore.setBoxes(drawing.boxes);
      getPart(root, "second-tap").hidden = !this.#pointer.isAwaitingSecondTap;
      updateScore();
    };
    this.liveScore.addEventListener("change", updateScore);
    drawing.addEventListener("change", renderBoxes);
    drawing.addEventListener("edit", () => {
      this.showMessage("");
      this.dispatchEvent(new Event("edit"));
    });
    drawing.addEventListener("limit", () => this.showMessage(`A plot holds ${board.max_boxes} boxes. Delete one first.`));
    for (const action of ["submit", "skip"]) onClick(getPart(root, action), () => this.dispatchEvent(new Event(action)));
    signal.addEventListener("abort", () => this.plot.dispose());
    renderBoxes();
  }

  /** Label the two action buttons. An empty label hides its button. @param {{submit?: string, skip?: string}} labels */
  setActions(labels) {
    for (const [action, label] of Object.entries(labels)) {
      setText(getPart(this.root, action), label);
      getPart(this.root, action).hidden = !label;
    }
  }

  /** Show a drawing that was changed elsewhere, as a step that can be undone. @param {Box[]} boxes */
  loadBoxes(boxes) {
    this.#pointer.cancelGesture();
    this.drawing.load(boxes);
  }

  /** @param {string} message */
  showMessage(message) {
    setText(getPart(this.root, "message"), message);
  }
}
