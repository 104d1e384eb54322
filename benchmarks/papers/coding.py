"""The coding paper's experiments on RuCCoD's 100 commonest codes, with TF-IDF and the default recipe beside them."""

import json
from collections import Counter, defaultdict
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import logit

from benchmarks.coding.baseline import tfidf_outcomes
from benchmarks.harness import kept
from benchmarks.papers.agreement import agreement_with_cpu, report_agreement
from benchmarks.papers.vocabulary import trimmed_encoder
from crossward import Coder, Settings, train
from crossward.coding.code_systems import load_code_system
from crossward.coding.paper.coder import PaperCoder
from crossward.coding.paper.learners import PaperLearner
from crossward.coding.paper.network import SAMPLE_TEXT
from crossward.coding.paper.preprocessing import Preprocessing
from crossward.encoding.training_loop import Loop
from crossward.federation.client.model_selection import copy_model
from crossward.federation.client.site import Site
from crossward.federation.server.coordinator import MODEL
from crossward.federation.simulation.run import federate
from crossward.metrics.coding import score
from crossward.metrics.confusion import ConfusionCounts
from crossward.models.histogram import Histogram, sigmoid
from crossward.models.settings import Schedule
from crossward.notes.cleaning import clean
from crossward.notes.splits import hold_out
from crossward.reports.figures import with_interval
from crossward.tasks.datasets.coded_notes import NoteDataset, outcomes_of

CODES, SITES, HEADS = 100, ("a", "b", "c"), ("linear", "attention")
TRIAL_NOTES = 45
EPOCHS = 10  # The paper has 100, but validation F1 levels off long before.
ROUNDS, EPOCHS_PER_ROUND = 5, 2


def tables(options):
    """Return the training and test tables, cut to the commonest training codes and the notes that have one."""
    splits = [pd.read_csv(options.data / f"ruccod/{name}.csv", keep_default_na=False) for name in ("train", "test")]
    counts = Counter(code for codes in splits[0]["codes"] for code in codes.split(";") if code)
    commonest = {code for code, _ in counts.most_common(CODES)}
    for table in splits:
        table["codes"] = [";".join(code for code in codes.split(";") if code in commonest) for codes in table["codes"]]
    coded = [table[table["codes"] != ""] for table in splits]
    return [table.groupby("site").head(TRIAL_NOTES // len(SITES)) if options.trial else table for table in coded]


def dataset_of(options):
    return NoteDataset(load_code_system(options.data / "ruccod/code-titles.csv"))


def paper_settings(options, head, epochs):
    both, system = pd.concat(tables(options)), dataset_of(options).system
    notes = [clean(text).text for text in both["text"]]
    titles = [system.describe(code) or code for code in set(";".join(both["codes"]).split(";"))]
    texts = [*notes, *map(Preprocessing(), notes), *map(str.lower, titles), SAMPLE_TEXT]
    encoder = trimmed_encoder(options.encoder, texts, options.out / "encoder")
    return Settings("paper", encoder, epochs=1 if options.trial else epochs, label_attention=head == "attention")


def alone(options, folder, *, head, site=None, compare_devices=False):
    """Train the paper's model on one site's notes, or on all of them pooled."""
    training, _ = tables(options)
    record_validation(folder, every=1)
    rows = training[training["site"] == site] if site else training
    facts = train(
        rows, folder / MODEL, paper_settings(options, head, EPOCHS), code_system=dataset_of(options).system
    ).facts
    return scored_on_test(options, folder, compare_devices=compare_devices) | {
        "validation_f1": facts["validation_micro_f1"]
    }


def federated(options, folder, *, head):
    """Train the paper's model by FedAvg. As in the paper, every weight is shared, the word embeddings included."""
    (training, _), dataset = tables(options), dataset_of(options)
    record_validation(folder, every=EPOCHS_PER_ROUND)
    settings = paper_settings(options, head, EPOCHS_PER_ROUND)
    notes = {site: dataset.read(rows) for site, rows in training.groupby("site")}
    schedule = Schedule(rounds=1 if options.trial else ROUNDS, share_word_embeddings=True)
    with patch.object(Site, "finalize"):  # It would train each site's own model, which is a job of its own here.
        federate(notes, dataset, settings, schedule, folder, {site: site for site in notes})
    copy_model(folder / "coordinator" / MODEL, folder / MODEL)
    facts = json.loads((folder / MODEL / "model.json").read_bytes())
    return scored_on_test(options, folder) | {"validation_f1": facts["validation_micro_f1"]}


def default_recipe(options, folder, *, encoder=None):
    settings = Settings(encoder=encoder or options.encoder, epochs=1 if options.trial else None)
    train(tables(options)[0], folder / MODEL, settings, code_system=dataset_of(options).system)
    return scored_on_test(options, folder, compare_devices=not encoder)


def tf_idf(options, folder):
    (training, test), dataset = tables(options), dataset_of(options)
    return summarized(tfidf_outcomes(dataset.read(training), dataset.read(test, training=False)))


def diagnosis(options):
    """Return figures that tell whether the pooled models fall short from too little fitting or too few notes."""
    (training, test), dataset = tables(options), dataset_of(options)
    notes, tested = dataset.read(training), dataset.read(test, training=False)
    held_out = hold_out(0.2, 0, [note.patient for note in notes], [note.text for note in notes])
    trained = [note for note, validating in zip(notes, held_out, strict=True) if not validating]
    common = {code for code, _ in Counter(code for note in trained for code in note.codes).most_common(CODES // 4)}

    def f1(outcomes, keep=lambda code: True):
        sets = ([set(filter(keep, getattr(each, side))) for each in outcomes] for side in ("assigned", "true"))
        return round(float(ConfusionCounts.of_sets(*sets).f1()[0]), 3)

    def on_test(outcomes):
        by_frequency = f1(outcomes, common.__contains__), f1(outcomes, lambda code: code not in common)
        return {"test": f1(outcomes), "commonest quarter of codes, and the rest": by_frequency}

    figures = {"tf-idf on the same notes": on_test(tfidf_outcomes(trained, tested))}
    for head in HEADS:
        coder = Coder.load(options.out / f"coding/{head}-pooled" / MODEL)
        seen, unseen = ([each for _, each in outcomes_of(coder, rows, None)] for rows in (trained[::5], tested))
        figures[head] = on_test(unseen) | {"training notes": f1(seen)}
    return figures


def record_validation(folder, every):
    """Make training append the validation counts to a file, after `every` so many epochs.

    In a federation that is the start of a round, so each site's line scores the shared model.
    """
    PaperLearner.validate_weights = lambda learner: (0.0, 1)  # The loss would only be logged, at a second pass's cost.
    run = Loop.run
    folder.mkdir(parents=True, exist_ok=True)

    def run_and_record(loop, epoch, seed, *rest):
        if isinstance(loop.learner, PaperLearner) and epoch and epoch % every == 0:
            counts = loop.learner.validate()[1]
            sums = [column.sum() for column in (counts.right, counts.given, counts.true)]
            with (folder / "validation.jsonl").open("a", encoding="utf-8") as lines:
                print(json.dumps([epoch, seed, sums]), file=lines)
        run(loop, epoch, seed, *rest)

    Loop.run = run_and_record


def validation_curve(path):
    """Return the validation micro-F1 by epoch. A resumed run repeats lines, and the seed tells the sites apart."""
    lines = map(json.loads, path.read_text("utf-8").splitlines() if path.exists() else [])
    by_epoch = defaultdict(dict)
    for epoch, seed, sums in lines:
        by_epoch[epoch][seed] = sums
    return {
        epoch: ConfusionCounts.of_counts(*zip(*sums.values(), strict=True)).f1()[0] for epoch, sums in by_epoch.items()
    }


def scored_on_test(options, folder, *, compare_devices=False):
    training, test = tables(options)
    coder = Coder.load(folder / MODEL)
    notes = dataset_of(options).read(test, training=False)

    def at(threshold):
        return summarized([outcome for _, outcome in outcomes_of(coder, notes, threshold)])

    result = at(None) | {"curve": validation_curve(folder / "validation.jsonl")}
    if isinstance(coder.model, PaperCoder):
        threshold = validated_threshold(folder / MODEL)
        result["tuned"] = at(threshold) | {"threshold": threshold}
    codes = sorted({code for codes in training["codes"] for code in codes.split(";")})

    def probabilities_on(device):
        coded = Coder.load(folder / MODEL, device=device).code(test["text"].tolist(), top=CODES)
        listed = [{each.code: each.probability for each in note.codes} for note in coded]
        return np.array([[note.get(code, 0) for code in codes] for note in listed])

    if compare_devices:
        result["agreement"] = agreement_with_cpu(probabilities_on, lambda values: values >= coder.model.threshold)
    return result


def validated_threshold(model):
    """Return the threshold that the default recipe's rule would choose from a model's validation scores."""
    histogram = Histogram.from_data(json.loads((model / "profile.json").read_bytes())["validation"]["codes"])
    calibration = histogram.calibration()
    return float(sigmoid((logit(histogram.best_threshold()) - calibration.shift) / calibration.slope))


def summarized(outcomes):
    """Return the scores, and each note's counts for scoring sites and paired differences."""
    counts = [[len(each.assigned & each.true), len(each.assigned), len(each.true)] for each in outcomes]
    return {"scores": score(outcomes, np.arange(len(outcomes))).to_data(), "counts": counts}


JOBS = {
    **{f"{head}-pooled": partial(alone, head=head, compare_devices=True) for head in HEADS},
    "linear-fedavg": partial(federated, head="linear"),
    **{f"linear-site-{site}": partial(alone, head="linear", site=site) for site in SITES},
    "default": default_recipe,
    "terms-only": partial(default_recipe, encoder="none"),
    "tf-idf": tf_idf,
}


def report(options, results):
    training, test = tables(options)
    print(f"\nRuCCoD's {CODES} commonest codes: {len(training):,} training notes, {len(test)} test notes")
    report_scores("The paper's model at its threshold of 0.5", test, results)
    tuned = {name: result.get("tuned", result) for name, result in results.items()}
    report_scores("The paper's model at a threshold chosen on its validation notes", test, tuned)
    print(
        "Thresholds:", {name: round(result["threshold"], 2) for name, result in tuned.items() if "threshold" in result}
    )
    print("\nValidation micro-F1 after each epoch, or each round:")
    for name in JOBS:
        if curve := results[name].get("curve"):
            print(f"  {name}:", *(f"{f1:.3f}" for f1 in (*curve.values(), results[name]["validation_f1"])))
    print("\nMicro-F1:", kept(options.out / "coding/diagnosis.json", partial(diagnosis, options)))
    report_agreement(results)


def report_scores(title, test, results):
    sites, notes = test["site"].to_numpy(), np.arange(len(test))
    counts = {name: ConfusionCounts.of_counts(*zip(*results[name]["counts"], strict=True)) for name in JOBS}
    print(f"\n{title}\n")
    print("| Model | Micro-F1 | MAP |", " | ".join(f"F1 at {site}" for site in SITES), "| Weighted mean |")
    print("|---" * (4 + len(SITES)) + "|")
    for name in JOBS:
        scores = results[name]["scores"]
        overall = [with_interval(scores[measure], scores["intervals"].get(measure)) for measure in ("micro_f1", "map")]
        by_site = [counts[name][notes[sites == site]].f1()[0] for site in SITES]
        mean = np.average(by_site, weights=[sum(sites == site) for site in SITES])
        print(f"| {name} |", " | ".join([*overall, *(f"{f1:.3f}" for f1 in (*by_site, mean))]), "|")

    print("\nDifferences in micro-F1, paired by note:")
    pairs = [("attention-pooled", "linear-pooled")]
    pairs += [(f"{head}-pooled", other) for head in HEADS for other in ("tf-idf", "default")]
    pairs += [("linear-fedavg", f"linear-{other}") for other in ("pooled", *(f"site-{site}" for site in SITES))]
    for one, other in pairs:
        difference = counts[one].estimate(notes, counts[other])
        print(f"  {one} minus {other}: {with_interval(difference.value, difference.interval)}")
