"""Which codes are forms of one condition, and what one of them says that another does not."""

from collections.abc import Iterable
from functools import lru_cache

from crossward.coding.billing.guideline_data import code_set
from crossward.coding.linking.lexicon import Kind
from crossward.coding.linking.linker import Linker
from crossward.icd.entries import undotted

Slot = tuple[str, ...]
"""One thing that a title says, as the concepts of which a note must have one."""

_SPANNING_CATEGORIES = [
    code_set(codes)
    for codes in (
        "A40 A41",
        "D50-D53 D55-D64 -D61.81",
        "E08-E13",
        "E40-E46",
        "F01-F03",
        "F17.2 Z87.891",
        "F31-F34",
        "G81 I69.05 I69.15 I69.25 I69.35 I69.85 I69.95",
        "G92 G93.4",
        "I10-I13 I15",
        "I21 I22 I25.2",
        "J12-J18 J69.0",
        "K35-K37",
        "K70.3 K74.6",
        "M15-M19",
        "M80 M81",
        "N10-N12",
        "N18 N19",
        "Z68",
        "Z3A",
        "Z37",
        "Z38",
    )
]
"""Conditions whose forms share no word of their titles, or are in several categories."""
_NEEDLESS = "dominant nondominant affecting status unknown"
"""What a title may say that follows from a default of the guidelines, as a trimester follows from the weeks."""
_TOO_GENERAL = "history personal family encounter status presence absence acquired use long term therapy drug abnormal"


class Families:
    """Compares the codes of one release by their titles."""

    def __init__(self, linker: Linker) -> None:
        self._system, self._lexicon, self._specificity = linker.system, linker.lexicon, linker.specificity
        self._too_general = frozenset(self._lexicon.words(_TOO_GENERAL))
        self._needless = self._lexicon.assumed.union(self._lexicon.words(_NEEDLESS))
        self.are_related = lru_cache(1 << 16)(self._are_related)
        self.said = lru_cache(1 << 14)(self._said)

    def with_implied(self, concepts: Iterable[str]) -> frozenset[str]:
        """Return some concepts with their single words, and the wholes and classes that they imply."""
        implied = self._lexicon.implied
        return frozenset(
            word for concept in concepts for word in (concept, *concept.split(), *(c for c, _ in implied(concept)))
        )

    def beyond(self, code: str, known: frozenset[str]) -> list[Slot]:
        """Return what a code's title says beyond some concepts. The guidelines' defaults need no saying."""
        title, lexicon = self._specificity.title(code), self._lexicon
        return [
            slot
            for slot in title.slots
            if not any(concept in known or known.issuperset(concept.split()) for concept in slot)
            and self._needless.isdisjoint(slot)
            and "trimester" not in slot[0]
            and lexicon.kind(slot[0]) != Kind.GENERIC
        ]

    def are_akin(self, code: str, other: str) -> bool:
        """Whether two codes of one block name the same kind of disease, as cholecystitis with and without stones do."""
        blocks = [{entry.code for entry in self._system.lineage(each) if entry.parent} for each in (code, other)]
        shared = (self.said(code) & self.said(other)) - self._too_general
        is_named_alike = any(self._lexicon.kind(word) == Kind.OTHER for word in shared)
        return code[0] not in "RZ" and is_named_alike and not blocks[0].isdisjoint(blocks[1])

    def is_vaguer(self, code: str, other: str) -> bool:
        """Whether a code leaves unspecified what another of its family gives."""
        says_less = not self.beyond(code, self.said(other)) and bool(self.beyond(other, self.said(code)))
        return self._specificity.is_vaguer(code, other) or (says_less and self._specificity.title(code).unspecified > 0)

    def sides(self, code: str) -> frozenset[str]:
        """Return the sides that a code's title gives."""
        return frozenset(word for word in self.said(code) if self._lexicon.kind(word) == Kind.SIDE)

    def _said(self, code: str) -> frozenset[str]:
        return self.with_implied(self._specificity.title(code).concepts)

    def _are_related(self, code: str, other: str) -> bool:
        """Whether two codes are one condition with another side, site, stage or type."""
        if any(code in codes and other in codes for codes in _SPANNING_CATEGORIES):
            return True
        if code[:3] != other[:3]:
            return False
        first, second = undotted(code), undotted(other)
        if first.startswith(second) or second.startswith(first) or "T36" <= code < "T66":
            return code[0] != "T" or first[:5] == second[:5] or not "T36" <= code < "T66"
        kind = self._lexicon.kind
        shared = {word for word in self.said(code) & self.said(other) if kind(word) in (Kind.OTHER, Kind.SITE)}
        if code[0] in "ZR":  # Their categories gather unrelated things.
            apart = self.said(code) ^ self.said(other)
            return first[:4] == second[:4] and (
                all(kind(word) != Kind.OTHER for word in apart) and bool(shared - self._too_general)
            )
        return bool(shared - self._too_general)
