"""A round of a fine-tuned bert-base with the coding paper's 17,745 codes, at three sites on loopback.

It runs twice: with secure aggregation, and with the plain averaging of release 0.1.0, which is taken from git.
"""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress

import pandas as pd
import psutil

from benchmarks.harness import BERT_BASE, ROOT, RUNS, crossward, kept
from crossward import CodeSystem
from crossward.tasks.datasets.synthetic import HOSPITALS, generated_notes

OUT = RUNS / "federation/transfer"
CODES, NOTES = 17_745, 5
RELEASE = "9b6a566"
MEASURED = "round 2 of 3"  # The first also builds the sites' networks.


def transfer(data):
    secure = kept(OUT / "secure.json", lambda: measure(OUT / "secure", ROOT / "src"))
    plain = kept(OUT / "plain.json", lambda: measure(OUT / "plain", released_source()))
    for name in secure:
        print(f"{name}: {secure[name]:,} secure, {plain[name]:,} plain, ratio {secure[name] / plain[name]:.2f}")


def released_source():
    archive = subprocess.run(["git", "archive", RELEASE, "src"], cwd=ROOT, check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x", "-C", OUT], input=archive, check=True)
    return OUT / "src"


def commands(out, options):
    """Set up the federation in `out`, and return the commands of its coordinator and its sites."""
    system = CodeSystem.builtin()
    codes = [code for code in system.entries if system.status(code) == "billable" and code < "V"][:CODES]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    lines = [crossward("-q", "federate", "serve", "hub", "--listen", "127.0.0.1")]
    for index, site in enumerate(HOSPITALS):
        notes = pd.DataFrame(generated_notes(NOTES, index)).assign(codes=";".join(codes[index::3]))
        notes.to_csv(out / f"{site}.csv", index=False)
        subprocess.run(crossward("federate", "keygen", f"{site}.key"), check=True, **options)
        access = "--coordinator", f"127.0.0.1:{port}", "--ca", "hub/ca.crt", "--key", f"{site}.key"
        lines.append(crossward("-q", "federate", "join", f"{site}.csv", *access, "--encoder", BERT_BASE, "--out", site))
    recipe = "--recipe", "paper", "--no-attention", "--encoder", BERT_BASE, "--rounds", 3, "--epochs", 1
    keys = [f"--site={site}={site}.key.pub" for site in HOSPITALS]
    init = crossward("federate", "init", "hub", "--host", "127.0.0.1", "--port", port, *keys, *recipe)
    subprocess.run(init, check=True, **options)
    return lines


def measure(out, source):
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    options = {"cwd": out, "env": os.environ | {"PYTHONPATH": str(source)}, "stdout": subprocess.DEVNULL}
    processes = [subprocess.Popen(command, **options) for command in commands(out, options)]
    record, samples = {"state": "starting"}, []
    try:
        while record["state"] == MEASURED or not samples:
            if any(process.poll() is not None for process in processes):
                raise SystemExit("A process failed.")
            time.sleep(0.5)
            with suppress(FileNotFoundError):
                record = json.loads((out / "hub/record.json").read_text())
            if samples or record["state"] == MEASURED:
                samples.append(usage())
    finally:
        for process in processes:
            process.terminate()
            process.wait()
    (step,) = (step for step in record["steps"] if step["name"] == MEASURED)
    shutil.rmtree(out)
    return {
        "seconds": step["seconds"],
        "cpu_seconds": round(samples[-1][0] - samples[0][0], 1),
        "bytes": step["bytes_sent"] + step["bytes_received"],
        "peak_gib": round(max(memory for _, memory in samples) / 2**30, 2),
    }


def usage():
    """CPU seconds and resident memory of all the processes. Shared libraries count once for each, so it errs high."""
    seconds = memory = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            seconds, memory = seconds + sum(process.cpu_times()[:2]), memory + process.memory_info().rss
    return seconds, memory
