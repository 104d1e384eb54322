"""What a search for mentions found: the counts of the paper's Tables S1 and S4."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from crossward.assertion.mentions.finder import Mention


@dataclass(slots=True)
class Tally:
    """Of one specialty."""

    notes: int = 0
    sentences: int = 0
    labels: Counter[str] = field(default_factory=Counter)
    """Mentions by predicted label."""
    note_types: Counter[str] = field(default_factory=Counter)
    """Sentences by the type of their note."""
    names: Counter[str] = field(default_factory=Counter)
    """Sentences by the listed name that they hold."""


@dataclass(slots=True)
class MentionSummary:
    notes: int = 0
    """All that were read, with a mention or without."""
    specialties: dict[str, Tally] = field(default_factory=dict)
    sentences_left_out: Counter[str] = field(default_factory=Counter)

    @property
    def mentions(self) -> int:
        return sum(tally.labels.total() for tally in self.specialties.values())

    def add(self, mentions: Sequence[Mention], note_type: str) -> None:
        """Count one note."""
        self.notes += 1
        by_specialty = defaultdict(list)
        for mention in mentions:
            by_specialty[mention.specialty].append(mention)
        for specialty, own in by_specialty.items():
            tally = self.specialties.setdefault(specialty, Tally())
            sentences = len({each.sentence.start for each in own})
            tally.notes += 1
            tally.sentences += sentences
            tally.labels.update(each.assertion.label.value for each in own)
            tally.names.update(name for name, _ in dict.fromkeys((each.name, each.sentence.start) for each in own))
            if note_type:
                tally.note_types[note_type] += sentences
