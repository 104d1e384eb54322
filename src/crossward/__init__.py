"""ICD-10 coding with evidence, and diagnosis assertion, for notes that stay in the hospital."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crossward.assertion.classifier import Classifier
    from crossward.coding.coder import Coder
    from crossward.errors import CrosswardError
    from crossward.federation.simulation.run import simulate
    from crossward.icd.system import CodeSystem
    from crossward.models.settings import Schedule, Settings
    from crossward.notes.columns import Layout
    from crossward.review.exporting import export_review
    from crossward.review.web.serving import serve_review
    from crossward.selection.run import pick
    from crossward.tasks.evaluate.ablation import compare
    from crossward.tasks.evaluate.run import evaluate
    from crossward.tasks.mentions.run import mentions
    from crossward.tasks.train.run import train
    from crossward.transfer.distance.run import distance
    from crossward.transfer.forecast.forecasting import forecast
    from crossward.transfer.maps import map_texts
    from crossward.transfer.study.running import study, study_from_pairs

__all__ = [
    "Classifier",
    "CodeSystem",
    "Coder",
    "CrosswardError",
    "Layout",
    "Schedule",
    "Settings",
    "compare",
    "distance",
    "evaluate",
    "export_review",
    "forecast",
    "map_texts",
    "mentions",
    "pick",
    "serve_review",
    "simulate",
    "study",
    "study_from_pairs",
    "train",
]

# Each name is imported when it is first used, so that `crossward --help` starts at once.
_HOMES = {
    "Classifier": "assertion.classifier",
    "CodeSystem": "icd.system",
    "Coder": "coding.coder",
    "CrosswardError": "errors",
    "Layout": "notes.columns",
    "Schedule": "models.settings",
    "Settings": "models.settings",
    "compare": "tasks.evaluate.ablation",
    "distance": "transfer.distance.run",
    "evaluate": "tasks.evaluate.run",
    "export_review": "review.exporting",
    "forecast": "transfer.forecast.forecasting",
    "map_texts": "transfer.maps",
    "mentions": "tasks.mentions.run",
    "pick": "selection.run",
    "serve_review": "review.web.serving",
    "simulate": "federation.simulation.run",
    "study": "transfer.study.running",
    "study_from_pairs": "transfer.study.running",
    "train": "tasks.train.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'crossward' has no attribute {name!r}")
    return getattr(import_module(f"crossward.{_HOMES[name]}"), name)
