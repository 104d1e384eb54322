"""Notes whose text has changed since they were reviewed, as when an addendum is added to an admission."""

import re
from collections import Counter
from dataclasses import replace
from itertools import groupby

from crossward.review.storage.annotations import AnnotationState, CodeEntry, EvidenceSpan, Item

_MIN_WORDS_KEPT = 0.8
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|$)", re.MULTILINE)


def is_revision(earlier: Item, later: Item) -> bool:
    """Return whether two items with the same id and patient are two texts of one note or record.

    Tables may reuse their ids, so without a patient all of the earlier text has to be in the later one.
    """
    grouped = bool(earlier.parts and later.headings)  # The id is then the group's, even if the rows have none.
    if not earlier.text.strip() or (not grouped and (earlier.origin.numbered or later.origin.numbered)):
        return False
    if not later.origin.patient:
        return set(_SENTENCE.findall(earlier.text)) <= set(_SENTENCE.findall(later.text))
    words = Counter(earlier.text.split())
    kept = words & Counter(later.text.split())
    return grouped or kept.total() >= _MIN_WORDS_KEPT * words.total()


def new_sentences(earlier: str, later: str) -> list[tuple[int, int]]:
    """Return the offsets of each run of sentences of the later text that the earlier one does not have."""
    known = set(_SENTENCE.findall(earlier))
    runs = groupby(_SENTENCE.finditer(later), lambda match: match[0] in known)
    new = (list(run) for is_known, run in runs if not is_known)
    return [(run[0].start(), run[-1].end()) for run in new]


def carried_over(state: AnnotationState, earlier: str, later: str) -> AnnotationState:
    """Return the decisions on an earlier text as the unfinished starting state of a later one.

    Evidence moves with its sentence, and is dropped if that sentence has changed.
    """
    starts = {match[0]: match.start() for match in reversed(list(_SENTENCE.finditer(later)))}
    sentences = list(_SENTENCE.finditer(earlier))

    def moved_span(span: EvidenceSpan) -> EvidenceSpan | None:
        start, end, weight = span
        sentence = next((match for match in sentences if match.end() > start), None)
        if not sentence or sentence[0] not in starts:
            return None
        shift = starts[sentence[0]] - sentence.start()
        return (
            (start + shift, end + shift, weight) if later[start + shift : end + shift] == earlier[start:end] else None
        )

    def moved(entries: tuple[CodeEntry, ...]) -> tuple[CodeEntry, ...]:
        return tuple(replace(entry, evidence=tuple(filter(None, map(moved_span, entry.evidence)))) for entry in entries)

    return replace(state, accepted=moved(state.accepted), rejected=moved(state.rejected), finished=False)
