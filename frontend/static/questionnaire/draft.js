/** Saves a questionnaire's input on the server while it is typed, so that a reload loses nothing. */
const DEBOUNCE_MILLISECONDS = 500;
const form = /** @type {HTMLFormElement} */ (document.querySelector(".questionnaire"));
let timer = 0;

function saveDraft() {
  if (!timer) return;
  clearTimeout(timer);
  timer = 0;
  const body = new FormData(form);
  body.set("draft", "1");
  navigator.sendBeacon(location.href, body);
}

form.addEventListener("input", () => {
  timer ||= setTimeout(saveDraft, DEBOUNCE_MILLISECONDS);
});
addEventListener("pagehide", saveDraft);
