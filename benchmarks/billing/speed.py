"""The speed and memory of `crossward code`, beside an earlier checkout, in one run.

    git worktree add ../released 9b6a566
    python -m benchmarks.billing.speed --baseline ../released

The notes are MTSamples' distinct texts, and April 2026's Index is installed in a private folder. Both versions run as
an installed package does, with their bytecode compiled and their caches built.
"""

import argparse
import csv
import gzip
import os
import statistics
import subprocess
import tempfile
from itertools import cycle, islice
from pathlib import Path

from benchmarks.harness import ROOT, RUNS, crossward, measured
from crossward.files import write_json
from crossward.parallel import usable_cores


def write_notes(texts, count, path):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(islice(cycle(texts), count))])
    return path


def run(checkout, folder, *words, cores=None):
    """Run a checkout's command, on at most so many cores, and return what it took."""
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"} | {
        "PYTHONPATH": str(checkout.resolve() / "src"),
        "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
        "CROSSWARD_CACHE": str(folder / "cache"),
        "CROSSWARD_RELEASES": str(folder / "releases"),
    }
    pin = cores and (lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores]))
    return measured(crossward("--quiet", *words), env=environment, preexec_fn=pin, stdout=subprocess.DEVNULL)


def measure(baseline, data, count, folder):
    with gzip.open(data / "mtsamples.csv.gz", "rt", encoding="utf-8", newline="") as file:
        texts = list(dict.fromkeys(row["transcription"] for row in csv.DictReader(file)))
    one, few, many = (write_notes(texts, size, folder / f"{size}.csv") for size in (1, count // 10, count))
    run(ROOT, folder, "release", "install", data / "icd10cm/2026-04.zip")
    in_turns = [[run(checkout, folder, "code", one) for checkout in (baseline, ROOT)] for _ in range(6)][1:]
    runs = {
        f"one note, {name}": {key: statistics.median(result[key] for result in results) for key in results[0]}
        for name, results in zip(("baseline", "now"), zip(*in_turns, strict=True), strict=True)
    }
    runs["one core, baseline"] = run(baseline, folder, "code", many, "--out", folder / "baseline.jsonl", cores=1)
    runs["one core, now"] = run(ROOT, folder, "code", many, "--out", folder / "one.jsonl", cores=1)
    runs["two cores, now"] = run(ROOT, folder, "code", many, "--out", folder / "two.jsonl", cores=2)
    runs["a tenth of the notes, now"] = run(ROOT, folder, "code", few, "--out", folder / "few.jsonl", cores=1)
    return runs, (folder / "one.jsonl").read_bytes() == (folder / "two.jsonl").read_bytes()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--baseline", type=Path, required=True, help="a checkout of the version to compare with")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    parser.add_argument("--notes", type=int, default=10_000, help="how many; past 2,267, the texts repeat")
    arguments = parser.parse_args()
    if usable_cores() < 2:
        parser.error("it needs two cores")
    with tempfile.TemporaryDirectory() as folder:
        runs, is_same = measure(arguments.baseline, arguments.data, arguments.notes, Path(folder))
    write_json({"notes": arguments.notes, "same_output": is_same, **runs}, RUNS / "billing/speed.json")

    print("| Run | Seconds | CPU seconds | Peak MiB of a process |\n|---|---|---|---|")
    for name, result in runs.items():
        print(f"| {name} | {result['seconds']:.2f} | {result['cpu_seconds']:.2f} | {result['peak_gib'] * 1024:.0f} |")
    print("\n| Ratio | Measured | Target |\n|---|---|---|")
    for name, first, second, key, target in [
        (
            "Notes a second on one core, to the baseline's",
            "one core, baseline",
            "one core, now",
            "seconds",
            "0.7 or more",
        ),
        ("Two cores to one", "one core, now", "two cores, now", "seconds", "1.7 or more"),
        ("Time for one note, to the baseline's", "one note, now", "one note, baseline", "seconds", "0.5 or less"),
        ("Memory at ten times the notes", "one core, now", "a tenth of the notes, now", "peak_gib", "flat"),
    ]:
        print(f"| {name} | {runs[first][key] / runs[second][key]:.2f} | {target} |")
    print(f"\n{arguments.notes:,} notes. The output on two cores {'is' if is_same else 'IS NOT'} that on one.")


if __name__ == "__main__":
    main()
