"""The time of a first training on English CodiEsp, beside an earlier checkout's, in one run.

    git worktree add ../released 9b6a566
    python -m benchmarks.coding.speed --baseline ../released

Each starts with an empty cache, so the time includes indexing and embedding the code system. The new model is kept, and
`benchmarks.coding.run` scores it.
"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.coding.run import OUT
from benchmarks.harness import MINILM, ROOT, crossward, measured
from crossward.files import write_json


def first_training(checkout, notes, out):
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"PYTHONPATH": str(checkout.resolve() / "src"), "CROSSWARD_CACHE": cache}
        return measured(crossward("train", notes, "--out", out, "--encoder", MINILM), env=environment)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--baseline", type=Path, required=True, help="a checkout of the version to compare with")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    arguments = parser.parse_args()
    notes, model = arguments.data / "codiesp-en/train.csv", OUT / "codiesp-en-default"
    OUT.mkdir(parents=True, exist_ok=True)
    now = first_training(ROOT, notes, model)
    write_json(now, model.with_suffix(".cost.json"))
    baseline = first_training(arguments.baseline, notes, OUT / "baseline")
    print("| | Baseline | Now | Ratio |\n|---|---|---|---|")
    for name in now:
        print(f"| {name} | {baseline[name]:.2f} | {now[name]:.2f} | {now[name] / baseline[name]:.2f} |")


if __name__ == "__main__":
    main()
