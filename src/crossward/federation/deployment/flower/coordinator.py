"""The coordinator's end of the transport: it starts a SuperLink in a child process and connects to it."""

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
from crossward.federation.deployment.flower.grid import GridSites, SuperLinkClient, reporting_failure
from crossward.federation.deployment.flower.processes import LOOPBACK, FlowerHome, child_process, lock_folder
from crossward.federation.deployment.flower.tasks import CALL_TIMEOUT, RuntimeClient
from crossward.federation.protocol.messages import Sites

# Flower starts no run without an app. This one has no code, and nothing loads the names in it.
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
    timeout: float,
    on_waiting: Callable[[Sequence[str]], None],
) -> Iterator[Sites]:
    """Start a SuperLink, and yield the `Sites` that are reached through it.

    Args:
        folder: The coordinator's folder, which contains its certificates.
        site_keys: Each site's public key, by site name. No other key is accepted.
        listen: The IP address and port on which to publish Flower's Fleet API.
        timeout: How many seconds after sending a request its `min_replies` are enough.
        on_waiting: Called with the sites that have not replied yet, whenever they change.
    """
    _check_sites(site_keys)
    credentials.check_certificates(folder)
    with ExitStack() as stack:
        home = stack.enter_context(lock_folder(folder, "serve"))
        config_file = _write_superlink_config(home, folder, site_keys)
        with _listen(*listen) as published, _listen(LOOPBACK, 0) as loopback:
            url, sockets = f"https://{LOOPBACK}:{loopback.getsockname()[1]}", [published.fileno(), loopback.fileno()]
            arguments = [str(config_file), *map(str, sockets)]
            stack.enter_context(child_process("superlink", arguments, home, sockets=sockets))

        tls, secret = credentials.client_tls_context(home.scratch / credentials.CA), home.secret.read_text()
        api = httpx.Client(base_url=url, verify=tls, headers={"authorization": secret}, timeout=CALL_TIMEOUT)
        stack.callback(api.close)
        runtime = stack.enter_context(closing(RuntimeClient(url, secret.encode(), tls)))
        with reporting_failure(home.log("superlink")):
            nodes = api.get("/nodes").raise_for_status().json()
            task = stack.enter_context(runtime.perform(runtime.claim(TaskType.SERVER_APP)))
        yield GridSites(SuperLinkClient(task, api, nodes, home.log("superlink")), timeout, on_waiting)


def _check_sites(site_keys: Mapping[str, str]) -> None:
    if not site_keys:
        raise CrosswardError("There are no sites. Add the public key of each.")
    site_of_key: dict[str, str] = {}
    for name, line in site_keys.items():
        key = credentials.to_openssh(credentials.parse_site_key(line, f"The key of {name}"))
        if site_of_key.setdefault(key, name) != name:
            raise CrosswardError(f"{site_of_key[key]} and {name} have the same key. Each site must make its own.")


def _write_superlink_config(home: FlowerHome, folder: Path, site_keys: Mapping[str, str]) -> Path:
    credentials.make_certificates(home.scratch, [LOOPBACK])  # The published certificate need not cover loopback.
    bundle, _ = build_fab_from_files(_APP)
    config = {"folder": str(folder.resolve()), "secret": str(home.secret), "keys": {**site_keys}}
    path = home.scratch / "superlink.json"
    path.write_text(json.dumps(config | {"bundle": bundle.hex()}))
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
