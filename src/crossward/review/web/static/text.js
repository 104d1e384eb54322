// The note: its evidence, its denied, family and uncertain mentions, and what is selected in it.
// Offsets count code points, as the server's do, and not JavaScript's UTF-16 units.

import { byId, element, fill } from "./dom.js";

export const ASSERTIONS = { negated: "denied", family: "family", uncertain: "uncertain", hypothetical: "risk only" };

const box = byId("text");
let pieces = [];
let drawn = null;
let visits = [];

/** `spans` are the [start, end] of all evidence. `onPick` gets the offset of any that is clicked. */
export function drawText({ number, text, parts, marks = [] }, spans, onPick) {
  const edges = [...spans, ...marks].flatMap(([start, end]) => [start, end]);
  const drawing = JSON.stringify([number, spans.map(String).sort()]);
  if (drawing === drawn?.drawing) return;

  const characters = Array.from(text);
  const partAt = new Map(parts.map(([id, offset]) => [offset, id]));
  const cuts = [...new Set([0, characters.length, ...partAt.keys(), ...edges])].sort((a, b) => a - b);
  const isEvidence = new Uint8Array(characters.length);
  for (const [start, end] of spans) isEvidence.fill(1, start, end);

  let next = 0;
  pieces = cuts.slice(1).map((end, index) => {
    const start = cuts[index];
    const node = element(isEvidence[start] ? "mark" : "span", {}, characters.slice(start, end).join(""));
    if (isEvidence[start]) node.onclick = () => getSelection().isCollapsed && onPick(start);
    if (partAt.has(start)) node.dataset.part = partAt.get(start);
    while (next < marks.length && marks[next][1] <= start) next++;
    const [from, to, reason] = marks[next] ?? [];
    if (from <= start) node.className = reason;
    if (to === end) node.dataset.tag = ASSERTIONS[reason];
    return { start, end, node };
  });
  fill(box, text.trim() ? pieces.map(({ node }) => node) : [element("i", {}, "This note is empty.")]);
  if (number !== drawn?.number) box.scrollTop = 0;
  drawn = { number, drawing };
}

/** Shade one code's evidence, darker where it counted more, and bring the strongest into view. */
export function shade(evidence) {
  for (const { start, end, node } of pieces) {
    if (node.tagName !== "MARK") continue;
    const weights = evidence.filter(([from, to]) => from <= start && end <= to).map(([, , weight]) => weight);
    node.classList.toggle("chosen", weights.length > 0);
    node.style.setProperty("--weight", Math.max(0, ...weights));
  }
  visits = evidence.map(([from]) => pieces.find(({ start }) => start === from)?.node).filter(Boolean);
  nextEvidence(false);
}

export function nextEvidence(asked = true) {
  const node = visits.shift();
  if (!node) return;
  visits.push(node);
  const [bounds, frame] = [node.getBoundingClientRect(), box.getBoundingClientRect()];
  if (bounds.top < frame.top || bounds.bottom > frame.bottom - 30) box.scrollBy(0, bounds.top - frame.top - frame.height / 3);
  if (asked) node.animate({ outline: ["2px solid", "2px solid transparent"] }, 900);
}

export function scrollText(pages) {
  box.scrollBy(0, pages * box.clientHeight * 0.85);
}

/** The selected words of the note, without the spaces around them, or null. */
export function selectedWords() {
  const selection = getSelection();
  if (selection.isCollapsed || !drawn || !pieces[0]?.node.isConnected) return null;
  const range = selection.getRangeAt(0).cloneRange();
  if (!range.intersectsNode(box)) return null;
  if (!box.contains(range.startContainer)) range.setStart(box, 0);
  if (!box.contains(range.endContainer)) range.setEnd(box, box.childNodes.length);

  const before = new Range();
  before.setStart(box, 0);
  before.setEnd(range.startContainer, range.startOffset);
  const selected = range.toString();
  const words = selected.trim();
  const start = Array.from(before.toString()).length + selected.length - selected.trimStart().length;
  return words ? { number: drawn.number, words, offsets: [start, start + Array.from(words).length] } : null;
}
