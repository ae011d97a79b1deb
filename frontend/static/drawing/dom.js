/** @param {string} tag @param {Record<string, string | number>} attributes @param {(Node | string)[]} children */
export function createSvg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {string} tag @param {string} className @param {(Node | string)[]} children */
export function createElement(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

/** Return the element with `data-part="name"`. @param {ParentNode} root @param {string} name */
export function getPart(root, name) {
  return /** @type {HTMLElement} */ (root.querySelector(`[data-part="${name}"]`));
}

/** @param {string} id */
export function cloneTemplate(id) {
  const template = /** @type {HTMLTemplateElement} */ (document.getElementById(id));
  return /** @type {HTMLElement} */ (document.importNode(template.content, true).firstElementChild);
}

/** Skips unchanged text, which screen readers would announce again. @param {Element} element @param {string} text */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Unlike `disabled`, `aria-disabled` lets a button keep the focus. @param {Element} button @param {boolean} enabled */
export function setEnabled(button, enabled) {
  button.setAttribute("aria-disabled", String(!enabled));
}

/** Call `handler` on a click, unless the button is disabled. @param {Element} button @param {() => void} handler */
export function onClick(button, handler) {
  button.addEventListener("click", () => button.getAttribute("aria-disabled") === "true" || handler());
}

/** @param {number} fraction */
export const formatPercent = (fraction) => `${Math.round(fraction * 100)}%`;
