"""Atomic writing of files and folders, and the location of the cache."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from crossward.errors import CrosswardError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path to write a file or folder at. It replaces `path` only if the block ends without an error."""
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as scratch:
            draft = Path(scratch, "draft", target.name)
            draft.parent.mkdir()
            yield draft
            _flush(draft)
            if target.exists():
                shutil.copymode(target, draft)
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


def cache_folder() -> Path:
    """The folder that caches what is derived from code systems and encoders. It never holds anything from a note."""
    return Path(os.environ.get("CROSSWARD_CACHE") or platformdirs.user_cache_dir("crossward"))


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
