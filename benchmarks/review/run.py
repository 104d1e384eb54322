"""How `crossward review` grows with the number of notes: python -m benchmarks.review.run"""

import csv
import statistics
import subprocess
import tempfile
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import httpx
import psutil

from benchmarks.assertion.corpora import read_notes
from benchmarks.harness import RUNS, arguments, crossward, kept

COUNTS = (500, 50_000)
STEPS = 20


def measure(texts: list[str], count: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        notes = Path(scratch, "notes.csv")
        with notes.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("id", "text"), *enumerate(islice(cycle(texts), count))])
        command = crossward("--quiet", "review", notes, "--db", notes.with_suffix(".db"))
        began = time.monotonic()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                base, token = server.stdout.readline().strip().split("?token=")
                headers = {"Authorization": f"Bearer {token}"}
                with httpx.Client(base_url=f"{base}api", headers=headers, trust_env=False, timeout=600) as client:
                    return as_the_page_does(client, psutil.Process(server.pid), began)
            finally:
                server.terminate()


def as_the_page_does(client: httpx.Client, server: psutil.Process, began: float) -> dict[str, float]:
    def get(path: str, **query: object) -> dict:
        return client.get(path, params=query).raise_for_status().json()

    def decide(number: int) -> None:
        client.post(f"items/{number}", json={"version": 0, "action": {"do": "query", "text": ""}}).raise_for_status()

    def milliseconds(call, numbers) -> float:
        """The median, with a pause before each call, since a person takes longer than that."""
        times = []
        for number in numbers:
            time.sleep(0.25)
            start = time.monotonic()
            call(number)
            times.append(1000 * (time.monotonic() - start))
        return statistics.median(times)

    def open_note(number: int) -> None:
        get("worklist", around=number - 1)
        get(f"items/{number}")

    get(f"items/{get('worklist')['anchor']}")
    figures = {"First note, seconds": time.monotonic() - began, "First note, CPU seconds": sum(server.cpu_times()[:2])}
    figures["A decision just after that, ms"] = milliseconds(decide, range(1, 6))
    while get("worklist")["reading"]:
        time.sleep(0.7)
    figures["All listed, CPU seconds"] = sum(server.cpu_times()[:2])
    figures["The next note, ms"] = milliseconds(open_note, range(10, 10 + STEPS))
    figures["A decision, ms"] = milliseconds(decide, range(10, 10 + STEPS))
    figures["Searching every note, ms"] = milliseconds(lambda number: get("worklist", find=f"zebra {number}"), range(3))
    figures["Memory, MiB"] = server.memory_info().rss / 2**20
    return figures


def opening(data: Path) -> None:
    texts = read_notes(data, COUNTS[0])
    measure(texts, COUNTS[0])  # The first start on a machine builds the indexes, once.
    small, large = (kept(RUNS / f"review/opening-{count}.json", partial(measure, texts, count)) for count in COUNTS)
    print("\n`review` on MTSamples notes, repeated, with the built-in coder\n")
    print(f"| | {COUNTS[0]:,} notes | {COUNTS[1]:,} notes | Ratio |\n|---|---|---|---|")
    for name in small:
        print(f"| {name} | {small[name]:.1f} | {large[name]:.1f} | {large[name] / small[name]:.2f} |")


if __name__ == "__main__":
    opening(arguments(__doc__, ["opening"])[0])
