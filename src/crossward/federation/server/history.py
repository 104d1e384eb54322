"""The coordinator's history of a run, which `federate status` shows. It has no figure of any one site."""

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
    rows: int | None = None
    """The number of training rows at all the sites together."""
    steps: list[dict[str, Any]] = field(default_factory=list)
    """For each step: its name, the sites that were left out, bytes each way, seconds, and any validation loss."""
    score: float | None = None
    """The shared model's F1 on all the sites' validation data together."""
    delivered: list[str] = field(default_factory=list)
    """The sites that have received the final model."""

    def write(self, folder: Path) -> None:
        """Write the history in the coordinator's folder."""
        write_json(asdict(self), folder / _FILE_NAME)

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """The history in a coordinator's folder, or None if the run has not started."""
        return cls.from_data(json.loads((folder / _FILE_NAME).read_bytes())) if (folder / _FILE_NAME).exists() else None

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """The stored history. Format 1 had each site's `notes` and `scores`, of which only the total is kept."""
        total: dict[str, Any] = {"rows": sum(data["notes"].values()) or None} if "notes" in data else {}
        return cls(**{name: value for name, value in data.items() if name not in ("notes", "scores")} | total)
