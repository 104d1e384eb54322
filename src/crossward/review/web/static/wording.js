// What the page says about an item, and about an action that was saved, lost or undone.

import { byId, showLine } from "./dom.js";

export const ON_ADMISSION = new Map([
  ["", "POA not set"],
  ["Y", "POA Y: yes"],
  ["N", "POA N: no"],
  ["U", "POA U: unknown"],
  ["W", "POA W: undetermined"],
  ["1", "POA exempt"],
]);

const quoted = (words) => (words ? ` “${words}”` : "");

const ACTIONS = {
  accept: ({ code }) => `accept ${code}`,
  reject: ({ code }) => `reject ${code}`,
  accept_rest: () => "accept the rest",
  reject_rest: () => "reject the rest",
  principal: ({ code }) => `make ${code} principal`,
  earlier: ({ code }) => `move ${code} up`,
  later: ({ code }) => `move ${code} down`,
  present_on_admission: ({ code, value }) => `mark ${code} ${ON_ADMISSION.get(value)}`,
  add: ({ code, replaces }) => (replaces ? `replace ${replaces} with ${code}` : `add ${code}`),
  override: ({ reason }) => `override a warning${quoted(reason)}`,
  query: ({ text }) => (text == null ? "remove the flag" : `flag for a query${quoted(text)}`),
  label: ({ label }) => `label it ${label}`,
  finish: () => "finish",
  undo: () => "undo",
};

export const describe = (action) => ACTIONS[action.do](action);

export const titleOf = ({ id, parts }, noun) => `${noun === "mention" ? "Mention in" : parts.length ? "Record" : "Note"} ${id}`;

export function drawHeading(item, noun) {
  const { patient, date, setting, release, section, finished, finished_by, query, saved } = item;
  const last = saved && `Last saved by ${saved.reviewer}, ${new Date(saved.at).toLocaleString()}, beside ${saved.model}`;
  byId("title").textContent = titleOf(item, noun);
  byId("details").textContent = [patient && `Patient ${patient}`, date, setting, release, section].filter(Boolean).join(" · ");
  Object.assign(byId("state"), { className: query !== null ? "queried" : finished ? "finished" : "", title: last ?? "" });
  byId("state").textContent = finished ? `✓ Finished by ${finished_by}` : "";
  showLine("query", query === null ? null : `⚑ Query to the physician${query && `: ${query}`}`);
  showLine("notice", [revisionNotice(item), item.notice].filter(Boolean).join(" "));
}

function revisionNotice({ revision, outdated, finished }) {
  if (outdated) return "This database also has a later text of this note. Once that is finished, it is exported instead.";
  if (!revision || finished) return null;
  const marked = revision.added.length ? " New sentences are marked “new”." : "";
  return `The text has changed since ${revision.reviewer} reviewed it. Those decisions are filled in: check them, then finish.${marked}`;
}
