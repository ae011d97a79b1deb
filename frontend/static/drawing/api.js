/** The client of the drawing API. It authenticates with the visit token in the page's URL. */
/** @import {Screen} from "./types.js" */

export const visitToken = new URLSearchParams(location.search).get("visit") ?? "";
const TIMEOUT_MS = 15_000;

/** A 4xx response other than 429, which a retry would not fix. */
export class ApiError extends Error {}

/** @param {string} method @param {string} path @param {object} [body] @returns {Promise<any>} */
export async function callApi(method, path, body, keepalive = false) {
  const response = await fetch(`${document.body.dataset.api}${path}`, {
    method,
    headers: { Authorization: `Bearer ${visitToken}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    credentials: "omit",
    keepalive,
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (response.status >= 500 || response.status === 429) throw new Error(`${method} ${path} returned ${response.status}.`);
  const data = await response.json();
  if (!response.ok) throw new ApiError(data.error.message);
  return data;
}

/** @returns {Promise<Screen>} */
export const fetchScreen = () => callApi("GET", "");

/**
 * Retry with exponential backoff until success, an ApiError or `signal`. Every endpoint is idempotent.
 * @template T @param {() => Promise<T>} sendRequest @param {AbortSignal} [signal] @returns {Promise<T>}
 */
export async function retryRequest(sendRequest, signal) {
  for (let delay = 500; ; delay = Math.min(delay * 2, 5000)) {
    signal?.throwIfAborted();
    try {
      const result = await sendRequest();
      document.body.classList.remove("offline");
      return result;
    } catch (error) {
      document.body.classList.toggle("offline", !(error instanceof ApiError));
      if (error instanceof ApiError) throw error;
    }
    await waitForOnlineEvent(delay * (0.5 + Math.random())); // jitter spreads the load on a restarted server
  }
}

/** @param {number} timeout in milliseconds */
function waitForOnlineEvent(timeout) {
  return new Promise((resolve) => {
    setTimeout(resolve, timeout);
    addEventListener("online", resolve, { signal: AbortSignal.timeout(Math.ceil(timeout)) });
  });
}
