"""A fine-tuned bert-base with the federated ICD-10 paper's 17,745 codes: three rounds, three sites on loopback."""

import json
import shutil
import socket
import subprocess
import time

import pandas as pd
import psutil

from benchmarks.harness import BERT_BASE, RUNS, crossward, kept
from crossward import CodeSystem
from crossward.tasks.datasets.synthetic import HOSPITALS, generated_notes

OUT = RUNS / "federation/transfer"
CODES, NOTES = 17_745, 5


def transfer(data):
    result = kept(OUT.with_suffix(".json"), measure)
    print(json.dumps(result, indent=1))


def measure():
    shutil.rmtree(OUT, ignore_errors=True)
    OUT.mkdir(parents=True)
    system = CodeSystem.builtin()
    codes = [code for code in system.entries if system.status(code) == "billable" and code < "V"][:CODES]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    commands = [crossward("-q", "federate", "serve", "hub", "--listen", "127.0.0.1")]
    for index, site in enumerate(HOSPITALS):
        notes = pd.DataFrame(generated_notes(NOTES, index)).assign(codes=";".join(codes[index::3]))
        notes.to_csv(OUT / f"{site}.csv", index=False)
        subprocess.run(crossward("federate", "keygen", f"{site}.key"), cwd=OUT, check=True, capture_output=True)
        access = "--coordinator", f"127.0.0.1:{port}", "--ca", "hub/ca.crt", "--key", f"{site}.key"
        commands.append(
            crossward("-q", "federate", "join", f"{site}.csv", *access, "--encoder", BERT_BASE, "--out", site)
        )
    options = "--recipe", "paper", "--no-attention", "--encoder", BERT_BASE, "--rounds", 3, "--epochs", 1
    keys = [f"--site={site}={site}.key.pub" for site in HOSPITALS]
    subprocess.run(
        crossward("federate", "init", "hub", "--host", "127.0.0.1", "--port", port, *keys, *options),
        cwd=OUT,
        check=True,
    )

    processes = [subprocess.Popen(command, cwd=OUT, stdout=subprocess.DEVNULL) for command in commands]
    peaks = {}
    try:
        while any(process.poll() is None for process in processes):
            if any(process.poll() for process in processes):
                raise SystemExit("A process failed.")
            state = (
                json.loads(record.read_text())["state"] if (record := OUT / "hub/record.json").exists() else "starting"
            )
            peaks[state] = max(peaks.get(state, 0), round(memory() / 2**30, 2))
            time.sleep(0.5)
    finally:
        for process in processes:
            process.terminate()
    rounds = [step for step in json.loads(record.read_text())["steps"] if step["name"].startswith("round")]
    size = sum(file.stat().st_size for file in (OUT / "hub/model").rglob("*.safetensors"))
    return {"peak_gib": peaks, "rounds": rounds, "model_bytes": size}


def memory():
    """Resident memory of all the processes together. Shared libraries count once for each, so it errs high."""
    total = 0
    for process in psutil.Process().children(recursive=True):
        try:
            total += process.memory_info().rss
        except psutil.NoSuchProcess:
            continue
    return total
