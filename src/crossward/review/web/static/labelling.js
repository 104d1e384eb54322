// Labelling a mention: one key confirms or corrects it, and goes on to the next.

import { byId, element, fill, key, percent, tag } from "./dom.js";
import { drawText, shade } from "./text.js";

const MEANINGS = {
  Yes: "The patient has it, or had it.",
  No: "Denied, a relative's, or only a risk.",
  Maybe: "Suspected, or not ruled out.",
};

export function labellingTask(review) {
  const give = (label) => review.finish({ do: "label", label });

  function answer(label, { label: chosen, given, proposed }) {
    const { reason, cue, probabilities } = proposed;
    const isProposed = label === proposed.label;
    const chance = label in probabilities ? ` ${percent(probabilities[label])}` : "";
    const properties = { type: "button", ariaPressed: label === chosen, onclick: () => give(label) };
    return element(
      "button",
      { ...properties, className: `answer ${isProposed && !chosen ? "proposed" : ""}` },
      key(label[0]),
      element("b", {}, label, label === chosen && " ✓"),
      element("span", {}, label === given && tag("in the table", "given"), " ", isProposed && tag(reason ? `proposed: ${reason}` : "proposed"), chance),
      element("small", {}, MEANINGS[label], isProposed && cue && ` The text says “${cue}”.`),
    );
  }

  function draw(item, arrived) {
    const disease = element("b", {}, Array.from(item.text).slice(...item.disease).join(""));
    const question = element("p", { className: "question" }, "Does the patient have ", disease, "?");
    const source = element("p", { className: "empty" }, `Proposed by ${item.proposed.model}.`);
    const { before = "", after = "" } = item.context ?? {};
    const [offset, length] = [before, item.text].map((text) => Array.from(text).length);
    const span = item.disease.map((at) => offset + at);
    const tints = item.context ? [[offset, offset + length, "sentence"]] : [];
    byId("text").classList.toggle("in-note", Boolean(item.context));
    drawText({ ...item, text: before + item.text + after, tints }, [span], () => {});
    shade([[...span, 1]], arrived);
    fill(byId("choices"), [question, ...Object.keys(MEANINGS).map((label) => answer(label, item)), source]);
  }

  document.body.classList.add("mentions");
  byId("label-filter").hidden = false;
  return {
    draw,
    buttons: [],
    finish: "Confirm",
    keys: Object.keys(MEANINGS).map((label) => ({ keys: [label[0]], does: label, run: () => give(label), hint: true })),
  };
}
