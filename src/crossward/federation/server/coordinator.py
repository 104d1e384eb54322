"""The coordinator's round loop."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossward.coding.training.recipe import is_cross_fitted, should_fine_tune
from crossward.federation.protocol.messages import Payload, Sites
from crossward.federation.protocol.resources import LocalResources
from crossward.federation.protocol.run_config import RunConfig, digest
from crossward.federation.recipes import server_recipe
from crossward.federation.recipes.base import Data, SiteResult, federated_metadata
from crossward.federation.server.aggregation import WeightedAverage
from crossward.federation.server.history import History
from crossward.federation.server.requests import MetadataCheck, Requester, UnpreparedError
from crossward.models.checkpoint import Checkpoint
from crossward.models.folder import Arrays, check_replaceable
from crossward.models.settings import NO_ENCODER, Averaging, Recipe, Schedule, Task
from crossward.models.training_sites import TrainingSites
from crossward.progress import log
from crossward.tasks.train.run import save

MODEL = "model"
CHECKPOINT = "checkpoint.safetensors"


class Coordinator:
    """The server of a federation: it sends requests to the sites and aggregates their replies.

    A run checks that the sites' configurations match, sums their label counts, trains in rounds, fits the scorer,
    calibrates, and distributes the model. A checkpoint follows every step, so an interrupted run resumes and gives the
    same model.

    Args:
        folder: Where the checkpoint, the history and the shared model go.
        resources: The coordinator's encoder, code system and cues.
        schedule: The number of rounds and the kind of averaging.
        names: The names of the sites.
    """

    def __init__(self, folder: Path, resources: LocalResources, schedule: Schedule, names: list[str]) -> None:
        self.folder, self.resources = folder, resources
        check_replaceable(folder / MODEL)
        self.config = resources.run_config(schedule)
        run_digest = digest([self.config.to_data(), resources.settings.fine_tune, sorted(names)])
        self._checkpoint = Checkpoint(folder / CHECKPOINT, run_digest)
        self._state: dict[str, Any] = {"round": 0}
        self._weights: Arrays = {}
        self._scorer: Arrays = {}
        self.history = History(sorted(names), self.config.rounds if self.config.encoder != NO_ENCODER else 0)
        if saved := self._checkpoint.load(or_refuse=True):
            self._state = saved.facts
            self.config = RunConfig.from_data(self._state.pop("plan"))
            self.history = History(**self._state.pop("record"))
            self._weights, self._scorer = saved.arrays.get("weights", {}), saved.arrays.get("scorer", {})
            log.info("Resuming after round %d of %d.", self._state["round"], self.history.rounds_planned)

    def run(self, sites: Sites, quorum: int | None = None) -> None:
        """Run the steps that are not yet done, and write the shared model as `model` in the folder.

        Args:
            sites: The connection to the sites.
            quorum: How many valid replies each step needs. With None, it needs every site's.
        """
        self._requester = Requester(sites, quorum)
        if "sums" not in self._state:
            self._agree_on_config()
        self._recipe = server_recipe(self.config, self.resources)
        if "sums" not in self._state:
            self._count()
        while self._weights and self._state["round"] < self.config.rounds:
            self._train(self._state["round"])
        if "validation" not in self._state:
            self._fit_scorer_and_validate()
        self._write_model()
        self._distribute(sites)

    def waiting_for(self, names: Sequence[str]) -> None:
        """Record which sites have not replied yet, for `federate status`."""
        self.history.waiting_for = list(names)
        self.history.write(self.folder)

    def _agree_on_config(self) -> None:
        """Have every site check the configuration, then decide on fine-tuning from their sizes and hardware."""
        replies = self._ask(
            "the check of versions", "hello", check=lambda data: _has_notes(data) and "can_tune" in data
        )
        hellos = [reply.metadata for _, reply in replies]
        notes, settings = sum(hello["notes"] for hello in hellos), self.resources.settings
        fine_tune = self.config.encoder != NO_ENCODER and settings.fine_tune is not False
        if fine_tune and (self.config.task, self.config.recipe) == (Task.CODES, Recipe.DEFAULT):
            fine_tune = should_fine_tune(notes, all(hello["can_tune"] for hello in hellos), settings)
        self.config = replace(self.config, fine_tune=fine_tune, cross_fitted=is_cross_fitted(notes, fine_tune))

    def _count(self) -> None:
        """Sum the sites' counts, and initialize the weights for the union of their labels."""

        def check(sums: Data) -> bool:
            self._recipe.add_sums(sums, sums)  # Raises if they are malformed.
            return all(type(count) is int and count > 0 for count in (sums["notes"], *sums["labels"].values()))

        sums, labels, counted = None, {}, []
        for name, reply in self._ask("counting", "count", check=check):
            sums = self._recipe.add_sums(sums, reply.metadata) if sums else reply.metadata
            labels[name], self.history.notes[name] = reply.metadata["labels"], reply.metadata["notes"]
            counted.append(digest(reply.metadata))
        assert sums is not None
        self._weights = self._recipe.first_weights(sums)
        self._save(sums=sums, labels=labels, counted=sorted(counted))

    def _train(self, number: int) -> None:
        """Run one round: send the weights, and add the weighted average of the sites' updates to them."""
        sums = {key: self._state["sums"][key] for key in ("notes", "labels")}
        metadata = {"round": number, "sums": sums, "counted": self._state["counted"]}
        step_name = f"round {number + 1} of {self.config.rounds}"
        mean, losses = WeightedAverage(), np.zeros(2)

        def check(reply: Data) -> bool:
            return _has_notes(reply) and reply["loss"] >= 0 and reply["validated"] >= 0

        for site, reply in self._ask(step_name, "train", metadata, self._weights, like=self._weights, check=check):
            mean.add(reply.arrays, partial(self._site_weight, site, reply.metadata["notes"]))
            losses += reply.metadata["loss"], reply.metadata["validated"]
            del reply
        for array_name, change in mean.result().items():
            self._weights[array_name] = self._weights[array_name] + change
        self.history.steps[-1]["validation_loss"] = loss = round(float(losses[0] / max(losses[1], 1)), 4)
        self._save(round=number + 1)
        log.info("Finished %s. The validation loss before it was %.4f.", step_name, loss)

    def _site_weight(self, site: str, notes: int, array_name: str) -> float | NDArray[np.float32]:
        """A site's weight in the average of one array: its count of each label for by-code rows, else its notes."""
        if self.config.averaging == Averaging.BY_CODE and self._recipe.has_a_row_for_each_label(array_name):
            label_counts = self._state["labels"].get(site, {})
            return np.array([label_counts.get(label, 0) for label in sorted(self._state["sums"]["labels"])], np.float32)
        return notes

    def _fit_scorer_and_validate(self) -> None:
        """Fit the scorer in rounds and sum the validation statistics. If a site restarts, both start over."""
        first_step, template = len(self.history.steps), self._recipe.blank_scorer()
        totals = {"sums": self._state["sums"], "counted": self._state["counted"]}

        def averaged(name: str, kind: str, metadata: Data, arrays: Arrays) -> Arrays:
            mean = WeightedAverage()
            for _, reply in self._ask(name, kind, metadata, arrays, like=template, check=_has_notes):
                mean.add(reply.arrays, partial(_fedavg_weight, reply.metadata["notes"]))
            return mean.result()

        def check(validation: Data) -> None:
            """Raises if the statistics are malformed."""
            self._recipe.score(validation, self._recipe.add_validations(validation, validation))

        while True:
            del self.history.steps[first_step:]
            try:
                self._scorer = averaged("scoring held-out notes", "prepare", totals, self._weights)
                for number in range(self._recipe.scorer_rounds):
                    self._scorer = averaged(f"scorer round {number + 1}", "fit_scorer", {"round": number}, self._scorer)
                replies = self._ask("validation", "validate", {}, self._scorer, check=check)
                validations = {name: reply.metadata for name, reply in replies}
                break
            except UnpreparedError:
                log.info("A site has been restarted. Sending the shared weights again.")
        pooled = reduce(self._recipe.add_validations, validations.values())
        self.history.scores = {name: round(self._recipe.score(stats, pooled), 3) for name, stats in validations.items()}
        self._save(validation=pooled | {"sites": TrainingSites.of(self.history.notes, fewest=1).notes})

    def _write_model(self) -> None:
        result = SiteResult(self._state["sums"], self._weights, self._scorer, self._state["validation"])
        trained = self._recipe.model(result)
        save(trained, self.folder / MODEL, self._recipe.settings, federated_metadata(self.config, self._state))

    def _distribute(self, sites: Sites) -> None:
        """Send the final model to the sites that lack it. An offline site gets it from the next `serve`."""
        metadata = {name: self._state[name] for name in ("sums", "counted", "validation")}
        arrays = self._weights | {f"scorer/{name}": array for name, array in self._scorer.items()}
        self.history.state = "distributing the model"
        if pending := [name for name in sites.names if name not in self.history.delivered]:
            for name, reply in sites.ask(self._request("finish", metadata, arrays), only=pending, min_replies=0):
                self.history.delivered += [name] * (reply.kind == "finish")
                self._save()
        self.history.state, self.history.waiting_for = "finished", []
        self._save()
        if pending := [name for name in sites.names if name not in self.history.delivered]:
            log.warning("The model may not have reached %s. Run `serve` again to resend it.", ", ".join(pending))

    def _ask(
        self,
        name: str,
        kind: str,
        metadata: Data | None = None,
        arrays: Arrays | None = None,
        *,
        like: Arrays | None = None,
        check: MetadataCheck,
    ) -> Iterator[tuple[str, Payload]]:
        """Yield the valid replies to one request, and record it in the history as the step `name`."""
        step: dict[str, Any] = {"name": name}
        self.history.state = name
        self.history.write(self.folder)
        yield from self._requester.ask(step, self._request(kind, metadata or {}, arrays or {}), like or {}, check)
        self.history.steps.append(step)
        if step["missing"]:
            log.warning("Missing from %s: %s.", name, ", ".join(step["missing"]))

    def _request(self, kind: str, metadata: Data, arrays: Arrays) -> Payload:
        return Payload(kind, {"plan": self.config.to_data(), **metadata}, arrays)

    def _save(self, **changes: Any) -> None:
        self._state |= changes
        metadata = self._state | {"plan": self.config.to_data(), "record": asdict(self.history)}
        self._checkpoint.save(metadata, weights=self._weights, scorer=self._scorer)
        self.history.write(self.folder)


def _has_notes(reply: Data) -> bool:
    return bool(reply["notes"] > 0)


def _fedavg_weight(notes: int, array_name: str) -> float:
    """A site's weight under plain FedAvg, which is its number of notes for every array."""
    return notes
