"""The coordinator's side of a run: count, train in rounds, fit the scorer, calibrate, and hand the model out."""

from collections.abc import Callable, Iterator, Sequence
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
from crossward.federation.recipes import shared_half
from crossward.federation.recipes.base import Data, SiteResult
from crossward.federation.server.aggregation import WeightedAverage
from crossward.federation.server.history import History
from crossward.federation.server.requests import Exchange, UnpreparedError
from crossward.models.checkpoint import Checkpoint
from crossward.models.folder import Arrays, check_replaceable
from crossward.models.settings import NO_ENCODER, Averaging, Recipe, Schedule, Task
from crossward.models.training_sites import TrainingSites
from crossward.progress import log
from crossward.tasks.train.run import save

MODEL = "model"
CHECKPOINT = "checkpoint.safetensors"


class Coordinator:
    """A checkpoint follows every step, so that after a kill the same run goes on to the same model."""

    def __init__(self, folder: Path, equipment: LocalResources, schedule: Schedule, names: list[str]) -> None:
        self.folder, self.equipment = folder, equipment
        check_replaceable(folder / MODEL)
        self.plan = equipment.plan(schedule)
        run = digest([self.plan.to_data(), equipment.settings.fine_tune, sorted(names)])
        self._checkpoint = Checkpoint(folder / CHECKPOINT, run)
        self._state: dict[str, Any] = {"round": 0}
        self._weights: Arrays = {}
        self._scorer: Arrays = {}
        self.record = History(sorted(names), self.plan.rounds if self.plan.encoder != NO_ENCODER else 0)
        if saved := self._checkpoint.load(or_refuse=True):
            self.plan, self.record = RunConfig.from_data(saved.facts.pop("plan")), History(**saved.facts.pop("record"))
            self._state, self._weights, self._scorer = (
                saved.facts,
                saved.arrays.get("weights", {}),
                saved.arrays.get("scorer", {}),
            )
            log.info("Resuming after round %d of %d.", self._state["round"], self.record.rounds_planned)

    def run(self, sites: Sites, quorum: int | None = None) -> None:
        self._exchange = Exchange(sites, quorum)
        if "sums" not in self._state:
            self._settle_plan()
        self._shared = shared_half(self.plan, self.equipment)
        if "sums" not in self._state:
            self._count()
        while self._weights and self._state["round"] < self.plan.rounds:
            self._train(self._state["round"])
        if "validation" not in self._state:
            self._fit_scorer_and_validate()
        self._write_model()
        self._deliver(sites)

    def waiting_for(self, names: Sequence[str]) -> None:
        self.record.waiting_for = list(names)
        self.record.write(self.folder)

    def _settle_plan(self) -> None:
        """Every site checks the plan, and says what it has and can afford, before anything is counted."""
        replies = self._ask(
            "the check of versions", "hello", check=lambda facts: facts["notes"] > 0 and "can_tune" in facts
        )
        hellos = [reply.facts for _, reply in replies]
        notes, settings = sum(each["notes"] for each in hellos), self.equipment.settings
        fine_tune = self.plan.encoder != NO_ENCODER and settings.fine_tune is not False
        if fine_tune and (self.plan.task, self.plan.recipe) == (Task.CODES, Recipe.DEFAULT):
            fine_tune = should_fine_tune(notes, all(each["can_tune"] for each in hellos), settings)
        self.plan = replace(self.plan, fine_tune=fine_tune, cross_fitted=is_cross_fitted(notes, fine_tune))

    def _count(self) -> None:
        def check(sums: Data) -> bool:
            self._shared.add_sums(sums, sums)
            return all(type(count) is int and count > 0 for count in (sums["notes"], *sums["labels"].values()))

        sums, labels, counted = None, {}, []
        for name, reply in self._ask("counting", "count", check=check):
            sums = self._shared.add_sums(sums, reply.facts) if sums else reply.facts
            labels[name], self.record.notes[name] = reply.facts["labels"], reply.facts["notes"]
            counted.append(digest(reply.facts))
        assert sums is not None
        self._weights = self._shared.first_weights(sums)
        self._save(sums=sums, labels=labels, counted=sorted(counted))

    def _train(self, number: int) -> None:
        sums = {name: self._state["sums"][name] for name in ("notes", "labels")}
        facts = {"round": number, "sums": sums, "counted": self._state["counted"]}
        name = f"round {number + 1} of {self.plan.rounds}"
        mean, losses = WeightedAverage(), np.zeros(2)
        check = lambda facts: facts["notes"] > 0 and facts["loss"] >= 0 and facts["validated"] >= 0  # noqa: E731
        for site, reply in self._ask(name, "train", facts, self._weights, like=self._weights, check=check):
            mean.add(reply.arrays, partial(self._share, site, reply.facts["notes"]))
            losses += reply.facts["loss"], reply.facts["validated"]
            del reply
        for weight, change in mean.take().items():
            self._weights[weight] = self._weights[weight] + change
        self.record.steps[-1]["validation_loss"] = loss = round(float(losses[0] / max(losses[1], 1)), 4)
        self._save(round=number + 1)
        log.info("Finished %s, which began at a validation loss of %.4f.", name, loss)

    def _share(self, site: str, notes: int, weight: str) -> float | NDArray[np.float32]:
        if self.plan.averaging == Averaging.BY_CODE and self._shared.has_a_row_for_each_label(weight):
            own = self._state["labels"].get(site, {})
            return np.array([own.get(label, 0) for label in sorted(self._state["sums"]["labels"])], np.float32)
        return notes

    def _fit_scorer_and_validate(self) -> None:
        """The scorer's rounds take seconds, so a restarted site simply starts them again."""
        steps, blank = len(self.record.steps), self._shared.blank_scorer()
        shared = {"sums": self._state["sums"], "counted": self._state["counted"]}

        def averaged(name: str, kind: str, facts: Data, arrays: Arrays) -> Arrays:
            mean = WeightedAverage()
            for _, reply in self._ask(name, kind, facts, arrays, like=blank, check=lambda facts: facts["notes"] > 0):
                mean.add(reply.arrays, partial(_alike, reply.facts["notes"]))
            return mean.take()

        def check(validation: Data) -> None:
            self._shared.score(validation, self._shared.add_validations(validation, validation))

        while True:
            del self.record.steps[steps:]
            try:
                self._scorer = averaged("scoring held-out notes", "prepare", shared, self._weights)
                for number in range(self._shared.scorer_rounds):
                    self._scorer = averaged(f"scorer round {number + 1}", "fit_scorer", {"round": number}, self._scorer)
                replies = self._ask("validation", "validate", {}, self._scorer, check=check)
                validations = {name: reply.facts for name, reply in replies}
                break
            except UnpreparedError:
                log.info("A site has been restarted. Sending the shared weights again.")
        pooled = reduce(self._shared.add_validations, validations.values())
        self.record.scores = {name: round(self._shared.score(each, pooled), 3) for name, each in validations.items()}
        self._save(validation=pooled | {"sites": TrainingSites.of(self.record.notes, fewest=1).notes})

    def _write_model(self) -> None:
        trained = self._shared.model(
            SiteResult(self._state["sums"], self._weights, self._scorer, self._state["validation"])
        )
        save(trained, self.folder / MODEL, self._shared.settings, federated_facts(self.plan, self._state))

    def _deliver(self, sites: Sites) -> None:
        """The run's result does not depend on this, so a site that stays away is left for the next `serve`."""
        facts = {name: self._state[name] for name in ("sums", "counted", "validation")}
        arrays = self._weights | {f"scorer/{name}": each for name, each in self._scorer.items()}
        self.record.state = "handing out the model"
        if owed := [name for name in sites.names if name not in self.record.delivered]:
            for name, reply in sites.ask(self._request("finish", facts, arrays), only=owed, least=0):
                self.record.delivered += [name] * (reply.kind == "finish")
                self._save()
        self.record.state, self.record.waiting_for = "finished", []
        self._save()
        if owed := [name for name in sites.names if name not in self.record.delivered]:
            log.warning("The model may not have reached %s. Run `serve` again to offer it.", ", ".join(owed))

    def _ask(
        self,
        name: str,
        kind: str,
        facts: Data | None = None,
        arrays: Arrays | None = None,
        *,
        like: Arrays | None = None,
        check: Callable[[Data], object],
    ) -> Iterator[tuple[str, Payload]]:
        step: dict[str, Any] = {"name": name}
        self.record.state = name
        self.record.write(self.folder)
        yield from self._exchange.ask(step, self._request(kind, facts or {}, arrays or {}), like or {}, check)
        self.record.steps.append(step)
        if step["missing"]:
            log.warning("Missing from %s: %s.", name, ", ".join(step["missing"]))

    def _request(self, kind: str, facts: Data, arrays: Arrays) -> Payload:
        return Payload(kind, {"plan": self.plan.to_data(), **facts}, arrays)

    def _save(self, **changes: Any) -> None:
        self._state |= changes
        facts = self._state | {"plan": self.plan.to_data(), "record": asdict(self.record)}
        self._checkpoint.save(facts, weights=self._weights, scorer=self._scorer)
        self.record.write(self.folder)


def federated_facts(plan: RunConfig, shared: Data) -> dict[str, Any]:
    rounds = (
        {}
        if plan.encoder == NO_ENCODER
        else {"rounds": plan.rounds, "epochs_a_round": plan.epochs, "averaging": plan.averaging}
    )
    return {"sites": len(shared["counted"]), "notes": shared["sums"]["notes"], **rounds}


def _alike(notes: int, weight: str) -> float:
    return notes
