/** The practice screen: a tutorial that shows the first step that the drawing has not completed. */
/** @import {Board, View} from "./types.js" */
/** @import {Editor} from "./editor.js" */
import { createSvg, getPart, setEnabled, setText } from "./dom.js";
import { clamp, countPoints } from "./geometry.js";
import { getMarkerName } from "./markers.js";

const MAX_BOX_STEPS = 3;
const MIN_CLASS_FRACTION = 1 / 3; // of a class's points, inside the box that completes its step
const HINT_RADIUS = 3.2; // in median absolute deviations

const BOX_STEPS = [
  [`Drag a box around the ${getMarkerName(0)}`, "Or tap two opposite corners. A few strays inside are fine."],
  [`Now box the ${getMarkerName(1)}`, "A box stands for its most common shape."],
  [`And now the ${getMarkerName(2)}`, "You need not box every shape. The buttons change a box’s shape."],
];
const FINAL_STEPS = [
  ["Fill both bars to their goals", "Drag a box to move it, or drag its round handles to resize it."],
  ["That is all there is to it", "Real plots are more mixed: look for patches where one shape wins."],
];

/** @param {Editor} editor @param {Board} board */
export function showPractice(editor, board) {
  const { root, drawing, plot } = editor;
  root.classList.add("practice");
  const hint = createSvg("g", { class: "hint" });
  plot.overlay.prepend(hint);
  const labels = [...board.classes.keys()].slice(0, MAX_BOX_STEPS);
  const steps = [...BOX_STEPS.slice(0, labels.length), ...FINAL_STEPS];
  const classSizes = countPoints(board.plot, { label: 0, x: [null, null], y: [null, null] });

  /** @param {number} label */
  const hasBox = (label) =>
    drawing.committedBoxes.some(
      (box) => box.label === label && countPoints(board.plot, box)[label] >= MIN_CLASS_FRACTION * classSizes[label],
    );
  let stepIndex = -1;
  const renderHint = () => {
    hint.replaceChildren();
    if (stepIndex >= labels.length) return;
    const { x, y, width, height } = plot.frame.toRect(...getClusterBounds(board.plot, stepIndex));
    hint.style.setProperty("--drag-offset", `${width}px ${height}px`);
    hint.setAttribute("transform", `translate(${x} ${y})`);
    hint.append(createSvg("rect", { class: `class-${stepIndex}`, width, height }), createSvg("circle", { r: 11 }));
  };
  const updateStep = () => {
    const { passes } = editor.liveScore;
    const nextIndex = [...labels.map(hasBox), passes, false].indexOf(false);
    if (nextIndex !== stepIndex) {
      stepIndex = nextIndex;
      renderHint();
    }
    const [heading, subheading] = steps[stepIndex];
    const isMisplaced = stepIndex < labels.length && drawing.committedBoxes.length > stepIndex;
    setText(getPart(root, "heading"), heading);
    setText(getPart(root, "subheading"), isMisplaced ? "Move or resize your box until it matches the dashed one." : subheading);
    const isComplete = stepIndex === steps.length - 1;
    setEnabled(getPart(root, "submit"), isComplete);
    editor.setActions({ submit: "Start the first plot", skip: isComplete ? "" : "Skip the practice" });
    root.classList.toggle("passes", isComplete);
    if (passes) setText(getPart(root, "score-message"), isComplete ? "Well done!" : "Good. Now the next box.");
  };
  editor.addEventListener("score", updateStep);
  plot.addEventListener("layout", renderHint);
  updateStep();

  // A finished box's handles could intercept the next drag. A keyboard user keeps the selection.
  let pressedStepIndex = -1;
  plot.element.addEventListener("pointerdown", () => (pressedStepIndex = stepIndex));
  plot.element.addEventListener("pointerup", () => {
    if (pressedStepIndex < stepIndex && stepIndex < labels.length) drawing.select(-1);
  });
}

/** Return x and y bounds around the median of a class. @param {View} view @param {number} label @returns {[number[], number[]]} */
function getClusterBounds(view, label) {
  const points = view.points.filter((point) => point[2] === label);
  const [xBounds, yBounds] = [0, 1].map((axis) => {
    const center = getMedian(points.map((point) => point[axis]));
    const radius = HINT_RADIUS * getMedian(points.map((point) => Math.abs(point[axis] - center)));
    return [center - radius, center + radius].map((bound) => clamp(bound, 0.02, 0.98));
  });
  return [xBounds, yBounds];
}

/** @param {number[]} values */
const getMedian = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
