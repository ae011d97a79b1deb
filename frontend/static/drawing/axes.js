/** Pixel layout of a plot's background: grid lines, category bands, missing-value bands and labels. */
/** @import {Axis, View} from "./types.js" */
/** @typedef {{at: number, text: string}} Label */
import { createElement, createSvg } from "./dom.js";

const GAP = 8;
const LEADER_LENGTH = 12;
const HANDLE_MARGIN = 14;
const MAX_MARGIN_FRACTION = 0.25; // of the plot's size, for one axis's names
const MAX_CODE_LENGTH = 2;
const MISSING_LABEL = "no value";
const textContext = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));

/** Maps plot coordinates to pixels in the plot's element. */
export class Frame {
  /** @param {number} left @param {number} top @param {number} width @param {number} height */
  constructor(left, top, width, height) {
    this.left = left;
    this.top = top;
    this.width = Math.max(1, width);
    this.height = Math.max(1, height);
  }

  /** @param {number} x */
  toPixelX = (x) => this.left + x * this.width;

  /** @param {number} y */
  toPixelY = (y) => this.top + (1 - y) * this.height;

  /** @param {number[]} xBounds @param {number[]} yBounds */
  toRect([left, right], [bottom, top]) {
    const [width, height] = [(right - left) * this.width, (top - bottom) * this.height];
    return { x: this.toPixelX(left), y: this.toPixelY(top), width, height };
  }
}

/** @param {View} view @param {Frame} frame */
export function createBackground(view, frame) {
  const full = [0, 1];
  const shapes = [createSvg("rect", { class: "plot-background", ...frame.toRect(full, full) })];
  for (const axis of [view.x, view.y]) {
    /** @param {string} className @param {number[]} bounds */
    const addBand = (className, bounds) => {
      const rect = axis === view.x ? frame.toRect(bounds, full) : frame.toRect(full, bounds);
      shapes.push(createSvg("rect", { class: className, ...rect }));
    };
    axis.bands.forEach(({ from, to }, index) => index % 2 && addBand("plot-band", [from, to]));
    for (const { at } of axis.ticks) addBand("plot-grid", [at, at + 1e-4]);
    if (axis.missing) addBand("plot-missing", [axis.missing.from, axis.missing.to]);
  }
  return shapes;
}

/** @param {string} text */
const measureText = (text) => textContext.measureText(text).width;

/** @param {Label[]} labels */
const getMaxWidth = (labels) => Math.max(0, ...labels.map(({ text }) => measureText(text)));

/** Return the labels of the missing values, the bands and the ticks, in that order. @param {Axis} axis @returns {Label[]} */
function getLabels({ ticks, bands, missing }) {
  const ranges = [...(missing ? [{ ...missing, label: MISSING_LABEL }] : []), ...bands];
  return [...ranges.map(({ from, to, label }) => ({ at: (from + to) / 2, label })), ...ticks].map(({ at, label }) => ({ at, text: label }));
}

/** Drop labels that overlap an earlier one. @param {Label[]} labels @param {number} pixels @param {(text: string) => number} getSize */
function dropOverlaps(labels, pixels, getSize) {
  /** @type {Label[]} */
  const visible = [];
  for (const next of labels) {
    const fits = visible.every(({ at, text }) => Math.abs(at - next.at) * pixels >= (getSize(text) + getSize(next.text)) / 2);
    if (fits) visible.push(next);
  }
  return visible;
}

/** Move ascending positions in [0, 1] until they are `spacing` apart. @param {number[]} positions @param {number} spacing */
function spreadPositions(positions, spacing) {
  // A pass in one direction shifts a cluster to one side, so the two directions are averaged.
  const spreadUp = (/** @type {number[]} */ values) => {
    let previous = -Infinity;
    return values.map((value, index) => (previous = Math.min(Math.max(value, previous + spacing), 1 - (values.length - 1 - index) * spacing)));
  };
  const mirror = (/** @type {number[]} */ values) => values.map((value) => 1 - value).reverse();
  const downward = mirror(spreadUp(mirror(positions)));
  return spreadUp(positions).map((value, index) => (value + downward[index]) / 2);
}

/**
 * The labels of one axis. A tick may be dropped, but a band never loses its label, and no label is shortened:
 * names that do not fit become numbers, which a key explains. Crowded labels move apart, and then alternate between lanes.
 */
class AxisLabels {
  isNumbered = false;
  isRotated = false;
  laneCount = 1;

  /** @param {Axis} axis @param {boolean} isX @param {number} length @param {number} maxDepth @param {number} lineHeight */
  constructor(axis, isX, length, maxDepth, lineHeight) {
    this.axis = axis;
    this.isX = isX;
    this.lineHeight = lineHeight;
    this.labels = getLabels(axis);
    this.hasLeaders = axis.bands.length > 0 && !(isX && this.#dropOverlaps(length).length === this.labels.length);
    if (!this.hasLeaders) return;
    const isTooLarge = getMaxWidth(this.labels) > maxDepth || this.labels.length * lineHeight > length;
    this.isNumbered = isTooLarge && this.labels.some(({ text }) => text.length > MAX_CODE_LENGTH);
    if (this.isNumbered) this.labels = this.labels.map(({ at }, index) => ({ at, text: String(index + 1) }));
    this.isRotated = isX && this.labels.some(({ text }) => text.length > MAX_CODE_LENGTH);
    this.laneCount = Math.ceil((this.labels.length * this.#spacing) / Math.max(length, 8 * lineHeight));
  }

  get #isHorizontalX() {
    return this.isX && !this.isRotated;
  }

  get #spacing() {
    return this.#isHorizontalX ? getMaxWidth(this.labels) + GAP / 2 : this.lineHeight;
  }

  get #laneDepth() {
    return this.#isHorizontalX ? this.lineHeight : getMaxWidth(this.labels) + GAP / 2;
  }

  get #offset() {
    return this.hasLeaders ? LEADER_LENGTH + 2 : GAP;
  }

  /** The margin in pixels that the labels need. */
  get depth() {
    return this.#offset + this.laneCount * this.#laneDepth;
  }

  /** @param {number} length */
  #dropOverlaps(length) {
    return dropOverlaps(this.labels, length, (text) => (this.isX ? measureText(text) + GAP : this.lineHeight));
  }

  /** @param {Frame} frame @param {number} width of the plot's element */
  createShapes(frame, width) {
    const length = this.isX ? frame.width : frame.height;
    /** @param {number} at @param {number} depth */
    const toPixels = (at, depth) => (this.isX ? [frame.toPixelX(at), frame.toPixelY(0) + depth] : [frame.left - depth, frame.toPixelY(at)]);
    const labels = this.hasLeaders || this.axis.bands.length ? this.labels : this.#dropOverlaps(length);
    let positions = labels.map(({ at }) => at);
    if (this.hasLeaders) positions = spreadPositions(positions, Math.min(this.#spacing / this.laneCount / length, 1 / labels.length));
    return labels.flatMap(({ at, text }, index) => {
      const depth = this.#offset + (index % this.laneCount) * this.#laneDepth;
      const [x, y] = toPixels(positions[index], depth + (this.#isHorizontalX ? this.lineHeight / 2 : 0));
      const halfWidth = this.#isHorizontalX && !this.hasLeaders ? measureText(text) / 2 : 0;
      const transform = `translate(${Math.max(halfWidth, Math.min(x, width - halfWidth))} ${y}) rotate(${this.isRotated ? -90 : 0})`;
      const label = createSvg("text", { class: "plot-label", transform, "text-anchor": this.#isHorizontalX ? "middle" : "end" }, text);
      const points = [toPixels(at, 0), toPixels(positions[index], LEADER_LENGTH), toPixels(positions[index], depth - 2)].join(" ");
      return this.hasLeaders ? [createSvg("polyline", { class: "plot-leader", points }), label] : [label];
    });
  }

  /** Return the full title and names, if the plot lacks any of them. @param {boolean} isTitleCut */
  createKey(isTitleCut) {
    if (!isTitleCut && !this.isNumbered) return [];
    const heading = createElement("strong", "", [this.isX ? "Across" : "Up", this.axis.name].filter(Boolean).join(": "));
    const labels = this.isNumbered ? getLabels(this.axis) : [];
    const entries = labels.map(({ text }, index) => createElement("span", "", createElement("b", "", `${index + 1}`), ` ${text}`));
    return [createElement("p", "", heading, ...entries)];
  }
}

/** @param {string} text @param {number} maxWidth */
function truncateText(text, maxWidth) {
  if (measureText(text) <= maxWidth) return text;
  const characters = [...text].slice(0, 200);
  while (characters.length > 1 && measureText(`${characters.join("")}…`) > maxWidth) characters.pop();
  return `${characters.join("")}…`;
}

/**
 * Return a frame with margins for the axes, their SVG labels, and HTML keys for the text that does not fit.
 * @param {View} view @param {number} width @param {number} height @param {number} fontSize @param {string} fontFamily
 */
export function layOutAxes({ x, y }, width, height, fontSize, fontFamily) {
  textContext.font = `${fontSize}px ${fontFamily}`;
  const lineHeight = 1.2 * fontSize;
  const [xTitleHeight, yTitleHeight] = [x, y].map(({ name }) => (name ? lineHeight + GAP / 2 : 0));
  const [maxLeft, maxBottom] = [width, height].map((size) => size * MAX_MARGIN_FRACTION);
  // Each axis's length depends on the other's margin, so y starts from a lower bound.
  const minHeight = height - HANDLE_MARGIN - xTitleHeight - LEADER_LENGTH - (x.bands.length ? maxBottom : lineHeight);
  const yLabels = new AxisLabels(y, false, minHeight, maxLeft, lineHeight);
  const left = Math.max(HANDLE_MARGIN, yTitleHeight + yLabels.depth);
  const xLabels = new AxisLabels(x, true, width - left - HANDLE_MARGIN, maxBottom, lineHeight);
  const frame = new Frame(left, HANDLE_MARGIN, width - left - HANDLE_MARGIN, height - HANDLE_MARGIN - xTitleHeight - xLabels.depth);
  const labels = [...xLabels.createShapes(frame, width), ...yLabels.createShapes(frame, width)];

  textContext.font = `600 ${fontSize}px ${fontFamily}`;
  const [xTitle, yTitle] = [truncateText(x.name, frame.width), truncateText(y.name, frame.height)];
  const title = { class: "plot-title", "text-anchor": "middle" };
  labels.push(
    createSvg("text", { ...title, x: frame.toPixelX(0.5), y: height - lineHeight / 2 }, xTitle),
    createSvg("text", { ...title, transform: `translate(${lineHeight / 2} ${frame.toPixelY(0.5)}) rotate(-90)` }, yTitle),
  );
  return { frame, labels, keys: [...xLabels.createKey(xTitle !== x.name), ...yLabels.createKey(yTitle !== y.name)] };
}
