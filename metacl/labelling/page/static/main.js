// Switching between the views, undoing, and keeping up with the server.

import "./classes.js";
import "./model.js";
import "./progress.js";
import { byId, setText } from "./dom.js";
import { focusOnTheRow } from "./label.js";
import { searchRows } from "./rows.js";
import { change, isBusy, onState, refresh, state } from "./server.js";

const MILLISECONDS_BETWEEN_LOOKS = 1000;

function showView() {
  const views = [...document.querySelectorAll("[data-view]")];
  const shown = views.find((view) => `#${view.dataset.view}` === location.hash) ?? views[0];
  for (const view of views) view.hidden = view !== shown;
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.hash === `#${shown.dataset.view}` && "page");
  }
  if (shown.dataset.view === "label") focusOnTheRow();
  if (shown.dataset.view === "rows" && state) searchRows();
}

onState(({ file, can_undo, failure }) => {
  setText("file", file);
  document.title = `${file} · metacl`;
  byId("undo").disabled = !can_undo;
  if (failure) setText("problem", `Suggestions have stopped, so rows come at random. ${failure}`);
});

byId("undo").addEventListener("click", async () => {
  if (!isBusy() && (await change("undo"))) focusOnTheRow();
});
byId("only-random").addEventListener("change", focusOnTheRow);

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.closest("dialog") || (event.target.value && event.target.select);
  if ((event.ctrlKey || event.metaKey) && event.key === "z" && !isTyping && !event.repeat) {
    event.preventDefault();
    byId("undo").click();
  }
});

addEventListener("hashchange", showView);
await refresh();
showView();
setInterval(() => document.hidden || refresh(), MILLISECONDS_BETWEEN_LOOKS);
