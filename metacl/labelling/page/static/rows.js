// Searching the rows, to see a class's examples or to correct one.

import { byId, className, coloured, counted, element, fill, setText } from "./dom.js";
import { openRow } from "./label.js";
import { complain, onState, request } from "./server.js";

const KINDS = {
  all: "All rows",
  labelled: "Labelled",
  unlabelled: "Not labelled",
  none: "None of these",
  skipped: "Skipped",
};

const which = byId("which");
let latestSearch = 0;
let searchedAt = null;

export function showClass(name) {
  byId("words").value = "";
  which.value = `class:${name}`;
  location.hash = "#rows";
}

/** With `start`, it adds the next rows to those that are listed. */
export async function searchRows(start = 0) {
  const thisSearch = ++latestSearch;
  const [kind, ...label] = which.value.split(":");
  const words = byId("words").value;
  const query = new URLSearchParams({ words, which: kind, label: label.join(":"), start });
  try {
    const { total, rows } = await (await request(`rows?${query}`)).json();
    if (thisSearch !== latestSearch) return;
    byId("row-list")[start ? "append" : "replaceChildren"](...rows.map(drawRow));
    byId("more").hidden = start + rows.length >= total;
    setText("found", counted(total, "row"));
  } catch (error) {
    complain(error);
  }
}

function drawRow({ key, text, labels, turn }) {
  const chips = (labels ?? []).map((name) =>
    coloured(element("span", { class: "chip" }, className(name)), name),
  );
  if (turn !== null && !chips.length) {
    chips.push(element("span", { class: "chip" }, labels ? "none of these" : "skipped"));
  }
  const button = element(
    "button",
    { class: "quiet", "aria-describedby": `row-${key}`, onclick: () => openRow(key) },
    labels ? "Change" : "Label",
  );
  return element(
    "li",
    {},
    element("p", { id: `row-${key}`, dir: "auto" }, text),
    element("div", { class: "buttons" }, ...chips, button),
  );
}

onState(({ classes, labelled, skipped }) => {
  const chosen = which.value;
  const names = classes.map((each) => each.name);
  fill("which", names, () => [
    ...Object.entries(KINDS).map(([value, words]) => new Option(words, value)),
    element("optgroup", { label: "Classes" }, ...names.map((n) => new Option(n, `class:${n}`))),
  ]);
  which.value = chosen;
  which.value ||= "all";
  const now = JSON.stringify([classes, labelled, skipped]);
  if (now !== searchedAt && location.hash === "#rows") searchRows();
  searchedAt = now;
});

byId("words").addEventListener("input", () => searchRows());
which.addEventListener("change", () => searchRows());
byId("more").addEventListener("click", () => searchRows(byId("row-list").children.length));
