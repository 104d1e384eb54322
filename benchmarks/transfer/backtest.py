"""Forecasts of sites, journals and specialties that a model never saw, against its true scores there.

python -m benchmarks.transfer.backtest [codiesp] [ruccod] [nubes]
"""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import MULTILINGUAL, arguments, kept
from benchmarks.remembering import read_each_note_once
from benchmarks.transfer.backtest_targets import OUT, codiesp, nubes, ruccod
from crossward import Coder, Layout
from crossward.coding.results import CareSetting
from crossward.models.folder import ModelFolder
from crossward.notes.reading import NoteReader
from crossward.transfer.distance.mcd import mcd
from crossward.transfer.embedding import embed_sets, load_encoder, normalize
from crossward.transfer.forecast.estimates import f1
from crossward.transfer.forecast.forecasting import forecast_from, summarize_target
from crossward.transfer.forecast.models import load_predictor
from crossward.transfer.forecast.sampling import draw_sample, scale_weights
from crossward.transfer.forecast.shift import pretrained_embeddings

CORPORA = {"nubes": nubes, "codiesp": codiesp, "ruccod": ruccod}  # NUBes first, since it alone tunes its encoder
LABELLED = {"note": 20, "mention": 100}
DRAWS = 50


def measure(target):
    folder = ModelFolder.open(target.model())
    predictor = load_predictor(folder, None)
    rows = list(predictor.rows(target.rows.replace({"codes": {"": "none"}}), Layout(), labelled=True))
    summary = summarize_target(predictor, folder, rows, None)
    forecast = forecast_from(predictor, summary, [])
    texts = [list(dict.fromkeys(map(normalize, table["text"]))) for table in (target.rows, target.others)]
    drawn = [labelled_forecast(predictor, summary, rows, seed) for seed in range(DRAWS)]
    return forecast.to_data() | {
        "true": f1(summary.total.predicted, sum(row.outcome for row in rows)).mean(),
        "true_classes": f1(summary.total.predicted, sum(row.outcome for row in rows)).tolist(),
        "plain": plain_expected_f1(target, folder, predictor) if predictor.noun == "note" else forecast.estimate,
        "exact_mcd": mcd(*(vectors_of(folder, text_set) for text_set in texts)),
        "with_labels": [[corrected.estimate, corrected.low, corrected.high] for corrected in drawn],
        "notes": target.rows.index.tolist(),
    }


def vectors_of(folder, texts):
    """A model without an encoder gives no distance, but the paper's regression needs one."""
    if folder.has("encoder"):
        return pretrained_embeddings(folder, texts, None)
    return embed_sets(load_encoder(MULTILINGUAL, None), [texts])[0]


def labelled_forecast(predictor, summary, rows, seed):
    sample = draw_sample(rows, LABELLED[predictor.noun], seed)
    return forecast_from(predictor, summary, scale_weights(len(rows), summary.texts, sample))


def plain_expected_f1(target, folder, predictor):
    """From the probabilities as they are, with as many codes never proposed for each one proposed as in validation."""
    coder, histogram = Coder.load(folder.path), predictor.profile.validation["codes"]
    proposed = coder.predictions(NoteReader(target.rows), CareSetting.INPATIENT)
    probabilities = np.array([scored.probability for _, _, proposals in proposed for scored in proposals])
    assigned = probabilities[probabilities >= coder.model.threshold]
    return (
        2
        * assigned.sum()
        / (len(assigned) + probabilities.sum() * (1 + histogram.never_proposed / histogram.right.sum()))
    )


def regression(results, row):
    """The paper's line of score on MCD, through the targets of the same corpus that share no note with this one."""
    same_corpus = results[results["corpus"] == row["corpus"]]
    others = same_corpus[[set(notes).isdisjoint(row["notes"]) for notes in same_corpus["notes"]]]
    return np.polyval(np.polyfit(others["exact_mcd"], others["true"], 1), row["exact_mcd"])


def report(results):
    results = results.assign(regression=results.apply(partial(regression, results), axis=1))
    shown = [
        "rows",
        "validation",
        "true",
        "estimate",
        "low",
        "high",
        "plain",
        "regression",
        "new_site_cost",
        "mcd",
        "exact_mcd",
        "training_mcd",
    ]
    print(results[shown].assign(verdict=results["verdict"].str[:13]).round(3).to_string())
    for method in ("estimate", "validation", "plain", "regression"):
        error = results[method] - results["true"]
        print(
            f"{method}: mean error {error.abs().mean():.3f}, worst {error.abs().max():.3f}, signed {error.mean():+.3f}"
        )
    width = (results["high"] - results["low"]).mean()
    held, constant = results["true"].between(results["low"], results["high"]), (results["estimate"] - results["true"])
    print(f"{held.sum()} of {len(held)} intervals hold the truth, at a mean width of {width:.3f}.")
    print(f"{(constant.abs() <= width / 2).sum()} would, if each had that width.")
    estimate, low, high = np.array(results["with_labels"].tolist()).T
    true = results["true"].to_numpy()
    held, error = ((low <= true) & (true <= high)).mean(), abs(estimate - true).mean()
    print(f"With a few labels: mean error {error:.3f}, {held:.0%} held, at a mean width of {(high - low).mean():.3f}.")
    print(
        f"The estimated MCD is at most {(results['mcd'] - results['exact_mcd']).abs().max():.3f} from the exact one.\n"
    )


if __name__ == "__main__":
    data, parts = arguments(__doc__, CORPORA)
    results = {}
    for corpus in sorted(parts, key=list(CORPORA).index):
        if corpus != "nubes":
            read_each_note_once()
        for target in CORPORA[corpus](data):
            results[target.name] = kept(OUT / f"{target.name}.json", partial(measure, target)) | {"corpus": corpus}
    for _, of_one_task in pd.DataFrame.from_dict(results, orient="index").groupby("metric"):
        report(of_one_task)
