"""The coordinator's history of a run, which `federate status` shows."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from crossward.files import write_json

_FILE_NAME = "record.json"


@dataclass(slots=True)
class History:
    """The progress of a run so far, stored as `record.json` in the coordinator's folder."""

    sites: list[str]
    rounds_planned: int
    state: str = "starting"
    waiting_for: list[str] = field(default_factory=list)
    notes: dict[str, int] = field(default_factory=dict)
    steps: list[dict[str, Any]] = field(default_factory=list)
    """For each request: its name, missing and refused sites, bytes each way, seconds, and any validation loss."""
    scores: dict[str, float] = field(default_factory=dict)
    """The shared model's F1 on each site's validation data."""
    delivered: list[str] = field(default_factory=list)
    """The sites that have received the final model."""

    def write(self, folder: Path) -> None:
        """Write the history in the coordinator's folder."""
        write_json(asdict(self), folder / _FILE_NAME)

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """The history in a coordinator's folder, or None if the run has not started."""
        return cls(**json.loads((folder / _FILE_NAME).read_bytes())) if (folder / _FILE_NAME).exists() else None
