/** The "Add" button of a Django formset. */

/** @param {HTMLElement} formset */
function addItem(formset) {
  const total = /** @type {HTMLInputElement} */ (formset.querySelector('[name$="-TOTAL_FORMS"]'));
  const template = /** @type {HTMLTemplateElement} */ (formset.querySelector("template"));
  const item = document.importNode(template.content, true);
  for (const element of item.querySelectorAll("*")) {
    for (const attribute of element.attributes) attribute.value = attribute.value.replaceAll("__prefix__", total.value);
  }
  const firstInput = /** @type {HTMLElement} */ (item.querySelector("input, textarea"));
  template.before(item);
  firstInput.focus();
  total.value = String(Number(total.value) + 1);
}

for (const formset of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-formset]"))) {
  formset.querySelector("[data-add-item]")?.addEventListener("click", () => addItem(formset));
}
