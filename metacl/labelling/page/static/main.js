// Switching between the views, undoing, and keeping up with the server.

import "./classes.js";
import "./groups.js";
import "./model.js";
import "./progress.js";
import { byId, setText } from "./dom.js";
import { focusOnTheRow } from "./label.js";
import { showRows } from "./rows.js";
import { change, onState, refresh, state } from "./server.js";

const MILLISECONDS_BETWEEN_LOOKS = 1000;

function showView() {
  const views = [...document.querySelectorAll("[data-view]")];
  const shown = views.find((view) => `#${view.dataset.view}` === location.hash) ?? views[0];
  for (const view of views) view.hidden = view !== shown;
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.hash === `#${shown.dataset.view}` && "page");
  }
  if (shown.dataset.view === "label") focusOnTheRow();
  if (shown.dataset.view === "rows" && state) showRows();
}

onState(({ file, undo, redo, failure }) => {
  setText("file", file);
  document.title = `${file} · metacl`;
  byId("undo").disabled = !undo;
  byId("undo").title = undo ? `Undo: ${undo.summary}` : "";
  byId("redo").hidden = !redo;
  byId("redo").title = redo ? `Redo: ${redo.summary}` : "";
  // Until this tab has done something, say what its Undo would take back.
  byId("said").dataset.latest = undo ? `Undo takes back: ${undo.summary}` : "";
  if (failure) setText("problem", `Suggestions have stopped, so rows come at random. ${failure}`);
});

for (const action of ["undo", "redo"]) {
  byId(action).addEventListener("click", async () => {
    if (state[action] && (await change(action, { seen: state[action].id }))) focusOnTheRow();
  });
}
byId("only-random").addEventListener("change", focusOnTheRow);

function historyAction({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  const letter = (ctrlKey || metaKey) && key.toLowerCase();
  const isArrow = key === "ArrowLeft" && !(ctrlKey || metaKey || altKey);
  if (isArrow || letter === "z") return shiftKey ? "redo" : "undo";
  return ctrlKey && letter === "y" ? "redo" : null;
}

document.addEventListener("keydown", (event) => {
  const { target } = event;
  const isField = target.matches("input[type=text], input[type=search]");
  // In the other views' fields, an arrow is for the caret even where there is no text yet.
  const isTyping = isField && (target.value || (target.id !== "find" && event.key === "ArrowLeft"));
  const action = historyAction(event);
  if (!action || isTyping || target.closest("dialog[open], select") || event.repeat) return;
  event.preventDefault();
  byId(action).click();
});

// The link of the view that is open changes no address, and would keep the focus.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", () => link.hash === location.hash && showView());
}
addEventListener("hashchange", showView);
await refresh();
if (!location.hash && state?.classes.length === 0) history.replaceState(null, "", "#groups");
showView();
setInterval(() => document.hidden || refresh(), MILLISECONDS_BETWEEN_LOOKS);
