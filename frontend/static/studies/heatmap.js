/** @import {Plot} from "../drawing/plot.js" */
import { MAX_CLASSES } from "../drawing/geometry.js";

const MAX_OPACITY = 0.55; // keeps the points readable

/**
 * Color each cell by its majority class, with an opacity proportional to the vote margin.
 * @param {Plot} plot
 * @param {{models: number, votes: number[][], labels?: number[][]}} agreement the bottom row comes first
 */
export function renderHeatmap(plot, { models, votes, labels }) {
  const canvas = Object.assign(document.createElement("canvas"), { className: "heatmap", width: votes.length, height: votes.length });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const colors = Array.from({ length: MAX_CLASSES }, (_, label) => {
    const markers = plot.element.querySelector(`.class-${label}`);
    return markers ? getComputedStyle(markers).getPropertyValue("--class") : "transparent";
  });
  votes.forEach((row, y) =>
    row.forEach((vote, x) => {
      context.fillStyle = colors[labels ? labels[y][x] : Number(vote > 0)];
      context.globalAlpha = (MAX_OPACITY * Math.abs(vote)) / (models + 1); // + 1 attenuates cells with few models
      context.fillRect(x, votes.length - 1 - y, 1, 1);
    }),
  );
  const alignToFrame = () => {
    for (const [side, pixels] of Object.entries(plot.frame)) {
      if (typeof pixels === "number") canvas.style.setProperty(side, `${pixels}px`);
    }
  };
  plot.addEventListener("layout", alignToFrame);
  plot.element.prepend(canvas);
  alignToFrame();
}
