/** Progressive enhancement: every form also works without JavaScript. */
export function enhanceForms() {
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (!(form instanceof HTMLFormElement) || form.method !== "post" || event.defaultPrevented) return;
    const confirmation = event.submitter?.dataset.confirm ?? form.dataset.confirm;
    if (form.ariaBusy === "true" || (confirmation && !confirm(confirmation))) {
      event.preventDefault();
    } else if (!form.target) {
      form.ariaBusy = "true"; // prevents a double submission
      const isUpload = form.enctype === "multipart/form-data";
      if (!isUpload) setTimeout(() => (form.ariaBusy = null), 4000);
    }
  });

  // The browser cannot show a validation message for a control in a collapsed section.
  document.addEventListener("invalid", ({ target }) => {
    if (target instanceof Element) target.closest("details")?.setAttribute("open", "");
  }, { capture: true });

  for (const group of document.querySelectorAll(".field.checkboxselectmultiple")) addSelectAllButtons(group);

  window.addEventListener("pageshow", () => {
    for (const form of document.forms) form.ariaBusy = null;
  });

  document.addEventListener("change", ({ target }) => {
    if (target instanceof HTMLInputElement && target.dataset.maxBytes) validateFileSize(target);
    // Not for a search input: its change event fires on blur, and submitting would cancel the click that caused it.
    if (target instanceof HTMLSelectElement && target.form?.matches("[data-autosubmit]")) target.form.requestSubmit();
  });
}

/** @param {Element} group */
function addSelectAllButtons(group) {
  const checkboxes = [...group.querySelectorAll("input")].filter((checkbox) => !checkbox.disabled);
  if (checkboxes.length < 10) return;
  const row = Object.assign(document.createElement("div"), { className: "row" });
  for (const checked of [true, false]) {
    const textContent = checked ? "Select all" : "Select none";
    const button = Object.assign(document.createElement("button"), { type: "button", className: "button small", textContent });
    button.addEventListener("click", () => checkboxes.forEach((checkbox) => (checkbox.checked = checked)));
    row.append(button);
  }
  group.append(row);
}

/**
 * Reject a file larger than `data-max-bytes` before the upload starts.
 * @param {HTMLInputElement} input
 */
function validateFileSize(input) {
  const isTooLarge = (input.files?.[0]?.size ?? 0) > Number(input.dataset.maxBytes);
  input.setCustomValidity(isTooLarge ? (input.dataset.tooLarge ?? "") : "");
  input.reportValidity();
}
