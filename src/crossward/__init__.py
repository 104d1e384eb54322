"""ICD-10 coding with evidence, and diagnosis assertion, for notes that stay in the hospital."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crossward.assertion.classifier import Classifier
    from crossward.coding.coder import Coder
    from crossward.errors import CrosswardError
    from crossward.federation.simulation import simulate
    from crossward.icd.system import CodeSystem
    from crossward.models.settings import Schedule, Settings
    from crossward.notes.columns import Layout
    from crossward.review.exporting import export_review
    from crossward.review.serving import serve_review
    from crossward.tasks.comparison import compare
    from crossward.tasks.dispatch import evaluate
    from crossward.tasks.mention_listing import mentions
    from crossward.tasks.training import train
    from crossward.transfer.distance import distance
    from crossward.transfer.forecast.forecasting import forecast
    from crossward.transfer.maps import map_texts
    from crossward.transfer.picking import pick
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
    "compare": "tasks.comparison",
    "distance": "transfer.distance",
    "evaluate": "tasks.dispatch",
    "export_review": "review.exporting",
    "forecast": "transfer.forecast.forecasting",
    "map_texts": "transfer.maps",
    "mentions": "tasks.mention_listing",
    "pick": "transfer.picking",
    "serve_review": "review.serving",
    "simulate": "federation.simulation",
    "study": "transfer.study.running",
    "study_from_pairs": "transfer.study.running",
    "train": "tasks.training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'crossward' has no attribute {name!r}")
    return getattr(import_module(f"crossward.{_HOMES[name]}"), name)
