"""The generalization paper's classifier on NUBes, with TF-IDF and the default recipe beside them."""

from functools import partial

import numpy as np

from benchmarks.assertion import trained
from benchmarks.papers.agreement import agreement_with_cpu, report_agreement
from crossward import Classifier, Settings, train

EPOCHS = {"paper": 5, "default": 2}  # The paper names no number, and the epoch with the lowest loss is kept.
MENTIONS_COMPARED = 500
TRIAL_MENTIONS = 40


def split(options):
    """Return the training and test mentions of the other assertion benchmarks."""
    both = trained.nubes_split(options.data)
    return [rows.sample(TRIAL_MENTIONS, random_state=0) if options.trial else rows for rows in both]


def settings_for(options, recipe):
    return Settings(recipe, options.encoder, epochs=1 if options.trial else EPOCHS[recipe], cues=("es",))


def classifier(options, folder, *, recipe):
    training, test = split(options)
    facts = train(training, folder / "model", settings_for(options, recipe), task="assertion").facts

    def probabilities(rows, device=None):
        classified = Classifier.load(folder / "model", device=device).classify(rows)
        return classified[["p_yes", "p_no", "p_maybe"]].to_numpy()

    sample = test.sample(min(MENTIONS_COMPARED, len(test)), random_state=0)
    agreement = agreement_with_cpu(partial(probabilities, sample), lambda values: values == values.max(1)[:, None])
    epochs = {name: facts[name] for name in ("epochs", "best_epoch")}
    return {"probabilities": probabilities(test).tolist(), "agreement": agreement, **epochs}


def baseline(options, folder, *, method):
    return {"probabilities": method(folder.name, *split(options)).tolist()}


def cues(name, training, test):
    return trained.cues("es")(name, training, test)


JOBS = {
    "paper": partial(classifier, recipe="paper"),
    "default": partial(classifier, recipe="default"),
    "tf-idf": partial(baseline, method=trained.tf_idf),
    "cues": partial(baseline, method=cues),
}


def report(options, results):
    training, test = split(options)
    probabilities = {name: np.array(results[name]["probabilities"]) for name in JOBS}
    measures = ["macro_auc", "no_against_maybe", "macro_f1"]
    trained.report(f"NUBes, trained on {len(training):,} mentions", test, probabilities, measures)
    for name in ("paper", "default"):
        print(f"{name}: epoch {results[name]['best_epoch']} of {results[name]['epochs']} had the lowest loss.")
    report_agreement(results)
