"""The federated recipe for the federated ICD-10 paper's coder, over the union of the sites' codes."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from crossward.coding.paper.coder import PaperCoder
from crossward.coding.paper.learners import PaperLearner
from crossward.coding.paper.network import PaperNetwork
from crossward.coding.paper.preprocessing import Preprocessing
from crossward.coding.paper.training import PaperTrainer, finished, new_network, start_from_definitions, train_alone
from crossward.encoding.encoder import Encoder
from crossward.encoding.training_loop import load_weights, weights_of
from crossward.federation.protocol.resources import LocalResources
from crossward.federation.protocol.run_config import RunConfig
from crossward.federation.recipes.base import Choice, ClientRecipe, Data, RecipeBase, ServerRecipe, SiteResult
from crossward.federation.recipes.profiles import profile_totals, shared_coder_profile, summed_profile
from crossward.federation.recipes.rare_codes import code_facts, patients_by_code
from crossward.icd.system import CodeSystem
from crossward.metrics.confusion import ConfusionCounts
from crossward.models.checkpoint import Checkpoint
from crossward.models.folder import Arrays
from crossward.models.histogram import Calibration
from crossward.models.model import Trained
from crossward.notes.reading import Note
from crossward.notes.splits import group_numbers


class _PaperRecipe(RecipeBase):
    """What the server and the sites both need to build the paper's network."""

    @property
    def system(self) -> CodeSystem:
        assert self.equipment.system is not None
        return self.equipment.system

    @cached_property
    def encoder(self) -> Encoder:
        encoder = self.equipment.encoder()
        assert encoder is not None
        return encoder

    def has_a_row_for_each_label(self, weight: str) -> bool:
        return weight.startswith("head.")

    def network(self, sums: Data) -> PaperNetwork:
        return new_network(
            self.encoder, sums["labels"], sums["notes"], self.settings, word_embeddings=self.plan.word_embeddings
        )

    def coder(self, sums: Data, network: PaperNetwork) -> PaperCoder:
        preprocessing = Preprocessing(self.plan.punctuation, self.plan.chinese)
        return PaperCoder(self.system, dict(sorted(sums["labels"].items())), network, preprocessing, self.cues)


class SharedPaperCoder(_PaperRecipe, ServerRecipe):
    """The server's part: it initializes the network, and builds the shared coder from the averaged weights."""

    def first_weights(self, sums: Data) -> Arrays:
        network = self.network(sums)
        start_from_definitions(network, sorted(sums["labels"]), self.system, self.settings)
        return weights_of(network)

    def score(self, validation: Data) -> float:
        return summed_profile(validation).validation["codes"].f1(Calibration(), PaperCoder.threshold)

    def model(self, result: SiteResult) -> Trained:
        load_weights(network := self.network(result.sums), result.weights)
        return finished(
            self.coder(result.sums, network),
            shared_coder_profile(result, self.system),
            self.facts | code_facts(result.sums),
        )


class LocalPaperCoder(_PaperRecipe, ClientRecipe):
    """A site's part: it trains and validates the network on the site's own notes."""

    def __init__(
        self, plan: RunConfig, equipment: LocalResources, examples: Sequence[Note], validation: Sequence[Note]
    ) -> None:
        super().__init__(plan, equipment, examples, validation)
        self._notes = examples, validation
        self._trainer = trainer = PaperTrainer(examples, validation, self.system, self.encoder, self.settings)
        self.rows, self.label_counts = len(trainer.trained), Counter(trainer.code_counts())
        self.groups = group_numbers([note.patient for note in trainer.notes])[trainer.validating]

    def patients_by_code(self) -> Counter[str]:
        return patients_by_code(self._trainer.trained, has_ids=any(note.patient for note in self._notes[0]))

    def count(self, codes: Collection[str]) -> Data:
        labels = Counter({code: count for code, count in self.label_counts.items() if code in codes})
        return {"notes": self.rows, "labels": labels}

    def learner(self, sums: Data, counted: bool) -> PaperLearner:
        return self._trainer.learner(self.network(sums), sorted(sums["labels"]))

    def validate(self, sums: Data, learner: Any, scorer: Arrays) -> Data:
        return profile_totals(self._trainer.profile(learner.validate()[0]), self.equipment.encoder_width)

    def choices(
        self, result: SiteResult, counted: bool, learner: Any, shared: Trained
    ) -> Iterator[tuple[Choice, Trained, ConfusionCounts]]:
        yield Choice.SHARED, shared, learner.validate()[1]
        sums = result.sums | {"labels": dict(self.label_counts) | result.sums["labels"]}
        learner, codes = self.learner(sums, counted), sorted(sums["labels"])  # With this site's rare codes too.
        start_from_definitions(learner.network, codes, self.system, replace(self.settings, fine_tune=False))
        learner.load_weights(self.carried_over(result.weights, sorted(result.sums["labels"]), learner.weights(), codes))
        self.adapt(learner)
        histogram, confusion = learner.validate()
        adapted = finished(self.coder(sums, learner.network), self._trainer.profile(histogram), self.facts)
        yield Choice.ADAPTED, adapted, confusion
        del self.encoder
        untuned = PaperTrainer(*self._notes, self.system, self.encoder, self.settings)
        yield Choice.LOCAL_ONLY, *train_alone(untuned, self.cues, Checkpoint(), self.facts)
