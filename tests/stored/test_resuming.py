"""Runs that were interrupted under release 0.1.0 resume where they stopped."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from safetensors import safe_open

import crossward

ASSERTION = ["train-mentions.csv", "--task=assertion", "--encoder=encoder", "--epochs=4"]
TRAINING = {
    "coder": ["train.csv", "--code-system=codes.csv", "--encoder=encoder", "--epochs=2"],
    "assertion": ASSERTION,
    "own-cues": [*ASSERTION, "--cues=en", "--cues=es", "--cues=cues.toml"],
}
SIMULATION = ["train.csv", "--test=test.csv", "--by=site", "--code-system=codes.csv", "--encoder=encoder", "--rounds=2"]


@pytest.fixture(scope="module")
def later_release(tmp_path_factory):
    """The environment of a copy of crossward with another version, one more shipped cue and one more setting."""
    folder = tmp_path_factory.mktemp("later")
    package = shutil.copytree(Path(crossward.__file__).parent, folder / "crossward")
    (folder / "crossward-99.0.dist-info").mkdir()
    (folder / "crossward-99.0.dist-info/METADATA").write_text("Name: crossward\nVersion: 99.0\n")
    for file, old, new in (
        ("assertion/data/cues/en.toml", "\n[words]\n", '\n[words]\nadded_later = ["later"]\n'),
        ("models/settings.py", "    chinese: bool = True\n", "    chinese: bool = True\n    added_later: int = 0\n"),
    ):
        source = (package / file).read_text("utf-8")
        assert old in source
        (package / file).write_text(source.replace(old, new), "utf-8")
    return os.environ | {"PYTHONPATH": str(folder)}


def start(environment, *arguments):
    command = [sys.executable, "-m", "crossward", *arguments]
    return subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("name", TRAINING)
def test_training_resumes(run, name):
    result = run("train", *TRAINING[name], f"--out=checkpoints/{name}")
    assert result.status == 0
    assert "Resuming after epoch 1 " in result.err


@pytest.mark.parametrize("name", ["coder"])
def test_training_resumes_under_a_later_release(later_release, name):
    _, messages = start(later_release, "train", *TRAINING[name], f"--out=checkpoints/{name}").communicate()
    assert "Resuming after epoch 1 " in messages
    assert json.loads(Path(f"checkpoints/{name}/model.json").read_text())["crossward"] == "99.0"


@pytest.mark.parametrize("changed", ["data", "seed", "cue file"])
def test_training_starts_again_when_its_inputs_have_changed(run, changed):
    if changed == "data":
        pd.read_csv("train-mentions.csv")[1:].to_csv("train-mentions.csv", index=False)
    if changed == "cue file":
        Path("cues.toml").write_text('[negated]\nafter = ["has cleared"]\n')
    result = run("train", *TRAINING["own-cues"], f"--seed={int(changed == 'seed')}", "--out=checkpoints/own-cues")
    assert result.status == 0
    assert "Starting from the beginning" in result.err


def stored_state(checkpoint):
    with safe_open(checkpoint, "numpy") as file:
        return json.loads(file.metadata()["facts"])


def test_a_simulation_resumes_and_its_coordinator_keeps_only_sums(run, briefly_fitted):
    (checkpoint,) = Path("simulation").glob("work/*/coordinator/checkpoint.safetensors")
    before = stored_state(checkpoint)
    assert list(before["labels"]) == list(before["record"]["notes"]) == ["general", "heart-centre", "lung-clinic"]
    result = run("federate", "simulate", *SIMULATION, "--out=simulation")
    assert result.status == 0, result.err
    assert "Resuming after round 1 of 2" in result.err
    after = stored_state(checkpoint)
    assert '"general":' not in json.dumps(after) + checkpoint.with_name("record.json").read_text()
    assert after["sums"]["labels"] == {code: count for code, count in before["sums"]["labels"].items() if count >= 3}


def test_a_coordinator_resumes_with_its_site_under_a_later_release(run, later_release):
    environment = later_release
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    configuration = Path("coordinator/federation.json")
    configuration.write_text(json.dumps(json.loads(configuration.read_text()) | {"port": port}))

    # The fixture has no keys or certificates, so they come from a new folder.
    assert run("federate", "keygen", "general").status == 0
    new = ["new", "--host=127.0.0.1", "--site=general=general.pub", "--encoder=none", "--code-system=codes.csv"]
    assert run("federate", "init", *new).status == 0
    shutil.copytree("new", "coordinator", ignore=shutil.ignore_patterns("*.json"), dirs_exist_ok=True)

    joining = ["test.csv", f"--coordinator=127.0.0.1:{port}", "--ca=new/ca.crt", "--key=general", "--out=site"]
    joining.append("--min-sites=1")
    coordinator = start(environment, "federate", "serve", "coordinator", "--listen=127.0.0.1")
    site = start(environment, "federate", "join", *joining, "--code-system=codes.csv", "--encoder=encoder")
    try:
        _, messages = coordinator.communicate(timeout=400)
        assert coordinator.returncode == 0, messages
        _, site_messages = site.communicate(timeout=400)
    finally:
        coordinator.terminate()
        site.terminate()
    assert "Resuming after round 1 of 2" in messages
    assert site.returncode == 0, site_messages
    assert "Removed the sites' own counts" in messages
    assert crossward.Coder.load("coordinator/model").code("Known gout.", top=1)[0].codes[0].code == "M10.9"
