/** The editor inside another page. A shadow root keeps the two pages' styles apart. */
/** @import {Board} from "./types.js" */
/** @import {EditorOptions} from "./editor.js" */
import { createElement } from "./dom.js";
import { Editor } from "./editor.js";

/**
 * Replace the contents of `host` with an editor, until `signal` aborts.
 * @param {HTMLElement} host @param {Board} board @param {EditorOptions} options
 * @param {(fileName: string) => string} getUrl locates a stylesheet of this directory
 */
export async function mountEditor(host, board, options, getUrl = (fileName) => import.meta.resolve(`./${fileName}`)) {
  const links = ["page.css", "plot.css", "editor.css"].map((fileName) =>
    Object.assign(document.createElement("link"), { rel: "stylesheet", href: getUrl(fileName) }),
  );
  const container = createElement("div", "embedded");
  const shadowRoot = host.shadowRoot ?? host.attachShadow({ mode: "open" });
  shadowRoot.replaceChildren(...links, container);
  await Promise.all(links.map((link) => new Promise((resolve) => (link.onload = link.onerror = resolve))));
  return new Editor(container, board, options);
}
