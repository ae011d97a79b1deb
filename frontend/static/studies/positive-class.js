/**
 * Reload the choices of positive class whenever the target changes.
 * @param {HTMLSelectElement} targetSelect
 */
export function initPositiveClassSelect(targetSelect) {
  const positiveSelect = /** @type {HTMLSelectElement} */ (targetSelect.form?.elements.namedItem("positive"));
  const maxClasses = Number(targetSelect.dataset.maxClasses);
  const updateRequired = () => (positiveSelect.required = positiveSelect.length - 1 > maxClasses); // one option is blank
  updateRequired();
  targetSelect.addEventListener("change", async () => {
    const target = targetSelect.value;
    positiveSelect.replaceChildren(new Option("…", ""));
    updateRequired();
    const response = await fetch(`${targetSelect.dataset.classesUrl}&${new URLSearchParams({ target })}`);
    /** @type {[string, string][]} */
    const choices = response.ok ? (await response.json()).choices : [];
    if (targetSelect.value !== target) return; // a stale response
    positiveSelect.replaceChildren(...choices.map(([value, label]) => new Option(label, value)));
    updateRequired();
  });
}
