// Coding a note: which code is selected, and what each key does to it.
// The selection moves as the key is pressed, before its decision is saved, so the next key acts on what is shown.

import { codeList, grouped, isOpen, standing, withPending } from "./code-list.js";
import { button, byId, fill } from "./dom.js";
import { browse, openPicker, searchOn } from "./picker.js";
import { drafts, explain, openPrompt } from "./prompt.js";
import { drawText, nextEvidence, selectedWords, shade } from "./text.js";
import { ON_ADMISSION } from "./wording.js";

const STILL_CHANGING = "The page was still changing. Close this, look at the selected code, and press the key again.";

export function codingTask(review) {
  let selected = null;
  let scrolledTo = null; // The text scrolls to a code's evidence only when that code is newly selected.
  const rows = () => Object.values(grouped(withPending(review.item.codes, review.pending))).flat();
  const current = () => rows().find(({ code }) => code === selected);

  /** Return a key handler that acts on the code that is shown selected. */
  const onCode = (act) => (value) => review.takesKeys() && current() && act(current(), value);

  function draw(item, arrived, code) {
    searchOn(item.date);
    const all = rows();
    const wanted = [code, !arrived && selected].map((code) => all.find((row) => row.code === code));
    selected = (wanted.find(Boolean) ?? all.find(isOpen) ?? all[0])?.code;
    const shown = all.filter((row) => row.verdict === "accepted" || isOpen(row) || row.code === selected);
    const tints = item.finished ? [] : (item.revision?.added ?? []).map(([start, end]) => [start, end, "added"]);
    drawText({ ...item, tints }, shown.flatMap((row) => row.evidence.map(([start, end]) => [start, end])), selectAt);
    fill(byId("choices"), codeList(all, selected, item, on));
    byId("choices").querySelector('[aria-current="true"]')?.scrollIntoView({ block: "nearest" });
    shade(current()?.evidence ?? [], arrived || scrolledTo !== selected);
    scrolledTo = selected;
  }

  const select = (code) => review.draw(false, code);

  /** Clicking the same words again selects the next code that has them as evidence. The text stays where it is. */
  function selectAt(offset) {
    const resting = rows().filter((row) => row.evidence.some(([start, end]) => start <= offset && offset < end));
    const next = resting[(resting.findIndex(({ code }) => code === selected) + 1) % resting.length];
    if (next) select((scrolledTo = next.code));
  }

  function step(by) {
    if (review.takesKeys()) select(rows()[rows().findIndex(({ code }) => code === selected) + by]?.code);
  }

  /** Save, and select the next undecided suggestion. */
  function decide(action, saved) {
    const codes = rows().map(({ code }) => code);
    const below = codes.slice(codes.indexOf(selected) + 1);
    review.save(action, saved);
    const open = rows().filter(isOpen);
    select((open.find(({ code }) => below.includes(code)) ?? open[0])?.code);
  }

  function choose(action) {
    review.save({ do: "add", ...action });
    select(action.code);
  }

  const onKeysLost = (keys) => review.ignore(`Not applied, since the search had not finished: ${keys.join(" ")}.`);

  function add() {
    const words = selectedWords();
    const chosen = (code) => {
      getSelection().removeAllRanges();
      choose({ code, evidence: words?.number === review.item.number ? words.offsets : null });
    };
    openPicker(words ? `Code “${words.words}”` : "Add a code", words?.words ?? "", chosen, onKeysLost);
  }

  function specify() {
    if (!review.takesKeys()) return explain("Nothing to replace", STILL_CHANGING);
    if (!current()) return explain("Nothing to replace", "No code is selected. Close this, and press / to add one.");
    const replaces = selected;
    openPicker(`Replace ${replaces}`, "", (code) => choose({ code, replaces }), onKeysLost);
    browse(replaces);
  }

  /** From a decided code without a warning, it goes to the first accepted code that has one. */
  function override() {
    if (!review.takesKeys()) return explain("Nothing to override", STILL_CHANGING);
    const others = current()?.verdict ? rows().filter((row) => row.verdict === "accepted") : [];
    const row = [current(), ...others].find((row) => row && standing(row).length);
    if (!row) return explain("Nothing to override", `${selected ?? "This note"} has no warning.`);
    const [{ name, kind, message }] = standing(row);
    const denied = ["negated", "family", "hypothetical"].includes(kind);
    const draft = `${review.item.number} ${name}`;
    const question = {
      title: row.verdict === "accepted" ? "Override this warning" : `Accept ${row.code}, and override its warning`,
      about: `${row.code}: ${message}${denied ? " To override says that the patient does have it." : ""}`,
      label: "Why? You may leave it empty.",
      words: drafts.get(draft),
    };
    select(row.code);
    openPrompt(question, (reason) => {
      drafts.set(draft, reason);
      decide({ do: "override", code: row.code, warning: name, reason }, () => drafts.delete(draft));
    });
  }

  const markOnAdmission = ({ code }, value) => review.save({ do: "present_on_admission", code, value });

  function nextOnAdmission(row) {
    const unsaved = review.pending.findLast((action) => action.do === "present_on_admission" && action.code === row.code);
    const values = [...ON_ADMISSION.keys()];
    markOnAdmission(row, values[(values.indexOf(unsaved?.value ?? row.present_on_admission) + 1) % values.length]);
  }

  const on = {
    select,
    accept: onCode(({ code }) => decide({ do: "accept", code })),
    reject: onCode(({ code }) => decide({ do: "reject", code })),
    principal: onCode(({ code }) => review.save({ do: "principal", code })),
    earlier: onCode(({ code }) => review.save({ do: "earlier", code })),
    later: onCode(({ code }) => review.save({ do: "later", code })),
    onAdmission: onCode(markOnAdmission),
    evidence: () => nextEvidence(),
    specify,
    override,
  };
  const rest = (action) => () => review.takesKeys() && decide({ do: action });

  byId("code-selection").onclick = add;
  document.addEventListener("selectionchange", () => (byId("code-selection").hidden = !selectedWords()));

  return {
    draw,
    buttons: [button("Add a code", "/", add)],
    finish: "Finish",
    keys: [
      { keys: ["↓", "J"], does: "Next code", run: () => step(1), repeats: true },
      { keys: ["↑", "K"], does: "Previous code", run: () => step(-1), repeats: true },
      { keys: ["A"], does: "Accept", run: on.accept, hint: true },
      { keys: ["R"], does: "Reject", run: on.reject, hint: true },
      { keys: ["Shift+A"], does: "Accept the rest", run: rest("accept_rest") },
      { keys: ["Shift+R"], does: "Reject the rest", run: rest("reject_rest") },
      { keys: ["/"], does: "Add a code, or code the selected words", run: add },
      { keys: ["S"], does: "Replace with a more specific code", run: specify, hint: "Specify" },
      { keys: ["P"], does: "Principal diagnosis", run: on.principal, hint: "Principal" },
      { keys: ["I"], does: "Present on admission: Y, N, U, W, exempt", run: onCode(nextOnAdmission), hint: "POA" },
      { keys: ["Shift+↑", "Shift+K"], does: "Move the code up", run: on.earlier },
      { keys: ["Shift+↓", "Shift+J"], does: "Move the code down", run: on.later },
      { keys: ["O"], does: "Override a warning", run: override },
      { keys: ["E"], does: "The code's next evidence", run: on.evidence },
    ],
  };
}
