"""What federation gains and loses, with a corpus's sites standing in for hospitals."""

from functools import cache
from statistics import mean

import numpy as np

from benchmarks.harness import MINILM, RUNS, kept
from benchmarks.remembering import read_each_note_once
from crossward import Settings
from crossward.coding.code_systems import load_code_system
from crossward.federation.client.site import Site
from crossward.federation.protocol.resources import LocalResources
from crossward.federation.secure_sum.sender import Membership
from crossward.federation.server.coordinator import Coordinator
from crossward.federation.simulation.run import LocalSites, simulate, split_by_site
from crossward.metrics.bootstrap import with_intervals
from crossward.metrics.confusion import ConfusionCounts
from crossward.models.settings import Schedule
from crossward.reports.federation import write_simulation
from crossward.tasks.datasets.choice import dataset_for
from crossward.tasks.datasets.coded_notes import NoteDataset

OUT = RUNS / "federation"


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


def shared_model(dataset, notes, settings, out):
    """The folder of a federation's shared model, without the models that its sites go on to train."""
    if not (out / "hub/model").exists():
        parts = split_by_site(notes, dataset.sites(notes, "site"))
        sites = {
            name: Site(out / name, LocalResources(settings, dataset.system), rows, [], Membership(name, None))
            for name, rows in parts.items()
        }
        hub = Coordinator(out / "hub", LocalResources(settings, dataset.system), Schedule(), list(parts))
        hub.run(LocalSites(sites))
    return out / "hub/model"


def codiesp_simulation(data):
    """Simulate English CodiEsp's federation with all-MiniLM-L6-v2 frozen, and return the run's folder."""
    read_each_note_once()
    score_each_model_once()
    simulated(data / "codiesp-en", OUT / "codiesp", Settings(encoder=MINILM))
    return OUT / "codiesp"


def codiesp(data):
    out, dataset = codiesp_simulation(data), dataset_for(load_code_system(None))
    test = dataset.read(data / "codiesp-en/test.csv", training=False)
    sites = np.array(dataset.sites(test, "site"))
    counts = {name: dataset.confusion_counts(out / name, test, None) for name in ("global", "pooled")}
    for site in sorted(set(sites)):
        rows = np.flatnonzero(sites == site)
        counts[f"{site} alone"] = dataset.confusion_counts(out / "local" / site, test, None)[rows]
        counts[f"{site} joined"] = dataset.confusion_counts(out / "sites" / site, [test[row] for row in rows], None)

    def statistic(weights):
        f1 = {
            name: each.f1(weights[:, sites == site] if (site := name.split()[0]) in sites else weights)
            for name, each in counts.items()
        }
        gains = {f"gain of {site}": f1[f"{site} joined"] - f1[f"{site} alone"] for site in sorted(set(sites))}
        mean_gain = np.mean(list(gains.values()), 0)
        return f1 | gains | {"mean gain": mean_gain, "global less pooled": f1["global"] - f1["pooled"]}

    values, intervals = with_intervals(statistic, dataset.groups(test))
    for name, value in values.items():
        print(f"{name}: {value:.3f} ({intervals[name][0]:.3f} to {intervals[name][1]:.3f})", flush=True)


def summary(name, report):
    rows = {model: round(report[model]["overall"], 3) for model in ("shared", "pooled", "adapted", "used")}
    gains = {site: [round(x, 3) for x in (gain["value"], *gain["interval"])] for site, gain in report["gains"].items()}
    print(name, rows, "gains:", gains, f"mean gain {mean(gain[0] for gain in gains.values()):.3f}", flush=True)


def ruccod(data):
    """With term evidence alone. RuCCoD has no patient ids, so each record is declared to be another patient's."""
    corpus, settings = data / "ruccod", Settings(encoder="none")
    options = {"code_system": corpus / "code-titles.csv", "one_row_per_patient": True}
    summary("RuCCoD", simulated(corpus, OUT / "ruccod", settings, **options))
