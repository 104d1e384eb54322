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
    from crossward.tasks.comparison import compare
    from crossward.tasks.dispatch import evaluate
    from crossward.tasks.mention_listing import mentions
    from crossward.tasks.picking import pick
    from crossward.tasks.training import train

__all__ = [
    "Classifier",
    "CodeSystem",
    "Coder",
    "CrosswardError",
    "Layout",
    "Schedule",
    "Settings",
    "compare",
    "evaluate",
    "mentions",
    "pick",
    "simulate",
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
    "evaluate": "tasks.dispatch",
    "mentions": "tasks.mention_listing",
    "pick": "tasks.picking",
    "simulate": "federation.simulation",
    "train": "tasks.training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'crossward' has no attribute {name!r}")
    return getattr(import_module(f"crossward.{_HOMES[name]}"), name)
