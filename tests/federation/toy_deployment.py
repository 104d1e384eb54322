"""A coordinator and a site with nothing to learn, to run as processes of their own."""

import json
import logging
import sys
import time
from pathlib import Path

from crossward.federation.deployment.credentials import read_site_key
from crossward.federation.deployment.flower.coordinator import serve
from crossward.federation.deployment.flower.site import join
from crossward.federation.protocol.messages import Payload


def site(folder: Path, port: int, name: str) -> None:
    """Echo each request. A file named `hold-NAME` keeps the site at work for as long as it exists."""
    kinds = []

    def answer(request: Payload) -> Payload:
        kinds.append(request.kind)
        (folder / f"{name}-got-{request.kind}").touch()
        while (folder / f"hold-{name}").exists():
            time.sleep(0.1)
        if request.metadata.get("fail") == name:
            raise ValueError("could not read the note of Philippa Quarrington")
        return Payload(request.kind, {**request.metadata, "site": name}, request.arrays)

    key = folder / f"{name}.key"
    join(f"127.0.0.1:{port}", folder / "ca.crt", key, answer, work=folder / name, until=lambda: "last" in kinds)


def coordinator(folder: Path, port: int, kind: str, *names: str) -> None:
    """Ask once, and print who answered."""
    keys = {name: read_site_key(folder / f"{name}.key.pub") for name in names}
    with serve(folder, keys, listen=("127.0.0.1", port), timeout=0, on_waiting=lambda _: None) as sites:
        print(json.dumps({name: reply.kind for name, reply in sites.ask(Payload(kind))}))


if __name__ == "__main__":
    logging.basicConfig()
    logging.getLogger("crossward").setLevel(logging.INFO)
    role, folder, port, *rest = sys.argv[1:]
    {"site": site, "coordinator": coordinator}[role](Path(folder), int(port), *rest)
