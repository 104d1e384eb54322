// Coding a note: which code is selected, and what each key does to it.

import { codeList, grouped, isOpen, ON_ADMISSION, standing } from "./code-list.js";
import { button, byId, fill } from "./dom.js";
import { browse, closePicker, openPicker } from "./picker.js";
import { closePrompt, describePrompt, openPrompt } from "./prompt.js";
import { drawText, nextEvidence, selectedWords, shade } from "./text.js";

export function codingTask(review) {
  let selected = null;
  const rows = () => Object.values(grouped(review.item.codes)).flat();
  const current = () => rows().find(({ code }) => code === selected);
  const warned = () => rows().filter((row) => row.verdict === "accepted" && standing(row).length);

  /** Return a key handler that acts on whichever code is selected when the queued key runs. */
  const onCode = (act) => (value) => review.inTurn(() => current() && act(current(), value));

  function draw(item, arrived) {
    if (arrived || !current()) selected = (rows().find(isOpen) ?? rows()[0])?.code;
    const shown = item.codes.filter((row) => row.verdict === "accepted" || isOpen(row) || row.code === selected);
    drawText(item, shown.flatMap((row) => row.evidence.map(([start, end]) => [start, end])), selectAt);
    fill(byId("choices"), codeList(item.codes, selected, on));
    byId("choices").querySelector('[aria-current="true"]')?.scrollIntoView({ block: "nearest" });
    shade(current()?.evidence ?? []);
  }

  function select(code) {
    selected = code;
    review.draw();
  }

  /** Clicking the same words again selects the next code that has them as evidence. */
  function selectAt(offset) {
    review.inTurn(() => {
      const resting = rows().filter((row) => row.evidence.some(([start, end]) => start <= offset && offset < end));
      if (resting.length) select(resting[(resting.indexOf(current()) + 1) % resting.length].code);
    });
  }

  function step(by) {
    review.inTurn(() => select((rows()[rows().indexOf(current()) + by] ?? current())?.code));
  }

  /** The selection goes on to the next undecided suggestion or, after the last, to a warning. */
  async function decide(action, done) {
    const below = rows().slice(rows().indexOf(current()) + 1).map(({ code }) => code);
    await review.save(action, done, () => {
      const open = rows().filter(isOpen);
      selected = (open.find(({ code }) => below.includes(code)) ?? open[0] ?? warned()[0] ?? current())?.code;
    });
  }

  function add() {
    const words = selectedWords();
    openPicker(words ? `Code “${words.words}”` : "Add a code", words?.words ?? "", (code) =>
      review.inTurn(() => {
        const evidence = words?.number === review.item.number ? words.offsets : null;
        getSelection().removeAllRanges();
        return review.save({ do: "add", code, evidence }, `${code} added`, () => (selected = code));
      }),
    );
  }

  function specify() {
    const replace = ({ code: replaces }, code) =>
      review.save({ do: "add", code, replaces }, `${code} in place of ${replaces}`, () => (selected = code));
    openPicker("Replace", "", onCode(replace));
    review.inTurn(() => (current() ? browse(selected, selected, `Replace ${selected}`) : closePicker()));
  }

  function override() {
    let name = null;
    openPrompt("Override this warning", "Why? You may leave it empty.", (reason) =>
      review.inTurn(() => name && decide({ do: "override", warning: name, reason }, "Warning overridden")),
    );
    review.inTurn(() => {
      const row = warned().includes(current()) ? current() : warned()[0];
      if (!row) {
        closePrompt();
        return review.refuse("No accepted code has a warning.");
      }
      const [warning] = standing(row);
      const denied = ["negated", "family", "hypothetical"].includes(warning.kind);
      const meaning = denied ? " To override says that the patient does have it." : "";
      name = warning.name;
      select(row.code);
      describePrompt(`${row.code}: ${warning.message}${meaning}`);
    });
  }

  const markOnAdmission = ({ code }, value) =>
    review.save({ do: "present_on_admission", code, value }, `${code}, ${ON_ADMISSION.get(value)}`);

  function nextOnAdmission(row) {
    const values = [...ON_ADMISSION.keys()];
    return markOnAdmission(row, values[(values.indexOf(row.present_on_admission) + 1) % values.length]);
  }

  const on = {
    select: (code) => review.inTurn(() => select(code)),
    accept: onCode(({ code }) => decide({ do: "accept", code }, `${code} accepted`)),
    reject: onCode(({ code }) => decide({ do: "reject", code }, `${code} rejected`)),
    principal: onCode(({ code, principal }) =>
      review.save({ do: "principal", code }, `${code} is ${principal ? "no longer " : ""}principal`),
    ),
    earlier: onCode(({ code }) => review.save({ do: "earlier", code }, `${code} moved up`)),
    later: onCode(({ code }) => review.save({ do: "later", code }, `${code} moved down`)),
    onAdmission: onCode(markOnAdmission),
    evidence: () => review.inTurn(() => nextEvidence()),
    specify,
    override,
  };
  const rest = (action, done) => () => review.inTurn(() => decide({ do: action }, done));

  byId("code-selection").onclick = add;
  document.addEventListener("selectionchange", () => (byId("code-selection").hidden = !selectedWords()));

  return {
    draw,
    select: (code) => (selected = code),
    buttons: [button("Add a code", "/", add)],
    finish: "Finish",
    keys: [
      { keys: ["↓", "J"], does: "Next code", run: () => step(1), repeats: true },
      { keys: ["↑", "K"], does: "Previous code", run: () => step(-1), repeats: true },
      { keys: ["A"], does: "Accept", run: on.accept, hint: true },
      { keys: ["R"], does: "Reject", run: on.reject, hint: true },
      { keys: ["Shift+A"], does: "Accept the rest", run: rest("accept_rest", "The rest accepted") },
      { keys: ["Shift+R"], does: "Reject the rest", run: rest("reject_rest", "The rest rejected") },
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
