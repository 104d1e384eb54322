"""The default coder's federated recipe. `base.py` describes each method."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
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
from crossward.coding.training.out_of_fold import OutOfFoldCandidates
from crossward.coding.training.recipe import EPOCHS, calibrated, log_limits, train_alone, with_scorer
from crossward.coding.training.stages import CoderTrainer
from crossward.errors import CrosswardError
from crossward.federation.protocol.resources import LocalResources
from crossward.federation.protocol.run_config import RunConfig
from crossward.federation.recipes.base import Choice, ClientRecipe, Data, RecipeBase, ServerRecipe, SiteResult
from crossward.federation.recipes.profiles import profile_totals, shared_coder_profile, summed_profile
from crossward.federation.recipes.rare_codes import code_facts, frequent_codes, patients_by_code
from crossward.metrics.confusion import ConfusionCounts
from crossward.models.checkpoint import Checkpoint
from crossward.models.folder import Arrays
from crossward.models.model import Trained
from crossward.models.profile import LEAVE_ONE_SITE_OUT
from crossward.models.training_sites import LEAST_REST
from crossward.notes.reading import Note

if TYPE_CHECKING:
    from crossward.coding.training.attention_learner import AttentionLearner

_SCORER_ROUNDS = 4
_NOTES_FOR_FULL_REFIT, _MIN_REFIT_SHARE = 1500, 0.2


class _CoderRecipe(RecipeBase):
    """What the server and the sites both know about the coder's weights."""

    def has_a_row_for_each_label(self, weight: str) -> bool:
        return weight.endswith((".offsets", ".biases"))


class SharedCoder(_CoderRecipe, ServerRecipe):
    """The server's part: it builds the shared coder from the summed counts and the averaged weights."""

    scorer_rounds = _SCORER_ROUNDS

    def sums(self, totals: Data) -> Data:
        terms = Counts.from_counters(totals).to_data()
        return {"notes": terms.pop("notes"), "labels": terms.pop("codes"), "terms": terms}

    def first_weights(self, sums: Data) -> Arrays:
        learner = self._learner(sums)
        return learner.weights() if learner else {}

    def blank_scorer(self) -> Arrays:
        names = _feature_names(self._trainer)
        return Scorer.initial(np.zeros((1, len(names)), np.float32), names, 0).weights

    def score(self, validation: Data) -> float:
        histogram = summed_profile(validation).validation["codes"]
        return histogram.f1(histogram.calibration(), histogram.best_threshold())

    def model(self, result: SiteResult) -> Trained:
        if learner := self._learner(result.sums):
            learner.load_weights(result.weights)
        scorer, sources = _scorer(result.scorer, self._trainer), self._trainer.sources
        if scorer.feature_names == FORMAT_1_FEATURES:
            sources = [source for source in sources if source.name in FORMAT_1_SOURCES]
        parts = _counts(result.sums), learner.predictor() if learner else None, scorer
        profile = shared_coder_profile(result, self._trainer.builtin.system)
        return calibrated(self._trainer.builtin, sources, *parts, profile, self.facts | code_facts(result.sums))

    def _learner(self, sums: Data) -> "AttentionLearner | None":
        return self._trainer.learner(
            _seen_by_head(self._trainer.corpus, sums, counted=True), self.settings.batch_tokens
        )

    @cached_property
    def _trainer(self) -> CoderTrainer:
        return _new_trainer(self, Corpus.empty(cross_fitted=self.plan.cross_fitted))


class LocalCoder(_CoderRecipe, ClientRecipe):
    """A site's part: it counts, trains and validates on the site's own notes."""

    def __init__(
        self, plan: RunConfig, equipment: LocalResources, examples: Sequence[Note], validation: Sequence[Note]
    ) -> None:
        super().__init__(plan, equipment, examples, validation)
        corpus = Corpus.of(examples, validation, plan.seed, cross_fitted=plan.cross_fitted)
        log_limits(corpus, sampled=not plan.cross_fitted)
        self._trainer = _new_trainer(self, corpus)
        self.rows, self.label_counts = len(examples), corpus.code_counts(corpus.trained())
        self._patients = patients_by_code(examples, has_ids=corpus.patients is not None)
        self.groups = corpus.validating_groups
        self._held_out: OutOfFoldCandidates
        self._unseen_sites: list[OutOfFoldCandidates]

    def patients_by_code(self) -> Counter[str]:
        return self._patients

    def count(self, codes: Collection[str]) -> Data:
        return self._shareable.only(codes, self._trainer.builtin.system).to_counters()

    def learner(self, sums: Data, counted: bool) -> "AttentionLearner | None":
        return self._trainer.learner(
            _seen_by_head(self._trainer.corpus, sums, counted=counted), self.settings.batch_tokens
        )

    def prepare(self, sums: Data, counted: bool, learner: Any) -> Arrays:
        trainer, others = self._trainer, self._others(sums, counted)

        def as_shared(counts: Counts) -> Counts:
            """Apply the rule on rare codes to a fold's counts, or the scorer would never see what it does to a code."""
            return counts.only(frequent_codes(counts.codes, among=sums["labels"]), trainer.builtin.system)

        self._held_out = trainer.held_out(list(map(as_shared, trainer.counts(SHAREABLE, others))), learner)
        self._unseen_sites = []
        if others.notes >= LEAST_REST * sums["notes"]:
            self._unseen_sites = [trainer.as_unseen_site(trainer.corpus.validating, as_shared(others), learner)]
        return Scorer.initial(self._held_out.features, self._held_out.feature_names, self.plan.seed).weights

    def fit_scorer(self, scorer: Arrays, seed: int) -> Arrays:
        return self._held_out.fit(_scorer(scorer, self._trainer), seed, 2 / _SCORER_ROUNDS).weights

    def validate(self, sums: Data, learner: Any, scorer: Arrays) -> Data:
        profile = self._trainer.profile(self._held_out, _scorer(scorer, self._trainer), self._unseen_sites)
        return profile_totals(profile, self.equipment.encoder_width, (LEAVE_ONE_SITE_OUT,))

    def choices(
        self, result: SiteResult, counted: bool, learner: Any, shared: Trained
    ) -> Iterator[tuple[Choice, Trained, ConfusionCounts]]:
        assert isinstance(shared.model, TrainedCoder)
        yield Choice.SHARED, shared, self._held_out.confusion(shared.model)
        others = self._others(result.sums, counted)
        if learner:
            learner = self._adapted_learner(result, others)
        counts = [replace(local + others, local=local) for local in self._trainer.counts(STORED)]
        start = _scorer(result.scorer, self._trainer)
        share = min(max(len(self._trainer.corpus.texts) / _NOTES_FOR_FULL_REFIT, _MIN_REFIT_SHARE), 1)
        yield Choice.ADAPTED, *with_scorer(self._trainer, counts, learner, self.plan.seed, self.facts, start, share)
        untuned = _new_trainer(self, self._trainer.corpus) if self.plan.fine_tune else self._trainer
        yield Choice.LOCAL_ONLY, *train_alone(untuned, self.settings, Checkpoint(), self.facts)

    def _adapted_learner(self, result: SiteResult, others: Counts) -> "AttentionLearner":
        """Return a learner that is adapted to this site, and has rows for its rare codes too."""
        learner = self.learner({"notes": others.notes + self.rows, "labels": others.codes + self.label_counts}, True)
        assert learner is not None
        shared_over = partial(self.carried_over, result.weights, sorted(result.sums["labels"]))
        learner.load_weights(shared_over(learner.weights(), learner.codes))
        # The site's rare codes start from nothing, and need as many epochs as in training alone.
        self.adapt(learner, EPOCHS[False] if learner.states.frozen else 1)
        # Average with the shared weights, where there are any, since a small site forgets as much as it learns.
        shared = shared_over(learner.weights(), learner.codes)
        learner.load_weights({name: (array + shared[name]) / 2 for name, array in learner.weights().items()})
        return learner

    def _others(self, sums: Data, counted: bool) -> Counts:
        """Return the other sites' counts: the sums, without this site's part if it was `counted` in them."""
        counts, vocabulary = _counts(sums), self._trainer.builtin.index.vocabulary
        # By sending a person's name as a phrase, a coordinator could learn from the replies whether notes have it.
        if not all(vocabulary.is_official(word) for phrase in counts.phrases for word in phrase.split()):
            raise CrosswardError("The coordinator sent a phrase that is not made of the code system's words.")
        return counts - self._shareable.only(counts.codes, self._trainer.builtin.system) if counted else counts

    @cached_property
    def _shareable(self) -> Counts:
        return self._trainer.count(SHAREABLE)


def _new_trainer(recipe: RecipeBase, corpus: Corpus) -> CoderTrainer:
    assert recipe.equipment.system is not None
    plan, format_1 = recipe.plan, recipe.plan.format == 1
    builtin = BuiltinCoder.shipped(recipe.equipment.system, recipe.cues, None if format_1 else plan.languages.split())
    return CoderTrainer(corpus, builtin, recipe.equipment.encoder(), frozen=not plan.fine_tune, format_1=format_1)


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


def _counts(sums: Data) -> Counts:
    return Counts.from_data({"notes": sums["notes"], "codes": sums["labels"], **sums["terms"]})
