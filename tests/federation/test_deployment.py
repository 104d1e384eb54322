"""The commands as operators run them: a real SuperLink and three sites, as processes over TLS on loopback."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file

from crossward import Coder, Settings
from crossward.coding.code_systems import load_code_system
from crossward.federation.client.site import Site
from crossward.federation.protocol.resources import LocalResources
from crossward.federation.secure_sum.contribution import Encoded
from crossward.federation.secure_sum.fixed_point import UPDATE_STEP, decode_update
from crossward.federation.secure_sum.sender import Membership
from crossward.federation.server.coordinator import Coordinator
from crossward.federation.simulation.run import LocalSites, split_by_site
from crossward.models.settings import Schedule
from crossward.tasks.datasets.choice import dataset_for
from crossward.tasks.datasets.synthetic import HOSPITALS, generated_notes

DEADLINE = 400
RECORDING = [str(Path(__file__).with_name("recording_coordinator.py"))]


@pytest.fixture(scope="module")
def brief_scorer():
    """The processes fit their scorers in full, and so must the simulation that they are compared with."""


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*arguments, program=("-m", "crossward")):
        path = tmp_path / f"{len(started)}.log"
        with path.open("w") as log:
            command = [sys.executable, *program, "federate", *map(str, arguments)]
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


def simulated(folder, encoder, monkeypatch):
    """Run the same federation in this process. Returns its model, and each site's plain values in the last round."""
    settings, dataset = Settings(encoder=str(encoder), fine_tune=True), dataset_for(load_code_system("codes.csv"))
    notes, encode, weighted_updates = dataset.read("notes.csv"), Encoded.of, []

    def spy(contribution):
        if updates := contribution.updates.items():
            weighted_updates.append(
                {name: (array.T * np.float64(contribution.share(name))).T for name, array in updates}
            )
        return encode(contribution)

    monkeypatch.setattr(Encoded, "of", spy)
    sites = {
        name: Site(folder / name, LocalResources(settings, dataset.system), rows, [], Membership(name, None))
        for name, rows in split_by_site(notes, dataset.sites(notes, "site")).items()
    }
    Coordinator(folder, LocalResources(settings, dataset.system), Schedule(3), list(sites)).run(LocalSites(sites))
    return folder / "model", weighted_updates[-3:]


def assert_received_only_masked_values(received, weighted_updates):
    """`received` has every reply that reached the coordinator, in order."""
    replies = []
    for path in sorted(received.iterdir()):
        with safe_open(path, "numpy") as file:
            replies.append((json.loads(file.metadata()["header"]), load_file(path)))
    for header, arrays in replies:
        assert header["facts"].keys() <= {"key", "signature"}
        assert bool(arrays) == (header["kind"] in ("sum", "sketch"))
        for array in arrays.values():  # Plain counts, weights and sketches are mostly small numbers or zeros.
            values = array.view(f"i{array.itemsize}").astype(np.float64) / 2 ** (8 * array.itemsize - 1)
            assert np.mean(np.abs(values) < (1e-9 if array.itemsize == 8 else 1e-3)) <= 0.26

    last_round = [arrays for _, arrays in replies if any(name.startswith('["update"') for name in arrays)][-3:]
    for name in weighted_updates[0]:
        masked = [arrays[json.dumps(["update", name])] for arrays in last_round]
        plain = [update[name] for update in weighted_updates]
        assert np.allclose(decode_update(sum(masked)), sum(plain), rtol=1e-6, atol=2 * UPDATE_STEP)
        for seen, hidden in zip(masked, plain, strict=True):
            if hidden.size >= 1000:
                assert abs(np.corrcoef(seen.view(np.int32).ravel(), hidden.ravel())[0, 1]) < 0.2


def assert_stored_only_sums(hub):
    notes = pd.read_csv("notes.csv").fillna("")
    patients = notes.assign(code=notes["codes"].str.split(";")).explode("code").query("code != ''")["code"]
    with safe_open(hub / "checkpoint.safetensors", "numpy") as file:
        state = json.loads(file.metadata()["facts"])
        assert {name.split("/")[0] for name in file.keys()} == {"weights", "scorer"}  # noqa: SIM118
    assert state.keys() == {"round", "sites", "sums", "validation", "plan", "record"}
    assert state["sums"]["labels"] == {code: count for code, count in patients.value_counts().items() if count >= 3}
    files = {path.name for path in hub.iterdir()} - {"ca.crt", "server.crt", "server.key", "sites", "code-system.json"}
    assert files == {"federation.json", "checkpoint.safetensors", "record.json", "model", "flower"}
    stored = json.dumps(state) + "".join(path.read_text() for path in [hub / "record.json", *hub.glob("model/*.json")])
    assert not any(f'"{site}":' in stored for site in HOSPITALS)
    assert not any(code in path.read_text() for path in hub.glob("flower/*.log") for code in set(patients))


def test_the_coordinator_sees_only_sums_and_gets_the_simulations_model_though_it_and_a_site_are_killed(
    hub, start, run, tmp_path, tiny_encoder, monkeypatch
):
    joins = hub(list(HOSPITALS), "--encoder", tiny_encoder, "--fine-tune", "--rounds=3")
    sites = {site: start(*arguments, "--encoder", tiny_encoder) for site, arguments in joins.items()}
    coordinator = start("serve", "hub", "--listen=127.0.0.1", program=RECORDING)
    coordinator.record = tmp_path / "hub/record.json"
    wait_for("round 1", coordinator)
    sites["general"].kill()
    sites["general"].wait()
    sites["general"] = start(*joins["general"], "--encoder", tiny_encoder)
    wait_for("round 3", coordinator)
    coordinator.kill()
    coordinator.wait()
    coordinator = start("serve", "hub", "--listen=127.0.0.1", program=RECORDING)
    expected, weighted_updates = simulated(tmp_path / "simulated", tiny_encoder, monkeypatch)
    for process in (coordinator, *sites.values()):
        assert process.wait(DEADLINE) == 0, process.output()

    assert_received_only_masked_values(tmp_path / "received", weighted_updates)
    assert_stored_only_sums(tmp_path / "hub")
    assert "Resuming after round" in coordinator.output()
    assert "Only these leave this site" in sites["general"].output()
    for file in ("attention.safetensors", "scorer.safetensors", "encoder/model.safetensors"):
        for model in (tmp_path / "hub/model", tmp_path / "at-general/shared"):
            real = load_file(model / file)
            assert all(np.allclose(real[name], array, atol=1e-4) for name, array in load_file(expected / file).items())
    assert Coder.load(tmp_path / "at-general/model").code("Known gout.", top=1)[0].codes[0].code == "M10.9"
    record = json.loads(run("federate", "status", "hub", "--json").out)["record"]
    assert (record["state"], record["delivered"], record["rows"]) == ("finished", sorted(HOSPITALS), 30)
    assert "local-only" in run("federate", "status", "at-general").out


def test_a_mismatch_ends_both_commands_with_a_message(hub, start):
    joins = hub(["general"], "--encoder=none", "--cues=es")
    processes = (
        start("serve", "hub", "--listen=127.0.0.1"),
        start(*joins["general"], "--encoder=none", "--cues=en", "--min-sites=1"),
    )
    assert [process.wait(DEADLINE) for process in processes] == [2, 2]
    assert "Waiting for general." in processes[0].output()
    assert "The site general has other cues" in processes[0].output()
    assert "The coordinator has other cues" in processes[1].output()


def test_a_site_joins_neither_one_other_site_nor_without_patient_ids_unless_it_says_so(hub, run):
    arguments = "federate", *hub(["general", "lung-clinic"], "--encoder=none")["general"], "--encoder=none"
    roster, hub = (json.loads(run("federate", "status", path, "--json").out) for path in ("hub/ca.crt", "hub"))
    assert roster["fingerprints"] == hub["fingerprints"]
    assert "each joins with --min-sites 2" in run(*arguments).err
    pd.read_csv("notes.csv").drop(columns="patient").to_csv("notes.csv", index=False)
    assert "give --one-row-per-patient" in run(*arguments, "--min-sites=2").err
    assert "--min-sites 2" in run(*arguments, "--one-row-per-patient").err
