"""The stages of training that read one site's mentions. Each gives sums or weights, which add up or average."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.cues.context import Cues
from crossward.assertion.labels import Label
from crossward.assertion.mentions.instances import LABELS, MentionRow
from crossward.assertion.model.cue_regression import CueCounts, features
from crossward.assertion.model.model import AssertionModel
from crossward.assertion.training.validation import Validation
from crossward.encoding.moments import moments_of
from crossward.errors import CrosswardError
from crossward.models.profile import Moments
from crossward.models.settings import Recipe, Settings
from crossward.notes.splits import group_numbers, group_split

if TYPE_CHECKING:
    from crossward.assertion.training.learner import AssertionLearner
    from crossward.encoding.encoder import Encoder

_HELD_OUT = 0.1
_ENOUGH_MISSES, _NOTABLE_MISSES = 100, 0.025
_LARGEST_GROUP = 0.2


class AssertionTrainer:
    """One site's labelled mentions. Without `validation` mentions, a tenth of them is set aside."""

    def __init__(
        self,
        mentions: Sequence[MentionRow],
        validation: Sequence[MentionRow],
        encoder: "Encoder | None",
        cues: Cues,
        settings: Settings,
    ) -> None:
        self.encoder, self.cues, self.settings = encoder, cues, settings
        self.training, self.validation = (mentions, validation) if validation else _split(mentions, settings.seed)
        self._training = [each.target(cues) for each in self.training], truth_of(self.training)
        self._validation = [each.target(cues) for each in self.validation], truth_of(self.validation)

    @property
    def cues_suffice(self) -> bool:
        """Whether the cues miss too few labels to tune on. An encoder would just learn what is often denied."""
        missed = sum(target.assertion.label != LABELS[place] for target, place in zip(*self._training, strict=True))
        undecided = self.settings.fine_tune is None and self.settings.recipe != Recipe.PAPER
        return undecided and missed < min(_ENOUGH_MISSES, _NOTABLE_MISSES * len(self.training))

    @property
    def fine_tunes(self) -> bool:
        return self.settings.fine_tune is not False and not self.cues_suffice

    def label_counts(self) -> Counter[str]:
        """Of all the site's mentions. The classes of a model are those that any of its sites counts."""
        return Counter(LABELS[place].value for place in (*self._training[1], *self._validation[1]))

    def moments(self) -> Moments:
        """Call it before the encoder is tuned."""
        if self.encoder is None:
            return Moments()
        return moments_of(self.encoder, (target.text for target in self._training[0]))

    def cue_counts(self) -> CueCounts:
        """All that a model without an encoder learns from."""
        return Counter((*features(target), place) for target, place in zip(*self._training, strict=True))

    def learner(self, classes: Collection[Label] = LABELS) -> "AssertionLearner":
        """Its first weights are the same at every site. It tunes the site's encoder in place, but for its words."""
        from crossward.assertion.model.network import Network
        from crossward.assertion.training.learner import AssertionLearner

        assert self.encoder is not None, "without an encoder, the weights follow from cue_counts"
        if self.fine_tunes:
            self.encoder.unfreeze()
        network = Network(self.encoder, paper=self.settings.recipe == Recipe.PAPER, seed=self.settings.seed)
        data = self._training, self._validation, classes
        return AssertionLearner(network, *data, self.settings.batch_tokens, cautious=self.cues_suffice)

    def validation_logits(self, model: AssertionModel) -> NDArray[np.float64]:
        """A row for each of `validation`. Unlike the other stages' results, these stay at the site."""
        return model.logits(self._validation[0])

    def validate(self, model: AssertionModel) -> Validation:
        return Validation.of(self.validation_logits(model), self._validation[1])


def truth_of(mentions: Sequence[MentionRow]) -> list[int]:
    """The place of each labelled mention's label in `LABELS`."""
    return [LABELS.index(mention.label) for mention in mentions]


def related(mentions: Sequence[MentionRow]) -> NDArray[np.intp]:
    """A number for each mention, shared by those of one patient or note, and by those of one sentence.

    Stock sentences can chain most patients together, and then only the patients count.
    """
    sources, texts = [each.source for each in mentions], [each.text for each in mentions]
    groups = group_numbers(sources, texts)
    if np.bincount(groups).max() <= _LARGEST_GROUP * len(groups):
        return groups
    return group_numbers(sources if len(set(sources)) > 1 else texts)


def _split(mentions: Sequence[MentionRow], seed: int) -> tuple[list[MentionRow], list[MentionRow]]:
    groups = related(mentions)
    if not groups.any():
        raise CrosswardError("Training needs mentions in two sentences or more, so that some can be set aside.")
    aside = group_split(groups, [1 - _HELD_OUT, _HELD_OUT], seed) == 1
    return list(compress(mentions, ~aside)), list(compress(mentions, aside))
