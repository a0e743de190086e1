// Building the page. A user's text only ever becomes a text node, never markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, attributes = {}, ...children) {
  const isDrawing = ["polyline", "polygon", "circle", "text"].includes(tag);
  const made = isDrawing
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else made.setAttribute(name, value);
  }
  made.append(...children.filter((child) => child !== null));
  return made;
}

/** Setting a live region to the words that it has would make a screen reader repeat them. */
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

const drawn = new Map();

/** Fills an element anew only if its data has changed, so that focus and scrolling stay. */
export function fill(id, data, children) {
  const signature = JSON.stringify(data);
  if (drawn.get(id) === signature) return;
  drawn.set(id, signature);
  byId(id).replaceChildren(...children());
}

export const number = (count) => count.toLocaleString("en");
export const counted = (count, one, many = `${one}s`) =>
  `${number(count)} ${count === 1 ? one : many}`;
export const percent = (share) => `${Math.round(100 * share)}%`;

/** Gives the element the class's colour, which follows from its name alone. */
export function coloured(node, name) {
  let hue = 0;
  for (const letter of name) hue = (hue * 131 + letter.codePointAt(0) * 47) % 359;
  node.style.setProperty("--hue", hue);
  return node;
}

const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/u;

/** By most of the words. A browser goes by the first, which is often a product's Latin name. */
export function direction(text) {
  const words = text.slice(0, 2000).split(/\s+/).filter((word) => /\p{L}/u.test(word));
  const rightToLeft = words.filter((word) => RIGHT_TO_LEFT.test(word)).length;
  return rightToLeft && 2 * rightToLeft >= words.length ? "rtl" : "ltr";
}

export const className = (name) =>
  element("bdi", { class: "name", dir: direction(name), title: name }, name);

export const chip = (name, ...more) =>
  coloured(element("span", { class: "chip" }, className(name), ...more), name);

export function bar(share) {
  const made = element("span", { class: "bar", "aria-hidden": "true" });
  made.style.setProperty("--share", Math.max(0, Math.min(1, share)));
  return made;
}

export const barItem = (name, share, figure) =>
  coloured(element("li", {}, className(name), bar(share), element("span", {}, figure)), name);
