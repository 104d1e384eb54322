"""How the time and the memory of `crossward mentions` grow with the number of notes."""

import csv
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from benchmarks.assertion.corpora import read_notes
from benchmarks.harness import RUNS, crossward, kept

COUNTS = (2500, 25_000)
# A child's peak memory starts at its parent's, so a bare interpreter starts the command and reports on it.
MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def measure(texts: list[str], count: int) -> dict[str, float]:
    """The seconds of all the processes, and the peak memory of the largest, on `count` notes."""
    with tempfile.TemporaryDirectory() as scratch:
        notes = Path(scratch, "notes.csv")
        with notes.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("id", "text"), *enumerate(islice(cycle(texts), count))])
        command = crossward("--quiet", "mentions", notes, "--out", notes.with_stem("mentions"))
        began = time.monotonic()
        cpu, peak = map(float, subprocess.check_output([sys.executable, "-c", MEASURED, *command]).split())
        return {"Wall seconds": time.monotonic() - began, "CPU seconds": cpu, "Peak MiB": peak}


def growth(data: Path) -> None:
    texts = read_notes(data, COUNTS[0])
    small, large = (kept(RUNS / f"assertion/growth-{count}.json", partial(measure, texts, count)) for count in COUNTS)
    print(f"\n`mentions` on MTSamples notes, repeated, with {os.cpu_count()} cores\n")
    print(f"| | {COUNTS[0]:,} notes | {COUNTS[1]:,} notes | Ratio |\n|---|---|---|---|")
    for name in small:
        print(f"| {name} | {small[name]:.1f} | {large[name]:.1f} | {large[name] / small[name]:.2f} |")
