// Labelling a mention: one key confirms or corrects it, and goes on to the next.

import { byId, element, fill, key, percent, tag } from "./dom.js";
import { drawText, shade } from "./text.js";

const MEANINGS = {
  Yes: "The patient has it, or had it.",
  No: "Denied, a relative's, or only a risk.",
  Maybe: "Suspected, or not ruled out.",
};

export function labellingTask(review) {
  const give = (label) => review.inTurn(() => review.finish({ do: "label", label }, `Labelled ${label}`));

  function answer(label, { label: given, proposed }) {
    const { reason, cue, probabilities } = proposed;
    const isProposed = label === proposed.label;
    const chance = label in probabilities ? ` ${percent(probabilities[label])}` : "";
    const properties = { type: "button", ariaPressed: label === given, onclick: () => give(label) };
    return element(
      "button",
      { ...properties, className: `answer ${isProposed && !given ? "proposed" : ""}` },
      key(label[0]),
      element("b", {}, label, label === given && " ✓"),
      element("span", {}, isProposed && tag(`proposed: ${reason}`), chance),
      element("small", {}, MEANINGS[label], isProposed && cue && ` The text says “${cue}”.`),
    );
  }

  function draw(item) {
    const disease = element("b", {}, Array.from(item.text).slice(...item.disease).join(""));
    const question = element("p", { className: "question" }, "Does the patient have ", disease, "?");
    const source = element("p", { className: "empty" }, `Proposed by ${item.proposed.model}.`);
    drawText(item, [item.disease], () => {});
    shade([[...item.disease, 1]]);
    fill(byId("choices"), [question, ...Object.keys(MEANINGS).map((label) => answer(label, item)), source]);
  }

  document.body.classList.add("mentions");
  return {
    draw,
    buttons: [],
    finish: "Confirm",
    keys: Object.keys(MEANINGS).map((label) => ({ keys: [label[0]], does: label, run: () => give(label), hint: true })),
  };
}
