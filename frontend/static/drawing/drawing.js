/**
 * The editor's model: boxes, selection and undo history. It dispatches "change" on any visible change,
 * "edit" on a commit, undo or redo, and "limit" when a box is added beyond `maxBoxes`.
 */
/** @import {Board, Box} from "./types.js" */
import { areBoxesEqual, snapInterval, withMajorityLabel } from "./geometry.js";

export class Drawing extends EventTarget {
  selectedIndex = -1;
  /** @type {Box[][]} */
  #history;
  #historyIndex = 0;
  /** A box from addBox() is relabelled by majority as it moves, until it is deselected or given a label. */
  #autoLabel = false;

  /** @param {Board} board @param {Box[]} boxes */
  constructor(board, boxes) {
    super();
    this.view = board.plot;
    this.boxes = boxes;
    this.maxBoxes = board.max_boxes;
    this.classCount = board.classes.length;
    this.#history = [boxes];
  }

  /** @returns {Box | undefined} */
  get selectedBox() {
    return this.boxes[this.selectedIndex];
  }

  get committedBoxes() {
    return this.#history[this.#historyIndex];
  }

  /** False during a drag, and while an arrow key is held. */
  get isCommitted() {
    return areBoxesEqual(this.boxes, this.committedBoxes);
  }

  get canUndo() {
    return this.#historyIndex > 0;
  }

  get canRedo() {
    return this.#historyIndex < this.#history.length - 1;
  }

  /** @param {number} index */
  select(index) {
    this.#autoLabel &&= index === this.selectedIndex;
    this.#setState(this.boxes, index);
  }

  /** Show a new box without committing it. @param {Pick<Box, "x" | "y">} bounds */
  previewNewBox(bounds) {
    const boxes = this.committedBoxes;
    this.#autoLabel = false;
    if (boxes.length >= this.maxBoxes) this.dispatchEvent(new Event("limit"));
    else this.#setState([...boxes, withMajorityLabel(this.view, { label: 0, ...bounds })], boxes.length);
  }

  /** Change the selected box's bounds without committing them. @param {Pick<Box, "x" | "y">} bounds */
  previewBounds(bounds) {
    if (!this.selectedBox) return;
    const box = { ...this.selectedBox, ...bounds };
    this.#setState(this.boxes.with(this.selectedIndex, this.#autoLabel ? withMajorityLabel(this.view, box) : box));
  }

  commit() {
    if (this.isCommitted) return;
    this.#history = [...this.#history.slice(0, this.#historyIndex + 1), this.boxes];
    this.#moveInHistory(1);
  }

  rollback() {
    this.#setState(this.committedBoxes);
  }

  addBox() {
    const offset = (this.committedBoxes.length % 5) * 0.04; // so that consecutive new boxes do not coincide
    this.previewNewBox({
      x: snapInterval(this.view.x, 0.35 + offset, 0.6 + offset),
      y: snapInterval(this.view.y, 0.4 - offset, 0.65 - offset),
    });
    this.#autoLabel = this.boxes !== this.committedBoxes;
    this.commit();
  }

  /** @param {number} label */
  setLabel(label) {
    if (!this.selectedBox || label >= this.classCount) return;
    this.#autoLabel = false;
    this.#setState(this.boxes.with(this.selectedIndex, { ...this.selectedBox, label }));
    this.commit();
  }

  deleteBox() {
    if (!this.selectedBox) return;
    this.#autoLabel = false;
    this.#setState(this.boxes.toSpliced(this.selectedIndex, 1), -1);
    this.commit();
  }

  /** Append `boxes` to the history without an "edit" event. @param {Box[]} boxes */
  load(boxes) {
    if (!areBoxesEqual(boxes, this.committedBoxes)) this.#history = [...this.#history.slice(0, ++this.#historyIndex), boxes];
    this.#setState(this.committedBoxes, -1);
  }

  undo() {
    if (this.canUndo) this.#moveInHistory(-1);
  }

  redo() {
    if (this.canRedo) this.#moveInHistory(1);
  }

  /** @param {number} offset */
  #moveInHistory(offset) {
    this.#historyIndex += offset;
    this.#setState(this.committedBoxes, this.committedBoxes.length === this.boxes.length ? this.selectedIndex : -1);
    this.dispatchEvent(new Event("edit"));
  }

  /** @param {Box[]} boxes */
  #setState(boxes, selectedIndex = this.selectedIndex) {
    this.boxes = boxes;
    this.selectedIndex = selectedIndex < boxes.length ? selectedIndex : -1;
    this.dispatchEvent(new Event("change"));
  }
}
