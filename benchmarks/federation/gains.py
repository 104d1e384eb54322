"""What federation gains and loses, with a corpus's sites standing in for hospitals."""

from functools import cache
from statistics import mean

import numpy as np
import pandas as pd

from benchmarks.harness import MINILM, RUNS, kept
from benchmarks.remembering import read_each_note_once
from crossward import Settings
from crossward.coding.code_systems import load_code_system
from crossward.coding.sources.phrase_mining import SHAREABLE
from crossward.coding.training.recipe import train_coder
from crossward.federation.client.site import Site
from crossward.federation.protocol.resources import LocalResources
from crossward.federation.secure_sum.sender import Membership
from crossward.federation.server.coordinator import Coordinator
from crossward.federation.simulation.run import LocalSites, simulate, split_by_site
from crossward.metrics.bootstrap import with_intervals
from crossward.metrics.confusion import ConfusionCounts
from crossward.models.checkpoint import Checkpoint
from crossward.models.settings import Schedule
from crossward.reports.federation import write_simulation
from crossward.tasks.datasets.choice import dataset_for
from crossward.tasks.datasets.coded_notes import NoteDataset
from crossward.tasks.train.run import save

OUT = RUNS / "federation"
SEEDS = (0, 1, 2)


@cache
def score_each_model_once():
    tally = NoteDataset.confusion_counts

    def remembered_tallies(self, model, examples, device):
        checksum = (model / "model.json").read_text().rsplit('"', 2)[-2]
        counts = kept(
            OUT / f"tallies/{checksum}-{len(examples)}.json", lambda: _listed(tally(self, model, examples, device))
        )
        return ConfusionCounts(*map(np.array, counts))

    NoteDataset.confusion_counts = remembered_tallies


def _listed(tallies):
    return [column.tolist() for column in (tallies.right, tallies.given, tallies.true)]


def simulated(corpus, out, settings, schedule=None, **options):
    def run():
        result = simulate(corpus / "train.csv", corpus / "test.csv", "site", out, settings, schedule, **options)
        write_simulation(result, out)
        return result.to_data()

    return kept(out / "report.json", run)


def shared_model(dataset, notes, settings, out, averaging=None):
    """The folder of a federation's shared model, without the models that its sites go on to train."""
    if not (out / "hub/model").exists():
        parts = split_by_site(notes, dataset.sites(notes, "site"))
        sites = {
            name: Site(out / name, LocalResources(settings, dataset.system), rows, [], Membership(name, None))
            for name, rows in parts.items()
        }
        hub = Coordinator(
            out / "hub", LocalResources(settings, dataset.system), Schedule(averaging=averaging), list(parts)
        )
        hub.run(LocalSites(sites))
    return out / "hub/model"


def pooled_on_shareable_phrases(dataset, notes, settings, out):
    if not out.exists():
        heads = Checkpoint(next(out.parent.glob("work/*/pooled.checkpoint.safetensors"), None), "pooled")
        save(train_coder(notes, [], dataset.system, settings, heads, SHAREABLE), out, settings, {})
    return out


def codiesp(data, seeds=SEEDS):
    read_each_note_once()
    score_each_model_once()
    Checkpoint.clear = lambda self: None  # phrases do not touch the heads, so the two pooled models share theirs
    corpus, dataset = data / "codiesp-en", dataset_for(load_code_system(None))
    notes, test = dataset.read(corpus / "train.csv"), dataset.read(corpus / "test.csv", training=False)
    sites = np.array(dataset.sites(test, "site"))
    runs = []
    for seed in seeds:
        settings, out = Settings(encoder=MINILM, seed=seed), OUT / f"codiesp-{seed}"
        simulated(corpus, out, settings)
        models = {
            "shared": out / "global",
            "pooled": out / "pooled",
            "pooled on shareable phrases": pooled_on_shareable_phrases(dataset, notes, settings, out / "shareable"),
        }
        if seed == seeds[0]:
            models["plain FedAvg, first seed"] = shared_model(dataset, notes, settings, out / "fedavg", "fedavg")
        run = {name: dataset.confusion_counts(model, test, None) for name, model in models.items()}
        for site in sorted(set(sites)):
            site_notes = [note for note, name in zip(test, sites, strict=True) if name == site]
            run[f"{site} alone"] = dataset.confusion_counts(out / "local" / site, test, None)[
                np.flatnonzero(sites == site)
            ]
            run[f"{site} joined"] = dataset.confusion_counts(out / "sites" / site, site_notes, None)
        runs.append(run)
        print(f"seed {seed}:", {name: round(float(counts.f1()[0]), 3) for name, counts in run.items()}, flush=True)

    def statistic(weights):
        def f1(name, runs=runs):
            site = name.split()[0]
            site_weights = weights[:, sites == site] if site in sites else weights
            return np.mean([run[name].f1(site_weights) for run in runs if name in run], 0)

        gains = {f"gain of {site}": f1(f"{site} joined") - f1(f"{site} alone") for site in sorted(set(sites))}
        others = {
            f"shared less {name}": f1("shared", [run for run in runs if name in run]) - f1(name)
            for name in runs[0]
            if name.startswith(("pooled", "plain"))
        }
        return {name: f1(name) for name in runs[0]} | others | gains | {"mean gain": np.mean(list(gains.values()), 0)}

    values, intervals = with_intervals(statistic, dataset.groups(test))
    for name, value in values.items():
        print(f"{name}: {value:.3f} ({intervals[name][0]:.3f} to {intervals[name][1]:.3f})")


def summary(name, report):
    rows = {model: round(report[model]["overall"], 3) for model in ("shared", "pooled", "adapted", "used")}
    gains = {site: [round(x, 3) for x in (gain["value"], *gain["interval"])] for site, gain in report["gains"].items()}
    print(name, rows, "gains:", gains, f"mean gain {mean(gain[0] for gain in gains.values()):.3f}", flush=True)


def ruccod(data):
    """With term evidence alone. RuCCoD has no patient ids, so each record is declared to be another patient's."""
    corpus, settings = data / "ruccod", Settings(encoder="none")
    options = {"code_system": corpus / "code-titles.csv", "one_row_per_patient": True}
    summary("RuCCoD", simulated(corpus, OUT / "ruccod", settings, **options))


def paper(data):
    """Two rounds of one epoch on 24 notes, as a check that the federated ICD-10 paper's recipe runs."""
    (few := OUT / "few").mkdir(parents=True, exist_ok=True)
    for split, count in (("train", 8), ("test", 4)):
        table = pd.read_csv(data / f"codiesp-en/{split}.csv", dtype=str)
        table.groupby("site").head(count).to_csv(few / f"{split}.csv", index=False)
    summary("Paper's recipe", simulated(few, OUT / "paper", Settings("paper", MINILM, epochs=1), Schedule(2)))
