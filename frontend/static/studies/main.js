import { createMarker } from "../drawing/markers.js";
import { Plot } from "../drawing/plot.js";
import "./formsets.js";
import { renderHeatmap } from "./heatmap.js";
import { initPositiveClassSelect } from "./positive-class.js";
import { startAutoRefresh } from "./refresh.js";
import { initReplay } from "./replay.js";

/** @param {Element} root */
function renderPlots(root) {
  for (const element of root.querySelectorAll("[data-marker]")) element.replaceChildren(createMarker(Number(element.getAttribute("data-marker"))));
  for (const element of root.querySelectorAll("div[data-plot]")) {
    const { view, boxes = [], agreement, edits } = JSON.parse(element.getAttribute("data-plot") ?? "");
    const plot = new Plot(/** @type {HTMLElement} */ (element), view, { axes: element.hasAttribute("data-axes") });
    plot.showBoxes(boxes);
    if (agreement?.models) renderHeatmap(plot, agreement);
    const controls = edits && document.querySelector("[data-replay]");
    if (controls) initReplay(plot, edits, controls);
  }
}

renderPlots(document.body);
startAutoRefresh(renderPlots);

const targetSelect = document.querySelector("select[data-classes-url]");
if (targetSelect instanceof HTMLSelectElement) initPositiveClassSelect(targetSelect);
