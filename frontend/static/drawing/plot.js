/**
 * A scatterplot with boxes, which fills its element and resizes with it. Requires plot.css.
 *
 *     const plot = new Plot(element, view);
 *     plot.showBoxes(boxes);
 */
/** @import {Box, View} from "./types.js" */
import { Frame, createBackground, layOutAxes } from "./axes.js";
import { createElement, createSvg } from "./dom.js";
import { MAX_CLASSES, clamp, getArea, getBounds, mergeStackedPoints } from "./geometry.js";
import { getMarkerPath } from "./markers.js";

const LAYERS_PER_CLASS = 8; // the classes' layers alternate, so that no class hides another
const MAX_MARKER_AREA = 9; // relative to one point's

export class Plot extends EventTarget {
  frame = new Frame(0, 0, 1, 1);
  /** A layer for the editor's handles and hints. Reposition them on the "layout" event. */
  overlay = createSvg("g");
  /** @type {Box[]} */
  #boxes = [];
  #selectedIndex = -1;
  #size = "";
  // Points and boxes are in separate <svg> elements, so that moving a box does not repaint the points.
  #pointLayer = createSvg("svg", { class: "plot-points", "aria-hidden": "true" });
  #boxLayer = createSvg("g");
  // A change of `axisKey` may resize the element, which must not happen inside the observer's callback.
  #observer = new ResizeObserver(() => requestAnimationFrame(() => this.#updateLayout()));

  /**
   * `axes: false` gives a thumbnail. `axisKey` receives the names that do not fit; by default it follows `element`.
   * @param {HTMLElement} element @param {View} view @param {{axes?: boolean, axisKey?: HTMLElement}} options
   */
  constructor(element, view, { axes = true, axisKey = createElement("div", "") } = {}) {
    super();
    this.element = element;
    this.view = view;
    this.hasAxes = axes;
    this.axisKey = axisKey;
    axisKey.classList.add("axis-key");
    if (axes && !axisKey.parentNode) element.after(axisKey);
    element.classList.add("plot");
    const foreground = createSvg("svg", { class: "plot-boxes", "aria-hidden": "true" }, this.#boxLayer, this.overlay);
    element.replaceChildren(this.#pointLayer, foreground);
    this.#updateLayout();
    this.#observer.observe(element);
  }

  /** @param {Box[]} boxes */
  showBoxes(boxes, selectedIndex = -1) {
    [this.#boxes, this.#selectedIndex] = [boxes, selectedIndex];
    const largestFirst = [...boxes.keys()].sort((a, b) => getArea(boxes[b]) - getArea(boxes[a]) || b - a);
    const oldShapes = [...this.#boxLayer.children];
    for (const shape of oldShapes.splice(boxes.length)) shape.remove();
    largestFirst.forEach((index, zIndex) => {
      // Unchanged nodes are kept, so that a drag repaints only one box.
      const shape = this.#createBox(boxes[index], index);
      if (!oldShapes[zIndex]) this.#boxLayer.append(shape);
      else if (!oldShapes[zIndex].isEqualNode(shape)) oldShapes[zIndex].replaceWith(shape);
    });
  }

  dispose() {
    this.#observer.disconnect();
  }

  #updateLayout() {
    const { clientWidth: width, clientHeight: height } = this.element;
    const { fontSize, fontFamily } = getComputedStyle(this.element);
    const size = `${width} ${height} ${fontSize}`;
    if (this.#size === size) return; // ResizeObserver also fires once on observe()
    this.#size = size;
    const axes = this.hasAxes ? layOutAxes(this.view, width, height, parseFloat(fontSize), fontFamily) : null;
    this.frame = axes?.frame ?? new Frame(2, 2, width - 4, height - 4);
    this.#pointLayer.replaceChildren(...createBackground(this.view, this.frame), ...(axes?.labels ?? []), ...this.#createMarkers());
    this.axisKey.replaceChildren(...(axes?.keys ?? []));
    this.showBoxes(this.#boxes, this.#selectedIndex);
    this.dispatchEvent(new Event("layout"));
  }

  #createMarkers() {
    const { frame, view } = this;
    const spacing = Math.sqrt((frame.width * frame.height) / view.points.length);
    const radius = Math.round(clamp(1 + spacing / 9, 1.5, 6) * 2) / 2;
    const markers = mergeStackedPoints(view, { x: (2 * radius) / frame.width, y: (2 * radius) / frame.height });
    /** @param {number} label @param {string} d */
    const createPath = (label, d) => createSvg("path", { class: `plot-markers class-${label}`, d });
    const layers = Array.from({ length: LAYERS_PER_CLASS * MAX_CLASSES }, () => "");
    const counts = Array.from({ length: MAX_CLASSES }, () => 0);
    const stacks = []; // painted first and by descending count, so that none hides a smaller marker
    const areaPerPoint = Math.min(1, MAX_MARKER_AREA / Math.max(...markers.map(({ count }) => count)));
    for (const { point, count } of markers.sort((a, b) => b.count - a.count)) {
      const [x, y, label] = point;
      const d = getMarkerPath(label, frame.toPixelX(x), frame.toPixelY(y), radius * Math.sqrt(Math.max(1, count * areaPerPoint)));
      if (count > 1) stacks.push(createPath(label, d));
      else layers[(counts[label]++ % LAYERS_PER_CLASS) * MAX_CLASSES + label] += d;
    }
    return [...stacks, ...layers.flatMap((d, index) => (d ? [createPath(index % MAX_CLASSES, d)] : []))];
  }

  /** @param {Box} box @param {number} index */
  #createBox(box, index) {
    const rect = this.frame.toRect(getBounds(box.x), getBounds(box.y));
    const { x, y, width, height } = rect;
    const sides = [
      [box.x[0], `M${x} ${y}v${height}`],
      [box.x[1], `M${x + width} ${y}v${height}`],
      [box.y[0], `M${x} ${y + height}h${width}`],
      [box.y[1], `M${x} ${y}h${width}`],
    ];
    /** @param {boolean} unbounded */
    const getOutline = (unbounded) => sides.map(([bound, d]) => ((bound === null) === unbounded ? d : "")).join("");
    const shape = createSvg(
      "g",
      { class: `plot-box class-${box.label}${index === this.#selectedIndex ? " selected" : ""}` },
      createSvg("rect", { class: "plot-fill", ...rect }),
      createSvg("path", { class: "plot-outline", d: getOutline(false) }),
      createSvg("path", { class: "plot-outline unbounded", d: getOutline(true) }),
    );
    if (this.hasAxes) shape.append(createBadge(box.label, index + 1, x, Math.max(0, y - 18)));
    return shape;
  }
}

/** Show a box's number and marker, so that colour is not the only indicator of its class. */
function createBadge(label = 0, number = 1, x = 0, y = 0) {
  return createSvg(
    "g",
    { class: "plot-badge", transform: `translate(${x + 8} ${y})` },
    createSvg("rect", { width: number > 9 ? 41 : 33, height: 18, rx: 4 }),
    createSvg("path", { d: getMarkerPath(label, 10, 9.5, 4) }),
    createSvg("text", { x: 19, y: 9 }, String(number)),
  );
}
