// Talking to the server, and the state that it sent last.

import { byId, setText } from "./dom.js";

const GONE = "metacl does not answer, so nothing more is saved. Run the same command again to go on.";
const token = new URLSearchParams(location.search).get("token");
sessionStorage.tab ??= crypto.randomUUID();

export let state = null;
const listeners = [];
let changesBegun = 0;
let changesOpen = 0;
let isCutOff = false;

export const onState = (listener) => listeners.push(listener);
export const isBusy = () => changesOpen > 0;
export const hasSeveral = () => state.label_space === "several-labels";
export const complain = (error) => setText("problem", error.message);

export async function request(path, body) {
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: {
      Authorization: `Bearer ${token}`,
      "Content-Type": "application/json",
      "X-Tab": sessionStorage.tab,
      "X-Only-Random": byId("only-random").checked,
    },
  }).catch(() => Promise.reject(new Error(GONE)));
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.error ?? `metacl failed with status ${response.status}. See its terminal.`);
}

function show(fresh) {
  state = fresh;
  for (const listener of listeners) listener(state);
}

/** Asks for a change, and says whether it was made. It shows as saved only once it is. */
export async function change(path, body = {}, onRefusal = complain) {
  changesBegun += 1;
  changesOpen += 1;
  setText("said", "");
  try {
    const fresh = await (await request(path, body)).json();
    setText("problem", "");
    setText("said", fresh.said ? `Saved. ${fresh.said}` : "");
    show(fresh);
    return true;
  } catch (error) {
    onRefusal(error);
    return false;
  } finally {
    changesOpen -= 1;
  }
}

/** Fetches what other tabs, the estimate and the training have done meanwhile. */
export async function refresh() {
  if (isBusy()) return;
  const before = changesBegun;
  try {
    const fresh = await (await request("state")).json();
    if (isCutOff) setText("problem", "");
    isCutOff = false;
    // A change that began meanwhile brings a newer state.
    if (before === changesBegun) show(fresh);
  } catch (error) {
    isCutOff = true;
    complain(error);
  }
}
