"""The encoder, code system and cues that the coordinator and every site load from their own disk."""

from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from crossward.assertion.cues.context import LANGUAGES, Cues
from crossward.encoding.loading import encoder_facts, load_encoder
from crossward.errors import CrosswardError
from crossward.federation.protocol.run_config import RunConfig, digest
from crossward.icd.system import CodeSystem
from crossward.models.settings import NO_ENCODER, Averaging, Recipe, Schedule, Settings, Task
from crossward.tasks.train.resume import FORMAT_1_RELEASE, cue_identity

if TYPE_CHECKING:
    from crossward.encoding.encoder import Encoder

# For each field that both parties must agree on, the end of a sentence that starts with the other party's name.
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
    """One party's encoder, code system and cues. They are never sent: the parties compare digests of them.

    Attributes:
        settings: Names the encoder, the cues and the device.
        system: The code system of a coder, or None for an assertion model.
        share_word_embeddings: Whether this party agrees to train and send the word embeddings.
        version: The installed version of crossward.
        unused_encoder: The encoder that was loaded to compute its digest, until `encoder()` hands it over.
        encoder_width: The length of the encoder's embeddings, or 0 without an encoder.
    """

    settings: Settings
    system: CodeSystem | None
    share_word_embeddings: bool = False
    version: str = version("crossward")
    unused_encoder: "Encoder | None" = field(init=False, default=None)
    encoder_width: int = field(init=False)
    _encoder_metadata: dict[str, Any] = field(init=False)

    def __post_init__(self) -> None:
        self.unused_encoder = self.encoder()
        self.encoder_width = self.unused_encoder.width if self.unused_encoder else 0
        self._encoder_metadata = encoder_facts(self.unused_encoder, fine_tuned=False)

    @property
    def task(self) -> Task:
        """The task: coding if there is a code system, else assertion."""
        return Task.CODES if self.system else Task.ASSERTION

    def encoder(self) -> "Encoder | None":
        """A pretrained encoder that the caller may modify, or None if the settings name no encoder."""
        encoder, self.unused_encoder = self.unused_encoder, None
        return encoder or load_encoder(self.settings, self.task)

    def cues(self, config: RunConfig) -> Cues:
        """The cues that this party's settings name or, failing that, the built-in ones for the run's languages."""
        return Cues.load(*self.settings.cues or config.languages.split())

    def metadata(self, config: RunConfig) -> dict[str, Any]:
        """The manifest entries that describe the code system and the encoder of a model trained in this run."""
        tuned = {"fine_tuned": config.fine_tune} if "fine_tuned" in self._encoder_metadata else {}
        return ({"code_system": self.system.name} if self.system else {}) | self._encoder_metadata | tuned

    def run_config(self, schedule: Schedule) -> RunConfig:
        """The configuration that a coordinator with these resources proposes to the sites."""
        settings, paper = self.settings, self.settings.recipe == Recipe.PAPER
        if schedule.share_word_embeddings and not (paper and self.system):
            raise CrosswardError("--share-word-embeddings applies only to the coder that --recipe paper trains.")
        rounds, epochs = _ROUNDS_AND_EPOCHS[Recipe(settings.recipe)]
        return RunConfig(
            **self._agreed_fields(Cues.load(*settings.cues)),
            recipe=str(settings.recipe),
            languages=" ".join(source for source in settings.cues if source in LANGUAGES),
            seed=settings.seed,
            rounds=schedule.rounds or rounds,
            epochs=settings.epochs or epochs,
            averaging=str(schedule.averaging or (Averaging.FEDAVG if paper else Averaging.BY_CODE)),
            label_attention=settings.label_attention,
            punctuation=settings.punctuation,
            chinese=settings.chinese,
            format=2,
        )

    def run_identity(self, schedule: Schedule) -> dict[str, Any]:
        """What identifies a run in a checkpoint: its configuration, without what an upgrade of crossward changes."""
        cues = digest(cue_identity(self.settings.cues))
        config = replace(self.run_config(schedule), crossward=FORMAT_1_RELEASE, cues=cues).to_data()
        return {name: value for name, value in config.items() if name != "format"}

    def upgraded(self, stored: RunConfig) -> RunConfig:
        """A configuration from this party's own checkpoint, with the installed version and its built-in cues."""
        languages = " ".join(source for source in self.settings.cues if source in LANGUAGES)
        same_languages = not self.settings.cues or languages == stored.languages
        cues = digest(self.cues(stored).to_data()) if same_languages else stored.cues
        return replace(stored, crossward=self.version, cues=cues)

    def mismatch(self, config: RunConfig) -> str | None:
        """The first key of `MISMATCHES` on which `config` differs from these resources, or None."""
        local = self._agreed_fields(self.cues(config))
        return next((name for name in MISMATCHES if local[name] != getattr(config, name)), None)

    def _agreed_fields(self, cues: Cues) -> dict[str, Any]:
        return {
            "crossward": self.version,
            "task": str(self.task),
            "encoder": self._encoder_metadata.get("encoder_fingerprint", NO_ENCODER),
            "code_system": self.system.fingerprint if self.system else "",
            "cues": digest(cues.to_data()),
            "word_embeddings": self.share_word_embeddings,
        }
