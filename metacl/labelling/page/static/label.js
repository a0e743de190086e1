// The row that is being labelled, and its keys.

import { bar, byId, chip, className, coloured, direction, element, setText } from "./dom.js";
import { digitMeaning, found, isSameName } from "./finding.js";
import { once } from "./repeats.js";
import { change, classNamed, hasSeveral, isBusy, onState, state } from "./server.js";

const REASONS = {
  typical: "Typical of the rows without a label",
  random: "Drawn at random, to measure accuracy",
  opened: "Your row",
};
const NONE = { name: "None of these", description: "fits no class", isNone: true };
const MILLISECONDS_TO_NOTICE = 700;

const find = byId("find");
let row = null;
let signature = null;
let options = [];
let highlighted = 0; // -1 if Enter would choose nothing
let digits = "position";
let ticked = new Map(); // name -> whether it is a class that saving will make
let hasTouchedTicks = false;
let changedElsewhereAt = -Infinity;
let returnTo = null;

/** Shows a row from a list, and calls `goBack` once it is answered. */
export async function openRow(key, goBack) {
  if (!(await once(change("open", { key })))) return;
  returnTo = { key, goBack };
  location.hash = "#label";
}

export const focusOnTheRow = () => find.focus({ preventScroll: true });

onState(() => {
  byId("task").hidden = byId("keys").hidden = !state.row;
  byId("finished").hidden = Boolean(state.row);
  byId("multi").checked = hasSeveral();
  byId("tick-key").hidden = !hasSeveral();
  // The order of the classes must not change under the person's fingers.
  const classes = state.classes.map(({ name, description }) => [name, description]);
  const fresh = JSON.stringify([state.row?.key, state.row?.version, classes, state.label_space]);
  if (fresh === signature) return;
  const isElsewhere = signature !== null && !isBusy();
  if (isElsewhere) changedElsewhereAt = performance.now();
  signature = fresh;
  if (state.row?.key !== row?.key || state.row?.version !== row?.version) {
    ticked = new Map((state.row?.labels ?? []).map((name) => [name, false]));
    hasTouchedTicks = false;
    byId("text").scrollTop = 0;
  }
  const isSameRow = state.row?.key === row?.key;
  const earlier = options.map(({ name }) => name);
  row = state.row;
  if (!row) return;
  if (isElsewhere && isSameRow) {
    const place = ({ name }) => (earlier.includes(name) ? earlier.indexOf(name) : earlier.length);
    row.ranking.sort((first, second) => place(first) - place(second));
  }
  drawRow();
});

function drawRow() {
  for (const [name, isNew] of ticked) if (!isNew && !classNamed(name)) ticked.delete(name);
  digits = state.classes.length ? digitMeaning(state.classes.map(({ name }) => name)) : "typing";
  const earlier = row.labels && `, labelled ${row.labels.join(", ") || "none of these"}`;
  setText("reason", REASONS[row.reason] + (earlier ?? ""));
  setText("text", row.text);
  setText("skip-words", row.labels ? "Keep" : "Skip");
  byId("reason").dataset.reason = row.reason;
  byId("text").dir = direction(row.text);
  byId("text").classList.toggle("long", row.text.length > 280);
  byId("none-key").hidden = !meansNone("0");
  byId("position-keys").hidden = digits !== "position";
  find.placeholder = state.classes.length ? "Type to find or make a class" : "Name the first class";
  listOptions();
}

function listOptions() {
  const typed = find.value.trim();
  const classes = row.ranking.map((each) => ({ ...classNamed(each.name), ...each }));
  options = typed ? found([...classes, NONE], typed) : classes;
  // Making a class is deliberate, so Enter does not, unless there is no class to find.
  highlighted = options.length || !classes.length ? 0 : -1;
  if (typed && !options.some(({ name }) => isSameName(name, typed))) {
    options.push({ name: typed, description: "Make this new class", isNew: true });
  }
  if (!typed && !hasSeveral() && row.labels?.length) {
    highlighted = options.findIndex(({ name }) => name === row.labels[0]);
  }
  byId("no-classes").hidden = options.length > 0;
  byId("options").replaceChildren(...options.map(drawOption));
  byId("options").setAttribute("aria-multiselectable", hasSeveral());
  byId("none").classList.toggle("likely", row.none_fit > (row.ranking[0]?.fit ?? 0));
  markOptions();
}

function keyOf({ name, isNew }, at) {
  if (isNew) return "Shift Enter";
  if (find.value) return "";
  if (digits === "name") return /^\d/.test(name) ? name[0] : "";
  return digits === "position" && at < 9 ? String(at + 1) : "";
}

const meansNone = (key) =>
  key === "0" && (digits === "position" || !state.classes.some(({ name }) => name[0] === "0"));

function drawOption(option, at) {
  const { name, description, fit, isNew, isNone } = option;
  const best = Math.max(0.5, row.ranking[0]?.fit ?? 0);
  const key = element("kbd", { "aria-hidden": "true" }, keyOf(option, at));
  const item = element(
    "li",
    { id: `option-${at}`, role: "option", class: isNew ? "new" : "", onclick: () => choose(at) },
    isNew ? null : key,
    className(name),
    element("span", { class: "hint", dir: direction(description), title: description }, description),
    isNew ? key : null,
    isNew || isNone ? null : bar((fit ?? 0) / best),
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
  if (highlighted <= 0) byId("options").scrollTop = 0;
  else item.scrollIntoView({ block: "nearest" });
  drawTicks();
  setText("accept-words", acceptWords());
  byId("accept").disabled = !item && !(hasSeveral() && ticked.size);
  setText("not-found", highlighted < 0 && find.value ? "No class matches." : "");
}

function drawTicks() {
  const drawTick = ([name, isNew]) =>
    element(
      "button",
      { class: "tick", "aria-label": `Untick ${name}`, onclick: () => tick({ name }, false) },
      chip(name, isNew ? " (new) ×" : " ×"),
    );
  const nothing = element("span", { class: "hint" }, "Nothing is ticked.");
  byId("ticks").hidden = !hasSeveral();
  byId("ticks").replaceChildren(...(ticked.size ? [...ticked].map(drawTick) : [nothing]));
}

function acceptWords() {
  if (options[highlighted]?.isNew) return "Make the class";
  if (!hasSeveral()) return "Accept";
  if (find.value) return "Tick";
  return ticked.size ? `Save ${ticked.size}` : "Accept";
}

function choose(at) {
  const option = options[at];
  if (!option) return;
  if (option.isNone) answer([]);
  else if (!hasSeveral()) answer([option.name], option.isNew ? [option.name] : []);
  else if (find.value) tick(option, true); // typing a class again must not untick it
  else {
    highlighted = at;
    tick(option, !ticked.has(option.name));
  }
}

function tick({ name, isNew = false }, isWanted) {
  if (isBusy()) return;
  const own = [...ticked.keys()].find((each) => isNew && isSameName(each, name)) ?? name;
  if (isWanted) ticked.set(own, isNew);
  else ticked.delete(own);
  hasTouchedTicks = true;
  if (find.value) search("");
  else markOptions();
  focusOnTheRow();
}

function accept() {
  if (!hasSeveral() || find.value) return choose(highlighted);
  const names = [...ticked.keys()];
  if (names.length) answer(names, names.filter((name) => ticked.get(name)));
  else if (hasTouchedTicks) setText("problem", "Tick a class, or choose “None of these”.");
  else if (options[highlighted]) answer([options[highlighted].name]);
}

function answer(labels, made = []) {
  // The key was probably meant for the row as it was before another tab changed it.
  const isUnseen = performance.now() - changedElsewhereAt < MILLISECONDS_TO_NOTICE;
  if (isUnseen && row.labels && row.reason !== "opened") return;
  send("answer", { key: row.key, labels, new: made, seen: row.version });
}

// A row that has labels keeps them.
const skip = () => (row.labels ? send("open", { key: null }) : answer(null));

async function send(path, body) {
  if (isBusy()) return;
  focusOnTheRow();
  // Letters that are typed while this is being saved are for the next row.
  const [typed, { key }] = [find.value, row];
  find.value = "";
  if (!(await once(change(path, body)))) return row && search(find.value || typed);
  if (row) listOptions();
  if (returnTo?.key === key) returnTo.goBack();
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

function actionFor({ key, shiftKey }) {
  const toMake = options.findIndex(({ isNew }) => isNew);
  const always = {
    Enter: shiftKey && toMake >= 0 ? () => choose(toMake) : accept,
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
    Escape: () => search(""),
  };
  if (find.value || key in always) return always[key];
  if (meansNone(key)) return () => answer([]);
  const chosen = options.findIndex((option, at) => keyOf(option, at) === key);
  if (chosen >= 0) return () => choose(chosen);
  return {
    ArrowRight: skip,
    "/": () => search(" "),
    " ": () => hasSeveral() && choose(highlighted),
  }[key];
}

/** A link, a button or a checkbox that has the focus keeps only the keys that work it. */
function isForAControl({ key, target }) {
  if (key === "Enter") return target.matches("a, button");
  return key === " " && target.matches("button, [type=checkbox]");
}

document.addEventListener("keydown", (event) => {
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (!row || !find.offsetParent || isForAControl(event) || hasModifier || event.isComposing) return;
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
  await change("several-labels", { wanted: target.checked });
  target.checked = hasSeveral();
  focusOnTheRow();
});
