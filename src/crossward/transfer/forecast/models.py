"""Loading a model for a forecast."""

from pathlib import Path

from crossward.coding.results import CareSetting
from crossward.models.folder import ModelFolder
from crossward.models.settings import Task
from crossward.tasks.datasets.labelled_mentions import refuse_coding_options
from crossward.transfer.forecast.mentions import MentionPredictor
from crossward.transfer.forecast.notes import BuiltinPredictor, NotePredictor
from crossward.transfer.forecast.predictor import CountPredictor


def load_predictor(
    model: str | Path | None, device: str | None = None, setting: CareSetting | str | None = None
) -> CountPredictor:
    """Return the predictor for a model's folder or, with None, for the built-in coder."""
    if model is None:
        return BuiltinPredictor(setting)
    folder = ModelFolder.open(Path(model))
    if folder.manifest["kind"].startswith(Task.CODES):
        return NotePredictor(folder, device, setting)
    refuse_coding_options(setting=setting)
    return MentionPredictor(folder, device)
