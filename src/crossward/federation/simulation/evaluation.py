"""Scoring a simulation's models on each site's test data, as in Tables 5 and 6 of the coding paper."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from crossward.federation.client.model_selection import SiteReport
from crossward.federation.protocol.run_config import RunConfig
from crossward.federation.recipes.base import Choice
from crossward.metrics.confusion import ConfusionCounts, Estimate
from crossward.progress import log
from crossward.tasks.datasets.base import Dataset


@dataclass(frozen=True, slots=True)
class ModelScore:
    """One model's F1 on the test data.

    Attributes:
        by_site: The F1 on each site's test rows, with its 95% interval.
        weighted_average: The mean of those, weighted by the number of test rows.
        overall: The F1 on all the test rows together.
    """

    by_site: dict[str, Estimate]
    weighted_average: float
    overall: float


@dataclass(frozen=True, slots=True)
class Simulation:
    """The result of `simulate`: every model's score at every site.

    Attributes:
        metric: "micro-F1" for a coder, or "macro-F1" for an assertion model.
        plan: The configuration that the run used.
        tested: The number of test rows of each site.
        local: Each site's local-only model, scored on every site.
        shared: The model that the federation trained.
        pooled: A model trained on all the sites' data in one place.
        adapted: Each site's adapted model, scored on that site. A site with no training data uses the shared model.
        used: Likewise, for the model that each site selected.
        gains: For each site, the F1 of its selected model minus that of its local-only one, paired by test row.
        sites: Each site's model selection report.
        mix: Each site's count of training labels, by chapter for a coder and by class for an assertion model.
    """

    metric: str
    plan: RunConfig
    tested: dict[str, int]
    local: dict[str, ModelScore]
    shared: ModelScore
    pooled: ModelScore
    adapted: ModelScore
    used: ModelScore
    gains: dict[str, Estimate]
    sites: dict[str, SiteReport]
    mix: dict[str, dict[str, int]]

    def to_data(self) -> dict[str, Any]:
        """The result as JSON data, which is what `report.json` contains."""
        return asdict(self)


def score_models(
    dataset: Dataset[Any],
    tested: Sequence[Any],
    test_sites: Sequence[str],
    out: Path,
    site_folders: Mapping[str, Path],
    reports: dict[str, SiteReport],
    config: RunConfig,
    mix: dict[str, dict[str, int]],
    device: str | None,
) -> Simulation:
    """The scores of a finished simulation's models.

    Args:
        examples: Scores a model on notes or mentions.
        tested: The test rows.
        test_sites: The site of each test row.
        out: The folder that contains the `global` and `pooled` models.
        site_folders: The folder that contains each site's models.
        reports: Each site's model selection report.
        config: The run's configuration.
        mix: Each site's count of training labels.
        device: The device to run an encoder on.
    """
    log.info("Scoring every model on the test data.")
    test_sites = _as_in_training(test_sites, reports)
    rows = {site: np.flatnonzero(np.array(test_sites) == site) for site in sorted(set(test_sites))}
    groups = dataset.groups(tested)

    def on_every_site(model: Path) -> dict[str, ConfusionCounts]:
        confusion = dataset.confusion_counts(model, tested, device)
        return {site: confusion[indices] for site, indices in rows.items()}

    def summarize(by_site: Mapping[str, ConfusionCounts]) -> ModelScore:
        scores = {site: counts.estimate(groups[rows[site]]) for site, counts in by_site.items()}
        mean = np.average([score.value for score in scores.values()], weights=[len(rows[site]) for site in scores])
        return ModelScore(scores, float(mean), float(ConfusionCounts.joined(by_site.values()).f1()[0]))

    shared = on_every_site(out / "global")
    has_local_model = [site for site in reports if Choice.LOCAL_ONLY in reports[site].scores]
    local = {site: on_every_site(site_folders[site] / Choice.LOCAL_ONLY) for site in has_local_model}
    adapted, used = dict(shared), dict(shared)
    for site in rows.keys() & reports.keys():
        adapted[site] = dataset.confusion_counts(
            site_folders[site] / Choice.ADAPTED, [tested[index] for index in rows[site].tolist()], device
        )
        candidates: dict[str, Mapping[str, ConfusionCounts]] = {
            Choice.SHARED: shared,
            Choice.ADAPTED: adapted,
            Choice.LOCAL_ONLY: local.get(site, {}),
        }
        used[site] = candidates[reports[site].kept][site]
    return Simulation(
        metric="micro-F1" if dataset.system else "macro-F1",
        plan=config,
        tested={site: len(indices) for site, indices in rows.items()},
        local={site: summarize(counts) for site, counts in local.items()},
        shared=summarize(shared),
        pooled=summarize(on_every_site(out / "pooled")),
        adapted=summarize(adapted),
        used=summarize(used),
        gains={site: used[site].estimate(groups[rows[site]], local[site][site]) for site in local if site in rows},
        sites=reports,
        mix=mix,
    )


def _as_in_training(test_sites: Sequence[str], trained: Collection[str]) -> list[str]:
    """Spell each test row's site as the training table does, where exactly one site there differs only in case."""
    spelling = {}
    for site in set(test_sites):
        alike = [name for name in trained if name.casefold() == site.casefold()]
        spelling[site] = alike[0] if len(alike) == 1 else site
    return [spelling[site] for site in test_sites]
