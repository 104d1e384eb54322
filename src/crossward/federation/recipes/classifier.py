"""The assertion model in federated form. Without an encoder, each site fits cue weights and these are averaged."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from crossward.assertion.mentions.instances import LABELS, MentionRow
from crossward.assertion.model.cue_regression import fit_cue_weights, initial_weights
from crossward.assertion.model.model import AssertionModel, model_from
from crossward.assertion.training.recipe import calibrated, classes_in, train_classifier
from crossward.assertion.training.stages import AssertionTrainer, related, truth_of
from crossward.assertion.training.validation import Validation
from crossward.federation.protocol.resources import LocalResources
from crossward.federation.protocol.run_config import RunConfig
from crossward.federation.recipes.base import Choice, ClientRecipe, Data, RecipeBase, ServerRecipe, SiteResult
from crossward.federation.recipes.profiles import profile_totals, summed_profile
from crossward.metrics.confusion import ConfusionCounts
from crossward.models.checkpoint import Checkpoint
from crossward.models.folder import Arrays
from crossward.models.model import Trained
from crossward.models.settings import NO_ENCODER, Recipe

if TYPE_CHECKING:
    from crossward.encoding.encoder import Encoder
    from crossward.encoding.training_loop import Learner


class _ClassifierRecipe(RecipeBase):
    """The steps that both sides use to build an assertion model from weights."""

    @cached_property
    def encoder(self) -> "Encoder | None":
        """This party's encoder, loaded once."""
        return self.equipment.encoder()

    def classifier(self, sums: Data, weights: Arrays) -> AssertionModel:
        """The uncalibrated model with these weights, limited to the classes that some site has."""
        return model_from(weights, self.encoder, self.cues, self.settings, classes_in(sums["labels"]))

    def calibrate(self, model: AssertionModel, validation: Data) -> Trained:
        """The model, calibrated on the given validation statistics."""
        profile = summed_profile(validation["profile"])
        return calibrated(model, Validation.from_data(validation["scores"]), profile, self.facts)


class ClassifierServer(_ClassifierRecipe, ServerRecipe):
    """The server side of the assertion model."""

    def first_weights(self, sums: Data) -> Arrays:
        classes_in(sums["labels"])  # Raises unless the sites have at least two classes between them.
        if self.encoder is None:
            return {}
        from crossward.assertion.model.network import Network
        from crossward.encoding.training_loop import weights_of

        if self.plan.fine_tune:
            self.encoder.unfreeze()
        return weights_of(Network(self.encoder, paper=self.plan.recipe == Recipe.PAPER, seed=self.plan.seed))

    def blank_scorer(self) -> Arrays:
        return {"cue_weights": initial_weights()} if self.plan.encoder == NO_ENCODER else {}

    def score(self, validation: Data) -> float:
        return Validation.from_data(validation["scores"]).macro_f1()

    def model(self, result: SiteResult) -> Trained:
        return self.calibrate(self.classifier(result.sums, result.weights or result.scorer), result.validation)


class ClassifierClient(_ClassifierRecipe, ClientRecipe):
    """The client side of the assertion model."""

    def __init__(
        self,
        config: RunConfig,
        resources: LocalResources,
        examples: Sequence[MentionRow],
        validation: Sequence[MentionRow],
    ) -> None:
        super().__init__(config, resources, examples, validation)
        self._trainer = trainer = AssertionTrainer(examples, validation, self.encoder, self.cues, self.settings)
        self._profile = trainer.profile()
        self.rows, self.label_counts = len(trainer.training), Counter(self._profile.labels)
        self.groups = related(trainer.validation)

    def count(self, codes: Collection[str]) -> Data:
        return {"notes": self.rows, "labels": self.label_counts}

    def learner(self, sums: Data, counted: bool) -> "Learner | None":
        return self._trainer.learner(classes_in(sums["labels"])) if self.encoder else None

    def prepare(self, sums: Data, counted: bool, learner: Any) -> Arrays:
        return {} if learner else fit_cue_weights(self._trainer.cue_counts(), classes_in(sums["labels"]))

    def validate(self, sums: Data, learner: Any, scorer: Arrays) -> Data:
        scores = self._trainer.validate(self.classifier(sums, learner.weights() if learner else scorer))
        return {"profile": profile_totals(self._profile, self.equipment.encoder_width), "scores": scores.to_data()}

    def choices(
        self, result: SiteResult, counted: bool, learner: Any, shared: Trained
    ) -> Iterator[tuple[Choice, Trained, ConfusionCounts]]:
        yield Choice.SHARED, *self._with_confusion(shared)
        self.adapt(learner)
        local_scorer = self.prepare(result.sums, counted, learner)
        halfway = {name: (array + result.scorer[name]) / 2 for name, array in local_scorer.items()}
        weights = learner.weights() if learner else halfway
        validation = self.validate(result.sums, learner, weights)
        yield Choice.ADAPTED, *self._with_confusion(self.calibrate(self.classifier(result.sums, weights), validation))
        if len(self._profile.labels) > 1:
            rows = self._trainer.training, self._trainer.validation
            local_only = train_classifier(*rows, self.cues, self.settings, Checkpoint())
            yield Choice.LOCAL_ONLY, *self._with_confusion(local_only)

    def _with_confusion(self, trained: Trained) -> tuple[Trained, ConfusionCounts]:
        assert isinstance(trained.model, AssertionModel)
        predicted = self._trainer.validation_logits(trained.model).argmax(1)
        return trained, ConfusionCounts.of_classes(predicted, truth_of(self._trainer.validation), len(LABELS))
