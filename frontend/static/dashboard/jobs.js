const NAVIGATION_LINK = "a[href]:not([href^='#'], [target])";
const FORM_ERROR = "form .notice.error";

/** Update the progress bar of each job, and reload the page when one ends. */
export function watchJobs() {
  let suppressReload = document.querySelector(FORM_ERROR) !== null;
  document.addEventListener("input", () => (suppressReload = true));
  window.addEventListener("submit", (event) => (suppressReload ||= !event.defaultPrevented));
  window.addEventListener("click", ({ target, ctrlKey, metaKey, shiftKey }) => {
    const opensNewTab = ctrlKey || metaKey || shiftKey;
    if (!opensNewTab && target instanceof Element && target.closest(NAVIGATION_LINK)) suppressReload = true;
  });
  for (const panel of document.querySelectorAll("[data-job]")) {
    pollUntilFinished(panel).then(() => {
      showReloadLink(panel);
      if (!suppressReload) location.replace(location.pathname + location.search);
    });
  }
}

/** @param {Element} panel */
async function pollUntilFinished(panel) {
  for (let delayMs = 300; ; delayMs = Math.min(delayMs * 1.3, 2000)) {
    await new Promise((resolve) => setTimeout(resolve, delayMs));
    if (document.hidden) continue;
    const response = await fetch(panel.getAttribute("data-job") ?? "").catch(() => null);
    if (response?.redirected || response?.status === 404) return;
    const job = response?.ok ? await response.json().catch(() => null) : null;
    if (!job) {
      setText(panel, "[data-status-message]", "The server does not answer. Trying again.");
      continue;
    }
    if (!job.is_active) return;
    panel.querySelector("progress")?.setAttribute("value", job.progress);
    setText(panel, "[data-status-message]", job.status_message);
    setText(panel, "[data-percent]", job.state === "queued" ? "queued" : `${Math.floor(job.progress * 100)}%`);
    showFindings(panel, job.findings);
  }
}

/**
 * Append the findings that the panel does not list yet.
 * @param {Element} panel
 * @param {string[]} findings
 */
function showFindings(panel, findings) {
  const list = panel.querySelector("[data-findings]");
  if (!list) return;
  for (const textContent of findings.slice(list.children.length)) {
    list.append(Object.assign(document.createElement("li"), { textContent }));
  }
  list.toggleAttribute("hidden", list.children.length === 0);
}

/**
 * The fallback for when an automatic reload would discard form input or cancel a navigation.
 * @param {Element} panel
 */
function showReloadLink(panel) {
  const link = Object.assign(document.createElement("a"), { href: "", textContent: "This job has ended. Reload" });
  panel.replaceChildren(link);
}

/**
 * @param {Element} panel
 * @param {string} selector
 * @param {string} text
 */
function setText(panel, selector, text) {
  const element = panel.querySelector(selector);
  if (element) element.textContent = text;
}
