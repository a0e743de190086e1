// A double click, or a key that bounces, is one action. Its second half would land on the next
// row or class, which the person has not seen.

const MILLISECONDS_TO_SEE = 300;
const PIXELS_IN_A_DOUBLE_CLICK = 8;
const CONTROLS = "button:not([data-repeats]), [role=option]";

let latest = null;
let ignored = null;
let ignoredUntil = 0;

/** Ignores the key or click that began this change, until its result has been seen. */
export async function once(change) {
  [ignored, ignoredUntil] = [latest, Infinity];
  const wasMade = await change;
  ignoredUntil = performance.now() + MILLISECONDS_TO_SEE;
  return wasMade;
}

function isSame(first, second) {
  if (first?.type !== second.type) return false;
  if (first.type === "keydown") return first.key === second.key;
  return Math.hypot(first.x - second.x, first.y - second.y) < PIXELS_IN_A_DOUBLE_CLICK;
}

function watch(event) {
  const isClick = event.type === "click";
  if (isClick && !event.detail) return; // made by a key or by a script
  const isDoubleClick = isClick && event.detail > 1 && event.target.closest(CONTROLS);
  const now = performance.now();
  if (isDoubleClick || (isSame(ignored, event) && now < ignoredUntil)) {
    event.preventDefault();
    event.stopImmediatePropagation();
    ignoredUntil = Math.max(ignoredUntil, now + MILLISECONDS_TO_SEE);
  } else {
    [latest, ignored] = [event, null];
  }
}

addEventListener("click", watch, { capture: true });
addEventListener("keydown", watch, { capture: true });
addEventListener("input", () => (ignored = null));
