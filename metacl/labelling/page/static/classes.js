// The list of classes, and the dialogs that change one.

import { byId, className, coloured, counted, direction, element, fill } from "./dom.js";
import { once } from "./repeats.js";
import { showClass } from "./rows.js";
import { change, classNamed, onState, state } from "./server.js";

/**
 * Opens a dialog, whose form asks for a change. A refusal is shown inside it.
 *
 * `seen` is the class as the person saw it. After a refusal the dialog shows the class as it is
 * now, apart from what the person has typed.
 */
function ask(id, title, path, seen, known) {
  const dialog = byId(id);
  const caution = dialog.querySelector(".caution");
  const fields = [...dialog.querySelectorAll("input, textarea")];
  for (const field of fields) field.value = seen[field.name];
  dialog.querySelector("h2").replaceChildren(...title);
  caution.textContent = "";
  dialog.querySelector("[data-close]").onclick = () => dialog.close();

  function showRefusal(error) {
    caution.textContent = error.message;
    const now = classNamed(seen.name) ?? seen;
    for (const field of fields) if (field.value === seen[field.name]) field.value = now[field.name];
    seen = now;
  }

  dialog.onsubmit = async (event) => {
    event.preventDefault();
    const body = { ...known, ...Object.fromEntries(new FormData(event.target)), seen: seen.version };
    if (!(await once(change(path, body, showRefusal)))) return;
    dialog.close();
    focusOn(body.into ?? body.name.trim());
  };
  dialog.showModal();
}

/** The list is drawn anew after a change, so the button that had the focus is gone. */
function focusOn(name) {
  const at = state.classes.findIndex((each) => each.name === name);
  (byId("class-list").children[at]?.querySelector("button") ?? byId("new-class")).focus();
}

const titled = (verb, name) => [`${verb} `, element("bdi", {}, name)];
const edit = (seen) =>
  ask("class-dialog", titled("Edit", seen.name), "edit-class", seen, { old: seen.name });

function merge(seen) {
  const others = state.classes.filter(({ name }) => name !== seen.name);
  const choices = others.map(({ name }) => new Option(name, name));
  byId("merge-dialog").querySelector("select").replaceChildren(...choices);
  ask("merge-dialog", titled("Merge", seen.name), "merge", seen, { name: seen.name });
}

function drawClass(each) {
  const { name, count, description, version } = each;
  const button = (words, onclick) =>
    element("button", { class: "quiet", "aria-label": `${words}: ${name}`, onclick }, words);
  const buttons = [
    button(counted(count, "example"), () => showClass(name)),
    button("Edit", () => edit(each)),
    state.classes.length > 1 ? button("Merge", () => merge(each)) : null,
    button("Remove", () => once(change("remove", { name, seen: version }))),
  ];
  const about = element("p", { class: "hint", dir: direction(description) }, description);
  const item = element(
    "li",
    {},
    element("div", {}, className(name), about),
    element("div", { class: "buttons" }, ...buttons),
  );
  return coloured(item, name);
}

onState(({ classes }) =>
  fill("class-list", classes, () =>
    classes.length
      ? classes.map(drawClass)
      : [element("li", { class: "hint" }, "No classes yet. Make one here, or while you label.")],
  ),
);

byId("new-class").addEventListener("click", () =>
  ask("class-dialog", ["New class"], "make-class", { name: "", description: "" }),
);

// The description is a box of several lines only so that all of it can be read.
byId("class-dialog").querySelector("textarea").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
});
