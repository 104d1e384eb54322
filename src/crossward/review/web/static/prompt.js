// Asking for one line of words: a query to the physician, or the reason for an override.
// The prompt opens at once and closes only when asked to, so that no letter of those words is taken for a command.

import { byId } from "./dom.js";

const [dialog, input] = [byId("prompt"), byId("prompt-input")];
let onAnswer = null;

/** Words that were given but are not saved yet, by what they are for. The prompt offers them again. */
export const drafts = new Map();

/** `answered` gets the words, or null for "remove", which is offered if the words are `removable`. */
export function openPrompt({ title, about, label, words = "", removable = false }, answered) {
  onAnswer = answered;
  byId("prompt-title").textContent = title;
  byId("prompt-about").textContent = about;
  byId("prompt-label").textContent = label;
  byId("prompt-remove").hidden = !removable;
  byId("prompt-save").hidden = !answered;
  input.value = words;
  dialog.showModal();
}

/** Say why there is nothing to ask, and take the words that the reviewer may already be typing. */
export const explain = (title, about) => openPrompt({ title, about, label: "Nothing that you type here is saved." }, null);

function answer(words) {
  dialog.close();
  onAnswer?.(words);
}

byId("prompt-save").onclick = () => answer(input.value);
byId("prompt-remove").onclick = () => answer(null);
byId("prompt-cancel").onclick = () => dialog.close();
input.onkeydown = (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  answer(input.value);
};
