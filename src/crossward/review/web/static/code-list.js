// Drawing a note's codes. What their buttons do is in coding.js.

import { button, element, percent, tag } from "./dom.js";
import { ASSERTIONS } from "./text.js";
import { ON_ADMISSION } from "./wording.js";

const DECIDING = ["accept", "reject", "principal", "present_on_admission", "override", "add"];
const BLANK = { description: "", assertion: "present", probability: null, evidence: [], warnings: [], route: [], remarks: [], reminders: [] };

export const isOpen = (row) => !row.verdict && (!row.unlikely || row.given) && !row.saving;
const isDoubted = (row) => row.unlikely && row.finding && row.finding !== "supported";
export const standing = (row) => row.warnings.filter((warning) => warning.override === null);

/** The saved rows, with a row for each code that is being added. A row is `saving` if a pending action decides it. */
export function withPending(rows, actions) {
  const deciding = new Set(actions.filter((action) => DECIDING.includes(action.do)).flatMap(({ code, replaces }) => [code, replaces]));
  const isOfTheRest = (row) => actions.some((action) => action.do === "reject_rest" || (action.do === "accept_rest" && !isDoubted(row)));
  const added = [...deciding].filter((code) => code && !rows.some((row) => row.code === code));
  const all = [...rows, ...added.map((code) => ({ ...BLANK, code }))];
  return all.map((row) => ({ ...row, saving: deciding.has(row.code) || (isOpen(row) && isOfTheRest(row)) }));
}

/** The rows in the order in which they are shown, by heading. */
export function grouped(rows) {
  const others = rows.filter((row) => row.verdict !== "accepted");
  return {
    "Your codes, in order": rows.filter((row) => row.verdict === "accepted"),
    Suggested: others.filter((row) => !row.unlikely),
    "In the table, but not suggested": others.filter((row) => row.unlikely && row.given),
    "Less likely": others.filter((row) => row.unlikely && !row.given && !row.left_out),
    "Left out by the guidelines": others.filter((row) => row.unlikely && !row.given && row.left_out),
  };
}

/** The item is `labelled` if the table has codes for it. `on` has a function for each button of the selected row. */
export function codeList(rows, selected, { labelled, setting }, on) {
  const none = rows.length ? "None yet. Press A to accept a suggestion." : "Nothing was suggested. Press / to add a code.";
  return Object.entries(grouped(rows)).flatMap(([heading, members], index) => {
    if (index > 0 && !members.length) return [];
    const items = members.map((row, index) => codeRow({ ...row, labelled, setting }, index + 1, row.code === selected, on));
    const list = items.length ? element("ol", { ariaLabel: heading }, items) : element("p", { className: "empty" }, none);
    return [element("h3", {}, heading), list];
  });
}

function codeRow(row, rank, selected, on) {
  const signs = { accepted: [`${rank}`, `Accepted, number ${rank}`], rejected: ["✕", "Rejected"], saving: ["…", "Saving"] };
  const [sign, state] = signs[row.saving ? "saving" : row.verdict] ?? ["○", "Undecided"];
  const onclick = (event) => !event.target.closest("button, select, details") && on.select(row.code);
  const node = element(
    "li",
    { className: `code ${row.verdict ?? ""}`, tabIndex: selected ? 0 : -1, ariaCurrent: selected, onclick },
    element("span", { className: "sign", role: "img", ariaLabel: state }, sign),
    element("b", {}, row.code),
    element("span", {}, element("span", { className: "description" }, row.description), tags(row)),
    element("span", { className: "chance", title: "The model's probability" }, chance(row)),
    row.finding_reason && (selected || row.finding !== "supported") && element("p", { className: "reason" }, row.finding_reason),
    row.left_out && row.left_out !== row.finding_reason && row.verdict !== "accepted" && element("p", { className: "reason" }, row.left_out),
    (selected || row.verdict || !row.unlikely) && row.warnings.map(warning),
    selected && row.remarks.map((message) => element("p", { className: "warning" }, message)),
    selected && row.route.length > 0 && element("p", { className: "reason route" }, row.route.join(" ")),
    selected && row.reminders.map(reminder),
    selected && tools(row, on),
  );
  node.dataset.code = row.code;
  return node;
}

const chance = ({ probability, given, left_out }) => (left_out ? "" : probability !== null ? percent(probability) : given ? "" : "added");

function tags({ assertion, principal, suggested_principal, present_on_admission, remarks, labelled, setting, given, unlikely, verdict, finding, payment_marks = [] }) {
  const first = setting === "outpatient" ? "first-listed" : "principal";
  return [
    principal && tag(`★ ${first}`, "principal"),
    suggested_principal && !verdict && tag(`☆ ${first}`),
    present_on_admission && tag(ON_ADMISSION.get(present_on_admission).split(":")[0]),
    assertion !== "present" && tag(ASSERTIONS[assertion] ?? "history", assertion),
    labelled && (verdict || !unlikely) && tag(given ? "in the table" : "not in the table", given ? "given" : ""),
    finding && tag(finding, finding),
    payment_marks.map((mark) => tag(mark)),
    remarks.length > 0 && (verdict || !unlikely) && tag("check", "uncertain"),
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
    standing(row).length > 0 && button("Override", "O", on.override),
    button("Specify", "S", on.specify),
    row.evidence.length > 1 && button(`Evidence (${row.evidence.length})`, "E", on.evidence),
    accepted && [
      !row.principal && button("Principal", "P", on.principal),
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
