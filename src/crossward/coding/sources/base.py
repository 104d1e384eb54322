"""The protocol of a source of evidence. A new source is a subclass of `EvidenceSource`, listed in `registry.py`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

from numpy.typing import ArrayLike

from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.sources.counts import Counts
from crossward.coding.sources.label_variants import LabelVariants
from crossward.coding.sources.term_matches import TermMatches
from crossward.coding.text.document import ScoreCodes
from crossward.coding.text.ragged import IndexArray
from crossward.coding.text.spans import SpanArray
from crossward.icd.system import CodeSystem
from crossward.models.folder import ModelFolder


@dataclass(frozen=True, slots=True)
class SourceInput:
    """What a source is given for a batch of notes."""

    terms: TermMatches
    """The notes (`terms.texts` and `terms.batch`), and the official terms found in them."""
    counts: Counts
    """What was counted in training. While the scorer is trained, these counts leave out the batch's notes."""
    variants: LabelVariants
    candidates: Sequence[Sequence[str]]
    """For each note, the codes that earlier sources suggested."""
    attention: Iterable[ScoreCodes] | None
    """For each note, its label attention, if the model has an encoder."""
    top: int
    """The number of candidates that the caller wants for each note, at least."""


@dataclass(frozen=True, slots=True)
class SourceMatches:
    """What a source found in a batch: a row for each code that it suggests in each note."""

    note: IndexArray
    """Each row's note, as an index into the batch."""
    codes: list[str]
    spans: SpanArray
    """The words that support each row, with one segment for each row. Weights are from 0 to about 1."""
    strength: ArrayLike | None = None
    """Each row's support as one number, 0 or more. The scorer also sees its margin over competing candidates."""
    features: Mapping[str, ArrayLike] = field(default_factory=dict)
    """A value for each row, by name. Every batch, even an empty one, must give the same names.

    The scorer sees each as "<source>.<name>", with 0 for a candidate that this source did not suggest.
    """
    preference: IndexArray | None = None
    """The rows from best to worst, to choose among rows with the same note and code. The default is by strength."""
    best_spans: SpanArray | None = None
    """The spans that are tested for overlap with other sources' spans, if not `spans`."""


class EvidenceSource(ABC):
    """A source of candidate codes, with spans and named features for each.

    Only `name` and `find` are required. A source that learns from labels adds `count`, and one that has data of its
    own adds `save` and `load`.
    """

    name: ClassVar[str]
    """The source's name in a model folder, and the prefix of its features. It must never change."""

    def __init__(self, builtin: BuiltinCoder) -> None:
        """Create the source for a new training. `builtin` has the code system, the normalizer and the cues."""
        self.builtin = builtin

    @classmethod
    def applies_to(cls, system: CodeSystem) -> bool:
        """Whether a new coder for this code system is trained with the source."""
        return True

    @abstractmethod
    def find(self, given: SourceInput) -> SourceMatches:
        """Return the codes that this source suggests for a batch of notes."""

    def count(self, terms: TermMatches, labels: Sequence[Sequence[str]]) -> Iterable[tuple[int, str, str]]:
        """Return (note, statistic, code) for whatever is to be counted in a batch of training notes.

        Training adds these up for each fold, and a federation adds them up over its sites. Counts are kept by code
        alone, so they cannot hold a note's words. `find` reads them with `counted`.

        Args:
            terms: The notes, and the official terms found in them.
            labels: Each note's true codes.
        """
        return ()

    def count_principal(self, labels: Sequence[str], principal: Sequence[str]) -> Iterable[tuple[str, str]]:
        """Return (statistic, code) for whatever is to be counted of a note whose principal diagnosis is known."""
        return ()

    def counted(self, counts: Counts, statistic: str, code: str) -> int:
        """Return the number of training notes for which `count` gave this statistic and code."""
        return counts.by_source[self.count_key(statistic, code)]

    def count_key(self, statistic: str, code: str) -> str:
        """Return the key of a statistic in `Counts.by_source`."""
        return f"{self.name}.{statistic} {code}"

    def save(self, folder: ModelFolder) -> None:  # noqa: B027  (most sources have nothing to save)
        """Write the source's own data to a model folder, in files that start with its name. Never write a note."""

    @classmethod
    def load(cls, folder: ModelFolder, builtin: BuiltinCoder) -> Self:
        """Return the source that `save` wrote."""
        return cls(builtin)
