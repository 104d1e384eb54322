"""What term evidence learns from coded notes. It is all counts, so several sites' add up."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from crossward.icd.entries import undotted


@dataclass(frozen=True)
class Counts:
    notes: int = 0
    codes: Counter[str] = field(default_factory=Counter)
    named: Counter[str] = field(default_factory=Counter)
    """By code, the notes that hold one of its official terms."""
    hits: Counter[str] = field(default_factory=Counter)
    """And how many of those have the code."""
    phrases: dict[str, tuple[int, dict[str, int]]] = field(default_factory=dict)
    """By phrase, the notes that have it and how many of those have each code."""
    own: "Counts | None" = None
    """In a model adapted to a federated site, that site's part of these counts."""

    def __add__(self, other: Self) -> Self:
        phrases = dict(self.phrases)
        for phrase, (count, pairs) in other.phrases.items():
            before, earlier_pairs = phrases.get(phrase, (0, {}))
            phrases[phrase] = before + count, dict(Counter(earlier_pairs) + Counter(pairs))
        return type(self)(
            self.notes + other.notes,
            self.codes + other.codes,
            self.named + other.named,
            self.hits + other.hits,
            phrases,
        )

    def __sub__(self, part: Self) -> Self:
        """Without a part that was added in."""
        phrases = {}
        for phrase, (count, pairs) in self.phrases.items():
            own, own_pairs = part.phrases.get(phrase, (0, {}))
            if rest := dict(Counter(pairs) - Counter(own_pairs)):
                phrases[phrase] = count - own, rest
        tallies = self.codes - part.codes, self.named - part.named, self.hits - part.hits
        return type(self)(self.notes - part.notes, *tallies, phrases)

    def to_data(self) -> dict[str, Any]:
        """Sorted, since the order in which things were first seen would tell which came from one note."""
        tallies = {name: dict(sorted(getattr(self, name).items())) for name in ("codes", "named", "hits")}
        phrases = {
            phrase: [count, dict(sorted(pairs.items()))] for phrase, (count, pairs) in sorted(self.phrases.items())
        }
        return {"notes": self.notes, **tallies, "phrases": phrases} | ({"own": self.own.to_data()} if self.own else {})

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        phrases = {phrase: (count, pairs) for phrase, (count, pairs) in data["phrases"].items()}
        tallies = Counter(data["codes"]), Counter(data["named"]), Counter(data["hits"])
        return cls(data["notes"], *tallies, phrases, cls.from_data(data["own"]) if "own" in data else None)

    @cached_property
    def commonest(self) -> list[str]:
        return sorted(self.codes, key=lambda code: (-self.codes[code], code))

    @cached_property
    def by_category(self) -> Counter[str]:
        return _by_prefix(self.codes, 3)

    @cached_property
    def by_subcategory(self) -> Counter[str]:
        return _by_prefix(self.codes, 4)

    @cached_property
    def named_by_initial(self) -> Counter[str]:
        return _by_prefix(self.named, 1)

    @cached_property
    def hits_by_initial(self) -> Counter[str]:
        return _by_prefix(self.hits, 1)


def _by_prefix(counts: Counter[str], length: int) -> Counter[str]:
    totals: Counter[str] = Counter()
    for code, count in counts.items():
        totals[undotted(code)[:length]] += count
    return totals
