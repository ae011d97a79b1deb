/** Box geometry for the editor. Scoring is done only in Python. */
/** @import {Axis, Box, Interval, Point, View} from "./types.js" */

export const MAX_CLASSES = 8;

/** @param {number} value */
export const clamp = (value, min = 0, max = 1) => Math.min(max, Math.max(min, value));

/** Replace unbounded ends with the plot's limits. @param {Interval} interval */
export const getBounds = ([low, high]) => [low ?? 0, high ?? 1];

/** @param {Interval} interval */
const getLength = (interval) => getBounds(interval)[1] - getBounds(interval)[0];

/** @param {Box} box */
export const getArea = (box) => getLength(box.x) * getLength(box.y);

/** Return the index of the nearest edge, the lower one on a tie. @param {Axis} axis @param {number} position */
function findNearestEdge({ edges }, position) {
  const upper = edges.findIndex((edge) => edge >= clamp(position));
  return upper > 0 && position - edges[upper - 1] <= edges[upper] - position ? upper - 1 : upper;
}

/** @param {Axis} axis @param {number} lowIndex @param {number} highIndex @returns {Interval} */
function toInterval({ edges }, lowIndex, highIndex) {
  return [lowIndex === 0 ? null : edges[lowIndex], highIndex === edges.length - 1 ? null : edges[highIndex]];
}

/** Snap two positions to edges at least one cell apart. @param {Axis} axis @param {number} a @param {number} b */
export function snapInterval(axis, a, b) {
  const [low, high] = [findNearestEdge(axis, Math.min(a, b)), findNearestEdge(axis, Math.max(a, b))];
  if (low < high) return toInterval(axis, low, high);
  const cell = clamp((a + b) / 2 < axis.edges[low] ? low - 1 : low, 0, axis.edges.length - 2);
  return toInterval(axis, cell, cell + 1);
}

/** Move an interval by `offset`, within the plot. @param {Axis} axis @param {Interval} interval @param {number} offset */
export function translateInterval(axis, interval, offset) {
  const [low, high] = getBounds(interval);
  const clampedOffset = clamp(offset, -low, 1 - high);
  return snapInterval(axis, low + clampedOffset, high + clampedOffset);
}

/**
 * Move an interval, or with `resize` only its high end, edge by edge until it has moved at least `minDistance`.
 * @param {Axis} axis @param {Interval} interval @param {number} direction -1 or 1
 * @param {{minDistance: number, resize: boolean}} options
 */
export function stepInterval(axis, interval, direction, { minDistance, resize }) {
  const [from, to] = getBounds(interval);
  let [low, high] = [findNearestEdge(axis, from), findNearestEdge(axis, to)];
  do {
    const [nextLow, nextHigh] = [resize ? low : low + direction, high + direction];
    if (nextLow < 0 || nextHigh >= axis.edges.length || nextHigh <= nextLow) break;
    [low, high] = [nextLow, nextHigh];
  } while (Math.max(Math.abs(axis.edges[low] - from), Math.abs(axis.edges[high] - to)) < minDistance);
  return toInterval(axis, low, high);
}

/** @param {Box} box @param {number} x @param {number} y */
function containsPoint({ x: [left, right], y: [bottom, top] }, x, y) {
  return x >= (left ?? 0) && x <= (right ?? 1) && y >= (bottom ?? 0) && y <= (top ?? 1);
}

/** Return the index of the smallest box that contains the point, or -1. @param {Box[]} boxes @param {Point} point */
export function findBoxIndex(boxes, { x, y }) {
  let smallest = -1;
  boxes.forEach((box, index) => {
    if (containsPoint(box, x, y) && (smallest < 0 || getArea(box) < getArea(boxes[smallest]))) smallest = index;
  });
  return smallest;
}

/** Count the points of each class in a box. @param {View} view @param {Box} box */
export function countPoints(view, box) {
  const counts = Array.from({ length: MAX_CLASSES }, () => 0);
  for (const [x, y, label] of view.points) if (containsPoint(box, x, y)) counts[label] += 1;
  return counts;
}

/**
 * Merge the points of one class that share a cell of at most `maxSize`, where jitter cannot separate them.
 * Adaptive rounds repeat rows in proportion to their weights.
 * @param {View} view @param {Point} maxSize
 */
export function mergeStackedPoints(view, maxSize) {
  /** Return the index of the cell, or NaN if it is too large. @param {"x" | "y"} name @param {number} position */
  const findSmallCell = (name, position) => {
    const { edges } = view[name];
    const upper = edges.findIndex((edge) => edge > position);
    return edges[upper] - edges[upper - 1] <= maxSize[name] ? upper - 1 : NaN;
  };
  /** @type {Map<string | number, {point: View["points"][number], count: number}>} */
  const stacks = new Map();
  view.points.forEach((point, index) => {
    const cell = [findSmallCell("x", point[0]), findSmallCell("y", point[1])];
    const key = cell.some(Number.isNaN) ? index : `${point[2]} ${cell}`;
    stacks.set(key, { point, count: 1 + (stacks.get(key)?.count ?? 0) });
  });
  return [...stacks.values()];
}

/** Label a box with its majority class. A tie keeps the label. @param {View} view @param {Box} box @returns {Box} */
export function withMajorityLabel(view, box) {
  const counts = countPoints(view, box);
  const maxCount = Math.max(...counts);
  return counts[box.label] === maxCount ? box : { ...box, label: counts.indexOf(maxCount) };
}

/**
 * Three-way merge: apply the change from `base` to `local` to the drawing `remote`.
 * @param {Box[]} base @param {Box[]} local @param {Box[]} remote
 */
export function mergeBoxes(base, local, remote) {
  /** @param {Box[]} boxes @param {Box} box */
  const includes = (boxes, box) => boxes.some((other) => areBoxesEqual([box], [other]));
  const kept = remote.filter((box) => includes(local, box) || !includes(base, box));
  return [...kept, ...local.filter((box) => !includes(base, box) && !includes(remote, box))];
}

/** @param {Box[]} first @param {Box[]} second */
export const areBoxesEqual = (first, second) => serializeBoxes(first) === serializeBoxes(second);

/** @param {Box[]} boxes */
const serializeBoxes = (boxes) => boxes.map(({ label, x, y }) => [label, x, y]).join(";");
