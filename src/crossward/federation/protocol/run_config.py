"""What a federation has agreed to train. A site is sent it with every request, and checks it every time."""

import hashlib
import json
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from crossward.assertion.cues.context import LANGUAGES
from crossward.errors import CrosswardError
from crossward.models.settings import Averaging, Recipe, Settings, Task


@dataclass(frozen=True, slots=True)
class RunConfig:
    """Only numbers, choices and digests: nothing in it is a path, or the name of anything to load."""

    crossward: str
    task: str
    recipe: str
    encoder: str
    code_system: str
    cues: str
    """With `encoder` and `code_system`, a digest of what each site must have for itself."""
    languages: str
    seed: int
    rounds: int
    epochs: int
    averaging: str
    word_embeddings: bool
    label_attention: bool
    punctuation: bool
    chinese: bool
    fine_tune: bool = False
    cross_fitted: bool = False

    def __post_init__(self) -> None:
        typed = all(type(getattr(self, each.name)) is each.type for each in fields(self))
        chosen = typed and self.task in list(Task) and self.recipe in list(Recipe) and self.averaging in list(Averaging)
        if not (chosen and set(self.languages.split()) <= set(LANGUAGES) and 0 <= self.seed <= 2**31):
            raise CrosswardError("The federation's plan is not one that this crossward knows.")
        if not (1 <= self.rounds <= 1000 and 1 <= self.epochs <= 1000):
            raise CrosswardError("--rounds and --epochs must each be from 1 to 1,000.")

    def to_data(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        return cls(**data)

    def settings(self, own: Settings) -> Settings:
        """For one site to train alone as long as it does in all the rounds, on its own encoder and hardware."""
        paper = (self.label_attention, self.punctuation, self.chinese)
        epochs = self.rounds * self.epochs if self.recipe == Recipe.PAPER else None
        return Settings(
            self.recipe, own.encoder, epochs, self.seed, self.fine_tune, own.device, own.batch_tokens, own.cues, *paper
        )


def digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:24]
