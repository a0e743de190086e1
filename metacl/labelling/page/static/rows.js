// Searching the rows, to see a class's examples or to correct one.

import { byId, chip, counted, direction, element, fill, setText } from "./dom.js";
import { openRow } from "./label.js";
import { complain, onState, request } from "./server.js";

const KINDS = {
  all: "All rows",
  labelled: "Labelled",
  unlabelled: "Not labelled",
  none: "None of these",
  skipped: "Skipped",
};

const ROWS_A_PAGE = 50;

const which = byId("which");
let listed = [];
let wantedCount = ROWS_A_PAGE;
let latestSearch = 0;
let searchedAt = null;
let placeToReturnTo = null;

export function showClass(name) {
  byId("words").value = "";
  which.value = `class:${name}`;
  placeToReturnTo = null;
  location.hash = "#rows";
}

/** Lists the rows anew, or goes back to the place where one of them was opened. */
export async function showRows() {
  const place = placeToReturnTo;
  placeToReturnTo = null;
  if (!place) return searchAnew();
  scrollTo(0, place.scroll);
  await updateList();
  const items = byId("row-list").children;
  items[Math.min(place.at, items.length - 1)]?.querySelector("button").focus({ preventScroll: true });
}

function searchAnew() {
  [listed, wantedCount] = [[], ROWS_A_PAGE];
  return updateList();
}

/** The rows that are listed keep their places, for as long as the search finds them. */
async function updateList() {
  const thisSearch = ++latestSearch;
  const [kind, ...label] = which.value.split(":");
  const query = { words: byId("words").value, which: kind, label: label.join(":") };
  try {
    const response = await request("rows", { ...query, listed, count: wantedCount });
    const { total, rows } = await response.json();
    if (thisSearch !== latestSearch) return;
    listed = rows.map(({ key }) => key);
    fill("row-list", rows, () => rows.map(drawRow));
    byId("more").hidden = rows.length >= total;
    setText("found", counted(total, "row"));
  } catch (error) {
    complain(error);
  }
}

function open(key, at) {
  placeToReturnTo = { at, scroll: scrollY };
  openRow(key, () => (location.hash = "#rows"));
}

function drawRow({ key, text, labels, skipped }, at) {
  const chips = (labels ?? []).map((name) => chip(name));
  if (skipped || labels?.length === 0) {
    chips.push(element("span", { class: "chip" }, skipped ? "skipped" : "none of these"));
  }
  const button = element(
    "button",
    { class: "quiet", "aria-describedby": `row-${key}`, onclick: () => open(key, at) },
    labels ? "Change" : "Label",
  );
  return element(
    "li",
    {},
    element("p", { id: `row-${key}`, dir: direction(text) }, text),
    element("div", { class: "buttons" }, ...chips, button),
  );
}

onState(({ classes, labelled, none, skipped }) => {
  const chosen = which.value;
  const names = classes.map((each) => each.name);
  fill("which", names, () => [
    ...Object.entries(KINDS).map(([value, words]) => new Option(words, value)),
    element("optgroup", { label: "Classes" }, ...names.map((n) => new Option(n, `class:${n}`))),
  ]);
  which.value = chosen;
  which.value ||= "all";
  const now = JSON.stringify([classes, labelled, none, skipped]);
  if (now !== searchedAt && location.hash === "#rows") updateList();
  searchedAt = now;
});

byId("words").addEventListener("input", searchAnew);
which.addEventListener("change", searchAnew);
byId("more").addEventListener("click", () => {
  wantedCount += ROWS_A_PAGE;
  updateList();
});
