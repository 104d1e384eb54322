"""The vocabulary's files, in `data/vocabulary`. Its README describes their formats."""

import hashlib
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import Stemmer

from crossward.caches import version_of_files

FOLDER = Path(__file__).parents[1] / "data" / "vocabulary"


def lines(pattern: str) -> Iterator[str]:
    """The lines of the files that match a glob pattern, without comments and blank lines."""
    for file in sorted(FOLDER.glob(pattern)):
        for line in file.read_text("utf-8").splitlines():
            if line.strip() and not line.startswith("#"):
                yield line.strip()


def split_names(names: str) -> list[str]:
    """The items of a list that has semicolons between them."""
    return [name for name in map(str.strip, names.split(";")) if name]


@cache
def grammar() -> dict[str, Any]:
    """The tables of `grammar.toml`."""
    return tomllib.loads((FOLDER / "grammar.toml").read_text("utf-8"))


@cache
def fingerprint() -> str:
    """A digest of the vocabulary, the code that reads it and the installed stemmer, for the keys of what is cached."""
    digest = hashlib.blake2b(version_of_files(Path(Stemmer.__file__)).encode(), digest_size=12)
    here = Path(__file__).parent
    readers = (here.parents[1] / "icd" / name for name in ("alphabetic_index.py", "successors.py"))
    for file in [*sorted(FOLDER.rglob("*.t*")), *sorted(here.glob("*.py")), *readers]:
        digest.update(file.read_bytes())
    return digest.hexdigest()
