"""Speed and memory of all that needs no encoder: python -m benchmarks.speed.terms

Every figure is of a whole command in one process, start-up included.
"""

import subprocess
import sys
from functools import partial

from benchmarks.harness import RUNS, arguments, crossward, kept, measured

OUT = RUNS / "terms"
FEW, MANY = 50_000, 500_000
CODED = 5000, 50_000
LONG_NOTES, LONG_TOKENS = (200, 2000), 2500
# A child's peak memory starts at its parent's, so this process never holds the notes.
GENERATE = """
import sys
from benchmarks.speed.notes import coded_notes
count, tokens, seed = map(int, sys.argv[2:])
coded_notes(count, tokens, seed=seed).to_csv(sys.argv[1], index=False)
"""


def notes(count, tokens=65, seed=0):
    if not (path := OUT / f"notes-{count}-{tokens}-{seed}.csv").exists():
        draft = path.with_suffix(".draft")
        subprocess.run([sys.executable, "-c", GENERATE, *map(str, (draft, count, tokens, seed))], check=True)
        draft.rename(path)
    return path


def cost(*words):
    """What a command costs, once the index of the code system's terms is in the cache."""
    subprocess.run(crossward("--quiet", "code", "-"), input=b"gout", stdout=subprocess.DEVNULL, check=True)
    return measured(crossward("--quiet", *words), stdout=subprocess.DEVNULL)


def model(count, tokens=65):
    return OUT / f"model-{count}-{tokens}"


def train(count, tokens=65):
    command = ["--encoder", "none", "--out", model(count, tokens)]
    return kept(OUT / f"train-{count}-{tokens}.json", lambda: cost("train", notes(count, tokens), *command))


def code(count):
    """New notes, with the smaller set's model: the larger one's own memory would hide any growth."""
    train(FEW)
    options = "--model", model(FEW), "--workers", 1
    return kept(OUT / f"code-{count}.json", lambda: cost("code", notes(count, seed=1), *options))


def mentions(count):
    return kept(OUT / f"mentions-{count}.json", lambda: cost("mentions", notes(count, seed=1), "--workers", 1))


def growth(name, measure, counts):
    few, many = map(measure, counts)
    print(f"\n| {name} | {counts[0]:,} notes | {counts[1]:,} notes | Ratio |\n|---|---|---|---|")
    for each in few:
        print(f"| {each} | {few[each]:.2f} | {many[each]:.2f} | {many[each] / few[each]:.2f} |", flush=True)


def main():
    growths = {
        "train": (train, (FEW, MANY)),
        "code": (code, CODED),
        "mentions": (mentions, CODED),
        "long-notes": (partial(train, tokens=LONG_TOKENS), LONG_NOTES),
    }
    _, parts = arguments(__doc__, growths)
    OUT.mkdir(parents=True, exist_ok=True)
    for part in parts:
        growth(part, *growths[part])


if __name__ == "__main__":
    main()
