"""The coordinator's round loop."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from crossward.coding.training.recipe import is_cross_fitted, should_fine_tune
from crossward.federation.protocol.messages import Payload, Sites, array_problem
from crossward.federation.protocol.resources import LocalResources
from crossward.federation.protocol.run_config import RunConfig, digest
from crossward.federation.recipes import server_recipe
from crossward.federation.recipes.base import Data, SiteResult, federated_metadata
from crossward.federation.recipes.rare_codes import shared_codes
from crossward.federation.secure_sum.contribution import Sum
from crossward.federation.secure_sum.receiver import InvalidSumError, secure_sum
from crossward.federation.server.format_1 import is_format_1, only_sums
from crossward.federation.server.history import History
from crossward.federation.server.requests import Step, UnpreparedError
from crossward.models.checkpoint import Checkpoint, Saved
from crossward.models.folder import Arrays, check_replaceable
from crossward.models.settings import NO_ENCODER, Recipe, Schedule, Task
from crossward.progress import log
from crossward.tasks.train.run import save

MODEL = "model"
CHECKPOINT = "checkpoint.safetensors"


class Coordinator:
    """The server of a federation: it sends requests to the sites, and learns only the sums of their replies.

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
        run_digest = digest([resources.run_identity(schedule), resources.settings.fine_tune, sorted(names)])
        self._checkpoint = Checkpoint(folder / CHECKPOINT, run_digest)
        self._state: dict[str, Any] = {"round": 0}
        self._weights: Arrays = {}
        self._scorer: Arrays = {}
        self.history = History(sorted(names), self.config.rounds if self.config.encoder != NO_ENCODER else 0)
        if saved := self._checkpoint.load(or_refuse=True):
            self._resume(saved)

    def run(self, sites: Sites, quorum: int | None = None) -> None:
        """Run the steps that are not yet done, and write the shared model as `model` in the folder.

        Args:
            sites: The connection to the sites.
            quorum: How many sites are enough to begin. With None, all are needed. Every later step needs all the sites
                that began, since the difference of two sums over other sites would show one site's part.
        """
        self._sites = sites
        if "sites" not in self._state:
            self._choose_sites(quorum)
        if "sums" not in self._state and "earlier_labels" not in self._state:
            self._decide_on_fine_tuning()
        self._recipe = server_recipe(self.config, self.resources)
        if "sums" not in self._state:
            self._count()
        while self._weights and self._state["round"] < self.config.rounds:
            self._train(self._state["round"])
        if "validation" not in self._state:
            self._fit_scorer_and_validate()
        self._write_model()
        self._distribute()

    def waiting_for(self, names: Sequence[str]) -> None:
        """Record which sites have not replied yet, for `federate status`."""
        self.history.waiting_for = list(names)
        self.history.write(self.folder)

    def _resume(self, saved: Saved) -> None:
        self._state = saved.facts
        self.config = self.resources.upgraded(RunConfig.from_data(self._state.pop("plan")))
        self.history = History.from_data(self._state.pop("record"))
        self._weights, self._scorer = saved.arrays.get("weights", {}), saved.arrays.get("scorer", {})
        if is_format_1(self._state):
            self._state = only_sums(self._state, delivered=bool(self.history.delivered))
            self._save()
            log.info("Removed the sites' own counts and scores from %s.", self.folder)
            if self.history.delivered and self.resources.system:
                log.warning("This run's model predates the rule on rare codes. Train again before you share it.")
        log.info("Resuming after round %d of %d.", self._state["round"], self.history.rounds_planned)

    def _choose_sites(self, quorum: int | None) -> None:
        """Have the sites check the configuration. Those that accept it are the sites of every sum of the run."""
        members = list(self._sites.names)
        with self._step("the check of versions", members) as step:
            while True:  # With a quorum, the sites that answered must also accept each other.
                hello = self._request("hello", {"sites": members})
                members = [name for name, _ in step.ask(hello, quorum)]
                if members == step.members:
                    break
                step.members = members
        if left_out := self.history.steps[-1]["missing"]:
            log.warning("Training without %s, which will still get the shared model.", ", ".join(left_out))
        self._save(sites=members)

    def _decide_on_fine_tuning(self) -> None:
        """Decide from the total number of notes, and from whether any site's hardware is too slow."""
        with self._step("sizing") as step:
            totals, settings = self._sum(step, "size").totals, self.resources.settings
        fine_tune = self.config.encoder != NO_ENCODER and settings.fine_tune is not False
        if fine_tune and (self.config.task, self.config.recipe) == (Task.CODES, Recipe.DEFAULT):
            fine_tune = should_fine_tune(totals["notes"], not totals["slow_sites"], settings)
        cross_fitted = is_cross_fitted(totals["notes"], fine_tune)
        self.config = replace(self.config, fine_tune=fine_tune, cross_fitted=cross_fitted)

    def _count(self) -> None:
        """Find the codes that enough patients have, sum the sites' counts of those, and initialize the weights."""
        with self._step("counting") as step:
            codes = shared_codes(self._sum(step, "patients").totals["patients"]) if self.resources.system else []
            sums = self._recipe.sums(self._sum(step, "count", {"codes": codes}).totals)
        if not (sums["notes"] > 0 and all(count <= sums["notes"] for count in sums["labels"].values())):
            raise InvalidSumError
        weights = self._recipe.first_weights(sums)
        if "earlier_labels" in self._state:
            earlier_labels = self._state.pop("earlier_labels")
            weights = self._recipe.carried_over(self._weights, earlier_labels, weights, sorted(sums["labels"]))
        self._weights, self.history.rows = weights, sums["notes"]
        self._save(sums=sums)

    def _train(self, number: int) -> None:
        """Run one round: send the weights, and add the weighted average of the sites' updates to them."""
        sums = {key: self._state["sums"][key] for key in ("notes", "labels")}
        with self._step(f"round {number + 1} of {self.config.rounds}") as step:
            result = self._sum(step, "train", {"round": number, "sums": sums}, self._weights)
        if array_problem(result.updates, self._weights):
            raise InvalidSumError
        for name in list(result.updates):
            self._weights[name] = self._weights[name] + result.updates.pop(name)
        loss = round(result.totals["loss"] / max(result.totals["validated"], 1), 4)
        self.history.steps[-1]["validation_loss"] = loss
        self._save(round=number + 1)
        log.info("Finished %s. The validation loss before it was %.4f.", step.name, loss)

    def _fit_scorer_and_validate(self) -> None:
        """Fit the scorer in rounds and sum the validation statistics. If a site restarts, both start over."""
        first_step, template, sums = len(self.history.steps), self._recipe.blank_scorer(), self._state["sums"]

        def averaged(name: str, kind: str, metadata: Data, arrays: Arrays) -> Arrays:
            with self._step(name) as step:
                totals = self._sum(step, kind, metadata, arrays).totals
            scorer = {name: np.array(values, np.float32) for name, values in totals.items()}
            if array_problem(scorer, template):
                raise InvalidSumError
            return scorer

        while True:
            del self.history.steps[first_step:]
            try:
                self._scorer = averaged("scoring held-out notes", "prepare", {"sums": sums}, self._weights)
                for number in range(self._recipe.scorer_rounds):
                    self._scorer = averaged(f"scorer round {number + 1}", "fit_scorer", {"round": number}, self._scorer)
                with self._step("validation") as step:
                    validation = self._sum(step, "validate", {}, self._scorer).totals
                break
            except UnpreparedError:
                log.info("A site has been restarted. Sending the shared weights again.")
        self.history.score = round(self._recipe.score(validation), 3)
        self._save(validation=validation)

    def _write_model(self) -> None:
        state = self._state
        trained = self._recipe.model(
            SiteResult(state["sites"], state["sums"], self._weights, self._scorer, state["validation"])
        )
        save(trained, self.folder / MODEL, self._recipe.settings, federated_metadata(self.config, state))

    def _distribute(self) -> None:
        """Send the final model to the sites that lack it. An offline site gets it from the next `serve`."""
        metadata, sites = {name: self._state[name] for name in ("sites", "sums", "validation")}, self._sites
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

    @contextmanager
    def _step(self, name: str, members: Sequence[str] = ()) -> Iterator[Step]:
        """A step for these members or, by default, for the run's sites. It is added to the history when it ends."""
        self.history.state = name
        self.history.write(self.folder)
        step = Step(name, self._sites, members or self._state["sites"])
        yield step
        self.history.steps.append(step.record())

    def _sum(self, step: Step, kind: str, metadata: Data | None = None, arrays: Arrays | None = None) -> Sum:
        return secure_sum(step.ask, self._request(kind, {"sites": step.members, **(metadata or {})}, arrays))

    def _request(self, kind: str, metadata: Data, arrays: Arrays | None = None) -> Payload:
        return Payload(kind, {"plan": self.config.to_data(), **metadata}, arrays or {})

    def _save(self, **changes: Any) -> None:
        self._state |= changes
        metadata = self._state | {"plan": self.config.to_data(), "record": asdict(self.history)}
        self._checkpoint.save(metadata, weights=self._weights, scorer=self._scorer)
        self.history.write(self.folder)
