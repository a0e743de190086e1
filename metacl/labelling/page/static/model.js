// Training, trying a sentence, and downloads.

import { barItem, byId, counted, element, percent, setText } from "./dom.js";
import { change, complain, onState, request } from "./server.js";

function status({ running, failure, has_model, rows, changes }) {
  if (running) return "Training…";
  if (failure) return `Training stopped. ${failure}`;
  if (!has_model) return `There is no model yet. It would learn from ${counted(rows, "row")}.`;
  if (changes) return `${counted(changes, "row has", "rows have")} changed since it was trained.`;
  return `The model is up to date, with ${counted(rows, "row")}.`;
}

onState((state) => {
  const { running, progress, has_model, folder } = state.training;
  setText("trained", status(state.training));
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
