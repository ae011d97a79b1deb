/** Keyboard shortcuts. They apply only while the editor has the focus, to avoid conflicts with screen readers. */
/** @import {Drawing} from "./drawing.js" */
/** @import {PointerController} from "./pointer.js" */
import { stepInterval } from "./geometry.js";

const STEP_SIZE = 0.025; // per key press, in plot coordinates
const NAVIGATION_KEYS = /^(Tab|Enter|Arrow.+|n| )$/;

/** @type {Record<string, ["x" | "y", number]>} */
const ARROW_KEYS = { ArrowLeft: ["x", -1], ArrowRight: ["x", 1], ArrowDown: ["y", -1], ArrowUp: ["y", 1] };

let isKeyboardMode = false; // persists across plots

/** @param {HTMLElement} root @param {Drawing} drawing @param {PointerController} pointer */
export function bindShortcuts(root, drawing, pointer) {
  // The plot is focused by script, so its focus ring and keyboard hint are hidden until a key is used.
  /** @param {boolean} value */
  const setKeyboardMode = (value) => root.classList.toggle("keyboard-mode", (isKeyboardMode = value));
  setKeyboardMode(isKeyboardMode);
  root.addEventListener("pointerdown", () => setKeyboardMode(false));
  root.addEventListener("keyup", ({ key }) => NAVIGATION_KEYS.test(key) && setKeyboardMode(true));
  root.addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      if (!pointer.cancelGesture()) drawing.select(-1);
    } else if (event.key in ARROW_KEYS) {
      pointer.cancelGesture();
      handleArrowKey(event, drawing);
    } else {
      const command = findCommand(event, drawing, event.target === pointer.plot.element);
      if (!command) return;
      event.preventDefault();
      pointer.cancelGesture();
      drawing.commit();
      command();
    }
  });
  // Committing on keyup makes a held arrow key a single edit.
  root.addEventListener("keyup", (event) => event.key in ARROW_KEYS && drawing.commit());
  root.addEventListener("focusout", () => drawing.commit());
}

/** @param {KeyboardEvent} event @param {Drawing} drawing */
function handleArrowKey(event, drawing) {
  const box = drawing.selectedBox;
  if (!box || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const [axis, direction] = ARROW_KEYS[event.key];
  const options = { minDistance: event.altKey ? 0 : STEP_SIZE, resize: event.shiftKey };
  drawing.previewBounds({ ...box, [axis]: stepInterval(drawing.view[axis], box[axis], direction, options) });
}

/** @param {KeyboardEvent} event @param {Drawing} drawing @param {boolean} isPlotFocused */
function findCommand(event, drawing, isPlotFocused) {
  const key = event.key.toLowerCase();
  if (event.altKey) return null;
  if (event.ctrlKey || event.metaKey) {
    if (key === "y" || (key === "z" && event.shiftKey)) return () => drawing.redo();
    return key === "z" ? () => drawing.undo() : null;
  }
  // `event.code` covers keyboard layouts that need Shift for digits.
  const digit = (/^([1-8])$/.exec(key) ?? /^Digit([1-8])$/.exec(event.code))?.[1];
  if (digit) return () => drawing.setLabel(Number(digit) - 1);
  if (key === "delete" || key === "backspace") return () => drawing.deleteBox();
  if (key === "n" || (key === "enter" && isPlotFocused)) return event.repeat ? null : () => drawing.addBox();
  if (key === " " && isPlotFocused) return () => drawing.select((drawing.selectedIndex + 1) % (drawing.boxes.length || 1));
  return null;
}
