/**
 * Draws, moves and resizes boxes by mouse, touch or pen. The pointerdown position selects the gesture.
 * For accessibility, drawing and resizing also work with two taps instead of a drag.
 */
/** @import {Box, Point} from "./types.js" */
/** @import {Drawing} from "./drawing.js" */
/** @import {Plot} from "./plot.js" */
/** @typedef {{type: string, start: Point, update: (point: Point) => void, getOutline?: (point: Point) => number[][]}} Gesture */
import { createSvg } from "./dom.js";
import { findBoxIndex, getArea, getBounds, snapInterval, translateInterval } from "./geometry.js";

const PLOT_EDGE_SNAP_PX = 8; // a side this close to the plot's edge becomes unbounded
const BOX_BORDER_PX = 6; // a drag that starts this close to a box's side draws an adjacent box
// Positions as fractions of a box's width and height.
const HANDLES = [0, 0.5, 1].flatMap((x) => [0, 0.5, 1].map((y) => ({ x, y }))).toSpliced(4, 1);

export class PointerController {
  /** @type {{pointerId: number, gesture: Gesture, isDragging: boolean} | null} */
  #press = null;
  /** A two-tap gesture after its first tap. @type {Gesture | null} */
  #pendingGesture = null;
  /** The bounds of the gesture before snapping, which moves them far in a wide band. @type {number[][] | undefined} */
  #outline;
  #layer = createSvg("g");

  /** @param {Plot} plot @param {Drawing} drawing */
  constructor(plot, drawing) {
    this.plot = plot;
    this.drawing = drawing;
    plot.overlay.append(this.#layer);
    plot.element.addEventListener("pointerdown", (event) => this.#onPointerDown(event));
    plot.element.addEventListener("pointermove", (event) => this.#onPointerMove(event));
    plot.element.addEventListener("pointerup", (event) => this.#onPointerUp(event));
    plot.element.addEventListener("pointercancel", () => this.cancelGesture());
    plot.element.addEventListener("blur", () => this.cancelGesture());
    plot.addEventListener("layout", () => this.#renderHandles());
    drawing.addEventListener("change", () => this.#renderHandles());
  }

  get isAwaitingSecondTap() {
    return this.#pendingGesture !== null;
  }

  /** Return whether a gesture was in progress. */
  cancelGesture() {
    if (!this.#press && !this.#pendingGesture) return false;
    this.#press = this.#pendingGesture = null;
    this.drawing.rollback();
    return true;
  }

  /** @param {PointerEvent} event */
  #onPointerDown(event) {
    if (event.button !== 0 || !event.isPrimary) return;
    this.plot.element.setPointerCapture(event.pointerId);
    this.plot.element.focus({ preventScroll: true });
    this.#outline = undefined;
    this.#press = { pointerId: event.pointerId, gesture: this.#selectGesture(event), isDragging: false };
  }

  /** @param {PointerEvent} event */
  #onPointerMove(event) {
    const [press, point] = [this.#press, this.#toPlotPoint(event)];
    if (!press) {
      // Until the second tap there is only an outline: nothing is scored that would not be submitted.
      this.#outline = this.#pendingGesture?.getOutline?.(point);
      if (this.#outline) this.#renderHandles();
      this.plot.element.dataset.cursor = (this.#pendingGesture ?? this.#selectGesture(event)).type;
    } else if (press.pointerId === event.pointerId) {
      if (!press.isDragging && this.#getPixelDistance(point, press.gesture.start) > getDragThreshold(event)) {
        press.isDragging = true;
        this.#pendingGesture = null;
      }
      if (!press.isDragging) return;
      this.#outline = press.gesture.getOutline?.(point);
      press.gesture.update(point);
    }
  }

  /** @param {PointerEvent} event */
  #onPointerUp(event) {
    if (this.#press?.pointerId !== event.pointerId) return;
    const [{ gesture, isDragging }, pending, point] = [this.#press, this.#pendingGesture, this.#toPlotPoint(event)];
    this.#press = this.#pendingGesture = null;
    this.#outline = undefined;
    if (isDragging || (pending && this.#getPixelDistance(point, pending.start) > getDragThreshold(event))) {
      (pending ?? gesture).update(point);
      this.drawing.commit();
    } else if (pending) {
      this.drawing.rollback();
    } else if (gesture.type.endsWith("resize")) {
      this.#pendingGesture = gesture;
      this.drawing.select(this.drawing.selectedIndex);
    } else {
      const index = event.shiftKey ? -1 : findBoxIndex(this.drawing.boxes, point);
      if (index < 0) this.#pendingGesture = this.#createDrawGesture(point);
      this.drawing.select(index);
    }
  }

  /** @param {PointerEvent} event @returns {Gesture} */
  #selectGesture(event) {
    const point = this.#toPlotPoint(event);
    if (event.shiftKey) return this.#createDrawGesture(point);
    const { selectedBox, boxes, selectedIndex } = this.drawing;
    const handle = selectedBox && this.#findHandle(selectedBox, point, event.pointerType === "mouse" ? 12 : 22);
    if (handle) return this.#createResizeGesture(selectedBox, handle);
    const index = findBoxIndex(boxes, point);
    const box = boxes[index];
    const isMovable = box && getArea(box) < 1 && this.#isInInterior(box, point, index === selectedIndex);
    return isMovable ? this.#createMoveGesture(index, point) : this.#createDrawGesture(point);
  }

  /** @param {Point} start @returns {Gesture} */
  #createDrawGesture(start) {
    const { x, y } = this.plot.view;
    const from = this.#snapToPlotEdge(start);
    /** @param {Point} point */
    const getOutline = (point) => {
      const to = this.#snapToPlotEdge(point);
      return [sortPair(from.x, to.x), sortPair(from.y, to.y)];
    };
    /** @param {Point} point */
    const update = (point) => {
      const [[left, right], [bottom, top]] = getOutline(point);
      this.drawing.previewNewBox({ x: snapInterval(x, left, right), y: snapInterval(y, bottom, top) });
    };
    return { type: "draw", start, update, getOutline };
  }

  /** @param {number} index @param {Point} start @returns {Gesture} */
  #createMoveGesture(index, start) {
    const [{ x, y }, box] = [this.plot.view, this.drawing.boxes[index]];
    /** @param {Point} point */
    const update = (point) => {
      if (this.drawing.selectedIndex !== index) this.drawing.select(index);
      const [dx, dy] = [point.x - start.x, point.y - start.y];
      this.drawing.previewBounds({ x: translateInterval(x, box.x, dx), y: translateInterval(y, box.y, dy) });
    };
    return { type: "move", start, update };
  }

  /** @param {Box} box @param {Point} handle @returns {Gesture} */
  #createResizeGesture(box, handle) {
    /** @param {"x" | "y"} axis @param {Point} point */
    const resizeInterval = (axis, point) => {
      if (handle[axis] === 0.5) return box[axis];
      const fixedEnd = getBounds(box[axis])[1 - handle[axis]];
      return snapInterval(this.plot.view[axis], fixedEnd, this.#snapToPlotEdge(point)[axis]);
    };
    const diagonal = handle.x === handle.y ? "nesw" : "nwse";
    return {
      type: `${handle.x === 0.5 ? "ns" : handle.y === 0.5 ? "ew" : diagonal}-resize`,
      start: getHandlePosition(box, handle),
      update: (point) => this.drawing.previewBounds({ x: resizeInterval("x", point), y: resizeInterval("y", point) }),
      getOutline: (point) => [getBounds(resizeInterval("x", point)), getBounds(resizeInterval("y", point))],
    };
  }

  /** @param {Box} box @param {Point} point @param {number} hitRadius in pixels */
  #findHandle(box, point, hitRadius) {
    /** @param {Point} handle */
    const getDistance = (handle) => this.#getPixelDistance(point, getHandlePosition(box, handle));
    const nearest = HANDLES.reduce((best, handle) => (getDistance(handle) < getDistance(best) ? handle : best));
    // The center of a small box must still start a move.
    return getDistance(nearest) <= Math.min(hitRadius, getDistance({ x: 0.5, y: 0.5 })) ? nearest : null;
  }

  /** @param {Box} box @param {Point} point @param {boolean} isSelected */
  #isInInterior(box, point, isSelected) {
    const { frame } = this.plot;
    const { x, y, width, height } = frame.toRect(getBounds(box.x), getBounds(box.y));
    const [dx, dy] = [frame.toPixelX(point.x) - x, frame.toPixelY(point.y) - y];
    const border = Math.min(isSelected ? BOX_BORDER_PX / 2 : BOX_BORDER_PX, width / 4, height / 4);
    return Math.min(dx, width - dx, dy, height - dy) >= border;
  }

  /** @param {PointerEvent} event @returns {Point} */
  #toPlotPoint({ clientX, clientY }) {
    const [{ left, top }, { frame }] = [this.plot.element.getBoundingClientRect(), this.plot];
    return { x: (clientX - left - frame.left) / frame.width, y: 1 - (clientY - top - frame.top) / frame.height };
  }

  /** @param {Point} point */
  #snapToPlotEdge({ x, y }) {
    const snap = (position = 0, pixels = 1) =>
      position * pixels < PLOT_EDGE_SNAP_PX ? 0 : (1 - position) * pixels < PLOT_EDGE_SNAP_PX ? 1 : position;
    return { x: snap(x, this.plot.frame.width), y: snap(y, this.plot.frame.height) };
  }

  /** @param {Point} a @param {Point} b */
  #getPixelDistance(a, b) {
    return Math.hypot((a.x - b.x) * this.plot.frame.width, (a.y - b.y) * this.plot.frame.height);
  }

  #renderHandles() {
    const [box, { frame }, pending] = [this.drawing.selectedBox, this.plot, this.#pendingGesture];
    /** @param {string} className @param {Point} center @param {number} r */
    const createCircle = (className, { x, y }, r) =>
      createSvg("circle", { class: className, cx: frame.toPixelX(x), cy: frame.toPixelY(y), r });
    const bounds = (this.#press || pending) && this.#outline;
    this.#layer.replaceChildren(
      ...(bounds ? [createSvg("rect", { class: "drag-outline", ...frame.toRect(bounds[0], bounds[1]) })] : []),
      ...(box ? HANDLES.map((handle) => createCircle(`handle class-${box.label}`, getHandlePosition(box, handle), 5.5)) : []),
      ...(pending ? [createCircle("first-tap", this.#snapToPlotEdge(pending.start), 7)] : []),
    );
  }
}

/** @param {number} a @param {number} b */
const sortPair = (a, b) => [Math.min(a, b), Math.max(a, b)];

/** Return the distance in pixels beyond which a press is a drag. @param {PointerEvent} event */
const getDragThreshold = (event) => (event.pointerType === "mouse" ? 4 : 9);

/** @param {Box} box @param {Point} handle @returns {Point} */
function getHandlePosition(box, handle) {
  const [[left, right], [bottom, top]] = [getBounds(box.x), getBounds(box.y)];
  return { x: left + (right - left) * handle.x, y: bottom + (top - bottom) * handle.y };
}
