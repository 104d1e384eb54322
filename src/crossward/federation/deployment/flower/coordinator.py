"""The coordinator's end: a SuperLink in a child process, and the sites behind it."""

import json
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import httpx
from flwr.cli.build import build_fab_from_files
from flwr.supercore.constant import TaskType

from crossward.errors import CrosswardError
from crossward.federation.deployment import credentials
from crossward.federation.deployment.flower.children import LOOPBACK, Home, child, occupy
from crossward.federation.deployment.flower.grid import GridSites, Link, reporting_failure
from crossward.federation.deployment.flower.tasks import SECONDS_FOR_A_CALL, Runtime
from crossward.federation.protocol.messages import Sites

# Flower starts no run without an app. This one holds no code, and nothing loads the names in it.
_APP = {
    "pyproject.toml": b"""
[project]
name = "crossward"
version = "1.0.0"

[tool.flwr.app]
publisher = "crossward"

[tool.flwr.app.components]
serverapp = "crossward:unused"
clientapp = "crossward:unused"
"""
}


@contextmanager
def serve(
    folder: Path,
    site_keys: Mapping[str, str],
    *,
    listen: tuple[str, int],
    quorum: int | None,
    patience: float,
    on_waiting: Callable[[Sequence[str]], None],
) -> Iterator[Sites]:
    """Publish the Fleet API at `listen`, with the certificates in `folder`, to the sites that hold these keys.

    With a quorum, a request goes on without the missing sites once it is `patience` seconds old and that many have
    answered. `on_waiting` is given the sites that have yet to answer, whenever they change.
    """
    _check_sites(site_keys, quorum)
    credentials.check_certificates(folder)
    with ExitStack() as stack:
        home = stack.enter_context(occupy(folder, "serve"))
        plan = _write_plan(home, folder, site_keys)
        with _listen(*listen) as published, _listen(LOOPBACK, 0) as local:
            url, sockets = f"https://{LOOPBACK}:{local.getsockname()[1]}", [published.fileno(), local.fileno()]
            stack.enter_context(child("superlink", [str(plan), *map(str, sockets)], home, sockets=sockets))

        tls, secret = credentials.trusting(home.scratch / credentials.CA), home.secret.read_text()
        desk = httpx.Client(base_url=url, verify=tls, headers={"authorization": secret}, timeout=SECONDS_FOR_A_CALL)
        stack.callback(desk.close)
        runtime = stack.enter_context(closing(Runtime(url, secret.encode(), tls)))
        with reporting_failure(home.log("superlink")):
            nodes = desk.get("/nodes").raise_for_status().json()
            task = stack.enter_context(runtime.perform(runtime.claim(TaskType.SERVER_APP)))
        yield GridSites(Link(task, desk, nodes, home.log("superlink")), quorum, patience, on_waiting)


def _check_sites(site_keys: Mapping[str, str], quorum: int | None) -> None:
    if not site_keys:
        raise CrosswardError("There are no sites. Add the public key of each.")
    if quorum is not None and not 1 <= quorum <= len(site_keys):
        raise CrosswardError(f"The quorum is {quorum}. Give one from 1 to the number of sites, {len(site_keys)}.")
    owners: dict[str, str] = {}
    for name, line in site_keys.items():
        key = credentials.openssh(credentials.parse_site_key(line, f"The key of {name}"))
        if owners.setdefault(key, name) != name:
            raise CrosswardError(f"{owners[key]} and {name} have the same key. Each site must make its own.")


def _write_plan(home: Home, folder: Path, site_keys: Mapping[str, str]) -> Path:
    credentials.make_certificates(home.scratch, [LOOPBACK])  # The published certificate need not cover loopback.
    bundle, _ = build_fab_from_files(_APP)
    plan = {"folder": str(folder.resolve()), "secret": str(home.secret), "keys": {**site_keys}, "bundle": bundle.hex()}
    path = home.scratch / "plan.json"
    path.write_text(json.dumps(plan))
    return path


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except (OSError, OverflowError, ValueError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise CrosswardError(
            f"Port {port} on {host} could not be opened: {cause}. Stop what is using it, or name another."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
