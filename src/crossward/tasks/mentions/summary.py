"""Counts of the mentions found, as in the generalization paper's Tables S1 and S4."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from crossward.assertion.mentions.finder import Mention


@dataclass(slots=True)
class SpecialtyCounts:
    """Counts of the notes, sentences and mentions that name a disease of one specialty."""

    notes: int = 0
    sentences: int = 0
    labels: Counter[str] = field(default_factory=Counter)
    """Mentions by predicted label."""
    note_types: Counter[str] = field(default_factory=Counter)
    """Sentences by the type of their note."""
    names: Counter[str] = field(default_factory=Counter)
    """Sentences by the term that they contain."""


@dataclass(slots=True)
class MentionSummary:
    """Counts of the notes read and of their mentions, by specialty."""

    notes: int = 0
    """Every note read, whether or not it has a mention."""
    specialties: dict[str, SpecialtyCounts] = field(default_factory=dict)
    sentences_left_out: Counter[str] = field(default_factory=Counter)

    @property
    def mentions(self) -> int:
        """The number of mentions found."""
        return sum(counts.labels.total() for counts in self.specialties.values())

    def add(self, mentions: Sequence[Mention], note_type: str) -> None:
        """Count one note and its mentions."""
        self.notes += 1
        by_specialty = defaultdict(list)
        for mention in mentions:
            by_specialty[mention.specialty].append(mention)
        for specialty, in_specialty in by_specialty.items():
            counts = self.specialties.setdefault(specialty, SpecialtyCounts())
            sentences = len({mention.sentence.start for mention in in_specialty})
            counts.notes += 1
            counts.sentences += sentences
            counts.labels.update(mention.assertion.label.value for mention in in_specialty)
            counts.names.update(
                name for name, _ in dict.fromkeys((mention.name, mention.sentence.start) for mention in in_specialty)
            )
            if note_type:
                counts.note_types[note_type] += sentences
