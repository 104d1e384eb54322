"""A model folder, opened for a forecast."""

from crossward.models.folder import ModelFolder
from crossward.models.settings import Task
from crossward.transfer.forecast.mentions import MentionRows
from crossward.transfer.forecast.notes import NoteRows
from crossward.transfer.forecast.rows import Reader


def reader_for(folder: ModelFolder, device: str | None) -> Reader:
    return (NoteRows if folder.manifest["kind"].startswith(Task.CODES) else MentionRows)(folder, device)
