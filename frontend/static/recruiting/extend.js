/** Keeps the quote in step with the fields of the form that adds places. */
const form = /** @type {HTMLFormElement} */ (document.getElementById("extension"));
const quote = /** @type {HTMLElement} */ (document.getElementById("quote"));
let request = new AbortController();

form.addEventListener("input", async ({ target }) => {
  if (target instanceof Node && quote.contains(target)) return;
  quote.replaceChildren(); // an outdated quote must not be confirmed
  request.abort();
  request = new AbortController();
  const values = new FormData(form);
  const query = new URLSearchParams(["places", "extra_budget"].map((name) => [name, String(values.get(name))]));
  try {
    const response = await fetch(`?${query}`, { signal: request.signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    quote.replaceChildren(...(page.getElementById("quote")?.children ?? []));
  } catch {
    // The request was superseded or failed. "Show the cost" still works.
  }
});
