"""Loading a model folder for a forecast."""

from crossward.models.folder import ModelFolder
from crossward.models.settings import Task
from crossward.transfer.forecast.mentions import MentionPredictor
from crossward.transfer.forecast.notes import NotePredictor
from crossward.transfer.forecast.predictor import CountPredictor


def load_predictor(folder: ModelFolder, device: str | None) -> CountPredictor:
    """Return the predictor for the folder's task."""
    return (NotePredictor if folder.manifest["kind"].startswith(Task.CODES) else MentionPredictor)(folder, device)
