"""A site's replies to the coordinator. Everything that leaves a site is returned by `Site.answer`."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crossward.coding.training.recipe import can_afford_tuning
from crossward.errors import CrosswardError
from crossward.federation.client.model_selection import SiteReport, select_model
from crossward.federation.protocol.messages import Payload, array_problem
from crossward.federation.protocol.resources import MISMATCHES, LocalResources
from crossward.federation.protocol.run_config import RunConfig, digest
from crossward.federation.recipes import client_recipe, server_recipe
from crossward.federation.recipes.base import ClientRecipe, Data, SiteResult, federated_metadata
from crossward.models.checkpoint import Checkpoint
from crossward.models.folder import Arrays
from crossward.models.settings import Task
from crossward.notes.splits import derive_seed
from crossward.progress import log, progress
from crossward.tasks.datasets.choice import dataset_for

if TYPE_CHECKING:
    from crossward.encoding.training_loop import Learner

MESSAGES = "messages.jsonl"
DECLARATION = """\
Only these leave this site:
  - weight updates: of the code vectors, the scorer and, if it is fine-tuned, the encoder {words}
  - how many notes there are, and how many have each code or label
  - for each code, how many notes contain one of its official terms, and how many of those have the code
  - the profile's sums: validation losses and score histograms, chapter counts, embedding moments and writing style
  - a (phrase, code) count, and the phrase's total count, only if the phrase is made of the code system's
    words and at least three patients here have both the phrase and the code
No note, id or note vector leaves. The coordinator sees this site's updates and counts individually, and the
counts show which rare diagnoses it has. There is no secure aggregation and no differential privacy."""


def declaration(share_word_embeddings: bool) -> str:
    """The list of what leaves a site, which `federate join` prints before it connects."""
    with_embeddings = "with its word embeddings,\n    whose updates show which words these notes contain"
    return DECLARATION.format(words=with_embeddings if share_word_embeddings else "without its word embeddings")


class Site:
    """One hospital's client in a federation: it holds the labelled data and answers the coordinator's requests.

    The requests come in this order: `hello`, `count`, `train` (once a round), `prepare`, `fit_scorer` (once a scorer
    round), `validate` and `finish`. A site can be restarted at any point. If it has lost the state that `prepare`
    builds, it replies `unprepared`, and the coordinator repeats that step.

    Args:
        folder: Where the checkpoint, the message log and the models go. After the `count` request, the folder can be
            reused only with the same data and the same `federation`.
        resources: The site's encoder, code system and cues.
        examples: The coded notes or labelled mentions to train on.
        validation: The rows to validate on. If it is empty, they are held out from `examples`.
        federation: An identifier of the federation, such as the fingerprint of its CA.

    Attributes:
        refusal: The error to report if the coordinator's configuration does not match this site's, else None.
        finished: Whether the shared model has been received.
    """

    def __init__(
        self,
        folder: Path,
        resources: LocalResources,
        examples: Sequence[Any],
        validation: Sequence[Any],
        federation: str = "",
    ) -> None:
        self.folder, self.resources, self._examples = folder, resources, (examples, validation)
        self._data_digest = dataset_for(resources.system).digest(examples, validation)
        self._checkpoint = Checkpoint(folder / "checkpoint.safetensors", digest([self._data_digest, federation]))
        self._config: RunConfig | None = None
        self._recipe: ClientRecipe
        self._learner: Learner | None = None
        self._sums: Data = {}
        self._prepared_key = ""
        self.refusal: CrosswardError | None = None
        self.finished = bool((saved := self._checkpoint.load(or_refuse=True)) and saved.facts)

    def answer(self, request: Payload) -> Payload:
        """The reply to one request. Both are recorded in the message log."""
        self._log_message("received", request)
        reply = self._answer(request)
        self._log_message("sent", reply)
        return reply

    def finalize(self) -> SiteReport:
        """Personalize the shared model, train a local-only one, and select the best of the three. Nothing is sent."""
        saved = self._checkpoint.load()
        assert saved is not None
        metadata, config = saved.facts, RunConfig.from_data(saved.facts["plan"])
        result = SiteResult(
            metadata["sums"], saved.arrays.get("weights", {}), saved.arrays.get("scorer", {}), metadata["validation"]
        )
        if mismatch := self.resources.mismatch(config):
            raise CrosswardError(f"The run recorded in {self.folder} {MISMATCHES[mismatch]}")
        self._configure(config)
        _checked(result.scorer, self._prepare(metadata, result.weights))
        shared_model = server_recipe(config, self.resources).model(result)
        candidates = self._recipe.choices(result, self._is_counted(metadata), self._learner, shared_model)
        return select_model(candidates, self._recipe, self.folder, federated_metadata(config, metadata))

    def _answer(self, request: Payload) -> Payload:
        metadata = request.metadata
        if metadata["plan"].get("crossward") != self.resources.version:
            return self._refuse("crossward")
        config = RunConfig.from_data(metadata["plan"])
        if mismatch := self.resources.mismatch(config):
            return self._refuse(mismatch)
        if request.kind == "hello":
            return Payload("hello", {"notes": len(self._examples[0]), "can_tune": self._can_fine_tune()})
        self._configure(config)
        notes = {"notes": self._counts["notes"]}
        match request.kind:
            case "count":
                self._checkpoint.save({})
                return Payload("count", self._counts)
            case "train":
                losses, update = self._train(config, metadata, request.arrays)
                return Payload("train", notes | losses, update)
            case "prepare":
                return Payload("prepare", notes, self._prepare(metadata, request.arrays))
            case "fit_scorer" | "validate" if not self._prepared_key:
                return Payload("unprepared")
            case "fit_scorer":
                seed = derive_seed(config.seed, self._data_digest, "scorer", metadata["round"])
                scorer = _checked(request.arrays, self._initial_scorer)
                return Payload("fit_scorer", notes, self._recipe.fit_scorer(scorer, seed))
            case "validate":
                scorer = _checked(request.arrays, self._initial_scorer)
                return Payload("validate", self._recipe.validate(self._sums, self._learner, scorer))
            case "finish":
                arrays = request.arrays.items()
                scorer = {name.removeprefix("scorer/"): array for name, array in arrays if name.startswith("scorer/")}
                weights = {name: array for name, array in arrays if not name.startswith("scorer/")}
                self._checkpoint.save(metadata, weights=weights, scorer=scorer)
                self.finished = True
                return Payload("finish")
        raise CrosswardError("The coordinator sent a kind of request that crossward does not know.")

    def _refuse(self, mismatch: str) -> Payload:
        self.refusal = CrosswardError(f"The coordinator {MISMATCHES[mismatch]}")
        return Payload("mismatch", {"of": mismatch})

    def _can_fine_tune(self) -> bool:
        encoder = self.resources.unused_encoder
        is_coder = self.resources.task == Task.CODES
        return is_coder and encoder is not None and can_afford_tuning(encoder, self._examples[0])

    def _configure(self, config: RunConfig) -> None:
        """Set up the recipe and count the data, unless that is already done for this configuration."""
        if config != self._config:
            self._recipe = client_recipe(config, self.resources, *self._examples)
            self._counts = self._recipe.count()
            self._config, self._learner, self._sums, self._prepared_key = config, None, {}, ""

    def _is_counted(self, metadata: Data) -> bool:
        """Whether this site's counts are part of the coordinator's sums."""
        return digest(self._counts) in metadata["counted"]

    def _load_weights(self, metadata: Data, weights: Arrays) -> None:
        """Load the shared weights into the learner, which is rebuilt if the label counts have changed."""
        sums = {name: metadata["sums"][name] for name in ("notes", "labels")}
        if sums != self._sums:
            if not self._is_counted(metadata):
                log.warning("This site missed the counting step, so codes that only it has will not be learned.")
            self._sums, self._learner = sums, self._recipe.learner(sums, self._is_counted(metadata))
        self._prepared_key = ""
        if self._learner:
            self._learner.load_weights(_checked(weights, self._learner.weights()))

    def _train(self, config: RunConfig, metadata: Data, weights: Arrays) -> tuple[Data, Arrays]:
        """Train for one round. Returns the validation loss before training, and the change in the weights."""
        from crossward.encoding.training_loop import Loop

        self._load_weights(metadata, weights)
        if not (learner := self._learner) or metadata["round"] not in range(config.rounds):
            raise CrosswardError("The coordinator asked for a training round that is not in the run's configuration.")
        loss, validated = learner.validate_weights()
        loop, first_epoch = Loop(learner, config.rounds * config.epochs), metadata["round"] * config.epochs
        log.info("Training round %d of %d.", metadata["round"] + 1, config.rounds)
        with progress("Training", config.epochs * len(learner.batches(0))) as advance:
            for epoch in range(first_epoch, first_epoch + config.epochs):
                loop.run(epoch, derive_seed(config.seed, self._data_digest, epoch), advance)
        del loop
        update = learner.weights()
        for name, array in update.items():
            array -= weights[name]
        return {"loss": loss, "validated": validated}, update

    def _prepare(self, metadata: Data, weights: Arrays) -> Arrays:
        """The site's initial scorer for these weights. It is cached, since scoring the held-out notes is slow."""
        key = Payload("prepare", metadata["sums"], weights).sha256
        if key != self._prepared_key:
            self._load_weights(metadata, weights)
            self._initial_scorer = self._recipe.prepare(metadata["sums"], self._is_counted(metadata), self._learner)
            self._prepared_key = key
        return self._initial_scorer

    def _log_message(self, direction: str, payload: Payload) -> None:
        time = datetime.now(UTC).isoformat(timespec="seconds")
        line = {
            "time": time,
            "direction": direction,
            "kind": payload.kind[:20],
            "bytes": payload.size,
            "sha256": payload.sha256,
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / MESSAGES).open("a", encoding="utf-8") as messages:
            messages.write(json.dumps(line) + "\n")


def _checked(arrays: Arrays, like: Arrays) -> Arrays:
    if problem := array_problem(arrays, like):
        raise CrosswardError(f"The coordinator sent {problem}. It was refused.")
    return arrays
