"""The default coder's federated recipe. `base.py` describes each method."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from crossward.coding.ranking.coder import TrainedCoder
from crossward.coding.ranking.features import FeatureExtractor
from crossward.coding.ranking.format_1 import FORMAT_1_FEATURES, FORMAT_1_SOURCES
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
    """The server's part: it adds the sites' counts, and builds the shared coder from the averaged weights."""

    scorer_rounds = _SCORER_ROUNDS

    def add_sums(self, one: Data, other: Data) -> Data:
        return _sums(_counts(one) + _counts(other))

    def first_weights(self, sums: Data) -> Arrays:
        learner = self._learner(sums)
        return learner.weights() if learner else {}

    def has_a_row_for_each_label(self, weight: str) -> bool:
        return weight.endswith((".offsets", ".biases"))

    def blank_scorer(self) -> Arrays:
        names = _feature_names(self._trainer)
        return Scorer.initial(np.zeros((1, len(names)), np.float32), names, 0).weights

    def score(self, validation: Data, pooled: Data) -> float:
        of_site, of_all = (Profile.from_data(data).validation["codes"] for data in (validation, pooled))
        return of_site.f1(of_all.calibration(), of_all.best_threshold())

    def model(self, result: SiteResult) -> Trained:
        if learner := self._learner(result.sums):
            learner.load_weights(result.weights)
        scorer, sources = _scorer(result.scorer, self._trainer), self._trainer.sources
        if scorer.feature_names == FORMAT_1_FEATURES:
            sources = [source for source in sources if source.name in FORMAT_1_SOURCES]
        parts = _counts(result.sums), learner.predictor() if learner else None, scorer
        return calibrated(self._trainer.builtin, sources, *parts, Profile.from_data(result.validation), self.facts)

    def _learner(self, sums: Data) -> "AttentionLearner | None":
        return self._trainer.learner(
            _seen_by_head(self._trainer.corpus, sums, counted=True), self.settings.batch_tokens
        )

    @cached_property
    def _trainer(self) -> CoderTrainer:
        return _new_trainer(self, Corpus.empty(cross_fitted=self.plan.cross_fitted))


class LocalCoder(ClientRecipe):
    """A site's part: it counts, trains and validates on the site's own notes."""

    def __init__(
        self, plan: RunConfig, equipment: LocalResources, examples: Sequence[Note], validation: Sequence[Note]
    ) -> None:
        super().__init__(plan, equipment, examples, validation)
        self._trainer = _new_trainer(self, Corpus.of(examples, validation, plan.seed, cross_fitted=plan.cross_fitted))
        corpus = self._trainer.corpus
        self.groups = corpus.validating if corpus.patients is None else corpus.patients[corpus.validating]
        self._held_out: OutOfFoldCandidates
        self._unseen_sites: list[OutOfFoldCandidates] = []

    def count(self) -> Data:
        return _sums(self._shareable)

    def learner(self, sums: Data, counted: bool) -> "AttentionLearner | None":
        return self._trainer.learner(
            _seen_by_head(self._trainer.corpus, sums, counted=counted), self.settings.batch_tokens
        )

    def prepare(self, sums: Data, counted: bool, learner: Any) -> Arrays:
        trainer, others = self._trainer, self._others(sums, counted)
        self._held_out = trainer.held_out(trainer.counts(SHAREABLE, others), learner)
        if others.notes >= LEAST_REST * sums["notes"]:
            self._unseen_sites = [trainer.as_unseen_site(trainer.corpus.validating, others, learner)]
        return Scorer.initial(self._held_out.features, self._held_out.feature_names, self.plan.seed).weights

    def fit_scorer(self, scorer: Arrays, seed: int) -> Arrays:
        return self._held_out.fit(_scorer(scorer, self._trainer), seed, 2 / _SCORER_ROUNDS).weights

    def validate(self, sums: Data, learner: Any, scorer: Arrays) -> Data:
        profile = self._trainer.profile(self._held_out, _scorer(scorer, self._trainer), self._unseen_sites)
        return replace(profile, sites=TrainingSites()).to_data()  # its own sites' names are not sent

    def choices(
        self, result: SiteResult, counted: bool, learner: Any, shared: Trained
    ) -> Iterator[tuple[Choice, Trained, ConfusionCounts]]:
        assert isinstance(shared.model, TrainedCoder)
        yield Choice.SHARED, shared, self._held_out.confusion(shared.model)
        self.adapt(learner)
        if learner:  # Average with the shared weights, since one epoch at a small site forgets as much as it learns.
            learner.load_weights(
                {name: (array + result.weights[name]) / 2 for name, array in learner.weights().items()}
            )
        others = self._others(result.sums, counted)
        counts = [replace(local + others, local=local) for local in self._trainer.counts(STORED)]
        yield (
            Choice.ADAPTED,
            *with_scorer(
                self._trainer, counts, learner, self.plan.seed, self.facts, _scorer(result.scorer, self._trainer)
            ),
        )
        untuned = _new_trainer(self, self._trainer.corpus) if self.plan.fine_tune else self._trainer
        yield Choice.LOCAL_ONLY, *train_alone(untuned, self.settings, Checkpoint(), self.facts)

    def _others(self, sums: Data, counted: bool) -> Counts:
        """Return the other sites' counts: the sums, without this site's part if it was `counted` in them."""
        counts, vocabulary = _counts(sums), self._trainer.builtin.index.vocabulary
        # By sending a person's name as a phrase, a coordinator could learn from the replies whether notes have it.
        if not all(vocabulary.is_official(word) for phrase in counts.phrases for word in phrase.split()):
            raise CrosswardError("The coordinator sent a phrase that is not made of the code system's words.")
        return counts - self._shareable if counted else counts

    @cached_property
    def _shareable(self) -> Counts:
        return self._trainer.count(SHAREABLE)


def _new_trainer(recipe: RecipeBase, corpus: Corpus) -> CoderTrainer:
    assert recipe.equipment.system is not None
    builtin = BuiltinCoder.shipped(recipe.equipment.system, recipe.cues)
    return CoderTrainer(corpus, builtin, recipe.equipment.encoder(), frozen=not recipe.plan.fine_tune)


def _feature_names(trainer: CoderTrainer) -> tuple[str, ...]:
    return FeatureExtractor(trainer.builtin, Counts(), trainer.sources).feature_names()


def _scorer(weights: Arrays, trainer: CoderTrainer) -> Scorer:
    """Return the scorer of weights from a message or a checkpoint, which carry no feature names.

    Format 1's features come first, so the weights of a run from release 0.1.0 get their own names too.
    """
    return Scorer(weights, _feature_names(trainer)[: len(weights["mean"])])


def _seen_by_head(corpus: Corpus, sums: Data, *, counted: bool) -> list[tuple[int, Counter[str]]]:
    """Return, for each head, all the sites' numbers of notes and codes, without this site's held-out notes."""
    seen = []
    for rows in corpus.trained_by_head:
        held_out = np.setdiff1d(corpus.trained(), rows) if counted else rows[:0]
        held_out_codes = corpus.code_counts(held_out)
        seen.append(
            (
                sums["notes"] - len(held_out),
                Counter({code: count - held_out_codes[code] for code, count in sums["labels"].items()}),
            )
        )
    return seen


def _sums(counts: Counts) -> Data:
    terms = counts.to_data()
    return {"notes": terms.pop("notes"), "labels": terms.pop("codes"), "terms": terms}


def _counts(sums: Data) -> Counts:
    return Counts.from_data({"notes": sums["notes"], "codes": sums["labels"], **sums["terms"]})
