"""The generalization study on real corpora, the maps, and the cost of exact MCD: python -m benchmarks.transfer.run

Results are kept under benchmarks/runs/transfer, and a stopped study resumes. Delete that folder to rerun.
"""

import json
import logging
import subprocess
import sys

import numpy as np
from sklearn.neighbors import NearestNeighbors

from benchmarks.harness import MINILM, MULTILINGUAL, ROOT, RUNS, arguments, crossward, kept
from crossward.reports.maps import write_map
from crossward.transfer.maps import map_texts

OUT = RUNS / "transfer"
NEIGHBOURS = 10
NOTE_TYPES = {
    *("Autopsy", "Consult - History and Phy.", "Discharge Summary", "Emergency Room Reports", "IME-QME-Work Comp etc."),
    *("Lab Medicine - Pathology", "Letters", "Office Notes", "Radiology", "SOAP / Chart / Progress Notes", "Surgery"),
}


def nubes(data):
    options = "--groups", "cardi,neuro,traum", "--encoder", MULTILINGUAL, "--epochs", 1
    _study(data / "assertion/nubes.csv", "specialty", "nubes", *options)


def codiesp(data):
    _study(data / "codiesp-en/train.csv", "site", "codiesp", "--encoder", MINILM)


def _study(table, by, name, *options):
    subprocess.run(crossward("study", table, "--by", by, "--out", OUT / name, *options), check=True)


def maps(data):
    def measure():
        drawn = map_texts(data / "mtsamples.csv.gz", ["medical_specialty"], units=["note", "sentence"], encoder=MINILM)
        write_map(drawn, OUT / "mtsamples.html")
        return {text_map.unit: _clustering(text_map) for text_map in drawn}

    print(json.dumps(kept(OUT / "maps.json", measure), indent=2))


def _clustering(drawn):
    """MTSamples files a note under its type, its specialty or both."""
    values = drawn.colours["medical_specialty"]
    kinds = {"note_type": NOTE_TYPES, "specialty": values.keys() - NOTE_TYPES}
    about = {"distinct": drawn.distinct, "points": len(drawn.rows), "pca_variance": drawn.explained}
    return about | {
        kind: {"tsne": _kappa(drawn.tsne, categories), "pca": _kappa(drawn.pca, categories)}
        for kind, names in kinds.items()
        if (categories := [values[name] for name in names if name in values])
    }


def _kappa(coordinates, categories):
    """Of the points in any category, how often neighbours have one in common: 0 by chance, and 1 if always."""
    has = np.zeros((len(coordinates), len(categories)), np.float32)
    for column, points in enumerate(categories):
        has[points, column] = 1
    coordinates, has = coordinates[has.any(1)], has[has.any(1)]
    alike = has @ has.T > 0
    nearest = NearestNeighbors(n_neighbors=NEIGHBOURS).fit(coordinates).kneighbors(return_distance=False)
    chance = (alike.sum() - len(has)) / (len(has) * (len(has) - 1))
    return float((np.take_along_axis(alike, nearest, 1).mean() - chance) / (1 - chance))


def mcd(data):
    """In a process of its categories, so that the peak memory is its categories."""
    command = [sys.executable, "-m", "benchmarks.transfer.mcd_cost"]
    print(json.dumps(kept(OUT / "mcd.json", lambda: json.loads(subprocess.check_output(command, cwd=ROOT))), indent=2))


PARTS = {part.__name__: part for part in (mcd, nubes, codiesp, maps)}

if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("crossward").setLevel(logging.INFO)
    data, parts = arguments(__doc__, PARTS)
    for name in parts:
        PARTS[name](data)
