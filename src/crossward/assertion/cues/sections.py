"""A note's outline: its sections, and the lists that hang on a line such as "Denies:"."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from crossward.assertion.cues.files import Role
from crossward.assertion.cues.trie import CueTrie
from crossward.assertion.labels import Assertion, Reason
from crossward.assertion.words import cue_keys
from crossward.notes.cleaning import Span
from crossward.notes.sentences import LIST_MARKER

_HEADER = re.compile(r"[#*=\[ ]{0,6}([^\W\d_](?:[\w/&'(), -]{0,58}?[\w)])?)[*=\] ]{0,4}(:|\Z| - )")
_NARRATIVE = (Reason.FAMILY, Reason.HISTORICAL)  # These run over many lines, unlike "Allergies: none".
_ABBREVIATION = 4  # "CAD:" is as likely to be a field of the section as to open a new one.


@dataclass(frozen=True, slots=True)
class Section:
    """A header's `name` in lower case, and what it says of the diseases under it."""

    name: str
    body: int
    assertion: Assertion | None


def find_sections(text: str, sentences: Sequence[tuple[int, int]], lexicon: CueTrie) -> Iterator[Section | None]:
    """The section of each sentence. One with text on its header's line asserts no further than that paragraph."""
    section, inline, previous_end = None, False, 0
    for start, end in sentences:
        new_paragraph = text.count("\n", previous_end, start) > 1
        if (header := _HEADER.match(text, start, end)) and (opened := _open(header, lexicon, new_paragraph)):
            section, inline = opened, header.end() < end
        elif section and section.assertion and inline:
            new_line = text.find("\n", previous_end, start) >= 0 and not LIST_MARKER.match(text, start, end)
            if new_paragraph or (new_line and section.assertion.reason not in _NARRATIVE):
                section = None
        yield section
        previous_end = end


def _open(header: re.Match[str], lexicon: CueTrie, new_paragraph: bool) -> Section | None:
    """The section that a label opens: any known header does, and an unknown one that is set like a header."""
    name = header.group(1)
    words = cue_keys(name)
    reason = lexicon.sections.get(words)
    if reason is None:
        alone = header.end() == header.endpos
        prominent = alone or new_paragraph or (name.isupper() and len(name) > _ABBREVIATION)
        if header.group(2) != ":" or not prominent or len(words) > 6 or _holds_cue(words, lexicon):
            return None
    cue = Span(*header.span(1), name)
    assertion = Assertion(reason.label, reason, cue) if reason and reason is not Reason.PRESENT else None
    return Section(" ".join(name.lower().split()), header.end(), assertion)


def _holds_cue(words: tuple[str, ...], lexicon: CueTrie) -> bool:
    """Whether a label is like "MOTHER:" or "Negative for:", which belong to the section that they stand in."""
    phrases = (phrase for first in lexicon.openings(words) for _, phrase in lexicon.phrases_at(words, first))
    reasons = {reason for phrase in phrases for role, reason in phrase.roles.items() if role is Role.BEFORE_LIST}
    return Reason.FAMILY in reasons or Reason.NEGATED in reasons


def find_lead_ins(text: str, sentences: Sequence[tuple[int, int]]) -> dict[int, int]:
    """For each sentence that is an item of a list, the sentence ending in a colon that introduces the list."""
    lead_ins: dict[int, int] = {}
    lead_in, marked, previous_end = None, False, 0
    for i, (start, end) in enumerate(sentences):
        if text.endswith((":", ":,"), start, end):
            lead_in = i
        elif lead_in is not None:
            has_marker = bool(LIST_MARKER.match(text, start, end))
            if i == lead_in + 1:
                lead_ins[i], marked = lead_in, has_marker
            elif has_marker == marked and _is_next_item(text, previous_end, start, end, marked):
                lead_ins[i] = lead_in
            else:
                lead_in = None
        previous_end = end
    return lead_ins


def _is_next_item(text: str, previous_end: int, start: int, end: int, marked: bool) -> bool:
    """A blank line ends any list. One without bullets also ends at a full stop or a form field."""
    if text.count("\n", previous_end, start) > 1:
        return False
    return marked or (not text.endswith((".", ".,"), 0, previous_end) and text.find(":", start, end) < 0)
