// One table of commands gives the keys, their help and the footer's hints.

import { byId, element, fill, key } from "./dom.js";

const NAMES = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→", " ": "Space" };

/** Each command has `keys`, `does` and `run`. With `hint` it is in the footer, and with `repeats` it may be held down. */
export function bindKeys(commands, review) {
  const byKey = new Map(commands.flatMap((command) => command.keys.map((name) => [name, command])));
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !document.querySelector("dialog[open]")) review.resume();
    const command = byKey.get(nameOf(event));
    if (!command || isForSomethingElse(event)) return;
    event.preventDefault();
    if (review.stopped) byId("resume").animate({ outline: ["3px solid", "3px solid transparent"] }, 600);
    else if (command.repeats || !event.repeat) command.run();
  });

  const row = ({ keys, does }) => element("div", {}, element("dt", {}, keys.map(key)), element("dd", {}, does));
  const hint = ({ keys, does, hint }) => element("span", {}, key(keys[0]), ` ${hint === true ? does : hint}`);
  fill(byId("key-list"), commands.map(row));
  fill(byId("hints"), commands.filter((command) => command.hint).map(hint));
}

/** Caps Lock changes nothing, and on a keyboard without Latin letters a key is identified by its position. */
function nameOf({ key, code, shiftKey }) {
  const isLetter = /^\p{L}$/u.test(key);
  const name = isLetter ? (/^[a-z]$/i.test(key) ? key.toUpperCase() : code.replace("Key", "")) : (NAMES[key] ?? key);
  return shiftKey && (isLetter || key in NAMES) ? `Shift+${name}` : name;
}

function isForSomethingElse({ target, key, shiftKey, ctrlKey, metaKey, altKey, defaultPrevented }) {
  const pressesIt = target.matches("button, summary") && (key === "Enter" || key === " ");
  const extendsASelection = shiftKey && key.startsWith("Arrow") && target.matches("#text");
  const inAField = target.closest("input, select, dialog") && !target.closest("dialog:not([open])");
  return ctrlKey || metaKey || altKey || defaultPrevented || pressesIt || extendsASelection || inAField;
}
