"""The commands as operators run them: a real SuperLink and three sites, as processes over TLS on loopback."""

import json
import socket
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

from crossward import Coder, Settings
from crossward.coding.code_systems import load_code_system
from crossward.federation.client.site import Site
from crossward.federation.protocol.resources import LocalResources
from crossward.federation.server.coordinator import Coordinator
from crossward.federation.simulation.run import LocalSites, split_by_site
from crossward.models.settings import Schedule
from crossward.tasks.datasets.choice import dataset_for
from crossward.tasks.datasets.synthetic import HOSPITALS, generated_notes

DEADLINE = 400


@pytest.fixture(scope="module")
def brief_scorer():
    """The processes fit their scorers in full, and so must the simulation that they are compared with."""


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*arguments):
        path = tmp_path / f"{len(started)}.log"
        with path.open("w") as log:
            command = [sys.executable, "-m", "crossward", "federate", *map(str, arguments)]
            started.append(subprocess.Popen(command, cwd=tmp_path, stdout=log, stderr=log))
        started[-1].output = path.read_text
        return started[-1]

    yield start
    for process in started:
        process.terminate()
        process.wait()


@pytest.fixture
def hub(run, tmp_path, monkeypatch, small_system):
    """Makes the coordinator's folder, and returns the arguments with which a site joins it."""
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(generated_notes(30, seed=1)).to_csv("notes.csv", index=False)
    pd.DataFrame([entry[:2] for entry in small_system.entries.values()], columns=["code", "description"]).to_csv(
        "codes.csv", index=False
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def hub(sites, *options):
        assert [run("federate", "keygen", site).status for site in sites] == [0] * len(sites)
        keys = [f"--site={site}={site}.pub" for site in sites]
        assert (
            run(
                "federate",
                "init",
                "hub",
                "--host=127.0.0.1",
                f"--port={port}",
                "--code-system=codes.csv",
                *keys,
                *options,
            ).status
            == 0
        )
        common = "join", "notes.csv", f"--coordinator=127.0.0.1:{port}", "--ca=hub/ca.crt", "--code-system=codes.csv"
        return {site: (*common, f"--where=site={site}", f"--key={site}", f"--out=at-{site}") for site in sites}

    return hub


def wait_for(state, process):
    deadline = time.monotonic() + DEADLINE
    while time.monotonic() < deadline and process.poll() is None:
        if (record := process.record).exists() and json.loads(record.read_text())["state"].startswith(state):
            return
        time.sleep(0.05)
    pytest.fail(process.output())


def simulated(folder, encoder):
    settings, dataset = Settings(encoder=str(encoder), fine_tune=True), dataset_for(load_code_system("codes.csv"))
    notes = dataset.read("notes.csv")
    sites = {
        name: Site(folder / name, LocalResources(settings, dataset.system), rows, [])
        for name, rows in split_by_site(notes, dataset.sites(notes, "site")).items()
    }
    Coordinator(folder, LocalResources(settings, dataset.system), Schedule(3), list(sites)).run(LocalSites(sites))
    return folder / "model"


def test_three_sites_get_the_simulations_weights_though_a_site_and_the_coordinator_are_killed(
    hub, start, run, tmp_path, tiny_encoder
):
    joins = hub(list(HOSPITALS), "--encoder", tiny_encoder, "--fine-tune", "--rounds=3")
    sites = {site: start(*arguments, "--encoder", tiny_encoder) for site, arguments in joins.items()}
    coordinator = start("serve", "hub", "--listen=127.0.0.1")
    coordinator.record = tmp_path / "hub/record.json"
    wait_for("round 1", coordinator)
    sites["general"].kill()
    sites["general"].wait()
    sites["general"] = start(*joins["general"], "--encoder", tiny_encoder)
    wait_for("round 3", coordinator)
    coordinator.kill()
    coordinator.wait()
    coordinator = start("serve", "hub", "--listen=127.0.0.1")
    expected = simulated(tmp_path / "simulated", tiny_encoder)
    for process in (coordinator, *sites.values()):
        assert process.wait(DEADLINE) == 0, process.output()

    assert "Resuming after round" in coordinator.output()
    assert "Only these leave this site" in sites["general"].output()
    for file in ("attention.safetensors", "scorer.safetensors", "encoder/model.safetensors"):
        for model in (tmp_path / "hub/model", tmp_path / "at-general/shared"):
            real = load_file(model / file)
            assert all(np.allclose(real[name], array, atol=1e-4) for name, array in load_file(expected / file).items())
    assert Coder.load(tmp_path / "at-general/model").code("Known gout.", top=1)[0].codes[0].code == "M10.9"
    record = json.loads(run("federate", "status", "hub", "--json").out)["record"]
    assert (record["state"], record["delivered"], list(record["scores"])) == (
        "finished",
        sorted(HOSPITALS),
        sorted(HOSPITALS),
    )
    assert "local-only" in run("federate", "status", "at-general").out


def test_a_mismatch_ends_both_commands_with_a_message(hub, start):
    joins = hub(["general"], "--encoder=none", "--cues=es")
    processes = start("serve", "hub", "--listen=127.0.0.1"), start(*joins["general"], "--encoder=none", "--cues=en")
    assert [process.wait(DEADLINE) for process in processes] == [2, 2]
    assert "The site general has other cues" in processes[0].output()
    assert "The coordinator has other cues" in processes[1].output()
