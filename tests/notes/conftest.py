import pytest

from crossward import Coder, Layout
from crossward.notes.reading import NoteReader


@pytest.fixture
def notes_in(tmp_path):
    """Save text or bytes under a name, and return the notes that are read from it."""

    def notes_in(name, content, **layout):
        (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(NoteReader(path, Layout(**layout)))

    return notes_in


@pytest.fixture(scope="session")
def categories():
    """Return the three-character categories of the conditions that a note mentions, in order and joined by spaces."""
    coder = Coder.builtin()

    def categories(note):
        ((_, coded),) = coder.stream([note], scope="mentioned")
        return " ".join(sorted({code[:3] for code in coded.assigned}))

    return categories
