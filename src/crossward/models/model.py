"""What every trained model is, whatever its task."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from crossward.models.folder import ModelFolder
from crossward.models.profile import Profile


class Model(Protocol):
    kind: ClassVar[str]
    """`task/recipe`, under which the folder's manifest names it."""

    def save(self, folder: ModelFolder) -> None: ...


@dataclass(frozen=True, slots=True)
class Trained:
    """A model fresh from training, with what its folder and card say of it."""

    model: Model
    profile: Profile
    facts: dict[str, Any] = field(default_factory=dict)
    """Settings and validation scores by name, as JSON can hold them."""
