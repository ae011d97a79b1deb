/** The editor's class buttons, tool buttons and box list. */
/** @import {Axis, Box, Interval} from "./types.js" */
/** @import {Drawing} from "./drawing.js" */
import { createElement, formatPercent, getPart, onClick, setEnabled, setText } from "./dom.js";
import { countPoints, getBounds } from "./geometry.js";
import { createMarker, getMarkerName } from "./markers.js";
import { createFromTemplate } from "./markup.js";

export class Controls {
  /** The box that each row shows, so that a drag recounts only the dragged box. @type {WeakMap<Element, Box>} */
  #renderedBoxes = new WeakMap();
  #classButtons;

  /** @param {HTMLElement} root @param {Drawing} drawing @param {string[]} classNames */
  constructor(root, drawing, classNames) {
    this.root = root;
    this.drawing = drawing;
    this.classNames = classNames;
    this.#classButtons = classNames.map((name, label) => {
      const button = createFromTemplate("classButton");
      button.classList.add(`class-${label}`);
      button.dataset.part = `class-${label}`;
      button.prepend(createMarker(label));
      getPart(button, "name").textContent = name;
      getPart(button, "shortcut").textContent = String(label + 1);
      onClick(button, () => drawing.setLabel(label));
      return button;
    });
    getPart(root, "classes").append(...this.#classButtons);
    root.classList.toggle("multiclass", classNames.length > 2);
    onClick(getPart(root, "add"), () => {
      drawing.addBox();
      getPart(root, "plot").focus();
    });
    onClick(getPart(root, "undo"), () => drawing.undo());
    onClick(getPart(root, "redo"), () => drawing.redo());
    onClick(getPart(root, "delete"), () => drawing.deleteBox());
    drawing.addEventListener("change", () => this.#render());
    this.#render();
  }

  #render() {
    const { root, drawing } = this;
    this.#classButtons.forEach((button, label) => {
      button.setAttribute("aria-pressed", String(drawing.selectedBox?.label === label));
      setEnabled(button, Boolean(drawing.selectedBox));
    });
    setEnabled(getPart(root, "undo"), drawing.canUndo);
    setEnabled(getPart(root, "redo"), drawing.canRedo);
    setEnabled(getPart(root, "delete"), Boolean(drawing.selectedBox));

    const list = getPart(root, "box-list");
    while (list.children.length > drawing.boxes.length) {
      // Keep the focus in the editor, so that shortcuts still work after the focused row is removed.
      if (list.lastElementChild?.matches(":focus-within")) getPart(root, "plot").focus();
      list.lastElementChild?.remove();
    }
    while (list.children.length < drawing.boxes.length) list.append(this.#createRow(list.children.length));
    drawing.boxes.forEach((box, index) => this.#renderRow(list.children[index], box, index));
    if (drawing.isCommitted) setText(getPart(root, "announcement"), this.#describeSelection());
  }

  /** @param {Box} box */
  #getNextLabel(box) {
    return (box.label + 1) % this.classNames.length;
  }

  /** @param {number} index */
  #createRow(index) {
    const [row, { drawing }] = [createFromTemplate("boxRow"), this];
    row.addEventListener("click", () => drawing.select(index), { capture: true });
    onClick(getPart(row, "toggle-class"), () => drawing.setLabel(this.#getNextLabel(drawing.boxes[index])));
    onClick(getPart(row, "delete-box"), () => drawing.deleteBox());
    getPart(row, "number").textContent = `Box ${index + 1}`;
    getPart(row, "delete-box").setAttribute("aria-label", `Delete box ${index + 1}`);
    return row;
  }

  /** @param {Element} row @param {Box} box @param {number} index */
  #renderRow(row, box, index) {
    getPart(row, "select-box").setAttribute("aria-pressed", String(index === this.drawing.selectedIndex));
    if (this.#renderedBoxes.get(row) === box) return;
    this.#renderedBoxes.set(row, box);
    row.className = `class-${box.label}`;
    const [name, nextName] = [box.label, this.#getNextLabel(box)].map((label) => this.classNames[label]);
    getPart(row, "toggle-class").setAttribute("aria-label", `Box ${index + 1} is for ${name}. Change to ${nextName}`);
    getPart(row, "toggle-class").firstElementChild?.replaceWith(createMarker(box.label));

    // A row has room for two counts: the box's own class, and the most frequent other one.
    const counts = countPoints(this.drawing.view, box);
    const [otherLabel] = [...this.classNames.keys()].filter((label) => label !== box.label).sort((a, b) => counts[b] - counts[a]);
    const labels = [box.label, otherLabel].sort();
    getPart(row, "counts").replaceChildren(...labels.map((label) => createElement("span", "count", `${counts[label]}`, createMarker(label))));
  }

  #describeSelection() {
    const { selectedBox: box, boxes, selectedIndex, view } = this.drawing;
    if (!box) return `Boxes on the plot: ${boxes.length}.`;
    const counts = countPoints(view, box).flatMap((count, label) => (count ? [`${count} ${getMarkerName(label)}`] : []));
    return (
      `Box ${selectedIndex + 1}, for ${this.classNames[box.label]}: ` +
      `${describeInterval(view.x, box.x)} across, ${describeInterval(view.y, box.y)} up. It holds ${counts.join(", ") || "no dots"}.`
    );
  }
}

/** @param {Axis} axis @param {Interval} interval */
function describeInterval({ bands }, interval) {
  const [low, high] = getBounds(interval);
  const names = bands.filter(({ from, to }) => from >= low && to <= high).map(({ label }) => label);
  return names.length ? [...new Set([names[0], names.at(-1)])].join(" to ") : `${formatPercent(low)} to ${formatPercent(high)}`;
}
