"""Finding a note's sections, and the lists that a line such as "Denies:" introduces."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from crossward.assertion.cues.files import Role
from crossward.assertion.cues.trie import CueTrie
from crossward.assertion.labels import Assertion, Reason
from crossward.assertion.words import cue_keys
from crossward.notes.cleaning import Span
from crossward.notes.sentences import LIST_MARKER

# In some exports a comma with no space after it stands for the end of a line.
_HEADER = re.compile(
    r"[#*=_\[ -]{0,9}([^\W\d_](?:[\w/&'(), -]{0,58}?(?:[^\W_]|\)))?)[*=_\] ]{0,9}(:|[-~|]*\Z| - |,(?!\s))"
)
_MAX_HEADER_LINE = 80
_MULTILINE_REASONS = (Reason.FAMILY, Reason.HISTORICAL)  # These run over many lines.
# What shows that a sentence is an entry in a list of allergies, vaccines or warnings, or that the list is over.
_ENTRY = re.compile(
    r"allerg|alergi|intoleran|reaction|reacci|\b(?:caus\w+|gives?|gave|makes?|gets?|produce\w*|vaccin\w*|vacun\w*|shots?"
    r"|boosters?|doses?|due|given|declined|up.to.date|if|call|return|seek)\b",
    re.IGNORECASE,
)
_ENTRY_MARKS = re.compile(
    r"[(>→]| - |\d/\d|\b(?:19|20)\d\d\b|^[^a-z]{3,24}$|\b\w+(?:cillin|mycin|pril|statin)\b|(?i:sulfa|latex)"
)
_NEW_TOPIC = re.compile(
    r"\b(?:(?:visit|here|seen|treated|admitted|present\w+) (?:today )?(?:for|with)|dx|diagnosed|complains|c/o)\b",
    re.IGNORECASE,
)
_OF_AN_EMBOLISM = re.compile(
    r"heparin|xaban|eliquis|xarelto|warfarin|coumadin|lovenox|parin|anticoag|provoked|segmental|saddle|massive|\bcta\b",
    re.IGNORECASE,
)
_INDENTED = re.compile(r" *\n[ \t]{2}")
_MAX_ABBREVIATION = 4  # "CAD:" is as likely to be a field of the section as to open a new one.


@dataclass(frozen=True, slots=True)
class Section:
    """A section of a note.

    Attributes:
        name: The header, in lower case.
        body: The offset at which the header ends.
        assertion: What the header asserts of the diseases under it, as "Family history" does, or None.
    """

    name: str
    body: int
    assertion: Assertion | None


def is_known_header(line: str, trie: CueTrie) -> bool:
    """Whether a line is a known header and nothing else."""
    header = _HEADER.fullmatch(line) if len(line) <= _MAX_HEADER_LINE else None
    return header is not None and cue_keys(header.group(1)) in trie.sections


def find_sections(text: str, sentences: Sequence[tuple[int, int]], trie: CueTrie) -> Iterator[Section | None]:
    """Yield the section of each sentence, or None.

    If a header has text on its own line, its assertion lasts no further than that paragraph.
    """
    section, inline, previous_end = None, False, 0
    for start, end in sentences:
        new_paragraph = text.count("\n", previous_end, start) > 1
        if (header := _HEADER.match(text, start, end)) and (opened := _section_for(header, trie, new_paragraph)):
            section, inline = opened, text[header.end() : end].strip(" ,~|") != ""
        elif section and section.assertion and section.assertion.reason is Reason.HYPOTHETICAL:
            section = _continued_list(section, text, previous_end, start, end, inline)
        elif section and section.assertion and inline:
            new_line = text.find("\n", previous_end, start) >= 0 and not LIST_MARKER.match(text, start, end)
            if new_paragraph or (new_line and section.assertion.reason not in _MULTILINE_REASONS):
                section = None
        yield section
        previous_end = end


def _continued_list(
    section: Section, text: str, previous_end: int, start: int, end: int, inline: bool
) -> Section | None:
    """Return a section such as "Allergies" if this sentence is one more of its entries, and otherwise None."""
    line_ends = text.count("\n", previous_end, start)
    if previous_end <= section.body + 1 or (line_ends < 2 and LIST_MARKER.match(text, start, end)):
        return section
    if inline and line_ends:
        return section if line_ends == 1 and _INDENTED.match(text, previous_end, start) else None
    if _NEW_TOPIC.search(text, start, end) and not _ENTRY.search(text, start, end):
        return None
    is_next_cell = not line_ends and not text.endswith((".", ".,"), 0, previous_end)
    if is_next_cell or not (inline or line_ends > 1):
        return section
    return section if _ENTRY.search(text, start, end) or _ENTRY_MARKS.search(text, start, end) else None


def _section_for(header: re.Match[str], trie: CueTrie, new_paragraph: bool) -> Section | None:
    """Return the section that a label starts, or None. It must be a known header, or be formatted like one."""
    name = header.group(1)
    words = cue_keys(name)
    reason = trie.sections.get(words)
    alone = header.string[header.end() : header.endpos] in ("", "~", "|")
    if header.group(2) == "," and not (name.isupper() or (alone and reason)):
        return None
    if words == ("pe",) and _OF_AN_EMBOLISM.search(header.string, header.end(), header.endpos):
        return None
    if reason is None:
        is_label = header.group(2) == ":" or (header.group(2) == "," and alone and len(name) > _MAX_ABBREVIATION)
        prominent = alone or new_paragraph or (name.isupper() and len(name) > _MAX_ABBREVIATION)
        if not is_label or not prominent or len(words) > 6 or _holds_cue(words, trie):
            return None
    cue = Span(*header.span(1), name)
    assertion = Assertion(reason.label, reason, cue) if reason and reason is not Reason.PRESENT else None
    return Section(" ".join(name.lower().split()), header.end(), assertion)


def _holds_cue(words: tuple[str, ...], trie: CueTrie) -> bool:
    """Whether a label contains a cue, like "MOTHER:" or "Negative for:", and so starts no new section."""
    phrases = (phrase for first in trie.possible_starts(words) for _, phrase in trie.phrases_at(words, first))
    reasons = {reason for phrase in phrases for role, reason in phrase.roles.items() if role is Role.PRECEDING_LIST}
    return Reason.FAMILY in reasons or Reason.NEGATED in reasons


def find_lead_ins(text: str, sentences: Sequence[tuple[int, int]]) -> dict[int, int]:
    """Map the index of each list item to that of the sentence, ending in a colon, that introduces its list."""
    lead_ins: dict[int, int] = {}
    lead_in, bulleted, previous_end = None, False, 0
    for i, (start, end) in enumerate(sentences):
        if text.endswith((":", ":,", ":~", ":|"), start, end):
            lead_in = i
        elif lead_in is not None:
            has_marker = bool(LIST_MARKER.match(text, start, end))
            if i == lead_in + 1:
                lead_ins[i], bulleted = lead_in, has_marker
            elif has_marker == bulleted and _is_next_item(text, previous_end, start, end, bulleted):
                lead_ins[i] = lead_in
            else:
                lead_in = None
        previous_end = end
    return lead_ins


def _is_next_item(text: str, previous_end: int, start: int, end: int, bulleted: bool) -> bool:
    """Whether a sentence continues a list.

    A blank line ends any list. A list without bullets also ends at a full stop or a form field.
    """
    if text.count("\n", previous_end, start) > 1:
        return False
    return bulleted or (not text.endswith((".", ".,"), 0, previous_end) and text.find(":", start, end) < 0)
