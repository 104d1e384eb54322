"""Atomic and private writing of files and folders, and the location of the cache."""

import json
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from crossward.errors import CrosswardError

_SCRATCH_NAME = re.compile(r"\.(.+)\.[a-z0-9_]{8}")


@contextmanager
def replacing(path: Path, *, private: bool = True) -> Iterator[Path]:
    """A temporary path to write a file or folder at. It replaces `path` only if the block ends without an error.

    The draft is in a hidden folder beside `path`, which only its owner can read. If a killed process leaves one behind,
    the next write beside it removes it.

    Args:
        path: The file or folder to write.
        private: Whether only its owner may read the result. Only what can never quote a note is not private.
    """
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_stale_drafts(target.parent)
        with (
            tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as scratch,
            _locked(Path(scratch), wait=True),
        ):
            draft = Path(scratch, "draft", target.name)
            draft.parent.mkdir()
            yield draft
            _flush(draft)
            if target.exists():
                shutil.copymode(target, draft)
            if private:
                _make_private(draft)
            if target.is_dir() and draft.is_dir():
                _swap_folders(draft, target, Path(scratch, "previous"))
            else:
                draft.replace(target)
    except OSError as error:
        raise CrosswardError(f"{path} could not be written: {error.strerror or error}. Nothing was changed.") from None


def write_json(data: object, path: Path) -> None:
    """Write indented UTF-8 JSON atomically."""
    with replacing(path) as draft:
        draft.write_text(json.dumps(data, indent=2, ensure_ascii=False) + "\n", "utf-8")


def make_private_folder(folder: Path) -> None:
    """Create a folder if it does not exist, and let only its owner into it."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _make_private(folder)
    except OSError as error:
        raise CrosswardError(f"{folder} could not be made a private folder: {error.strerror}.") from None


def cache_folder() -> Path:
    """The folder that caches what is derived from code systems and encoders. It never holds anything from a note."""
    return Path(os.environ.get("CROSSWARD_CACHE") or platformdirs.user_cache_dir("crossward"))


def _make_private(path: Path) -> None:
    if (mode := path.stat().st_mode) & (stat.S_IRWXG | stat.S_IRWXO):
        path.chmod(mode & stat.S_IRWXU)


@contextmanager
def _locked(folder: Path, *, wait: bool) -> Iterator[bool]:
    """Lock a folder until the block or the process ends, and yield whether that worked. Windows has no such lock."""
    if sys.platform == "win32":
        yield False
        return
    import fcntl

    descriptor, is_locked = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW), False
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            is_locked = True
        yield is_locked
    finally:
        os.close(descriptor)


def _remove_stale_drafts(folder: Path) -> None:
    """Remove the drafts of processes that were killed. A running process holds a lock on its own."""
    with suppress(PermissionError):  # One may write in a folder that one cannot list.
        for scratch in folder.glob(".*.????????"):
            if match := _SCRATCH_NAME.fullmatch(scratch.name):
                with suppress(OSError), _locked(scratch, wait=False) as is_stale:
                    if is_stale:
                        _remove_draft(scratch, folder / match[1])


def _remove_draft(scratch: Path, target: Path) -> None:
    """Remove `scratch` if it has exactly the layout that `replacing` gives it."""
    draft, previous = scratch / "draft", scratch / "previous"
    if {*scratch.iterdir(), *draft.iterdir()} <= {draft, draft / target.name, previous}:
        if previous.exists() and not target.exists():  # The process was killed while it swapped two folders.
            previous.rename(target)
        shutil.rmtree(scratch)


def _flush(draft: Path) -> None:
    """Sync to disk, so that a full disk is noticed and a power cut leaves no empty file under the final name."""
    for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
        with file.open("rb+") as stream:
            os.fsync(stream.fileno())


def _swap_folders(draft: Path, target: Path, backup: Path) -> None:
    """Replace the folder `target` with `draft`, and restore it if that fails."""
    target.rename(backup)
    try:
        draft.rename(target)
    except BaseException:
        backup.rename(target)
        raise
