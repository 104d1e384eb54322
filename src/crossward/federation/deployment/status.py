"""How a run stands, from the coordinator's folder or a site's."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from crossward.federation.client.model_selection import SiteReport
from crossward.federation.client.site import MESSAGES
from crossward.federation.deployment import credentials
from crossward.federation.deployment.run import Federation
from crossward.federation.server.history import History


@dataclass(frozen=True, slots=True)
class RunStatus:
    fingerprints: dict[str, str] = field(default_factory=dict)
    record: History | None = None
    sent: list[dict[str, Any]] = field(default_factory=list)
    report: SiteReport | None = None

    def to_data(self) -> dict[str, Any]:
        return asdict(self)


def read_status(folder: Path) -> RunStatus:
    if (folder / MESSAGES).exists():
        lines = (folder / MESSAGES).read_text("utf-8").splitlines()
        messages = [json.loads(line) for line in lines if line.count("{") == 1 and line.endswith("}")]
        return RunStatus(
            sent=[each for each in messages if each["direction"] == "sent"], report=SiteReport.read(folder)
        )
    keys = Federation.open(folder).site_keys()
    record = History.read(folder) or History(list(keys), 0, "not started")
    return RunStatus({name: credentials.fingerprint(key) for name, key in keys.items()}, record)
