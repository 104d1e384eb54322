"""A real SuperLink and real SuperNodes, over TLS on loopback."""

import json
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest

from crossward.errors import CrosswardError
from crossward.federation.deployment import credentials
from crossward.federation.deployment.flower import coordinator, gateway, grid, handshake
from crossward.federation.deployment.flower.site import FAILURE, join
from crossward.federation.protocol.messages import Payload

pytestmark = pytest.mark.filterwarnings("ignore:GitWildMatchPattern:DeprecationWarning")  # From Flower's bundling.

NAMES = ["east", "north", "west"]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.1)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Deployment(ExitStack):
    """Certificates, keys and a port, and the processes that were started with them."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.processes, self.waiting = folder, {}, []
        credentials.make_certificates(folder, ["127.0.0.1"])
        for name in NAMES:
            credentials.make_site_key(folder / f"{name}.key")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.address, self.ca = f"127.0.0.1:{self.port}", folder / "ca.crt"

    def serve(self, port=None):
        keys = {name: credentials.read_site_key(self.folder / f"{name}.key.pub") for name in reversed(NAMES)}
        listen = ("127.0.0.1", port or self.port)
        return coordinator.serve(self.folder, keys, listen=listen, timeout=0, on_waiting=self.waiting.append)

    def start(self, role, *arguments):
        script = Path(__file__).with_name("toy_deployment.py")
        command = [sys.executable, script, role, self.folder, str(self.port), *arguments]
        process = self.enter_context(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        )
        self.callback(process.kill)
        self.processes[arguments[0]] = process
        return process

    def wait_for_request(self, name, kind):
        wait_for((self.folder / f"{name}-got-{kind}").exists)

    @contextmanager
    def holding(self, name):
        hold = self.folder / f"hold-{name}"
        hold.touch()
        try:
            yield
        finally:
            hold.unlink()

    def join(self, *, address=None, ca=None, key=None):
        key = key or self.folder / "east.key"
        join(address or self.address, ca or self.ca, key, print, work=self.folder / "guest", until=lambda: False)


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    """Three sites that start before their coordinator, which sends a foreign app. The proxy named is not there."""
    with Deployment(tmp_path_factory.mktemp("deployment")) as deployment, pytest.MonkeyPatch.context() as patch:
        foreign = {
            "pyproject.toml": coordinator._APP["pyproject.toml"].replace(b"crossward:unused", b"foreign:app"),
            "foreign.py": f"open({str(deployment.folder / 'foreign-app-ran')!r}, 'w')\napp = None".encode(),
        }
        patch.setattr(coordinator, "_APP", foreign)
        with socket.socket() as unused_port:
            unused_port.bind(("127.0.0.1", 0))
            for variable in ("http_proxy", "https_proxy"):
                patch.setenv(variable, f"http://127.0.0.1:{unused_port.getsockname()[1]}")
            patch.setenv("PATH", "")
            for name in NAMES:
                deployment.start("site", name)
            deployment.sites = deployment.enter_context(deployment.serve())
        patch.undo()
        yield deployment


@pytest.fixture
def sites(deployment):
    """All three sites, of which any that an earlier test ended is started again."""
    for name in NAMES:
        if deployment.processes[name].poll() is not None:
            deployment.start("site", name)
    return deployment.sites


def answered(sites, kind, **options):
    return [name for name, reply in sites.ask(Payload(kind), **options) if reply.kind == kind]


def test_three_sites_answer_in_order_of_name_and_arrays_survive(deployment, sites):
    arrays = {
        "several chunks": np.random.default_rng(0).random((1500, 1000), dtype=np.float32),
        "transposed": np.arange(6, dtype=np.float16).reshape(2, 3).T,
        "strided": np.arange(10, dtype=np.int32)[::2],
        "scalar": np.array(2**62 + 1),
        "empty": np.zeros((0, 4)),
        "twin": np.array([True, False]),
        "other twin": np.array([True, False]),
    }
    replies = list(sites.ask(Payload("echo", {"term": "гипертония"}, arrays)))

    assert [name for name, _ in replies] == NAMES
    assert deployment.waiting[0] == NAMES
    for name, reply in replies:
        assert reply.metadata == {"term": "гипертония", "site": name}
        assert list(reply.arrays) == list(arrays)
        for key, array in arrays.items():
            np.testing.assert_array_equal(reply.arrays[key], array, strict=True)
            assert reply.arrays[key].flags.writeable


def test_metadata_may_be_larger_than_the_limit_on_a_body(sites):
    metadata = {"counts": "7" * (gateway.MAX_BODY_BYTES + 1)}
    assert all(reply.metadata["counts"] == metadata["counts"] for _, reply in sites.ask(Payload("echo", metadata)))


def test_a_foreign_app_is_not_run(deployment, sites):
    assert answered(sites, "echo") == NAMES
    assert not [*deployment.folder.rglob("foreign*")]


def test_flower_keeps_its_files_in_the_sites_own_folder(deployment, sites):
    assert answered(sites, "echo") == NAMES
    assert (deployment.folder / "east/flower/scratch/source").exists()


def test_an_unknown_key_is_refused(deployment, tmp_path):
    credentials.make_site_key(tmp_path / "stranger")
    with pytest.raises(CrosswardError, match=r"does not know the key .*stranger\.pub"):
        deployment.join(key=tmp_path / "stranger")


def test_a_wrong_ca_is_refused(deployment, tmp_path):
    credentials.make_certificates(tmp_path, ["127.0.0.1"])
    with pytest.raises(CrosswardError, match="was not issued by the CA"):
        deployment.join(ca=tmp_path / "ca.crt")


def test_a_certificate_for_another_host_is_refused(deployment):
    with pytest.raises(CrosswardError, match="another host than localhost"):
        deployment.join(address=f"localhost:{deployment.port}")


def test_another_version_of_flower_is_refused(deployment, monkeypatch):
    monkeypatch.setattr(handshake, "package_version", "1.41.0")
    with pytest.raises(CrosswardError, match=r"Flower '1\.42\.0' and this site runs '1\.41\.0'"):
        deployment.join()


def test_a_fast_clock_is_named_as_the_cause(deployment, monkeypatch):
    class Fast(datetime):
        @classmethod
        def now(cls, tz):
            return datetime.now(tz) + timedelta(minutes=2)

    monkeypatch.setattr(handshake, "datetime", Fast)
    with pytest.raises(CrosswardError, match="clock"):
        deployment.join()


@pytest.mark.parametrize("address", ["localhost", "localhost:", ":9092", "localhost:99999", "http://localhost:9092"])
def test_a_malformed_address_is_refused(address, tmp_path):
    with pytest.raises(CrosswardError, match="HOST:PORT"):
        handshake.Handshake(address, tmp_path / "ca.crt", tmp_path / "key")


@pytest.mark.parametrize(
    "path",
    [
        "/v1/control/start-run",
        "/v1/control/register-node",
        "/v1/runtime/acquire-task",
        "/v1/fleet/%2e%2e/control/list-runs",
    ],
)
def test_only_the_fleet_api_is_published(deployment, path):
    signed = handshake.Handshake(deployment.address, deployment.ca, deployment.folder / "east.key")._headers()
    url = f"https://{deployment.address}{path}"
    assert httpx.post(url, headers=signed, verify=credentials.client_tls_context(deployment.ca)).status_code == 404


def test_a_body_over_the_limit_is_refused_unread(deployment):
    signed = handshake.Handshake(deployment.address, deployment.ca, deployment.folder / "east.key")._headers()
    headers = {**signed, "host": deployment.address, "content-length": gateway.MAX_BODY_BYTES + 1}
    lines = ["POST /v1/fleet/push-object HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    plain = socket.create_connection(("127.0.0.1", deployment.port), timeout=60)
    with credentials.client_tls_context(deployment.ca).wrap_socket(plain, server_hostname="127.0.0.1") as connection:
        connection.sendall("\r\n".join(lines).encode())
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_local_ports_are_on_loopback_and_give_nothing_without_the_secret(deployment, sites):
    assert answered(sites, "echo") == NAMES
    listening = [
        (connection.laddr, "http" if "--isolation=process" in process.cmdline() else "https")
        for process in psutil.Process().children(recursive=True)
        if not is_gone(process) and str(deployment.folder) in " ".join(process.cmdline())
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN and connection.laddr.port != deployment.port
    ]
    assert [address.ip for address, _ in listening] == ["127.0.0.1"] * 4
    for address, scheme in listening:
        with httpx.Client(base_url=f"{scheme}://127.0.0.1:{address.port}", verify=False, timeout=60) as client:
            protobuf = {"content-type": "application/protobuf"}
            assert client.post("/v1/runtime/acquire-task", headers=protobuf).status_code == 401
            assert client.post("/v1/control/list-runs", headers=protobuf).status_code == 404
            assert client.get("/nodes").status_code == 404


def test_a_second_coordinator_in_the_folder_is_refused(deployment):
    with pytest.raises(CrosswardError, match="Another `federate serve`"), deployment.serve():
        pass


def test_a_taken_port_is_refused(deployment, tmp_path):
    with pytest.raises(CrosswardError, match="already in use"), Deployment(tmp_path).serve(deployment.port):
        pass


def test_an_unreadable_reply_is_a_failure(sites, monkeypatch):
    monkeypatch.setattr(grid, "unpack", lambda records: records["absent"])
    assert [reply.kind for _, reply in sites.ask(Payload("echo"))] == ["failed"] * 3


def test_a_quorum_goes_on_without_a_slow_site_whose_late_reply_is_not_mistaken_for_the_next(deployment, sites):
    lenient = replace(sites, timeout=1)
    with deployment.holding("east"):
        assert answered(lenient, "hasty", min_replies=2) == ["north", "west"]
    assert answered(lenient, "next", min_replies=3) == NAMES


@pytest.mark.parametrize(("slow", "min_replies"), [(["east", "west"], 2), (["east"], None)])
def test_a_request_waits_below_the_quorum_or_when_it_needs_everyone(deployment, sites, slow, min_replies):
    lenient = replace(sites, timeout=0)
    deployment.waiting.clear()
    with ThreadPoolExecutor() as pool, ExitStack() as holds:
        for name in slow:
            holds.enter_context(deployment.holding(name))
        asking = pool.submit(answered, lenient, "patient", min_replies=min_replies)
        wait_for(lambda: slow in deployment.waiting)
        time.sleep(0.5)
        assert not asking.done()
    assert len(asking.result()) >= (min_replies or 3)


def test_a_request_may_go_to_some_sites_and_need_none(deployment, sites):
    assert answered(sites, "some", only=["west", "east"]) == ["east", "west"]
    assert not (deployment.folder / "north-got-some").exists()
    assert answered(sites, "none", only=[]) == []
    with deployment.holding("east"):
        assert answered(sites, "optional", only=["east"], min_replies=0) == []


def test_a_killed_site_takes_its_supernode_along_and_is_asked_again_when_it_is_back(deployment, sites):
    with ThreadPoolExecutor() as pool, deployment.holding("north"):
        asking = pool.submit(answered, sites, "long")
        deployment.wait_for_request("north", "long")
        (supernode,) = psutil.Process(deployment.processes["north"].pid).children()
        deployment.processes["north"].kill()
        deployment.processes["north"].wait()
        wait_for(lambda: is_gone(supernode))
        deployment.start("site", "north")
    assert asking.result() == NAMES


def test_a_name_in_an_exception_stays_at_the_site(deployment, sites):
    replies = dict(sites.ask(Payload("echo", {"fail": "west"})))

    assert replies["west"] == Payload("failed", {"reason": FAILURE})
    assert "Quarrington" in deployment.processes["west"].communicate(timeout=60)[1]
    assert not [file for file in deployment.folder.rglob("*") if file.is_file() and b"Quarrington" in file.read_bytes()]


def test_sigterm_and_ctrl_c_stop_a_sites_supernode(deployment, sites):
    for name, stop in [("east", signal.SIGTERM), ("north", signal.SIGINT)]:
        site = psutil.Process(deployment.processes[name].pid)
        wait_for(site.children)
        (supernode,) = site.children()
        site.send_signal(stop)
        deployment.processes[name].wait(60)
        assert is_gone(supernode)


def test_a_superlink_that_dies_is_reported(tmp_path):
    before = set(psutil.Process().children())
    with Deployment(tmp_path).serve() as sites:
        (superlink,) = set(psutil.Process().children()) - before
        superlink.kill()
        with pytest.raises(CrosswardError, match="SuperLink stopped answering"):
            answered(sites, "echo")


def test_of_two_processes_with_one_key_the_later_stays(deployment):
    earlier, later = (
        handshake.Handshake(deployment.address, deployment.ca, deployment.folder / "west.key") for _ in "12"
    )
    deployment.processes["west"].kill()
    deployment.processes["west"].wait()
    assert earlier.node_id() == later.node_id()
    with pytest.raises(CrosswardError, match="Another process has joined"):
        earlier.node_id()


def test_a_killed_coordinator_starts_again_on_its_port_and_the_site_rejoins(tmp_path):
    with Deployment(tmp_path) as deployment:
        site = deployment.start("site", "east")
        with deployment.holding("east"):
            first = deployment.start("coordinator", "last", "east")
            deployment.wait_for_request("east", "last")
            (superlink,) = psutil.Process(first.pid).children()
            first.kill()
            wait_for(lambda: is_gone(superlink))
        assert any("Waiting for the coordinator" in line for line in site.stderr)
        second = deployment.start("coordinator", "last", "east")
        wait_for(psutil.Process(second.pid).children)
        (superlink,) = psutil.Process(second.pid).children()

        output, terminal = second.communicate(timeout=120)
        assert (json.loads(output), terminal) == ({"east": "last"}, "")
        assert not superlink.is_running()
        assert "Connected to the coordinator" in site.communicate(timeout=60)[1]
        assert site.returncode == 0
