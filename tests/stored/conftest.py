import shutil
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    """Run the test in its own copy of the fixtures, since opening a review or resuming a run writes to them."""
    folder = shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "format-1")
    monkeypatch.chdir(folder)
    return folder
