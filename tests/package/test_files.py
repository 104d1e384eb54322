import subprocess
import sys

import pytest

from crossward.files import replacing, write_json

WRITER = """
import sys
from pathlib import Path
from crossward.files import replacing
with replacing(Path(sys.argv[1])) as draft:
    draft.write_text("a note's text")
    print(flush=True)
    sys.stdin.read()
"""


def test_a_running_writers_draft_is_left_alone_and_a_killed_ones_is_removed(tmp_path):
    command = [sys.executable, "-c", WRITER, str(tmp_path / "coded.csv")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        write_json({}, tmp_path / "other.json")
        (scratch,) = tmp_path.glob(".coded.csv.*")
        assert scratch.stat().st_mode & 0o777 == 0o700
        writer.kill()
    write_json({}, tmp_path / "other.json")
    assert [path.name for path in tmp_path.iterdir()] == ["other.json"]


def test_a_folder_that_a_kill_left_half_swapped_is_restored(tmp_path):
    for folder in ("draft/model", "previous"):
        (tmp_path / ".model.abcd1234" / folder).mkdir(parents=True)
    (tmp_path / ".model.abcd1234/previous/model.json").touch()
    write_json({}, tmp_path / "other.json")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["model", "model.json", "other.json"]


@pytest.mark.parametrize("file", ["mine.txt", "draft/mine.txt"])
def test_a_users_hidden_folder_with_a_similar_name_is_kept(tmp_path, file):
    (tmp_path / ".notes.20260101/draft").mkdir(parents=True)
    (tmp_path / ".notes.20260101" / file).touch()
    write_json({}, tmp_path / "other.json")
    assert (tmp_path / ".notes.20260101" / file).exists()


@pytest.mark.parametrize(("private", "mode"), [(True, 0o600), (False, 0o644)])
def test_an_output_is_private_even_if_the_file_that_it_replaces_was_not(tmp_path, private, mode):
    (path := tmp_path / "out.csv").touch()
    path.chmod(0o644)
    with replacing(path, private=private) as draft:
        draft.touch()
    assert path.stat().st_mode & 0o777 == mode


@pytest.mark.parametrize("name", ["coded.csv", "coded.xlsx", "coded.html"])
def test_coded_notes_are_readable_by_their_owner_alone(run, tmp_path, name):
    (tmp_path / "note.txt").write_text("Known gout.")
    assert run("code", tmp_path / "note.txt", "--out", tmp_path / name).status == 0
    assert (tmp_path / name).stat().st_mode & 0o777 == 0o600
