"""What the shared model shows of its patients, and what fixed-point sums and the rule on rare codes cost."""

import json
from collections import defaultdict
from contextlib import nullcontext
from functools import partial
from unittest.mock import patch

import numpy as np
from safetensors.numpy import load_file
from sklearn.metrics import roc_auc_score

from benchmarks.federation.gains import OUT, codiesp_simulation, shared_model
from benchmarks.harness import MINILM, kept
from crossward import Coder, Settings
from crossward.coding.code_systems import load_code_system
from crossward.federation.recipes import rare_codes
from crossward.federation.secure_sum import fixed_point
from crossward.metrics.bootstrap import with_intervals
from crossward.metrics.confusion import ConfusionCounts
from crossward.tasks.datasets.choice import dataset_for

FINE_STEP = 2.0**-50


def exact_sums():
    """Sums whose rounding is far below float32's. Masks cancel exactly, so rounding is all that masking can cost."""

    def encode(update, share):
        return np.rint((update.T * np.asarray(share, np.float64)).T / FINE_STEP).astype(np.int64).view(np.uint64)

    def decode(total):
        return (total.view(np.int64) * FINE_STEP).astype(np.float32)

    return patch.multiple(fixed_point, encode_update=encode, decode_update=decode, REAL_STEP=2.0**-36)


VARIANTS = {
    "default": nullcontext,
    "without the rule on rare codes": lambda: patch.object(rare_codes, "MIN_PATIENTS", 1),
    "with exact sums": exact_sums,
}


def linking(model, notes):
    """How often a code's nearest learned vector is that of another code of one of its patients, and by chance."""
    codes = json.loads((model / "attention.json").read_text())["codes"]
    offsets = load_file(model / "attention.safetensors")["offsets"]
    unit = offsets / np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1e-12)
    nearest = (unit @ unit.T - 3 * np.eye(len(codes))).argmax(1)
    patients = defaultdict(set)
    for note in notes:
        for code in note.codes:
            patients[code].add(note.patient)
    together = np.array([[a != b and bool(patients[a] & patients[b]) for b in codes] for a in codes])
    sizes, result = np.array([len(patients[code]) for code in codes]), {"rows": len(codes)}
    for name, rows in {"1 or 2 patients": sizes < 3, "3 or 4 patients": (sizes >= 3) & (sizes < 5)}.items():
        result[name] = {"rows": int(rows.sum())}
        if rows.any():
            linked, chance = together[rows, nearest[rows]].mean(), together[rows].sum(1).mean() / (len(codes) - 1)
            result[name] |= {"linked": round(float(linked), 3), "chance": round(float(chance), 3)}
    return result


def scored(coder, notes):
    """For each note: its true, assigned and right codes, and the scores of two tests of membership."""
    rows = []
    for note, _, codes in coder.predictions(notes, top=100):
        probability = {code.code: code.probability for code in codes}
        assigned = {code for code in probability if probability[code] >= coder.model.threshold}
        loss = np.mean([-np.log(max(probability.get(code, 0), 1e-3)) for code in note.codes])
        known = np.mean([code in coder.model.seen for code in note.codes])
        rows.append([len(assigned & set(note.codes)), len(assigned), len(note.codes), -float(loss), float(known)])
    return rows


def measured(model, notes, test, *, with_leakage):
    coder, members = Coder.load(model), notes[:: len(notes) // len(test)]
    result = {"test": scored(coder, test)}
    if with_leakage:
        scores = np.array(scored(coder, members) + result["test"])[:, 3:]
        is_member = np.arange(len(scores)) < len(members)
        aucs = [round(roc_auc_score(is_member, column), 3) for column in scores.T]
        result["membership AUC"] = dict(zip(("by loss", "by known codes"), aucs, strict=True))
        result["linking"] = linking(model, notes)
    return result


def leakage(data):
    """The shared model of the simulation on English CodiEsp, beside each other variant of it."""
    corpus, dataset = data / "codiesp-en", dataset_for(load_code_system(None))
    notes, test = dataset.read(corpus / "train.csv"), dataset.read(corpus / "test.csv", training=False)
    default = codiesp_simulation(data) / "global"

    def measure(variant, out):
        with VARIANTS[variant]():
            model = default if variant == "default" else shared_model(dataset, notes, Settings(encoder=MINILM), out)
        return measured(model, notes, test, with_leakage=variant != "with exact sums")

    confusion = {}
    for variant in VARIANTS:
        out = OUT / "leakage" / variant.replace(" ", "-")
        result = kept(out / "result.json", partial(measure, variant, out))
        confusion[variant] = ConfusionCounts.of_counts(*np.array(result.pop("test"))[:, :3].T)
        print(variant, f"F1 {confusion[variant].f1()[0]:.3f}", json.dumps(result), flush=True)

    def statistic(weights):
        f1 = {variant: counts.f1(weights) for variant, counts in confusion.items()}
        return f1 | {f"default less {variant}": f1["default"] - f1[variant] for variant in list(f1)[1:]}

    values, intervals = with_intervals(statistic, dataset.groups(test))
    for name, value in values.items():
        print(f"{name}: {value:.4f} ({intervals[name][0]:.4f} to {intervals[name][1]:.4f})")
