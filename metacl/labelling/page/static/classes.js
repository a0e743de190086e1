// The list of classes, and the dialogs that change one.

import { byId, className, coloured, counted, element, fill } from "./dom.js";
import { showClass } from "./rows.js";
import { change, onState, state } from "./server.js";

/** Opens a dialog, whose form asks for a change. A refusal is shown inside it. */
function ask(id, title, path, known) {
  const dialog = byId(id);
  const caution = dialog.querySelector(".caution");
  dialog.querySelector("h2").replaceChildren(...title);
  caution.textContent = "";
  dialog.querySelector("[data-close]").onclick = () => dialog.close();
  dialog.onsubmit = async (event) => {
    event.preventDefault();
    const body = { ...known, ...Object.fromEntries(new FormData(event.target)) };
    if (await change(path, body, (error) => (caution.textContent = error.message))) dialog.close();
  };
  dialog.showModal();
}

function edit({ name = "", description = "" }) {
  const fields = byId("class-dialog").querySelector("form").elements;
  fields.namedItem("name").value = name;
  fields.namedItem("description").value = description;
  const title = name ? ["Edit ", element("bdi", {}, name)] : ["New class"];
  ask("class-dialog", title, "class", { old: name || null });
}

function merge({ name }) {
  const others = state.classes.filter((each) => each.name !== name);
  const choices = others.map((each) => new Option(each.name, each.name));
  byId("merge-dialog").querySelector("select").replaceChildren(...choices);
  ask("merge-dialog", ["Merge ", element("bdi", {}, name)], "merge", { name });
}

function drawClass(each) {
  const { name, count, description } = each;
  const button = (words, onclick) =>
    element("button", { class: "quiet", "aria-label": `${words}: ${name}`, onclick }, words);
  const buttons = [
    button(counted(count, "example"), () => showClass(name)),
    button("Rename", () => edit(each)),
    state.classes.length > 1 ? button("Merge", () => merge(each)) : null,
    button("Remove", () => change("remove", { name })),
  ];
  const about = description ? element("p", { class: "hint", dir: "auto" }, description) : null;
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

byId("new-class").addEventListener("click", () => edit({}));
