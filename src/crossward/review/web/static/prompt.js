// Asking for one line of words: a query to the physician, or the reason for an override.

import { byId } from "./dom.js";

const [dialog, input] = [byId("prompt"), byId("prompt-input")];
let onAnswer = null;

/** It opens at once, so that no letter typed next is taken for a command. `answered` gets null for "remove". */
export function openPrompt(title, label, answered) {
  onAnswer = answered;
  byId("prompt-title").textContent = title;
  byId("prompt-label").textContent = label;
  input.value = "";
  describePrompt("");
  dialog.showModal();
}

/** Say what the question is about, and give any earlier answer, which can then be removed. */
export function describePrompt(about, earlier = null) {
  byId("prompt-about").textContent = about;
  byId("prompt-remove").hidden = earlier === null;
  input.value ||= earlier ?? "";
}

export const closePrompt = () => dialog.close();

function answer(words) {
  dialog.close();
  onAnswer(words);
}

byId("prompt-save").onclick = () => answer(input.value);
byId("prompt-remove").onclick = () => answer(null);
byId("prompt-cancel").onclick = closePrompt;
input.onkeydown = (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  answer(input.value);
};
