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
  if (first.key || second.key) return first.key === second.key;
  return Math.hypot(first.x - second.x, first.y - second.y) < PIXELS_IN_A_DOUBLE_CLICK;
}

function isRepeat(event) {
  if (event.detail > 1 && event.target.closest(CONTROLS)) return true;
  return ignored !== null && isSame(ignored, event) && performance.now() < ignoredUntil;
}

function watch(event) {
  if (event.type === "click" && !event.detail) return; // made by a key or by a script
  if (isRepeat(event)) {
    event.preventDefault();
    event.stopImmediatePropagation();
    // A key that is held down is one press, however long it is held.
    if (event.repeat) ignoredUntil = Math.max(ignoredUntil, performance.now() + MILLISECONDS_TO_SEE);
  } else {
    [latest, ignored] = [event, null];
  }
}

// The press of a second click would move the focus to its button, and Enter would then work that.
for (const type of ["mousedown", "click", "keydown"]) addEventListener(type, watch, { capture: true });
addEventListener("input", () => (ignored = null));
