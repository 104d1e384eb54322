// Choosing a code: by searching, or by walking up and down the hierarchy.

import { get } from "./api.js";
import { byId, element, fill, tag } from "./dom.js";

const [dialog, input, list, caption] = ["picker", "picker-input", "picker-list", "picker-place"].map(byId);
const AFTER_TYPING_MS = 60;

let date = "";
let listing = { codes: [] };
let selected = 0;
let latest = Promise.resolve();
let turn = Promise.resolve();
let opening = 0;
let timer = null;
let onChoice = null;
let onKeysLost = null;
let typedAfter = null; // the keys pressed after an Enter that still waits for the search

/** The note's date decides the release that is searched. */
export const searchOn = (day) => (date = day.slice(0, 40));

/** It opens at once, so that no letter typed next is taken for a command. `keysLost` gets keys that came too early. */
export function openPicker(title, words, chosen, keysLost) {
  [onChoice, onKeysLost, typedAfter, turn] = [chosen, keysLost, null, Promise.resolve()];
  opening++;
  byId("picker-title").textContent = title;
  input.value = words.replace(/\s+/g, " ").slice(0, input.maxLength);
  show({ codes: [], about: "" });
  dialog.showModal();
  input.select();
  search();
}

/** List the codes under a code or, if it has none, those beside it. */
export function browse(code, marked = code) {
  const about = ({ parent }) => (parent ? `Under ${parent.code} ${parent.description}` : `Nothing is under or beside ${code}.`);
  load(get("hierarchy", { code, date }).then((level) => ({ ...level, about: about(level), marked })));
}

function search() {
  const find = input.value.trim();
  const about = (codes) => (codes.length ? "Best matches first" : "No code matches. Try fewer or other words.");
  const nothing = { codes: [], about: "For example: kidney stone, afib, left hip fracture, E11.2" };
  load(find ? get("codes", { find, date }).then((codes) => ({ codes, about: about(codes) })) : Promise.resolve(nothing));
}

function load(request) {
  clearTimeout(timer);
  timer = null;
  const pending = request
    .catch((failure) => ({ codes: [], about: failure.message }))
    .then((loaded) => pending === latest && show(loaded));
  latest = pending;
}

/** Keys wait for the results of all that has been typed. */
async function settled() {
  if (timer) search();
  for (let waited = null; waited !== latest; ) await (waited = latest);
}

function show(loaded) {
  listing = loaded;
  caption.textContent = loaded.about;
  fill(list, loaded.codes.map(option));
  select(Math.max(loaded.codes.findIndex(({ code }) => code === loaded.marked), 0));
}

function option({ code, description, terms, billable, has_children }, index) {
  const onclick = () => {
    select(index);
    choose(false);
    input.focus();
  };
  return element(
    "li",
    { id: `option-${index}`, role: "option", onclick },
    element("b", {}, code),
    element("span", {}, description),
    billable ? element("span") : tag(has_children ? "not billable ›" : "not billable"),
    terms.length > 0 && element("small", {}, terms.join("; ")),
  );
}

function select(index) {
  selected = Math.min(Math.max(index, 0), listing.codes.length - 1);
  [...list.children].forEach((node, at) => (node.ariaSelected = at === selected));
  input.setAttribute("aria-activedescendant", list.children[selected]?.id ?? "");
  list.children[selected]?.scrollIntoView({ block: "nearest" });
}

function choose(evenIfIncomplete) {
  const choice = listing.codes[selected];
  if (!choice || !dialog.open) return;
  if (choice.has_children && !evenIfIncomplete) return browse(choice.code);
  dialog.close();
  onChoice(choice.code);
}

const KEYS = {
  ArrowDown: () => select(selected + 1),
  ArrowUp: () => select(selected - 1),
  ArrowRight: () => listing.codes[selected] && browse(listing.codes[selected].code),
  ArrowLeft: () => listing.above && browse(listing.above, listing.parent.code),
  Enter: (event) => choose(event.shiftKey),
};

input.oninput = () => {
  clearTimeout(timer);
  timer = setTimeout(search, AFTER_TYPING_MS);
};
input.onkeydown = (event) => {
  if (typedAfter && event.key !== "Escape") {
    // It was typed for a code that is not chosen yet, and must not change the search either.
    event.preventDefault();
    if (event.key !== "Shift") typedAfter.push(event.key);
    return;
  }
  const atTheEnd = input.selectionStart === input.value.length;
  const movesTheCaret = { ArrowRight: !atTheEnd, ArrowLeft: !listing.parent || timer }[event.key];
  if (!KEYS[event.key] || movesTheCaret || event.isComposing) return;
  event.preventDefault();
  if (event.key === "Enter") typedAfter = [];
  const pressedIn = opening;
  turn = turn.then(settled).then(() => {
    if (pressedIn !== opening) return;
    KEYS[event.key](event);
    if (event.key !== "Enter") return;
    if (typedAfter.length) onKeysLost(typedAfter);
    typedAfter = null;
  });
};
