"""Cross-validate a trained coder on billed notes, beside the built-in one: python -m benchmarks.coding.billed"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.billing.corpora import half
from benchmarks.billing.run import scores
from benchmarks.harness import arguments
from crossward import Coder, Settings, train

FOLDS = 5


def assigned_codes(coder, rows):
    return [note.assigned for note in coder.code(rows.filter(["text", "setting", "date"]))]


def cross_validated(rows):
    """Each note's codes, from a coder that was trained on the other four fifths."""
    fold, assigned = np.random.default_rng(0).permutation(len(rows)) % FOLDS, {}
    for number in range(FOLDS):
        with tempfile.TemporaryDirectory() as folder:
            result = train(rows[fold != number], Path(folder, "model"), Settings(encoder="none"))
        print({name: result.facts.get(name, False) for name in ("notes", "scope", "follows_builtin")}, flush=True)
        assigned |= zip(np.flatnonzero(fold == number), assigned_codes(result.model, rows[fold == number]), strict=True)
    return [assigned[row] for row in range(len(rows))]


def report(name, rows):
    for coder, assigned in (("built-in", assigned_codes(Coder.builtin(), rows)), ("trained", cross_validated(rows))):
        figures = scores(rows, assigned)
        shown = f"micro-F1 {figures['micro-F1']:.3f}, principal {figures['principal']:.3f}"
        print(f"{name}, {len(rows)} notes | {coder} | {shown}", flush=True)


def main():
    data, parts = arguments(__doc__, ["development", "held-out"])
    for part in parts:
        report(part, half(data, "notes", held_out=part == "held-out"))


if __name__ == "__main__":
    main()
