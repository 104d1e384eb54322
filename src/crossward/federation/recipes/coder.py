"""The default coder across sites."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from crossward.coding.ranking.coder import TrainedCoder
from crossward.coding.ranking.features import FEATURES
from crossward.coding.ranking.scorer import Scorer
from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.sources.counts import Counts
from crossward.coding.sources.phrase_mining import SHAREABLE, STORED
from crossward.coding.training.folds import Corpus
from crossward.coding.training.recipe import calibrated, train_alone, with_scorer
from crossward.coding.training.stages import CoderTrainer, OutOfFoldCandidates
from crossward.errors import CrosswardError
from crossward.federation.protocol.resources import LocalResources
from crossward.federation.protocol.run_config import RunConfig
from crossward.federation.recipes.base import Choice, ClientRecipe, Data, RecipeBase, ServerRecipe, SiteResult
from crossward.metrics.confusion import ConfusionCounts
from crossward.models.checkpoint import Checkpoint
from crossward.models.folder import Arrays
from crossward.models.model import Trained
from crossward.models.profile import Profile
from crossward.models.training_sites import LEAST_REST, TrainingSites
from crossward.notes.reading import Note

if TYPE_CHECKING:
    from crossward.coding.training.attention_learner import AttentionLearner

_SCORER_ROUNDS = 4


class SharedCoder(ServerRecipe):
    scorer_rounds = _SCORER_ROUNDS

    def add_sums(self, one: Data, other: Data) -> Data:
        return _sums(_counts(one) + _counts(other))

    def first_weights(self, sums: Data) -> Arrays:
        learner = self._learner(sums)
        return learner.weights() if learner else {}

    def has_a_row_for_each_label(self, weight: str) -> bool:
        return weight.endswith((".offsets", ".biases"))

    def blank_scorer(self) -> Arrays:
        return Scorer.initial(np.zeros((1, FEATURES), np.float32), 0).weights

    def score(self, validation: Data, pooled: Data) -> float:
        own, everyone = (Profile.from_data(each).validation["codes"] for each in (validation, pooled))
        return own.f1(everyone.calibration(), everyone.best_threshold())

    def model(self, result: SiteResult) -> Trained:
        if learner := self._learner(result.sums):
            learner.load_weights(result.weights)
        parts = _counts(result.sums), learner.attender() if learner else None, Scorer(result.scorer)
        return calibrated(self._site.builtin, *parts, Profile.from_data(result.validation), self.facts)

    def _learner(self, sums: Data) -> "AttentionLearner | None":
        return self._site.learner(_seen(self._site.corpus, sums, counted=True), self.settings.batch_tokens)

    @cached_property
    def _site(self) -> CoderTrainer:
        return _site_notes(self, Corpus.empty(cross_fitted=self.plan.cross_fitted))


class LocalCoder(ClientRecipe):
    def __init__(
        self, plan: RunConfig, equipment: LocalResources, examples: Sequence[Note], validation: Sequence[Note]
    ) -> None:
        super().__init__(plan, equipment, examples, validation)
        self._site = _site_notes(self, Corpus.of(examples, validation, plan.seed, cross_fitted=plan.cross_fitted))
        corpus = self._site.corpus
        self.groups = corpus.validating if corpus.patients is None else corpus.patients[corpus.validating]
        self._held_out: OutOfFoldCandidates
        self._elsewhere: list[OutOfFoldCandidates] = []

    def count(self) -> Data:
        return _sums(self._shareable)

    def learner(self, sums: Data, counted: bool) -> "AttentionLearner | None":
        return self._site.learner(_seen(self._site.corpus, sums, counted=counted), self.settings.batch_tokens)

    def prepare(self, sums: Data, counted: bool, learner: Any) -> Arrays:
        site, others = self._site, self._others(sums, counted)
        self._held_out = site.held_out(site.counts(SHAREABLE, others), learner)
        if others.notes >= LEAST_REST * sums["notes"]:
            self._elsewhere = [site.as_a_stranger(site.corpus.validating, others, learner)]
        return Scorer.initial(self._held_out.features, self.plan.seed).weights

    def fit_scorer(self, scorer: Arrays, seed: int) -> Arrays:
        return self._held_out.fit(Scorer(scorer), seed, 2 / _SCORER_ROUNDS).weights

    def validate(self, sums: Data, learner: Any, scorer: Arrays) -> Data:
        profile = self._site.profile(self._held_out, Scorer(scorer), self._elsewhere)
        return replace(profile, sites=TrainingSites()).to_data()  # how this site divides its own notes stays here

    def choices(
        self, result: SiteResult, counted: bool, learner: Any, shared: Trained
    ) -> Iterator[tuple[Choice, Trained, ConfusionCounts]]:
        assert isinstance(shared.model, TrainedCoder)
        yield Choice.SHARED, shared, self._held_out.tallies(shared.model)
        self.adapt(learner)
        if learner:  # halfway back, since a small site's one epoch forgets as much as it teaches
            learner.load_weights({name: (each + result.weights[name]) / 2 for name, each in learner.weights().items()})
        others = self._others(result.sums, counted)
        counts = [replace(own + others, own=own) for own in self._site.counts(STORED)]
        yield (
            Choice.ADAPTED,
            *with_scorer(self._site, counts, learner, self.plan.seed, self.facts, Scorer(result.scorer)),
        )
        untuned = _site_notes(self, self._site.corpus) if self.plan.fine_tune else self._site
        yield Choice.LOCAL_ONLY, *train_alone(untuned, self.settings, Checkpoint(), self.facts)

    def _others(self, sums: Data, counted: bool) -> Counts:
        counts, lexicon = _counts(sums), self._site.builtin.index.lexicon
        # With a name for a phrase, a coordinator could tell from the replies whether the notes hold that name.
        if not all(lexicon.is_official(word) for phrase in counts.phrases for word in phrase.split()):
            raise CrosswardError("The coordinator sent a phrase that is not made of the code system's words.")
        return counts - self._shareable if counted else counts

    @cached_property
    def _shareable(self) -> Counts:
        return self._site.count(SHAREABLE)


def _site_notes(half: RecipeBase, corpus: Corpus) -> CoderTrainer:
    assert half.equipment.system is not None
    builtin = BuiltinCoder.shipped(half.equipment.system, half.cues)
    return CoderTrainer(corpus, builtin, half.equipment.encoder(), frozen=not half.plan.fine_tune)


def _seen(corpus: Corpus, sums: Data, *, counted: bool) -> list[tuple[int, Counter[str]]]:
    """All the sites' notes and codes, less those of this site that each head is validated on."""
    seen = []
    for rows in corpus.trained_by_head:
        aside = np.setdiff1d(corpus.trained(), rows) if counted else rows[:0]
        own = corpus.code_counts(aside)
        seen.append(
            (sums["notes"] - len(aside), Counter({code: count - own[code] for code, count in sums["labels"].items()}))
        )
    return seen


def _sums(counts: Counts) -> Data:
    terms = counts.to_data()
    return {"notes": terms.pop("notes"), "labels": terms.pop("codes"), "terms": terms}


def _counts(sums: Data) -> Counts:
    return Counts.from_data({"notes": sums["notes"], "codes": sums["labels"], **sums["terms"]})
