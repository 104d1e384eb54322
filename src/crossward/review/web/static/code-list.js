// Drawing a note's codes. What their buttons do is in coding.js.

import { button, element, percent, tag } from "./dom.js";
import { ASSERTIONS } from "./text.js";

export const ON_ADMISSION = new Map([
  ["", "POA not set"],
  ["Y", "POA Y: yes"],
  ["N", "POA N: no"],
  ["U", "POA U: unknown"],
  ["W", "POA W: undetermined"],
  ["1", "POA exempt"],
]);

export const isOpen = (row) => !row.verdict && !row.unlikely;
export const standing = (row) => row.warnings.filter((warning) => warning.override === null);

/** The rows in the order in which they are shown, by heading. */
export function grouped(rows) {
  const others = rows.filter((row) => row.verdict !== "accepted");
  return {
    "Your codes, in order": rows.filter((row) => row.verdict === "accepted"),
    Suggested: others.filter((row) => !row.unlikely),
    "Less likely": others.filter((row) => row.unlikely),
  };
}

/** `on` has a function for each button, which acts on the selected row. */
export function codeList(rows, selected, on) {
  const none = rows.length ? "None yet. Press A to accept a suggestion." : "Nothing was suggested. Press / to add a code.";
  return Object.entries(grouped(rows)).flatMap(([heading, members], index) => {
    if (index > 0 && !members.length) return [];
    const items = members.map((row, index) => codeRow(row, index + 1, row.code === selected, on));
    const list = items.length ? element("ol", { ariaLabel: heading }, items) : element("p", { className: "empty" }, none);
    return [element("h3", {}, heading), list];
  });
}

function codeRow(row, rank, selected, on) {
  const [sign, state] = { accepted: [`${rank}`, `Accepted, number ${rank}`], rejected: ["✕", "Rejected"] }[row.verdict] ?? ["○", "Undecided"];
  const onclick = (event) => !event.target.closest("button, select, details") && on.select(row.code);
  const node = element(
    "li",
    { className: `code ${row.verdict ?? ""}`, tabIndex: selected ? 0 : -1, ariaCurrent: selected, onclick },
    element("span", { className: "sign", role: "img", ariaLabel: state }, sign),
    element("b", {}, row.code),
    element("span", {}, element("span", { className: "description" }, row.description), tags(row)),
    element("span", { className: "chance", title: "The model's probability" }, chance(row)),
    (selected || row.verdict || !row.unlikely) && row.warnings.map(warning),
    selected && [...row.remarks, ...row.reminders].map(reminder),
    selected && tools(row, on),
  );
  node.dataset.code = row.code;
  return node;
}

const chance = ({ probability }) => (probability === null ? "added" : percent(probability));

function tags({ assertion, principal, present_on_admission, remarks }) {
  return [
    principal && tag("★ principal", "principal"),
    present_on_admission && tag(ON_ADMISSION.get(present_on_admission).split(":")[0]),
    assertion !== "present" && tag(ASSERTIONS[assertion] ?? "history", assertion),
    remarks.length > 0 && tag("against a convention", "uncertain"),
  ];
}

function warning({ message, override }) {
  if (override === null) return element("p", { className: "warning" }, `⚠︎ ${message}`);
  return element("p", { className: "warning overridden" }, `Overridden${override && ` (${override})`}. ${message}`);
}

const reminder = (message) => element("details", { className: "reminder" }, element("summary", {}, message));

function tools(row, on) {
  const accepted = row.verdict === "accepted";
  const arrow = (label, ariaLabel, onclick) => element("button", { type: "button", ariaLabel, title: ariaLabel, onclick }, label);
  return element(
    "div",
    { className: "tools" },
    !accepted && button("Accept", "A", on.accept),
    row.verdict !== "rejected" && button("Reject", "R", on.reject),
    accepted && standing(row).length > 0 && button("Override", "O", on.override),
    button("Specify", "S", on.specify),
    row.evidence.length > 1 && button(`Evidence (${row.evidence.length})`, "E", on.evidence),
    accepted && [
      button(row.principal ? "Not principal" : "Principal", "P", on.principal),
      onAdmission(row, on),
      arrow("↑", "Move up (Shift+↑)", on.earlier),
      arrow("↓", "Move down (Shift+↓)", on.later),
    ],
  );
}

function onAdmission(row, on) {
  const options = [...ON_ADMISSION].map(([value, label]) => new Option(label, value, false, value === row.present_on_admission));
  const onchange = (event) => on.onAdmission(event.target.value);
  return element("select", { ariaLabel: "Present on admission", title: "Present on admission (I)", onchange }, options);
}
