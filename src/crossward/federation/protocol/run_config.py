"""The configuration of a federated run. It is sent with every request, and a site checks it every time."""

import hashlib
import json
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from crossward.assertion.cues.context import LANGUAGES
from crossward.errors import CrosswardError
from crossward.models.settings import Averaging, Recipe, Settings, Task


@dataclass(frozen=True, slots=True)
class RunConfig:
    """What a federation trains, and for how long. Nothing in it is a path or the name of something to load.

    Fields that are not listed here have the meaning that they have in `Settings` or `Schedule`.

    Attributes:
        crossward: The coordinator's version of crossward.
        encoder: A digest of the encoder's weights, or "none".
        code_system: A digest of the code system. It is empty for an assertion model.
        cues: A digest of the cues.
        languages: The languages of the built-in cues, separated by spaces.
        epochs: The number of local epochs in a round.
        word_embeddings: Whether the word embeddings are trained and sent.
        cross_fitted: Whether the default coder trains one attention head for each fold.
        format: 1 for a run that release 0.1.0 began, whose weights need notes to be encoded as they were then.
    """

    crossward: str
    task: str
    recipe: str
    encoder: str
    code_system: str
    cues: str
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
    format: int = 1

    def __post_init__(self) -> None:
        has_types = all(type(getattr(self, field.name)) is field.type for field in fields(self))
        known = self.task in list(Task) and self.recipe in list(Recipe) and self.averaging in list(Averaging)
        if not (has_types and known and set(self.languages.split()) <= set(LANGUAGES) and 0 <= self.seed <= 2**31):
            raise CrosswardError("The federation's configuration is not valid for this version of crossward.")
        if not (1 <= self.rounds <= 1000 and 1 <= self.epochs <= 1000):
            raise CrosswardError("--rounds and --epochs must each be from 1 to 1,000.")

    def to_data(self) -> dict[str, Any]:
        """The configuration as JSON data."""
        return asdict(self)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """The configuration that `to_data` wrote."""
        return cls(**data)

    def settings(self, site: Settings) -> Settings:
        """The training settings for this run, with the encoder, hardware and cues of the `site` settings.

        Under the paper recipe, `epochs` is the total over all rounds, so that a local-only model trains for as long.
        """
        paper = (self.label_attention, self.punctuation, self.chinese)
        epochs = self.rounds * self.epochs if self.recipe == Recipe.PAPER else None
        return Settings(
            self.recipe, site.encoder, epochs, self.seed, self.fine_tune, site.device, site.batch_tokens, site.cues,
            *paper,
        )  # fmt: skip


def digest(data: object) -> str:
    """The first 24 hex digits of the SHA-256 of JSON data."""
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:24]
