"""What each party has for itself and never takes from another: its encoder, its code system and its cues."""

from dataclasses import dataclass, field
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from crossward.assertion.cues.context import LANGUAGES, Cues
from crossward.encoding.loading import encoder_facts, load_encoder
from crossward.errors import CrosswardError
from crossward.federation.protocol.run_config import RunConfig, digest
from crossward.icd.system import CodeSystem
from crossward.models.settings import (
    NO_ENCODER,
    Averaging,
    Recipe,
    Schedule,
    Settings,
    Task,
)

if TYPE_CHECKING:
    from crossward.encoding.encoder import Encoder

MISMATCHES = {
    "crossward": "runs another version of crossward. Install the same one everywhere.",
    "task": "has another --task.",
    "encoder": "has an encoder with other weights. Give both the same --encoder.",
    "code_system": "has another code system. Give both the same --code-system.",
    "cues": "has other cues. Give both the same --cues.",
    "word_embeddings": "differs on --share-word-embeddings. Give it to both or to neither.",
}
_ROUNDS_AND_EPOCHS = {Recipe.PAPER: (20, 5), Recipe.DEFAULT: (4, 1)}


@dataclass(eq=False)
class LocalResources:
    """`settings` name the encoder. A coder has a `system`, and an assertion model has none."""

    settings: Settings
    system: CodeSystem | None
    share_word_embeddings: bool = False
    version: str = version("crossward")
    unused_encoder: "Encoder | None" = field(init=False, default=None)
    _facts: dict[str, Any] = field(init=False)

    def __post_init__(self) -> None:
        self.unused_encoder = self.encoder()
        self._facts = encoder_facts(self.unused_encoder, fine_tuned=False)

    @property
    def task(self) -> Task:
        return Task.CODES if self.system else Task.ASSERTION

    def encoder(self) -> "Encoder | None":
        """One that nothing has tuned, for the caller to keep."""
        encoder, self.unused_encoder = self.unused_encoder, None
        return encoder or load_encoder(self.settings, self.task)

    def cues(self, plan: RunConfig) -> Cues:
        return Cues.load(*self.settings.cues or plan.languages.split())

    def facts(self, plan: RunConfig) -> dict[str, Any]:
        """For the manifest of a model trained under the plan."""
        tuned = {"fine_tuned": plan.fine_tune} if "fine_tuned" in self._facts else {}
        return ({"code_system": self.system.name} if self.system else {}) | self._facts | tuned

    def plan(self, schedule: Schedule) -> RunConfig:
        """As a coordinator with this equipment proposes it."""
        settings, paper = self.settings, self.settings.recipe == Recipe.PAPER
        if schedule.share_word_embeddings and not (paper and self.system):
            raise CrosswardError("--share-word-embeddings goes with the paper's coder, --recipe paper.")
        rounds, epochs = _ROUNDS_AND_EPOCHS[Recipe(settings.recipe)]
        return RunConfig(
            **self._own(Cues.load(*settings.cues)),
            recipe=str(settings.recipe),
            languages=" ".join(each for each in settings.cues if each in LANGUAGES),
            seed=settings.seed,
            rounds=schedule.rounds or rounds,
            epochs=settings.epochs or epochs,
            averaging=str(schedule.averaging or (Averaging.FEDAVG if paper else Averaging.BY_CODE)),
            label_attention=settings.label_attention,
            punctuation=settings.punctuation,
            chinese=settings.chinese,
        )

    def mismatch(self, plan: RunConfig) -> str | None:
        """The first key of `MISMATCHES` on which the plan is not this party's."""
        own = self._own(self.cues(plan))
        return next((name for name in MISMATCHES if own[name] != getattr(plan, name)), None)

    def _own(self, cues: Cues) -> dict[str, Any]:
        return {
            "crossward": self.version,
            "task": str(self.task),
            "encoder": self._facts.get("encoder_fingerprint", NO_ENCODER),
            "code_system": self.system.fingerprint if self.system else "",
            "cues": digest(cues.to_data()),
            "word_embeddings": self.share_word_embeddings,
        }
