"""A simulation's models on each site's test data: the paper's Tables 5 and 6, and what it lacks."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from crossward.federation.client.model_selection import SiteReport
from crossward.federation.examples import Examples
from crossward.federation.protocol.run_config import RunConfig
from crossward.federation.recipes.base import Choice
from crossward.metrics.confusion import ConfusionCounts, Estimate
from crossward.progress import log


@dataclass(frozen=True, slots=True)
class ModelScore:
    """One model's F1 on each site's test data, their mean weighted by test rows, and its F1 on all of them together."""

    by_site: dict[str, Estimate]
    weighted_average: float
    overall: float


@dataclass(frozen=True, slots=True)
class Simulation:
    metric: str
    plan: RunConfig
    tested: dict[str, int]
    local: dict[str, ModelScore]
    """Each site's local-only model, on every site."""
    shared: ModelScore
    pooled: ModelScore
    adapted: ModelScore
    used: ModelScore
    """With `adapted`, each site's own model on its own test data. A site without training data uses the shared one."""
    gains: dict[str, Estimate]
    """Of the model that each site uses over its local-only one, paired by test row."""
    sites: dict[str, SiteReport]
    mix: dict[str, dict[str, int]]
    """Each site's training labels by chapter, or by class."""

    def to_data(self) -> dict[str, Any]:
        return asdict(self)


def score_models(
    examples: Examples,
    tested: Sequence[Any],
    test_sites: Sequence[str],
    out: Path,
    site_folders: Mapping[str, Path],
    reports: dict[str, SiteReport],
    plan: RunConfig,
    mix: dict[str, dict[str, int]],
    device: str | None,
) -> Simulation:
    log.info("Scoring every model on the test data.")
    rows = {site: np.flatnonzero(np.array(test_sites) == site) for site in sorted(set(test_sites))}
    groups = examples.groups(tested)

    def on_every_site(model: Path) -> dict[str, ConfusionCounts]:
        tallies = examples.tallies(model, tested, device)
        return {site: tallies[own] for site, own in rows.items()}

    def row(by_site: Mapping[str, ConfusionCounts]) -> ModelScore:
        scores = {site: each.estimate(groups[rows[site]]) for site, each in by_site.items()}
        mean = np.average([each.value for each in scores.values()], weights=[len(rows[site]) for site in scores])
        return ModelScore(scores, float(mean), float(ConfusionCounts.joined(by_site.values()).f1()[0]))

    shared = on_every_site(out / "global")
    alone = [site for site in reports if Choice.LOCAL_ONLY in reports[site].scores]
    local = {site: on_every_site(site_folders[site] / Choice.LOCAL_ONLY) for site in alone}
    adapted, used = dict(shared), dict(shared)
    for site in rows.keys() & reports.keys():
        adapted[site] = examples.tallies(
            site_folders[site] / Choice.ADAPTED, [tested[each] for each in rows[site].tolist()], device
        )
        options: dict[str, Mapping[str, ConfusionCounts]] = {
            Choice.SHARED: shared,
            Choice.ADAPTED: adapted,
            Choice.LOCAL_ONLY: local.get(site, {}),
        }
        used[site] = options[reports[site].kept][site]
    return Simulation(
        metric="micro-F1" if examples.system else "macro-F1",
        plan=plan,
        tested={site: len(own) for site, own in rows.items()},
        local={site: row(each) for site, each in local.items()},
        shared=row(shared),
        pooled=row(on_every_site(out / "pooled")),
        adapted=row(adapted),
        used=row(used),
        gains={site: used[site].estimate(groups[rows[site]], local[site][site]) for site in local if site in rows},
        sites=reports,
        mix=mix,
    )
