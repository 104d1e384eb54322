// The note: its evidence, its denied, family and uncertain mentions, and what is selected in it.
// Offsets count code points, as the server's do, and not JavaScript's UTF-16 units.

import { byId, element, fill } from "./dom.js";

export const ASSERTIONS = { negated: "denied", family: "family", uncertain: "uncertain", hypothetical: "risk only" };

const box = byId("text");
let pieces = [];
let drawn = null;
let visits = []; // the offsets of the selected code's evidence, the next to scroll to first

/**
 * `spans` are the [start, end] of all evidence, and `onPick` gets the offset of any that is clicked.
 * `marks` are mentions with their assertion, and `tints` are stretches of text with a class. Both are in order.
 */
export function drawText({ number, text, parts, headings, marks = [], tints = [] }, spans, onPick) {
  const edges = [...spans, ...marks, ...tints].flatMap(([start, end]) => [start, end]);
  const drawing = JSON.stringify([number, spans.map(String).sort(), tints]);
  if (drawing === drawn?.drawing) return;

  const characters = Array.from(text);
  const cuts = [...new Set([0, characters.length, ...parts.map(([, offset]) => offset), ...edges])].sort((a, b) => a - b);
  const isEvidence = new Uint8Array(characters.length);
  for (const [start, end] of spans) isEvidence.fill(1, start, end);

  const [markAt, tintAt] = [inOrder(marks), inOrder(tints)];
  pieces = cuts.slice(1).map((end, index) => {
    const start = cuts[index];
    const node = element(isEvidence[start] ? "mark" : "span", {}, characters.slice(start, end).join(""));
    if (isEvidence[start]) node.onclick = () => getSelection().isCollapsed && onPick(start);
    const [mark, tint] = [markAt(start), tintAt(start)];
    node.className = [mark?.[2], tint?.[2]].filter(Boolean).join(" ");
    if (mark?.[1] === end) node.dataset.tag = ASSERTIONS[mark[2]];
    if (tint?.[0] === start) node.classList.add("first");
    return { start, end, node };
  });
  const nodes = parts.length ? inParts(parts, headings) : pieces.map(({ node }) => node);
  const scrolled = number === drawn?.number ? box.scrollTop : 0;
  fill(box, text.trim() ? nodes : [element("i", {}, "This note is empty.")]);
  box.scrollTop = scrolled;
  drawn = { number, drawing };
}

/** Return a function that gives the stretch at an offset. It has to be asked for ever later offsets. */
function inOrder(stretches) {
  let next = 0;
  return (offset) => {
    while (stretches[next]?.[1] <= offset) next++;
    return stretches[next]?.[0] <= offset ? stretches[next] : null;
  };
}

/** A block for each note of a record. Its heading is drawn by the style sheet, so that it adds nothing to the text. */
function inParts(parts, headings) {
  const blocks = parts.map(() => element("div"));
  blocks.forEach((block, index) => (block.dataset.part = [`Note ${parts[index][0]}`, headings[index]].filter(Boolean).join(" · ")));
  let index = 0;
  for (const { start, node } of pieces) {
    while (parts[index + 1]?.[1] <= start) index++;
    blocks[index].append(node);
  }
  return blocks;
}

/** Shade one code's evidence, darker where it counted more. With `scroll`, bring the strongest into view. */
export function shade(evidence, scroll) {
  for (const { start, end, node } of pieces) {
    if (node.tagName !== "MARK") continue;
    const weights = evidence.filter(([from, to]) => from <= start && end <= to).map(([, , weight]) => weight);
    node.classList.toggle("chosen", weights.length > 0);
    node.style.setProperty("--weight", Math.max(0, ...weights));
  }
  const starts = evidence.map(([from]) => from);
  if (scroll || String(starts.toSorted()) !== String(visits.toSorted())) visits = starts;
  if (scroll) nextEvidence(false);
}

export function nextEvidence(asked = true) {
  const node = pieces.find(({ start }) => start === visits[0])?.node;
  if (!node) return;
  visits.push(visits.shift());
  const [bounds, frame] = [node.getBoundingClientRect(), box.getBoundingClientRect()];
  if (bounds.top < frame.top + 30 || bounds.bottom > frame.bottom - 30) box.scrollBy(0, bounds.top - frame.top - frame.height / 3);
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
