"""The counts that a coder learns from its training notes."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from crossward.coding.text.ragged import Vocabulary
from crossward.icd.entries import undotted
from crossward.icd.system import CodeSystem

_COUNTERS = {"codes": "codes", "term_matches": "named", "term_true_positives": "hits", "by_source": "sources"}
"""The fields of `Counts` that are counters, each with its key in stored data."""


@dataclass(frozen=True)
class Counts:
    """Numbers of training notes by code, term and phrase. The counts of several sites can be added."""

    notes: int = 0
    codes: Counter[str] = field(default_factory=Counter)
    term_matches: Counter[str] = field(default_factory=Counter)
    """By code, the number of notes that clearly mention one of its official terms."""
    term_true_positives: Counter[str] = field(default_factory=Counter)
    """By code, the number of those notes that have the code."""
    phrases: dict[str, tuple[int, dict[str, int]]] = field(default_factory=dict)
    """By phrase, the number of notes that have it, and how many of those have each code."""
    by_source: Counter[str] = field(default_factory=Counter)
    """The sums of what `EvidenceSource.count` returned."""
    local: "Counts | None" = None
    """In a model that is adapted to one site of a federation, that site's part of these counts."""

    def __add__(self, other: Self) -> Self:
        phrases = dict(self.phrases)
        for phrase, (count, pairs) in other.phrases.items():
            before, earlier_pairs = phrases.get(phrase, (0, {}))
            phrases[phrase] = before + count, dict(Counter(earlier_pairs) + Counter(pairs))
        counters = {name: getattr(self, name) + getattr(other, name) for name in _COUNTERS}
        return type(self)(self.notes + other.notes, phrases=phrases, **counters)

    def __sub__(self, part: Self) -> Self:
        """Return these counts without a part that was added to them."""
        phrases = {}
        for phrase, (count, pairs) in self.phrases.items():
            part_count, part_pairs = part.phrases.get(phrase, (0, {}))
            if rest := dict(Counter(pairs) - Counter(part_pairs)):
                phrases[phrase] = count - part_count, rest
        counters = {name: getattr(self, name) - getattr(part, name) for name in _COUNTERS}
        return type(self)(self.notes - part.notes, phrases=phrases, **counters)

    def only(self, codes: Iterable[str], system: CodeSystem) -> Self:
        """Return the counts of these codes, and of their entries in the code system, without any other code's."""
        labels = set(codes)
        kept = labels | {entry.code for entry in map(system.nearest, labels) if entry}
        phrases = {}
        for phrase, (count, pairs) in self.phrases.items():
            if kept_pairs := {code: both for code, both in pairs.items() if code in labels}:
                phrases[phrase] = count, kept_pairs
        counters = {name: Counter[str]() for name in _COUNTERS}
        for name, counter in counters.items():
            for key, count in getattr(self, name).items():
                code = key.partition(" ")[2] if name == "by_source" else key
                if code in (labels if name == "codes" else kept):
                    counter[key] = count
        return type(self)(self.notes, phrases=phrases, local=None, **counters)

    def to_counters(self) -> dict[str, Any]:
        """Return the number of notes and flat counters, which add up across sites as the counts do."""
        phrases = Counter({phrase: count for phrase, (count, _) in self.phrases.items()})
        pairs = Counter(
            {f"{phrase}\t{code}": both for phrase, (_, pairs) in self.phrases.items() for code, both in pairs.items()}
        )
        return {"notes": self.notes, "phrases": phrases, "pairs": pairs} | {
            name: getattr(self, name) for name in _COUNTERS
        }

    @classmethod
    def from_counters(cls, counters: dict[str, Any]) -> Self:
        """Return the counts that `to_counters` described."""
        phrases: dict[str, tuple[int, dict[str, int]]] = {}
        for pair, both in counters["pairs"].items():
            phrase, code = pair.split("\t", 1)
            phrases.setdefault(phrase, (counters["phrases"][phrase], {}))[1][code] = both
        by_code: dict[str, Any] = {name: Counter(counters[name]) for name in _COUNTERS}
        return cls(counters["notes"], phrases=phrases, **by_code)

    def to_data(self) -> dict[str, Any]:
        """Return the counts as plain data.

        Keys are sorted, since the order in which they were first seen would show which of them share a note.
        """
        counters = {key: dict(sorted(getattr(self, name).items())) for name, key in _COUNTERS.items()}
        if not self.by_source:
            del counters["sources"]
        phrases = {
            phrase: [count, dict(sorted(pairs.items()))] for phrase, (count, pairs) in sorted(self.phrases.items())
        }
        local = {"own": self.local.to_data()} if self.local else {}
        return {"notes": self.notes, **counters, "phrases": phrases, **local}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """Return the counts that `to_data` described."""
        phrases = {phrase: (count, pairs) for phrase, (count, pairs) in data["phrases"].items()}
        counters: dict[str, Any] = {name: Counter(({"sources": {}} | data)[key]) for name, key in _COUNTERS.items()}
        local = cls.from_data(data["own"]) if "own" in data else None
        return cls(data["notes"], phrases=phrases, local=local, **counters)

    def term_precision(self, code: str) -> float:
        """Return the smoothed share of notes with one of this code's terms that have the code."""
        return (self.term_true_positives[code] + 0.5) / (self.term_matches[code] + 2)

    @cached_property
    def phrase_codes(self) -> Vocabulary:
        """The codes that have a phrase, numbered in alphabetical order so that ties are broken the same way."""
        return Vocabulary(sorted({code for _, pairs in self.phrases.values() for code in pairs}))

    @cached_property
    def most_frequent(self) -> list[str]:
        """The training codes, most frequent first."""
        return sorted(self.codes, key=lambda code: (-self.codes[code], code))

    @cached_property
    def by_category(self) -> Counter[str]:
        """The number of labels by their first three characters."""
        return _by_prefix(self.codes, 3)

    @cached_property
    def by_subcategory(self) -> Counter[str]:
        """The number of labels by their first four characters."""
        return _by_prefix(self.codes, 4)

    @cached_property
    def matches_by_letter(self) -> Counter[str]:
        """`term_matches`, summed by the code's first character."""
        return _by_prefix(self.term_matches, 1)

    @cached_property
    def true_positives_by_letter(self) -> Counter[str]:
        """`term_true_positives`, summed by the code's first character."""
        return _by_prefix(self.term_true_positives, 1)


def _by_prefix(counts: Counter[str], length: int) -> Counter[str]:
    totals: Counter[str] = Counter()
    for code, count in counts.items():
        totals[undotted(code)[:length]] += count
    return totals
