"""Score the built-in coder on both halves of the billing files: python -m benchmarks.billing.run"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks.billing.corpora import LABELLED_ON, codes_in, half, read
from benchmarks.harness import arguments, crossward
from crossward import CodeSystem

MEASURES = {
    "lines": ("exact set",),
    "conditions": ("first code",),
    "notes": ("micro-F1", "principal"),
    "visits": ("micro-F1",),
}
SERIOUS = ("C", "I21", "I22", "I60", "I61", "I62", "I63", "A40", "A41", "R65.2", "B20")
"""Cancer, infarction, stroke, sepsis and HIV."""


def assigned_codes(rows, folder, *options):
    """The assigned codes of each row, from the command line. `folder` has the installed releases, if any."""
    rows.filter(["text", "setting", "date"]).to_csv(table := folder / "rows.csv", index=False)
    environment = os.environ | {"CROSSWARD_RELEASES": str(folder / "releases")}
    output = subprocess.check_output(crossward("--quiet", "code", table, *options), env=environment)
    return [[code["code"] for code in json.loads(line)["codes"]] for line in output.splitlines()]


def scores(rows, assigned):
    """A code in a row's `optional` counts neither for nor against."""
    right = predicted = true = exact = first = principal = 0
    for row, codes in zip(rows.to_dict("records"), assigned, strict=True):
        labels = codes_in(row["codes"])
        counted = set(codes) - (set(codes_in(row.get("optional", ""))) - set(labels))
        right, predicted, true = right + len(counted & set(labels)), predicted + len(counted), true + len(set(labels))
        exact += counted == set(labels)
        first += codes[:1] == labels[:1]
        principal += any(code in codes_in(row.get("principal", "")) for code in codes[:1])
    shares = {"exact set": exact, "first code": first, "principal": principal}
    return {name: count / len(rows) for name, count in shares.items()} | {"micro-F1": 2 * right / (predicted + true)}


def false_serious_codes(rows, assigned):
    """Each serious code whose category is not among its note's labels, with the note's id."""
    for row, codes in zip(rows.to_dict("records"), assigned, strict=True):
        allowed = {code[:3] for code in codes_in(f"{row['codes']};{row.get('optional', '')}")}
        yield from (f"{row['id']} {code}" for code in codes if code.startswith(SERIOUS) and code[:3] not in allowed)


def accuracy(data, folder, installation):
    for name, measures in MEASURES.items():
        for label, held_out in (("held out", True), ("development", False)):
            rows = half(data, name, held_out=held_out)
            assigned = assigned_codes(rows, folder)
            figures = scores(rows, assigned)
            shown = ", ".join(f"{measure} {figures[measure]:.3f}" for measure in measures)
            print(f"{installation} | {name} | {label}, {len(rows)} rows | {shown}", flush=True)
            if held_out and name in ("notes", "visits"):
                print("  False serious codes:", ", ".join(false_serious_codes(rows, assigned)) or "none")


def mentioned(data, folder):
    rows = read(data / "codiesp-en/test.csv").assign(date=LABELLED_ON)
    spell = CodeSystem.builtin().spell
    rows["codes"] = [";".join(map(spell, codes_in(cell))) for cell in rows.codes]
    figures = scores(rows, assigned_codes(rows, folder, "--scope", "mentioned"))
    print(f"CodiEsp in English, --scope mentioned | micro-F1 {figures['micro-F1']:.3f}")


def main():
    data, parts = arguments(__doc__, ["installed", "mentioned", "release"])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "installed" in parts:
            accuracy(data, folder, "As installed")
        if "mentioned" in parts:
            mentioned(data, folder)
        if "release" in parts:
            environment = os.environ | {"CROSSWARD_RELEASES": str(folder / "releases")}
            subprocess.check_call(crossward("release", "install", data / "icd10cm/2026-04.zip"), env=environment)
            accuracy(data, folder, "With the release")


if __name__ == "__main__":
    main()
