// The groups of similar rows that no class covers yet, each of which can become a class.

import { byId, counted, direction, element, fill, number, setText } from "./dom.js";
import { once } from "./repeats.js";
import { change, onState } from "./server.js";

// A group keeps its element while others come and go, and so what was typed or unticked in it.
const drawn = new Map();

function drawRow({ key, text }) {
  const box = element("input", { type: "checkbox", name: "row", value: key, checked: "" });
  return element("label", { class: "switch" }, box, element("bdi", { dir: direction(text) }, text));
}

function drawGroup({ name, size, rows }) {
  const field = { type: "text", name: "name", value: name, dir: "auto", maxlength: 200, required: "" };
  const heading = element(
    "div",
    { class: "fields" },
    element("input", { ...field, autocomplete: "off", "aria-label": `Name for the group ${name}` }),
    element("span", { class: "hint" }, `about ${counted(size, "row")}`),
    element("button", { "aria-label": `Accept the group ${name}` }, "Accept"),
  );

  async function onsubmit(event) {
    event.preventDefault();
    const form = new FormData(event.target);
    const ticked = rows.filter(({ key }) => form.getAll("row").includes(key));
    const seen = Object.fromEntries(ticked.map(({ key, version }) => [key, version]));
    const next = item.nextElementSibling;
    if (!(await once(change("accept-group", { name: form.get("name"), seen })))) return;
    // Not its field, where a second Enter would accept a group that nobody has read.
    (next?.isConnected ? next : byId("groups-title")).focus({ preventScroll: true });
  }

  const item = element("li", { tabindex: -1 }, element("form", { onsubmit }, heading, ...rows.map(drawRow)));
  return item;
}

function elementOf(group) {
  const signature = JSON.stringify(group);
  if (!drawn.has(signature)) drawn.set(signature, drawGroup(group));
  return drawn.get(signature);
}

function status(groups, classes) {
  if (!groups) return "Looking for groups of similar rows. You can label meanwhile.";
  if (groups.length) return "Accept makes a class of that name, with the ticked rows as its examples.";
  return classes.length ? "Your classes cover every group." : "There are too few rows to group.";
}

onState(({ groups, classes, failure }) => {
  setText("group-count", groups?.length ? number(groups.length) : "");
  setText("groups-status", status(groups, classes));
  byId("groups-status").classList.toggle("working", !groups && !failure);
  fill("group-list", groups, () => (groups ?? []).map(elementOf));
});
