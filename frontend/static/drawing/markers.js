/** The shape of each class. plot.css has its colour. */
import { createSvg } from "./dom.js";

/** Repeat the vertices of one arm around the origin. @param {number} armCount @param {number[][]} vertices */
function repeatRadially(armCount, vertices, offset = 0) {
  return Array.from({ length: armCount }, (_, index) => (2 * Math.PI * (index + offset)) / armCount).flatMap((angle) =>
    vertices.map(([x, y]) => [x * Math.cos(angle) - y * Math.sin(angle), x * Math.sin(angle) + y * Math.cos(angle)]),
  );
}

const CROSS_ARM = [[-0.42, -1.25], [0.42, -1.25], [0.42, -0.42]];

/** Each polygon has about the area of the unit circle. @type {{name: string, vertices?: number[][]}[]} */
const MARKERS = [
  { name: "circles" },
  { name: "triangles", vertices: [[0, -1.4], [1.3, 0.9], [-1.3, 0.9]] },
  { name: "squares", vertices: repeatRadially(4, [[0.9, 0.9]]) },
  { name: "diamonds", vertices: repeatRadially(2, [[0, -1.45], [1.05, 0]]) },
  { name: "plus signs", vertices: repeatRadially(4, CROSS_ARM) },
  { name: "stars", vertices: repeatRadially(5, [[0, -1.5], [0.41, -0.57]]) },
  { name: "hourglasses", vertices: repeatRadially(2, [[-1.1, -1.1], [1.1, -1.1], [0.2, 0]]) },
  { name: "crosses", vertices: repeatRadially(4, CROSS_ARM, 0.5) },
];

/** Return the shape's plural noun. @param {number} label */
export const getMarkerName = (label) => MARKERS[label].name;

/** Return the SVG path of a marker centered on (x, y). */
export function getMarkerPath(label = 0, x = 0, y = 0, radius = 4) {
  /** @param {number[]} vertex */
  const formatVertex = ([dx, dy]) => `${(x + dx * radius).toFixed(1)} ${(y + dy * radius).toFixed(1)}`;
  const { vertices } = MARKERS[label];
  if (vertices) return `M${vertices.map(formatVertex).join("L")}z`;
  const arc = `a${radius} ${radius} 0 0 0`;
  return `M${formatVertex([-1, 0])}${arc} ${2 * radius} 0${arc} ${-2 * radius} 0z`;
}

/** Create an icon for a legend or a button. @param {number} label */
export function createMarker(label) {
  const attributes = { class: `marker class-${label}`, viewBox: "0 0 20 20", role: "img", "aria-label": getMarkerName(label) };
  return createSvg("svg", attributes, createSvg("path", { d: getMarkerPath(label, 10, 10, 6.5) }));
}
