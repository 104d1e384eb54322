"""A site's replies to the coordinator. Everything that leaves a site is returned by `Site.answer`."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from crossward.coding.training.recipe import can_afford_tuning
from crossward.errors import CrosswardError
from crossward.federation.client.model_selection import SiteReport, select_model
from crossward.federation.protocol.messages import Payload, array_problem, parse_payload
from crossward.federation.protocol.refusals import Refusal, RefusalError
from crossward.federation.protocol.resources import MISMATCHES, LocalResources
from crossward.federation.protocol.run_config import RunConfig, digest
from crossward.federation.recipes import client_recipe, server_recipe
from crossward.federation.recipes.base import ClientRecipe, Data, SiteResult, federated_metadata
from crossward.federation.secure_sum.contribution import Contribution
from crossward.federation.secure_sum.sender import Membership, Sender
from crossward.files import make_private_folder
from crossward.models.checkpoint import Checkpoint
from crossward.models.folder import Arrays
from crossward.models.settings import Task
from crossward.notes.splits import derive_seed
from crossward.progress import log, progress
from crossward.tasks.datasets.choice import dataset_for

if TYPE_CHECKING:
    from crossward.encoding.training_loop import Learner

MESSAGES = "messages.jsonl"


class Site:
    """One hospital's client in a federation: it holds the labelled data and answers the coordinator's requests.

    The requests come in this order: `hello`, `size`, `patients` (for a coder), `count`, `train` (once a round),
    `prepare`, `fit_scorer` (once a scorer round), `validate` and `finish`. All but the first and the last start a
    secure sum, and the site's values leave only in its masked replies to the `sum` and `sketch` requests that follow.

    A site can be restarted at any point. If it has lost the state that `prepare` builds, it replies `unprepared`, and
    the coordinator repeats that step.

    Args:
        folder: Where the checkpoint, the message log and the models go. Only its owner can read it. After the first
            sum, it can be reused only with the same data, the same federation and the same other sites.
        resources: The site's encoder, code system and cues.
        examples: The coded notes or labelled mentions to train on.
        validation: The rows to validate on. If it is empty, they are held out from `examples`.
        membership: The site's name and keys, and the fewest sites that it accepts in a sum.

    Attributes:
        refusal: The error to report if the site has refused a request, else None.
        finished: Whether the shared model has been received.
    """

    def __init__(
        self,
        folder: Path,
        resources: LocalResources,
        examples: Sequence[Any],
        validation: Sequence[Any],
        membership: Membership,
    ) -> None:
        make_private_folder(folder)
        self.folder, self.resources, self._examples = folder, resources, (examples, validation)
        self._membership, self._sender = membership, Sender(membership)
        self._data_digest = dataset_for(resources.system).digest(examples, validation)
        run = digest([self._data_digest, membership.federation])
        self._checkpoint = Checkpoint(folder / "checkpoint.safetensors", run)
        self._config: RunConfig | None = None
        self._recipe: ClientRecipe
        self._learner: Learner | None = None
        self._sums: Data = {}
        self._prepared_key = ""
        self.refusal: CrosswardError | None = None
        stored = saved.facts if (saved := self._checkpoint.load(or_refuse=True)) else {}
        self._summed_with: str | None = stored.get("summed_with")
        self.finished = "validation" in stored

    def answer(self, request: Payload) -> Payload:
        """The reply to one request. Both are recorded in the message log."""
        request = parse_payload(request.header, request.arrays)  # In the order of keys that its digest covers.
        request_digest = self._log_message("received", request)
        try:
            reply = self._answer(request, request_digest)
        except RefusalError as refusal:
            self._sender.forget()
            self.refusal, reply = refusal, Payload("refused", {"reason": refusal.reason})
        self._log_message("sent", reply)
        return reply

    def finalize(self) -> SiteReport:
        """Personalize the shared model, train a local-only one, and select the best of the three. Nothing is sent."""
        saved = self._checkpoint.load()
        assert saved is not None
        metadata, config = saved.facts, self.resources.upgraded(RunConfig.from_data(saved.facts["plan"]))
        if "sites" not in metadata:  # Format 1 has a digest for each site, and no names.
            metadata["sites"] = [self._membership.name, *metadata["counted"][1:]]
            metadata["sums"]["rare_codes"] = True
        weights, scorer = saved.arrays.get("weights", {}), saved.arrays.get("scorer", {})
        result = SiteResult(metadata["sites"], metadata["sums"], weights, scorer, metadata["validation"])
        if mismatch := self.resources.mismatch(config):
            raise CrosswardError(f"The run recorded in {self.folder} {MISMATCHES[mismatch]}")
        self._configure(config)
        counted = self._membership.name in result.sites
        initial_scorer = self._prepare(result.sums, weights, counted)  # This checks the weights and the phrases.
        _checked(scorer, scorer if "counted" in metadata else initial_scorer)  # Format 1's may have fewer features.
        shared_model = server_recipe(config, self.resources).model(result)
        candidates = self._recipe.choices(result, counted, self._learner, shared_model)
        return select_model(candidates, self._recipe, self.folder, federated_metadata(config, metadata))

    def _answer(self, request: Payload, request_digest: str) -> Payload:
        if request.kind in ("sum", "sketch"):
            return self._sender.reply(request)
        metadata = request.metadata
        if metadata["plan"].get("crossward") != self.resources.version:
            return self._mismatch("crossward")
        config = RunConfig.from_data(metadata["plan"])
        if mismatch := self.resources.mismatch(config):
            return self._mismatch(mismatch)
        if request.kind == "finish":
            self._finish(request)
            return Payload("finish")
        summed_with = self._membership.check(metadata["sites"])
        if request.kind == "hello":
            return Payload("hello")
        self._commit_to(summed_with, metadata["sites"])
        context = request_digest
        if request.kind in ("fit_scorer", "validate"):
            if not self._prepared_key or config != self._config:
                return Payload("unprepared")
            context += self._prepared_key
        offer = self._sender.offer(metadata["sites"], context, partial(self._contribution, config, request))
        return Payload(request.kind, offer)

    def _commit_to(self, summed_with: str, sites: list[str]) -> None:
        """Record the sites of the first sum on disk, and refuse any others from then on."""
        if self._summed_with is None:
            self._checkpoint.save({"summed_with": summed_with})
            self._summed_with = summed_with
            log.info("Every sum of this run is over these sites: %s.", ", ".join(sites))
        if summed_with != self._summed_with:
            raise RefusalError(Refusal.CHANGED_SITES)

    def _contribution(self, config: RunConfig, request: Payload) -> Contribution:
        metadata = request.metadata
        if request.kind == "size":
            return Contribution({"notes": len(self._examples[0]), "slow_sites": int(not self._can_fine_tune())})
        self._configure(config)
        match request.kind:
            case "patients":
                return Contribution({"patients": self._recipe.patients_by_code()})
            case "count":
                return Contribution(self._recipe.count(set(metadata["codes"])))
            case "train":
                return self._train(config, metadata, request.arrays)
            case "prepare":
                return self._share_of(self._prepare(metadata["sums"], request.arrays, counted=True))
            case "fit_scorer":
                seed = derive_seed(config.seed, self._data_digest, "scorer", metadata["round"])
                return self._share_of(self._recipe.fit_scorer(_checked(request.arrays, self._initial_scorer), seed))
            case "validate":
                scorer = _checked(request.arrays, self._initial_scorer)
                return Contribution(self._recipe.validate(self._sums, self._learner, scorer))
        raise CrosswardError("The coordinator sent a kind of request that crossward does not know.")

    def _finish(self, request: Payload) -> None:
        self._sender.forget()
        arrays = request.arrays.items()
        scorer = {name.removeprefix("scorer/"): array for name, array in arrays if name.startswith("scorer/")}
        weights = {name: array for name, array in arrays if not name.startswith("scorer/")}
        self._checkpoint.save(request.metadata | {"summed_with": self._summed_with}, weights=weights, scorer=scorer)
        self.finished = True

    def _mismatch(self, mismatch: str) -> Payload:
        self.refusal = CrosswardError(f"The coordinator {MISMATCHES[mismatch]}")
        return Payload("mismatch", {"of": mismatch})

    def _can_fine_tune(self) -> bool:
        if self.resources.task != Task.CODES:
            return False
        encoder = self.resources.unused_encoder = self.resources.encoder()
        return encoder is not None and can_afford_tuning(encoder, self._examples[0])

    def _configure(self, config: RunConfig) -> None:
        """Set up the recipe, unless that is already done for this configuration."""
        if config != self._config:
            self._recipe = client_recipe(config, self.resources, *self._examples)
            self._config, self._learner, self._sums, self._prepared_key = config, None, {}, ""

    def _load_weights(self, sums: Data, weights: Arrays, counted: bool) -> None:
        """Load the shared weights into the learner, which is rebuilt if the label counts have changed."""
        sums = {name: sums[name] for name in ("notes", "labels")}
        if sums != self._sums:
            self._sums, self._learner = sums, self._recipe.learner(sums, counted)
        self._prepared_key = ""
        _checked(weights, self._learner.weights() if self._learner else {})
        if self._learner:
            self._learner.load_weights(weights)

    def _train(self, config: RunConfig, metadata: Data, weights: Arrays) -> Contribution:
        """Train for one round. Returns the validation loss before training, and the change in the weights."""
        from crossward.encoding.training_loop import Loop

        self._load_weights(metadata["sums"], weights, counted=True)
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
        totals = {"loss": float(loss), "validated": validated}
        return Contribution(totals, update, partial(self._recipe.share, self._sums))

    def _prepare(self, sums: Data, weights: Arrays, counted: bool) -> Arrays:
        """The site's initial scorer for these weights. It is cached, since scoring the held-out notes is slow."""
        key = Payload("prepare", {"sums": sums, "counted": counted}, weights).sha256
        if key != self._prepared_key:
            self._load_weights(sums, weights, counted)
            self._initial_scorer = self._recipe.prepare(sums, counted, self._learner)
            self._prepared_key = key
        return self._initial_scorer

    def _share_of(self, scorer: Arrays) -> Contribution:
        """This site's part of the average of the sites' scorers, in 64 bits, since features have no fixed range."""
        share = np.asarray(self._recipe.share(self._sums))
        return Contribution({name: array.astype(np.float64) * share for name, array in scorer.items()})

    def _log_message(self, direction: str, payload: Payload) -> str:
        """Add a message to the log, and return its SHA-256."""
        time, sha256 = datetime.now(UTC).isoformat(timespec="seconds"), payload.sha256
        line = {"time": time, "direction": direction, "kind": payload.kind[:20], "bytes": payload.size}
        with (self.folder / MESSAGES).open("a", encoding="utf-8") as messages:
            messages.write(json.dumps(line | {"sha256": sha256}) + "\n")
        return sha256


def _checked(arrays: Arrays, like: Arrays) -> Arrays:
    if problem := array_problem(arrays, like):
        raise CrosswardError(f"The coordinator sent {problem}. It was refused.")
    return arrays
