// Training, trying a sentence, and downloads.

import { barItem, byId, counted, element, percent, setText } from "./dom.js";
import { change, complain, onState, request } from "./server.js";

function status(training, rows) {
  const { running, failure, has_model, changed_rows, changed_classes, changed_label_space } = training;
  if (running) return "Training…";
  if (failure) return `Training stopped. ${failure}`;
  if (!has_model) return `There is no model yet. It would learn from ${counted(rows, "row")}.`;
  const changes = [
    changed_rows && counted(changed_rows, "row"),
    changed_classes && counted(changed_classes, "class", "classes"),
    changed_label_space && "“Several labels a row”",
  ].filter(Boolean);
  if (changes.length) return `Changed since it was trained: ${changes.join(", ")}.`;
  return `The model is up to date, with ${counted(rows, "row")}.`;
}

function aboutClassesWithoutRows({ only_named, left_out }) {
  const some = (names) => names.slice(0, 5).join(", ") + (names.length > 5 ? ` and ${names.length - 5} more` : "");
  return [
    only_named.length && `With no example, learned from the name or description: ${some(only_named)}.`,
    left_out.length && `Left out until there is an example or a description: ${some(left_out)}.`,
  ].filter(Boolean).join(" ");
}

let shownVersion = null;

onState((state) => {
  const { running, progress, has_model, folder, version } = state.training;
  setText("trained", status(state.training, state.labelled + state.labelled_elsewhere));
  setText("without-rows", aboutClassesWithoutRows(state.training));
  if (version !== shownVersion) byId("tried").replaceChildren();
  shownVersion = version;
  setText("folder", folder);
  setText("train", has_model ? "Train again" : "Train the model");
  byId("train").disabled = running;
  byId("progress").hidden = !running;
  if (progress) byId("progress").value = progress;
  else byId("progress").removeAttribute("value");
  document.querySelector("nav a[href='#model']").classList.toggle("working", running);
  for (const each of document.querySelectorAll("[data-needs-model]")) each.disabled = !has_model;
});

byId("train").addEventListener("click", () => change("train"));

byId("try").addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    const { ranking } = await (await request("try", { text: byId("sentence").value })).json();
    setText("problem", "");
    byId("tried").replaceChildren(...ranking.map(({ name, fit }) => barItem(name, fit, percent(fit))));
  } catch (error) {
    complain(error);
  }
});

for (const button of document.querySelectorAll("[data-download]")) {
  button.addEventListener("click", async () => {
    if (button.classList.contains("working")) return;
    const name = button.dataset.download;
    button.classList.add("working");
    setText("said", `Making ${name}…`);
    try {
      const href = URL.createObjectURL(await (await request(`download/${name}`)).blob());
      element("a", { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
      setText("said", `Downloaded ${name}`);
    } catch (error) {
      setText("said", "");
      complain(error);
    }
    button.classList.remove("working");
  });
}
