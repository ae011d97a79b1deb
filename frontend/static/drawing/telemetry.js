/** What the page reports about a task, for the quality checks: edits by input device, score requests and sizes. */

export class Telemetry {
  #counts;
  #device = "other"; // such as a screen reader, which sends only clicks

  /** @param {EventTarget} editor @param {Record<string, number>} stored @param {AbortSignal} signal */
  constructor(editor, stored, signal) {
    this.#counts = { ...stored };
    for (const type of ["pointerdown", "pointerup", "keydown", "keyup", "click"]) {
      addEventListener(type, (event) => this.#recordDevice(event), { signal, capture: true });
    }
    editor.addEventListener("edit", () => this.#increment(this.#device));
    editor.addEventListener("score-request", () => this.#increment("scores"));
  }

  toJSON() {
    const sizes = { screen_width: screen.width, screen_height: screen.height, window_width: innerWidth, window_height: innerHeight };
    return { ...this.#counts, ...sizes };
  }

  /** @param {Event} event */
  #recordDevice(event) {
    if (!event.isTrusted) this.#device = "untrusted";
    else if (event instanceof KeyboardEvent) this.#device = "keyboard";
    else if (event instanceof PointerEvent && event.pointerType) this.#device = event.pointerType;
    else if (this.#device === "untrusted") this.#device = "other";
  }

  /** @param {string} name */
  #increment(name) {
    this.#counts[name] = (this.#counts[name] ?? 0) + 1;
  }
}
