"""Eight clients at once against `serve`, beside `code` on one core. The server listens on the loopback address."""

import json
import os
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil

from benchmarks.harness import crossward, measured
from crossward.web.guard import new_token

CLIENTS, PASSES = 8, 4


def compare(notes):
    """Return both rates, by the clock and by CPU time, and the server's memory after each pass over the notes.

    Starting up counts for neither: the command's time on one note is taken off.
    """
    with tempfile.TemporaryDirectory() as folder:
        times = []
        for name, rows in (("warm", notes[:1]), ("one", notes[:1]), ("all", notes)):
            Path(folder, f"{name}.jsonl").write_text("".join(json.dumps(note) + "\n" for note in rows), "utf-8")
            command = crossward("-q", "code", f"{folder}/{name}.jsonl", "--workers", 1, "--out", f"{folder}/out.jsonl")
            times.append(measured(command))
        expected = [json.loads(line) for line in Path(folder, "out.jsonl").read_text("utf-8").splitlines()]
    token = new_token()
    environment = os.environ | {"CROSSWARD_TOKEN": token}
    with subprocess.Popen(crossward("-q", "serve", "--port", 0), stdout=subprocess.PIPE, env=environment) as server:
        try:
            address, process = server.stdout.readline().decode().strip(), psutil.Process(server.pid)
            passes = [_one_pass(address, token, notes, expected, process) for _ in range(PASSES)]
        finally:
            server.send_signal(signal.SIGINT)
    figures = {"notes": len(notes), "same_answers": all(each["same"] for each in passes)}
    for clock in ("seconds", "cpu_seconds"):
        command_rate = (len(notes) - 1) / (times[2][clock] - times[1][clock])
        server_rate = len(notes) / passes[0][clock]
        figures[clock] = {"command": command_rate, "server": server_rate, "ratio": server_rate / command_rate}
    return figures | {"mib_after_each_pass": [each["mib"] for each in passes]}


def _one_pass(address, token, notes, expected, process):
    headers = {"Authorization": f"Bearer {token}"}
    with httpx.Client(base_url=address, headers=headers, timeout=120, trust_env=False) as client:
        started, used = time.monotonic(), sum(process.cpu_times()[:2])
        with ThreadPoolExecutor(CLIENTS) as clients:
            answers = list(clients.map(lambda note: client.post("/code", json=note).json(), notes))
    seconds = {"seconds": time.monotonic() - started, "cpu_seconds": sum(process.cpu_times()[:2]) - used}
    return seconds | {"same": answers == expected, "mib": round(process.memory_info().rss / 2**20)}
