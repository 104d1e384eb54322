"""What the benchmarks share: their arguments, cached results so that a run can resume, and timing a command."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from crossward.files import write_json

ROOT = Path(__file__).parents[1]
RUNS = ROOT / "benchmarks/runs"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
BERT_BASE = "google-bert/bert-base-uncased"


def arguments(description, parts):
    """Parse the command line, and return the data folder and the names of the parts to run."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all, if none is named")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    parsed = parser.parse_args()
    if unknown := set(parsed.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    return parsed.data, parsed.parts or list(parts)


def kept(path, measure):
    """Return the result of `measure()`, cached as JSON in `path`."""
    if not path.exists():
        write_json(measure(), path)
    return json.loads(path.read_text("utf-8"))


def crossward(*words):
    """Return the command line that runs crossward with these arguments."""
    return [sys.executable, "-m", "crossward", *map(str, words)]


def measured(command, **options):
    """Run a command, and return its wall-clock seconds, CPU seconds and peak memory.

    Linux starts a child's peak at its parent's, so a figure no higher than this process's own is only a bound.
    """
    started = time.monotonic()
    process = subprocess.Popen(command, **options)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    seconds = {"seconds": time.monotonic() - started, "cpu_seconds": usage.ru_utime + usage.ru_stime}
    return seconds | {"peak_gib": usage.ru_maxrss / 2**20}
