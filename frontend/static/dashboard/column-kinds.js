/**
 * Keep unsaved column kinds across pages and searches, and submit them all together.
 * @param {HTMLFormElement} form
 */
export function persistColumnKinds(form) {
  // Field names are column indices, which are valid only for one version of the table.
  const storageKey = `${form.action} ${new FormData(form).get("table")}`;
  /** @type {Map<string, string>} */
  const changes = new Map(JSON.parse(sessionStorage.getItem(storageKey) ?? "[]"));
  const saveChanges = () => {
    sessionStorage.setItem(storageKey, JSON.stringify([...changes]));
    const message = `${changes.size} unsaved ${changes.size === 1 ? "change" : "changes"}`;
    form.querySelector("output")?.replaceChildren(changes.size ? message : "");
  };

  for (const select of form.elements) {
    if (!(select instanceof HTMLSelectElement)) continue;
    select.value = changes.get(select.name) ?? select.value;
    select.addEventListener("change", () => {
      if (select.selectedOptions[0]?.defaultSelected) changes.delete(select.name);
      else changes.set(select.name, select.value);
      saveChanges();
    });
  }
  saveChanges();
  form.addEventListener("formdata", ({ formData }) => {
    for (const [name, kind] of changes) formData.set(name, kind);
    sessionStorage.removeItem(storageKey);
  });
}
