"""The training stages that read one site's mentions.

Each returns sums or weights, which federation can add or average across sites.
"""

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
from crossward.models.profile import Moments, Profile
from crossward.models.settings import Recipe, Settings
from crossward.models.writing_style import WritingStyle
from crossward.notes.splits import group_numbers, group_split

if TYPE_CHECKING:
    from crossward.assertion.training.learner import AssertionLearner
    from crossward.encoding.encoder import Encoder

_VALIDATION_SHARE = 0.1
_MIN_CUE_ERRORS, _MIN_CUE_ERROR_RATE = 100, 0.025  # Reaching either makes fine-tuning worthwhile.
_MAX_GROUP_SHARE = 0.2


class AssertionTrainer:
    """Runs the stages of training on one site's labelled mentions.

    Args:
        mentions: The labelled mentions.
        validation: Labelled validation mentions. If it is empty, a tenth of `mentions` is held out.
        encoder: The encoder, or None for a model of cue features alone.
        cues: The cues, which supply features and reasons.
        settings: The training settings.
    """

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
        self._training = [mention.target(cues) for mention in self.training], truth_of(self.training)
        self._validation = [mention.target(cues) for mention in self.validation], truth_of(self.validation)

    @property
    def cues_suffice(self) -> bool:
        """Whether the cues make too few errors for fine-tuning to help, and the user left it open.

        With so few errors, an encoder would only learn which diseases are often negated.
        """
        errors = sum(
            instance.assertion.label != LABELS[label_index]
            for instance, label_index in zip(*self._training, strict=True)
        )
        undecided = self.settings.fine_tune is None and self.settings.recipe != Recipe.PAPER
        return undecided and errors < min(_MIN_CUE_ERRORS, _MIN_CUE_ERROR_RATE * len(self.training))

    @property
    def fine_tunes(self) -> bool:
        """Whether training changes the encoder's weights."""
        return self.settings.fine_tune is not False and not self.cues_suffice

    def label_counts(self) -> Counter[str]:
        """Count the labels of the training and validation mentions together."""
        return Counter(LABELS[label_index].value for label_index in (*self._training[1], *self._validation[1]))

    def profile(self) -> Profile:
        """Return the summary of the mentions, as yet without validation scores. Call it before fine-tuning."""
        labels, texts = self.label_counts(), [instance.text for instance in self._training[0]]
        sources = [mention.source for mention in self.training]
        moments = Moments() if self.encoder is None else moments_of(self.encoder, texts)
        style = WritingStyle.of(texts, sources if any(sources) else None)
        return Profile(labels.total(), labels, embeddings=moments, style=style)

    def cue_counts(self) -> CueCounts:
        """Count the training mentions by cue features and label, for `fit_cue_weights`."""
        return Counter(
            (*features(instance), label_index) for instance, label_index in zip(*self._training, strict=True)
        )

    def learner(self, classes: Collection[Label] = LABELS) -> "AssertionLearner":
        """Return a learner whose initial weights are the same at every site.

        Fine-tuning changes this trainer's encoder in place, except for its word embeddings.
        """
        from crossward.assertion.model.network import Network
        from crossward.assertion.training.learner import AssertionLearner

        assert self.encoder is not None, "without an encoder, the weights follow from cue_counts"
        if self.fine_tunes:
            self.encoder.unfreeze()
        network = Network(self.encoder, paper=self.settings.recipe == Recipe.PAPER, seed=self.settings.seed)
        data = self._training, self._validation, classes
        return AssertionLearner(network, *data, self.settings.batch_tokens, cautious=self.cues_suffice)

    def validation_logits(self, model: AssertionModel) -> NDArray[np.float64]:
        """Return the logits of each validation mention. These are never sent from a site."""
        return model.logits(self._validation[0])

    def validate(self, model: AssertionModel) -> Validation:
        """Return a model's statistics on the validation mentions."""
        return Validation.of(self.validation_logits(model), self._validation[1])


def truth_of(mentions: Sequence[MentionRow]) -> list[int]:
    """Return the index in `LABELS` of each mention's true label."""
    return [LABELS.index(mention.label) for mention in mentions]


def related(mentions: Sequence[MentionRow]) -> NDArray[np.intp]:
    """Return a group id for each mention. Mentions that share a patient, a note or a text are in one group.

    Boilerplate sentences can link most patients into one group. In that case, shared texts are ignored.
    """
    sources, texts = [mention.source for mention in mentions], [mention.text for mention in mentions]
    groups = group_numbers(sources, texts)
    if np.bincount(groups).max() <= _MAX_GROUP_SHARE * len(groups):
        return groups
    return group_numbers(sources if len(set(sources)) > 1 else texts)


def _split(mentions: Sequence[MentionRow], seed: int) -> tuple[list[MentionRow], list[MentionRow]]:
    groups = related(mentions)
    if not groups.any():
        raise CrosswardError("Training needs mentions in two sentences or more, so that some can be held out.")
    held_out = group_split(groups, [1 - _VALIDATION_SHARE, _VALIDATION_SHARE], seed) == 1
    return list(compress(mentions, ~held_out)), list(compress(mentions, held_out))
