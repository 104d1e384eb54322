"""The interface of a trained model of any task, and the result of a training recipe."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from crossward.models.folder import ModelFolder
from crossward.models.profile import Profile


class Model(Protocol):
    """A coder or an assertion model that can be written to a model folder."""

    kind: ClassVar[str]
    """The model's type in the manifest, as `task/recipe`."""

    def save(self, folder: ModelFolder) -> None:
        """Write the model's files into `folder`."""


@dataclass(frozen=True, slots=True)
class Trained:
    """A newly trained model, with the profile and metadata that go into its folder and model card."""

    model: Model
    profile: Profile
    facts: dict[str, Any] = field(default_factory=dict)
    """Metadata for the manifest, such as settings and validation scores, as JSON data."""
