const REFRESH_INTERVAL_MS = 10_000;

/**
 * Poll the page and replace each changed `data-refresh` element, unless it contains the focus.
 * @param {(element: Element) => void} onReplace
 */
export async function startAutoRefresh(onReplace) {
  const htmlById = new Map([...document.querySelectorAll("[data-refresh]")].map((element) => [element.id, ""]));
  while (htmlById.size) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_INTERVAL_MS));
    if (document.hidden) continue;
    const html = await fetch(location.href).then((response) => response.text()).catch(() => "");
    const latestDocument = new DOMParser().parseFromString(html, "text/html");
    for (const [id, previousHtml] of htmlById) {
      const [current, latest] = [document, latestDocument].map((root) => root.getElementById(id));
      if (!current || !latest || latest.outerHTML === previousHtml || current.contains(document.activeElement)) continue;
      htmlById.set(id, latest.outerHTML);
      current.replaceWith(latest);
      onReplace(latest);
    }
  }
}
