"""A site's side of a run: what it answers, and so all that ever leaves it."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crossward.coding.training.recipe import can_afford_tuning
from crossward.errors import CrosswardError
from crossward.federation.client.model_selection import SiteReport, choose
from crossward.federation.examples import Examples
from crossward.federation.protocol.messages import Payload
from crossward.federation.protocol.resources import MISMATCHES, LocalResources
from crossward.federation.protocol.run_config import RunConfig, digest
from crossward.federation.recipes import local_half, shared_half
from crossward.federation.recipes.base import ClientRecipe, Data, SiteResult
from crossward.federation.server.aggregation import fault_in
from crossward.federation.server.coordinator import federated_facts
from crossward.models.checkpoint import Checkpoint
from crossward.models.folder import Arrays
from crossward.models.settings import Task
from crossward.notes.splits import derive_seed
from crossward.progress import log, progress

if TYPE_CHECKING:
    from crossward.encoding.training_loop import Learner

MESSAGES = "messages.jsonl"
DECLARATION = """\
Only these leave this site:
  - weight updates: of the code vectors, the scorer and, if it is fine-tuned, the encoder {words}
  - how many notes there are, and how many have each code or label
  - for each code, how many notes hold one of its official terms, and how many of those have the code
  - the profile's sums: validation losses and score histograms, chapter counts and embedding moments
  - a (phrase, code) count, with the phrase's own, only if the phrase is made of the code system's words
    and three patients here have both
No note, id or note vector leaves. The coordinator sees this site's updates and counts on their own, and the
counts show which rare diagnoses it has. There is no secure aggregation and no differential privacy."""


def declaration(share_word_embeddings: bool) -> str:
    shared = "with its word table,\n    whose changes show which words these notes hold"
    return DECLARATION.format(words=shared if share_word_embeddings else "without its word table")


class Site:
    """It keeps its data and model loaded, but needs nothing from earlier requests that a restart would lose."""

    def __init__(
        self,
        folder: Path,
        equipment: LocalResources,
        examples: Sequence[Any],
        validation: Sequence[Any],
        federation: str = "",
    ) -> None:
        """Once it has counted, the folder belongs to these examples and to the `federation` of this name."""
        self.folder, self.equipment, self._examples = folder, equipment, (examples, validation)
        self._data = Examples(equipment.system).digest(examples, validation)
        self._state = Checkpoint(folder / "checkpoint.safetensors", digest([self._data, federation]))
        self._plan: RunConfig | None = None
        self._local: ClientRecipe
        self._learner: Learner | None = None
        self._sums: Data = {}
        self._prepared = ""
        self.refusal: CrosswardError | None = None
        self.finished = bool((saved := self._state.load(or_refuse=True)) and saved.facts)

    def answer(self, request: Payload) -> Payload:
        self._log("received", request)
        reply = self._answer(request)
        self._log("sent", reply)
        return reply

    def conclude(self) -> SiteReport:
        """With the shared model in hand: adapt it, train one alone, and keep the best. Nothing more is sent."""
        saved = self._state.load()
        assert saved is not None
        facts, plan = saved.facts, RunConfig.from_data(saved.facts["plan"])
        result = SiteResult(
            facts["sums"], saved.arrays.get("weights", {}), saved.arrays.get("scorer", {}), facts["validation"]
        )
        if mismatch := self.equipment.mismatch(plan):
            raise CrosswardError(f"The run that {self.folder} was in {MISMATCHES[mismatch]}")
        self._take_up(plan)
        _checked(result.scorer, self._prepare(facts, result.weights))
        shared = shared_half(plan, self.equipment).model(result)
        choices = self._local.choices(result, self._is_counted(facts), self._learner, shared)
        return choose(choices, self._local, self.folder, federated_facts(plan, facts))

    def _answer(self, request: Payload) -> Payload:
        facts = request.facts
        if facts["plan"].get("crossward") != self.equipment.version:
            return self._refuse("crossward")
        plan = RunConfig.from_data(facts["plan"])
        if mismatch := self.equipment.mismatch(plan):
            return self._refuse(mismatch)
        if request.kind == "hello":
            return Payload("hello", {"notes": len(self._examples[0]), "can_tune": self._can_tune()})
        self._take_up(plan)
        notes = {"notes": self._count["notes"]}
        match request.kind:
            case "count":
                self._state.save({})
                return Payload("count", self._count)
            case "train":
                losses, update = self._train(plan, facts, request.arrays)
                return Payload("train", notes | losses, update)
            case "prepare":
                return Payload("prepare", notes, self._prepare(facts, request.arrays))
            case "fit_scorer" | "validate" if not self._prepared:
                return Payload("unprepared")
            case "fit_scorer":
                seed = derive_seed(plan.seed, self._data, "scorer", facts["round"])
                return Payload(
                    "fit_scorer", notes, self._local.fit_scorer(_checked(request.arrays, self._first_scorer), seed)
                )
            case "validate":
                return Payload(
                    "validate",
                    self._local.validate(self._sums, self._learner, _checked(request.arrays, self._first_scorer)),
                )
            case "finish":
                scorer = {name[7:]: each for name, each in request.arrays.items() if name.startswith("scorer/")}
                weights = {name: each for name, each in request.arrays.items() if not name.startswith("scorer/")}
                self._state.save(facts, weights=weights, scorer=scorer)
                self.finished = True
                return Payload("finish")
        raise CrosswardError("The coordinator asked for something that crossward does not do.")

    def _refuse(self, mismatch: str) -> Payload:
        self.refusal = CrosswardError(f"The coordinator {MISMATCHES[mismatch]}")
        return Payload("mismatch", {"of": mismatch})

    def _can_tune(self) -> bool:
        encoder = self.equipment.unused_encoder
        return (
            self.equipment.task == Task.CODES and encoder is not None and can_afford_tuning(encoder, self._examples[0])
        )

    def _take_up(self, plan: RunConfig) -> None:
        if plan != self._plan:
            self._local = local_half(plan, self.equipment, *self._examples)
            self._count = self._local.count()
            self._plan, self._learner, self._sums, self._prepared = plan, None, {}, ""

    def _is_counted(self, facts: Data) -> bool:
        return digest(self._count) in facts["counted"]

    def _load(self, facts: Data, weights: Arrays) -> None:
        sums = {name: facts["sums"][name] for name in ("notes", "labels")}
        if sums != self._sums:
            if not self._is_counted(facts):
                log.warning(
                    "These notes were not among those counted, so codes that only this site has are not learned."
                )
            self._sums, self._learner = sums, self._local.learner(sums, self._is_counted(facts))
        self._prepared = ""
        if self._learner:
            self._learner.load_weights(_checked(weights, self._learner.weights()))

    def _train(self, plan: RunConfig, facts: Data, weights: Arrays) -> tuple[Data, Arrays]:
        from crossward.encoding.training_loop import Loop

        self._load(facts, weights)
        if not (learner := self._learner) or facts["round"] not in range(plan.rounds):
            raise CrosswardError("The coordinator asked for a round that the plan does not have.")
        loss, validated = learner.validate_weights()
        loop, first = Loop(learner, plan.rounds * plan.epochs), facts["round"] * plan.epochs
        log.info("Training round %d of %d.", facts["round"] + 1, plan.rounds)
        with progress("Training", plan.epochs * len(learner.batches(0))) as advance:
            for epoch in range(first, first + plan.epochs):
                loop.run(epoch, derive_seed(plan.seed, self._data, epoch), advance)
        del loop
        update = learner.weights()
        for name, each in update.items():
            each -= weights[name]
        return {"loss": loss, "validated": validated}, update

    def _prepare(self, facts: Data, weights: Arrays) -> Arrays:
        """This site's first scorer for these weights. Scoring the held-out notes is done only once for them."""
        wanted = Payload("prepare", facts["sums"], weights).sha256
        if wanted != self._prepared:
            self._load(facts, weights)
            self._first_scorer = self._local.prepare(facts["sums"], self._is_counted(facts), self._learner)
            self._prepared = wanted
        return self._first_scorer

    def _log(self, direction: str, parcel: Payload) -> None:
        time = datetime.now(UTC).isoformat(timespec="seconds")
        line = {
            "time": time,
            "direction": direction,
            "kind": parcel.kind[:20],
            "bytes": parcel.size,
            "sha256": parcel.sha256,
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / MESSAGES).open("a", encoding="utf-8") as messages:
            messages.write(json.dumps(line) + "\n")


def _checked(arrays: Arrays, like: Arrays) -> Arrays:
    if fault := fault_in(arrays, like):
        raise CrosswardError(f"The coordinator sent {fault}. It was refused.")
    return arrays
