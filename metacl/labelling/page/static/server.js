// Talking to the server, and the state that it sent last.

import { byId, setText } from "./dom.js";

const GONE = "metacl does not answer, so nothing more is saved. Run the same command again to go on.";
const SLOW = "Still saving. If this goes on, look at the terminal where metacl runs.";
const MILLISECONDS_UNTIL_SLOW = 4000;
const token = new URLSearchParams(location.search).get("token");

// A duplicated tab gets a copy of the session storage. So the tab's name is there only while the
// page reloads.
const tabName = sessionStorage.tab ?? crypto.randomUUID();
sessionStorage.removeItem("tab");
addEventListener("pagehide", () => (sessionStorage.tab = tabName));
addEventListener("pageshow", () => sessionStorage.removeItem("tab"));

export let state = null;
const listeners = [];
let changesBegun = 0;
let isChanging = false;
let isRefreshing = false;
let isCutOff = false;

export const onState = (listener) => listeners.push(listener);
export const isBusy = () => isChanging;
export const hasSeveral = () => state.label_space === "several-labels";
export const classNamed = (name) => state.classes.find((each) => each.name === name);
export const complain = (error) => setText("problem", error.message);

export async function request(path, body) {
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: {
      Authorization: `Bearer ${token}`,
      "Content-Type": "application/json",
      "X-Tab": tabName,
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

/**
 * Asks for a change, and says whether it was made. It shows as saved only once it is.
 *
 * One change goes at a time, because a second would be meant for a page that is about to change.
 */
export async function change(path, body = {}, onRefusal = complain) {
  if (isChanging) return false;
  isChanging = true;
  changesBegun += 1;
  setText("said", "Saving…");
  const slow = setTimeout(() => setText("problem", SLOW), MILLISECONDS_UNTIL_SLOW);
  try {
    const fresh = await (await request(path, body)).json();
    setText("problem", "");
    setText("said", fresh.said ? `Saved. ${fresh.said}` : "");
    show(fresh);
    return true;
  } catch (error) {
    setText("problem", "");
    setText("said", "");
    // The change may have been refused because the page is out of date.
    if (error.message !== GONE) await fetchState().then(show, complain);
    onRefusal(error);
    return false;
  } finally {
    clearTimeout(slow);
    isChanging = false;
  }
}

const fetchState = async () => (await request("state")).json();

/** Fetches what other tabs, the estimate and the training have done meanwhile. */
export async function refresh() {
  if (isChanging || isRefreshing) return;
  isRefreshing = true;
  const before = changesBegun;
  try {
    const fresh = await fetchState();
    if (isCutOff) setText("problem", "");
    isCutOff = false;
    // A change that began meanwhile brings a newer state.
    if (before === changesBegun) show(fresh);
  } catch (error) {
    isCutOff = true;
    complain(error);
  }
  isRefreshing = false;
}
