"""The coordinator's account of a run, which `federate status` shows."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from crossward.files import write_json

RECORD = "record.json"


@dataclass(slots=True)
class History:
    sites: list[str]
    rounds_planned: int
    state: str = "starting"
    waiting_for: list[str] = field(default_factory=list)
    notes: dict[str, int] = field(default_factory=dict)
    steps: list[dict[str, Any]] = field(default_factory=list)
    """Each exchange: its name, who was missing, the bytes that went and came, its seconds, and any validation loss."""
    scores: dict[str, float] = field(default_factory=dict)
    """The shared model's F1 on each site's validation data."""
    delivered: list[str] = field(default_factory=list)

    def write(self, folder: Path) -> None:
        write_json(asdict(self), folder / RECORD)

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        return cls(**json.loads((folder / RECORD).read_bytes())) if (folder / RECORD).exists() else None
