"""Two CPU processes against one. The test is the launcher, since torchrun's own store listens on every interface."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from torch.distributed import TCPStore


@pytest.fixture(scope="module")
def runs(tiny_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("launched")
    encoder = shutil.copytree(tiny_encoder, folder / "encoder")
    config = json.loads((encoder / "config.json").read_text())
    (encoder / "config.json").write_text(
        json.dumps(config | {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0})
    )
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    store = TCPStore("127.0.0.1", port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach())
    launched = {
        "WORLD_SIZE": "2",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(store.port),
        "TORCHELASTIC_USE_AGENT_STORE": "True",
        "GLOO_SOCKET_IFNAME": socket.if_indextoname(1),
    }

    def start(name, rank, environment):
        command = [sys.executable, Path(__file__).with_name("launched_training.py"), encoder, folder / name, str(rank)]
        return subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.PIPE, text=True)

    processes = [
        start("alone", 0, {}),
        start("first", 0, launched | {"RANK": "0", "LOCAL_RANK": "0"}),
        start("second", 1, launched | {"RANK": "1", "LOCAL_RANK": "1"}),
    ]
    try:
        printed = [process.communicate(timeout=400)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0, 0]
    return folder, printed


@pytest.mark.parametrize(
    ("model", "head"), [("tuned", "attention"), ("frozen", "attention"), ("paper", "head"), ("assertion", "head")]
)
def test_two_processes_train_the_weights_that_one_does(runs, model, head):
    folder, _ = runs
    for file in (f"{head}.safetensors", "encoder/model.safetensors"):
        alone, shared = (load_file(folder / name / model / file) for name in ("alone", "first"))
        gaps = np.concatenate([np.abs(alone[name] - shared[name]).ravel() for name in alone])
        assert np.quantile(gaps, 0.95) < 1e-5  # Adam makes whole steps of the rounding in a gradient that should be 0


def test_only_the_first_process_writes(runs):
    folder, _ = runs
    assert sorted(each.name for each in (folder / "first").iterdir()) == ["assertion", "frozen", "paper", "tuned"]
    assert not (folder / "second").exists()


def test_processes_with_different_data_all_refuse(runs):
    _, printed = runs
    assert ["different data or settings" in each for each in printed] == [False, True, True]
