// Building the page. A string always becomes a text node, so markup in a note stays text.

export const byId = (id) => document.getElementById(id);

/** An element with these properties. Children that are null, false or empty are skipped. */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  fill(node, children.flat(Infinity));
  return node;
}

export function fill(node, children) {
  const fragment = new DocumentFragment();
  for (const child of children) if (child) fragment.append(child);
  node.replaceChildren(fragment);
}

export const key = (name) => element("kbd", {}, name);

export const tag = (text, kind = "") => element("span", { className: `tag ${kind}` }, text);

export function button(label, shortcut, onclick, className = "") {
  return element("button", { type: "button", className, onclick }, `${label} `, shortcut && key(shortcut));
}

/** Show a line of text, or hide its element if there is none. */
export function showLine(id, text) {
  Object.assign(byId(id), { textContent: text ?? "", hidden: !text });
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const percent = (probability) => (probability > 0.99 ? ">99%" : `${Math.round(100 * probability)}%`);
