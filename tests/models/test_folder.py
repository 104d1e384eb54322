import json

import numpy as np
import pytest

from crossward import CrosswardError
from crossward.models.checkpoint import Checkpoint
from crossward.models.folder import FORMAT_VERSION, MIGRATIONS, ModelFolder


def write(path, value):
    with ModelFolder.create(path, {"kind": "codes/default"}) as folder:
        folder.write_json("counts", [value])
        if value is None:
            raise OSError(28, "No space left on device")


def edit_manifest(path, **changes):
    (path / "model.json").write_text(json.dumps(json.loads((path / "model.json").read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: (path / "counts.json").write_text("[2]"), "counts.json is cut short or has been changed"),
        (lambda path: (path / "counts.json").unlink(), "counts.json is missing"),
        (lambda path: (path / "model.json").write_text("{"), "model.json cannot be read"),
        (lambda path: (path / "model.json").unlink(), "no crossward model"),
        (lambda path: edit_manifest(path, files={}), "model.json has been changed"),
        (lambda path: edit_manifest(path, format_version=99), "newer crossward"),
    ],
)
def test_a_damaged_or_newer_folder_is_refused(tmp_path, damage, cause):
    write(tmp_path / "model", 1)
    damage(tmp_path / "model")
    with pytest.raises(CrosswardError, match=cause):
        ModelFolder.open(tmp_path / "model")


def test_an_older_folder_goes_through_each_later_migration_and_is_not_rewritten(tmp_path, monkeypatch):
    def migration(name):
        return lambda folder: ModelFolder(folder.path, {"steps": [*folder.manifest.get("steps", []), name]})

    write(tmp_path / "model", 1)
    stored = (tmp_path / "model/model.json").read_text()
    monkeypatch.setattr("crossward.models.folder.FORMAT_VERSION", FORMAT_VERSION + 2)
    for offset, name in ((-1, "earlier"), (1, "second"), (0, "first")):
        monkeypatch.setitem(MIGRATIONS, FORMAT_VERSION + offset, migration(name))
    assert ModelFolder.open(tmp_path / "model").manifest["steps"] == ["first", "second"]
    assert (tmp_path / "model/model.json").read_text() == stored


def test_a_model_is_replaced_only_by_a_whole_one(tmp_path):
    write(tmp_path / "model", 1)
    write(tmp_path / "model", 2)
    with pytest.raises(CrosswardError, match="No space left"):
        write(tmp_path / "model", None)
    assert ModelFolder.open(tmp_path / "model").json("counts") == [2]
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_folder_with_a_users_own_files_is_not_replaced(tmp_path):
    write(tmp_path / "model", 1)
    (tmp_path / "model/results.csv").write_text("mine")
    with pytest.raises(CrosswardError, match=r"results\.csv"):
        write(tmp_path / "model", 2)


def test_only_the_same_run_resumes_from_a_checkpoint(tmp_path):
    Checkpoint.beside(tmp_path / "model", "one").save({"epoch": 3}, weights={"a/b": np.ones(2)})
    saved = Checkpoint.beside(tmp_path / "model", "one").load()
    assert (saved.facts, saved.arrays["weights"]["a/b"].tolist()) == ({"epoch": 3}, [1, 1])
    assert Checkpoint.beside(tmp_path / "model", "another").load() is None
