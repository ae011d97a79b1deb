/**
 * Marks the page as supported if the browser has the newest features that the editor uses. The consent form offers
 * "I agree" only then. This is a classic script, so that it runs before the page is first painted.
 */
if ("toSpliced" in Array.prototype && "timeout" in AbortSignal && "HTMLDialogElement" in window) {
  document.documentElement.classList.add("supported");
}
