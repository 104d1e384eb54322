"""Model selection at a site, among the shared model, the adapted one and the local-only one."""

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
    """The result of a site's model selection, stored as `report.json` in its folder.

    Attributes:
        kept: The name of the selected model.
        validated: The number of validation rows.
        scores: Each model's F1 on those rows: micro for a coder, macro for an assertion model.
        over_adapted: Each other model's F1 minus the adapted model's, paired by row.
    """

    kept: str
    validated: int
    scores: dict[str, Estimate]
    over_adapted: dict[str, Estimate]

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """The report in a site's folder, or None if the site has not finished."""
        if not (folder / REPORT).exists():
            return None
        data = json.loads((folder / REPORT).read_bytes())
        parts = ({name: Estimate(**score) for name, score in data[part].items()} for part in ("scores", "over_adapted"))
        return cls(data["kept"], data["validated"], *parts)


def select_model(
    candidates: Iterable[tuple[Choice, Trained, ConfusionCounts]],
    recipe: ClientRecipe,
    folder: Path,
    federated_metadata: dict[str, Any],
) -> SiteReport:
    """Save every candidate model, select one by validation F1, and return the report.

    Args:
        candidates: Each model's name, the model, and its confusion counts on the validation rows.
        recipe: The site's recipe, which supplies the settings and the patient groups for the bootstrap.
        folder: Where each model is saved under its name. The selected one is also saved as `model`.
        federated_metadata: Extra manifest entries for the models that the federation helped to train.
    """
    confusion: dict[str, ConfusionCounts] = {}
    for choice, trained, counts in candidates:
        confusion[choice] = counts
        metadata = {"notes": trained.profile.notes} if choice == Choice.LOCAL_ONLY else federated_metadata
        save(trained, folder / choice, recipe.settings, recipe.facts | metadata | {"federated": choice.value})
        log.info("Wrote the %s model.", choice)
    gains = {
        name: counts.estimate(recipe.groups, confusion[Choice.ADAPTED])
        for name, counts in confusion.items()
        if name != Choice.ADAPTED
    }
    scores = {name: counts.estimate(recipe.groups) for name, counts in confusion.items()}
    report = SiteReport(best_choice(gains), len(recipe.groups), scores, gains)
    copy_model(folder / report.kept, folder / "model")
    write_json(asdict(report), folder / REPORT)
    return report


def best_choice(over_adapted: dict[str, Estimate]) -> str:
    """The name of the model to keep: the adapted one, unless another beats it by more than a standard error."""
    winners = {name: gain.value for name, gain in over_adapted.items() if gain.value > gain.standard_error}
    return max(winners, key=winners.__getitem__, default=Choice.ADAPTED)


def copy_model(source: Path, target: Path) -> None:
    """Copy a model folder. Its files never change, so hard links are used where the file system supports them."""
    check_replaceable(target)
    with replacing(target, private=False) as draft:
        try:
            shutil.copytree(source, draft, copy_function=os.link)
        except shutil.Error:
            shutil.copytree(source, draft, dirs_exist_ok=True)
