// The row that is being labelled, and its keys.

import { bar, byId, className, coloured, element, setText } from "./dom.js";
import { change, hasSeveral, isBusy, onState, refresh, state } from "./server.js";

const REASONS = {
  typical: "Typical of the rows without a label",
  random: "Drawn at random, to measure accuracy",
  opened: "Your row",
};

const find = byId("find");
let row = null;
let signature = null;
let options = [];
let highlighted = 0;
let ticked = new Set();
let returnTo = null;

const loosely = (name) => name.toLowerCase().replace(/[\s_-]+/g, " ").trim();
const isClass = (name) => state.classes.some((each) => each.name === name);
const describe = (name) => state.classes.find((each) => each.name === name)?.description;

/** Shows a row from a list, and goes back to that list once it is answered. */
export async function openRow(key) {
  if (!(await change("open", { key }))) return;
  returnTo = location.hash;
  location.hash = "#label";
}

export const focusOnTheRow = () => find.focus({ preventScroll: true });

onState(() => {
  byId("task").hidden = byId("keys").hidden = !state.row;
  byId("finished").hidden = Boolean(state.row);
  byId("multi").checked = hasSeveral();
  byId("tick-key").hidden = !hasSeveral();
  // The order of the classes must not change under the person's fingers.
  const names = state.classes.map((each) => each.name);
  const fresh = JSON.stringify([state.row?.key, state.row?.turn, names, hasSeveral()]);
  if (fresh === signature) return;
  signature = fresh;
  if (state.row?.key !== row?.key || state.row?.turn !== row?.turn) {
    find.value = "";
    ticked = new Set(state.row?.labels ?? []);
    byId("text").scrollTop = 0;
  }
  row = state.row;
  if (!row) return;
  const earlier = row.labels && `, labelled ${row.labels.join(", ") || "none of these"}`;
  setText("reason", REASONS[row.reason] + (earlier ?? ""));
  setText("text", row.text);
  setText("skip-words", row.labels ? "Keep" : "Skip");
  byId("reason").dataset.reason = row.reason;
  byId("text").classList.toggle("long", row.text.length > 280);
  find.placeholder = names.length ? "Type to find a class, or to make one" : "Name the first class";
  listOptions();
});

function listOptions() {
  const typed = find.value.trim();
  const words = loosely(typed).split(" ");
  const unsaved = [...ticked].filter((name) => hasSeveral() && !isClass(name));
  options = [...unsaved.map((name) => ({ name })), ...row.ranking].filter(({ name }) =>
    words.every((word) => loosely(name).includes(word)),
  );
  const isExact = ({ name }) => loosely(name) === loosely(typed);
  if (typed) options.sort((a, b) => isExact(b) - isExact(a));
  if (typed && !options.some(isExact)) options.push({ name: typed });
  highlighted = 0;
  byId("no-classes").hidden = options.length > 0;
  byId("options").replaceChildren(...options.map(drawOption));
  byId("options").setAttribute("aria-multiselectable", hasSeveral());
  byId("none").classList.toggle("likely", row.none_fit > (row.ranking[0]?.fit ?? 0));
  markOptions();
}

function drawOption({ name, fit }, at) {
  const key = !find.value && at < 9 ? String(at + 1) : "";
  const note = isClass(name) ? describe(name) : "new class";
  const best = Math.max(0.5, row.ranking[0]?.fit ?? 0);
  const item = element(
    "li",
    { id: `option-${at}`, role: "option", onclick: () => choose(at) },
    element("kbd", { "aria-hidden": "true" }, key),
    className(name),
    element("bdi", { class: "hint" }, note),
    isClass(name) ? bar((fit ?? 0) / best) : null,
  );
  return coloured(item, name);
}

function markOptions() {
  [...byId("options").children].forEach((item, at) => {
    const isTicked = hasSeveral() && ticked.has(options[at].name);
    item.classList.toggle("highlighted", at === highlighted);
    item.classList.toggle("ticked", isTicked);
    item.setAttribute("aria-selected", hasSeveral() ? isTicked : at === highlighted);
  });
  const item = byId("options").children[highlighted];
  if (item) find.setAttribute("aria-activedescendant", item.id);
  else find.removeAttribute("aria-activedescendant");
  if (highlighted === 0) byId("options").scrollTop = 0;
  else item.scrollIntoView({ block: "nearest" });
  const several = hasSeveral() && (find.value ? "Tick" : ticked.size && `Save ${ticked.size}`);
  setText("accept-words", several || "Accept");
  byId("accept").disabled = !item;
}

function choose(at) {
  if (!options[at]) return;
  const { name } = options[at];
  if (!hasSeveral()) return answer([name]);
  if (!ticked.delete(name)) ticked.add(name);
  if (find.value || !isClass(name)) {
    find.value = "";
    listOptions();
  } else {
    highlighted = at;
    markOptions();
  }
  focusOnTheRow();
}

function accept() {
  if (!hasSeveral() || find.value) choose(highlighted);
  else if (ticked.size) answer([...ticked]);
  else if (options[highlighted]) answer([options[highlighted].name]);
}

function answer(labels) {
  const made = (labels ?? []).filter((name) => !isClass(name));
  return send("answer", { key: row.key, labels, new: made, seen: row.turn });
}

// A row that has labels keeps them.
const skip = () => (row.labels ? send("open", { key: null }) : answer(null));

async function send(path, body) {
  // A second key press must not answer a row that the person has not seen.
  if (isBusy()) return;
  focusOnTheRow();
  if (!(await change(path, body))) return refresh();
  if (returnTo) location.hash = returnTo;
  returnTo = null;
}

function move(step) {
  if (!options.length) return;
  highlighted = (highlighted + step + options.length) % options.length;
  markOptions();
}

function search(text) {
  find.value = text;
  listOptions();
}

function actionFor({ key }) {
  const always = {
    Enter: accept,
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
    Escape: () => search(""),
  };
  if (find.value || key in always) return always[key];
  if (/^[1-9]$/.test(key)) return () => choose(key - 1);
  return {
    0: () => answer([]),
    ArrowRight: skip,
    ArrowLeft: () => byId("undo").click(),
    "/": () => search(" "),
    " ": () => hasSeveral() && choose(highlighted),
  }[key];
}

document.addEventListener("keydown", (event) => {
  const isElsewhere = event.target !== find && event.target.closest("a, button, input, select");
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (!row || !find.offsetParent || isElsewhere || hasModifier || event.isComposing) return;
  const action = actionFor(event);
  const moves = ["ArrowUp", "ArrowDown"].includes(event.key);
  if (moves && event.target === byId("text")) return; // a long text scrolls
  if (action) event.preventDefault();
  if (action && (moves || !event.repeat)) action();
  if (action || event.key.length === 1) focusOnTheRow();
});

find.addEventListener("input", listOptions);
byId("accept").addEventListener("click", accept);
byId("none").addEventListener("click", () => answer([]));
byId("skip").addEventListener("click", skip);
byId("multi").addEventListener("change", async ({ target }) => {
  await change("multi-label", { wanted: target.checked });
  target.checked = hasSeveral();
  focusOnTheRow();
});
