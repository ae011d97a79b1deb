import { persistColumnKinds } from "./column-kinds.js";
import { enhanceForms } from "./forms.js";
import { watchJobs } from "./jobs.js";

enhanceForms();
watchJobs();

const kindsForm = document.forms.namedItem("kinds");
if (kindsForm) persistColumnKinds(kindsForm);

for (const button of document.querySelectorAll("button[data-copy]")) {
  button.addEventListener("click", async () => {
    const label = button.textContent;
    await navigator.clipboard.writeText(button.getAttribute("data-copy") ?? "");
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = label), 1500);
  });
}

// A table that scrolls must be reachable by keyboard.
for (const wrapper of document.querySelectorAll(".table-wrap")) {
  if (wrapper.scrollWidth > wrapper.clientWidth || wrapper.scrollHeight > wrapper.clientHeight) {
    wrapper.setAttribute("tabindex", "0");
  }
}
