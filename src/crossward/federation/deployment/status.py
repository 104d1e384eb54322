"""The status of a run, read from the coordinator's folder or from a site's."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from crossward.federation.client.model_selection import SiteReport
from crossward.federation.client.site import MESSAGES
from crossward.federation.deployment import credentials
from crossward.federation.deployment.roster import fingerprints
from crossward.federation.deployment.run import Federation
from crossward.federation.server.history import History


@dataclass(frozen=True, slots=True)
class RunStatus:
    """What `federate status` shows.

    Attributes:
        fingerprints: At the coordinator, or for a `ca.crt`, the fingerprint of each site's key.
        record: At the coordinator, the history of the run.
        sent: At a site, the log entry of each message that it sent.
        report: At a site that has finished, its model selection report.
    """

    fingerprints: dict[str, str] = field(default_factory=dict)
    record: History | None = None
    sent: list[dict[str, Any]] = field(default_factory=list)
    report: SiteReport | None = None

    def to_data(self) -> dict[str, Any]:
        """The status as JSON data."""
        return asdict(self)


def read_status(folder: Path) -> RunStatus:
    """The status of the run in a coordinator's or a site's folder, or the roster in a `ca.crt`."""
    if folder.is_file():
        credentials.client_tls_context(folder)  # Refuses any other file.
        return RunStatus(fingerprints(folder))
    if (folder / MESSAGES).exists():
        lines = (folder / MESSAGES).read_text("utf-8").splitlines()
        # A line that an interruption cut short is skipped.
        messages = [json.loads(line) for line in lines if line.count("{") == 1 and line.endswith("}")]
        return RunStatus(
            sent=[entry for entry in messages if entry["direction"] == "sent"], report=SiteReport.read(folder)
        )
    keys = Federation.open(folder).site_keys()
    history = History.read(folder) or History(list(keys), 0, "not started")
    return RunStatus({name: credentials.fingerprint(key) for name, key in keys.items()}, history)
