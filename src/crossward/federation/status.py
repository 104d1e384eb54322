"""How a run stands, from the coordinator's folder or a site's."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from crossward.federation import credentials
from crossward.federation.choosing import SiteReport
from crossward.federation.deployment import Federation
from crossward.federation.record import Record
from crossward.federation.site import MESSAGES


@dataclass(frozen=True, slots=True)
class Status:
    fingerprints: dict[str, str] = field(default_factory=dict)
    record: Record | None = None
    sent: list[dict[str, Any]] = field(default_factory=list)
    report: SiteReport | None = None

    def to_data(self) -> dict[str, Any]:
        return asdict(self)


def read_status(folder: Path) -> Status:
    if (folder / MESSAGES).exists():
        lines = (folder / MESSAGES).read_text("utf-8").splitlines()
        messages = [json.loads(line) for line in lines if line.count("{") == 1 and line.endswith("}")]
        return Status(sent=[each for each in messages if each["direction"] == "sent"], report=SiteReport.read(folder))
    keys = Federation.open(folder).site_keys()
    record = Record.read(folder) or Record(list(keys), 0, "not started")
    return Status({name: credentials.fingerprint(key) for name, key in keys.items()}, record)
