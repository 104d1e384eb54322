"""Which model a site ends up using: the adapted one, unless another beats it by more than a standard error."""

import json
import os
import shutil
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from crossward.federation.recipes.base import Choice, ClientRecipe
from crossward.files import replacing, write_json
from crossward.metrics.confusion import ConfusionCounts, Estimate
from crossward.models.folder import check_replaceable
from crossward.models.model import Trained
from crossward.progress import log
from crossward.tasks.train.run import save

REPORT = "report.json"


@dataclass(frozen=True, slots=True)
class SiteReport:
    """F1 on the site's own validation data: micro for a coder, and macro for an assertion model."""

    kept: str
    validated: int
    scores: dict[str, Estimate]
    over_adapted: dict[str, Estimate]

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        if not (folder / REPORT).exists():
            return None
        data = json.loads((folder / REPORT).read_bytes())
        parts = ({name: Estimate(**each) for name, each in data[part].items()} for part in ("scores", "over_adapted"))
        return cls(data["kept"], data["validated"], *parts)


def choose(
    choices: Iterable[tuple[Choice, Trained, ConfusionCounts]],
    local: ClientRecipe,
    folder: Path,
    federated: dict[str, Any],
) -> SiteReport:
    """Write each model under its name in `folder`, and the one that is kept as `model` too."""
    tallies: dict[str, ConfusionCounts] = {}
    for choice, trained, tallied in choices:
        tallies[choice] = tallied
        about = {"notes": trained.profile.notes} if choice == Choice.LOCAL_ONLY else federated
        save(trained, folder / choice, local.settings, local.facts | about | {"federated": choice.value})
        log.info("Wrote the %s model.", choice)
    gains = {
        name: each.estimate(local.groups, tallies[Choice.ADAPTED])
        for name, each in tallies.items()
        if name != Choice.ADAPTED
    }
    scores = {name: each.estimate(local.groups) for name, each in tallies.items()}
    report = SiteReport(best_choice(gains), len(local.groups), scores, gains)
    copy_model(folder / report.kept, folder / "model")
    write_json(asdict(report), folder / REPORT)
    return report


def best_choice(over_adapted: dict[str, Estimate]) -> str:
    winners = {name: gain.value for name, gain in over_adapted.items() if gain.value > gain.standard_error}
    return max(winners, key=winners.__getitem__, default=Choice.ADAPTED)


def copy_model(source: Path, target: Path) -> None:
    """By hard links where the disk has them, since a model's files never change."""
    check_replaceable(target)
    with replacing(target) as draft:
        try:
            shutil.copytree(source, draft, copy_function=os.link)
        except shutil.Error:
            shutil.copytree(source, draft, dirs_exist_ok=True)
