"""Accuracy of trained classifiers, beside the cues and a TF-IDF baseline.

Probabilities are kept under benchmarks/runs/assertion, and a stopped training resumes. Delete that folder to rerun.
"""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline

from benchmarks.assertion.corpora import LANGUAGE, read_mentions
from benchmarks.harness import MINILM, MULTILINGUAL, RUNS
from crossward import Classifier, Settings, train
from crossward.metrics.assertion import score_classes
from crossward.reports.figures import with_interval

CLASSES = ["Yes", "No", "Maybe"]
NUBES_TRAINED, NUBES_FEW, NUBES_TESTED = 4000, 300, 2000
FOLDS = 5

Method = Callable[[str, pd.DataFrame, pd.DataFrame], np.ndarray]
"""From a run's name, training rows and test rows to the test rows' probabilities."""


def cues(language: str) -> Method:
    def probabilities(name, training, test):
        predicted = Classifier.builtin([language]).classify(test)["predicted"].to_numpy()
        return (predicted[:, None] == np.array(CLASSES)).astype(float)

    return probabilities


def trained(settings: Settings) -> Method:
    def probabilities(name, training, test):
        folder = RUNS / "assertion" / name
        cache_file = folder.with_name(f"{name}.npy")
        if not cache_file.exists():
            train(training, folder, settings, task="assertion")
            np.save(cache_file, Classifier.load(folder).classify(test)[["p_yes", "p_no", "p_maybe"]].to_numpy())
            shutil.rmtree(folder)
        return np.load(cache_file)

    return probabilities


def tf_idf(name, training, test):
    """Logistic regression on words and pairs of words, with the five on each side of the target tagged by side."""

    def tagged(rows):
        for text, start, end in rows[["text", "start", "end"]].itertuples(index=False):
            near = [f"left_{word}" for word in text[:start].split()[-5:]]
            yield " ".join([text, *near, "target", *(f"right_{word}" for word in text[end:].split()[:5])])

    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), min_df=2), LogisticRegression(C=10, max_iter=1000))
    model.fit(list(tagged(training)), training["label"])
    predictions = pd.DataFrame(model.predict_proba(list(tagged(test))), columns=model.classes_)
    return predictions.reindex(columns=CLASSES, fill_value=0).to_numpy()


def scored(rows: pd.DataFrame, predictions: np.ndarray, measure: str) -> str:
    """With a 95% interval from resampling notes. `no_against_maybe` is the AUC of No's share among those two labels."""
    truth, groups = rows["label"].map(CLASSES.index).to_numpy(), pd.factorize(rows["note"])[0]
    if measure == "no_against_maybe":
        pair = predictions[truth > 0, 1:] + 1e-12
        scores = score_classes(CLASSES[1:], truth[truth > 0] - 1, pair / pair.sum(1)[:, None], groups[truth > 0])
        measure = "no_auc"
    else:
        scores = score_classes(CLASSES, truth, predictions, groups)
    return with_interval(scores[measure], scores.intervals.get(measure))


def report(title: str, rows: pd.DataFrame, results: dict[str, np.ndarray], measures: list[str]) -> None:
    print(f"\n{title}\n\n| Model | Half | Mentions |", " | ".join(measures), "|")
    print("|---" * (3 + len(measures)) + "|")
    for name, predictions in results.items():
        for half, indices in rows.groupby("half").indices.items():
            scores = (scored(rows.iloc[indices], predictions[indices], measure) for measure in measures)
            print(f"| {name} | {half} | {len(indices):,} |", " | ".join(scores), "|", flush=True)


def nubes_split(data: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return sentences of the development half to train on, and others of it and of the held-out half to test on."""
    rows = read_mentions(data, "nubes")
    order = {
        note: position for position, note in enumerate(rows["note"].drop_duplicates().sample(frac=1, random_state=0))
    }
    rows = rows.sort_values("note", key=lambda notes: notes.map(order), kind="stable")
    training = rows[rows["half"] == "development"].head(NUBES_TRAINED)
    test = rows[~rows["note"].isin(training["note"])].groupby("half").head(NUBES_TESTED)
    return training, test


def nubes(data: Path, max_training: int = NUBES_TRAINED, epochs: int | None = 2) -> None:
    training, test = nubes_split(data)
    spanish = (LANGUAGE["nubes"],)
    methods = {
        "cues": cues(*spanish),
        "tf-idf": tf_idf,
        "no-encoder": trained(Settings(encoder="none", cues=spanish)),
        "default": trained(Settings(encoder=MULTILINGUAL, epochs=epochs, cues=spanish)),
    }
    results = {
        name: method(f"nubes-{max_training}-{name}", training[:max_training], test) for name, method in methods.items()
    }
    report(f"NUBes, trained on {max_training:,} mentions", test, results, ["macro_auc", "no_against_maybe", "macro_f1"])


def few(data: Path) -> None:
    """The same test, after a few hundred labels."""
    nubes(data, NUBES_FEW, None)


def negex(data: Path) -> None:
    rows = read_mentions(data, "negex")
    methods = {
        "cues": cues("en"),
        "tf-idf": tf_idf,
        "no-encoder": trained(Settings(encoder="none")),
        "default": trained(Settings(encoder=MINILM)),
    }
    results = {name: np.zeros((len(rows), len(CLASSES))) for name in methods}
    for fold, (training, test) in enumerate(GroupKFold(FOLDS).split(rows, groups=rows["note"])):
        for name, method in methods.items():
            results[name][test] = method(f"negex-{name}-{fold}", rows.iloc[training], rows.iloc[test])
    report(f"NegEx kit, {FOLDS}-fold cross-validation by report", rows, results, ["no_f1", "no_auc"])
