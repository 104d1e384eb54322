"""The model folder format: JSON and safetensors files, never pickle, listed with their checksums in a manifest."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from crossward.errors import CrosswardError
from crossward.files import replacing

FORMAT_VERSION = 1
MANIFEST = "model.json"
CARD = "README.md"

MIGRATIONS: dict[int, Callable[["ModelFolder"], "ModelFolder"]] = {}
"""For each older format version, the function that presents such a folder as one of the next version.

Raising `FORMAT_VERSION` needs an entry here. A migration works in memory and never writes to the user's folder.
"""

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True, slots=True)
class ModelFolder:
    """A model's folder, open for reading or writing. Its methods name a file without the suffix.

    Attributes:
        path: The folder.
        manifest: The contents of `model.json`: the model's kind, its metadata and each file's checksum.
    """

    path: Path
    manifest: dict[str, Any]

    @staticmethod
    def open(path: Path) -> "ModelFolder":
        """The folder at `path`, with every checksum verified, and migrated if it is in an older format."""
        if not (path / MANIFEST).is_file():
            problem = f"has no {MANIFEST}" if path.is_dir() else "is not a folder"
            raise CrosswardError(f"{path} {problem}, so it is no crossward model. Give the folder that `train` wrote.")
        try:
            manifest = json.loads((path / MANIFEST).read_bytes())
            if manifest["format_version"] > FORMAT_VERSION:
                raise CrosswardError(
                    f"{path} is in model format {manifest['format_version']}, from a newer crossward. This one reads "
                    f"format {FORMAT_VERSION}.\nUpgrade crossward to use it."
                )
            if manifest["checksum"] != _manifest_checksum(manifest):
                raise _damaged(path, f"{MANIFEST} has been changed")
            for name, checksum in manifest["files"].items():
                if not (path / name).is_file():
                    raise _damaged(path, f"{name} is missing")
                if _file_checksum(path / name) != checksum:
                    raise _damaged(path, f"{name} is cut short or has been changed")
        except (ValueError, KeyError, TypeError, AttributeError):
            raise _damaged(path, f"{MANIFEST} cannot be read") from None
        except OSError as error:
            raise CrosswardError(f"{path} could not be read: {error.strerror}.") from None
        folder = ModelFolder(path, manifest)
        for older in range(manifest["format_version"], FORMAT_VERSION):
            folder = MIGRATIONS[older](folder)
        return folder

    @staticmethod
    @contextmanager
    def create(path: Path, manifest: dict[str, Any]) -> Iterator["ModelFolder"]:
        """A temporary folder to write a model into. When the block ends, it gets its manifest and replaces `path`."""
        check_replaceable(path)
        with replacing(path, private=False) as draft:
            draft.mkdir()
            try:
                yield ModelFolder(draft, manifest)
            except SafetensorError:  # how transformers reports a failed write of an encoder's weights
                raise OSError("the disk is full or failing") from None
            names = sorted(_files_in(draft) - {CARD})
            manifest = {"format_version": FORMAT_VERSION, "crossward": version("crossward"), **manifest}
            manifest["files"] = {name: _file_checksum(draft / name) for name in names}
            manifest["checksum"] = _manifest_checksum(manifest)
            (draft / MANIFEST).write_text(json.dumps(manifest, indent=2, ensure_ascii=False) + "\n", "utf-8")
            check_replaceable(path)

    def has(self, name: str) -> bool:
        """Whether the model has a file or subfolder called `name`."""
        return any(Path(file).parts[0].partition(".")[0] == name for file in self.manifest["files"])

    def json(self, name: str) -> Any:
        """The contents of `name.json`."""
        return json.loads((self.path / f"{name}.json").read_bytes())

    def arrays(self, name: str) -> Arrays:
        """The arrays in `name.safetensors`."""
        return load_file(self.path / f"{name}.safetensors")

    def write_json(self, name: str, data: Any) -> None:
        """Write `name.json`."""
        (self.path / f"{name}.json").write_text(json.dumps(data, ensure_ascii=False, separators=(",", ":")), "utf-8")

    def write_arrays(self, name: str, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Write `name.safetensors`."""
        contiguous = {key: np.asarray(array, order="C") for key, array in arrays.items()}
        (self.path / f"{name}.safetensors").write_bytes(save(contiguous))


def check_replaceable(path: Path) -> None:
    """Raise an error if a model cannot be written at `path`, or would overwrite anything but an older model."""
    parent = next(filter(Path.exists, path.resolve().parents)) if path.resolve().name else path
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise CrosswardError(f"{path} cannot be written, since {parent} is not a folder that you may write in.")
    if not path.exists():
        return
    if not path.is_dir():
        raise CrosswardError(f"{path} is a file. Name a folder for the model.")
    try:
        model_files = {MANIFEST, CARD, *json.loads((path / MANIFEST).read_bytes())["files"]}
    except (OSError, ValueError, KeyError, TypeError):
        model_files = set()
    if others := sorted(name for name in _files_in(path) - model_files if Path(name).name != ".DS_Store"):
        raise CrosswardError(
            f"{path} holds files that are not part of a model, such as {others[0]}, and they would be lost.\n"
            "Name a new or empty folder, or move them out."
        )


def _files_in(folder: Path) -> set[str]:
    return {file.relative_to(folder).as_posix() for file in folder.rglob("*") if not file.is_dir()}


def _file_checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _manifest_checksum(manifest: dict[str, Any]) -> str:
    rest = {key: value for key, value in manifest.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest()


def _damaged(path: Path, cause: str) -> CrosswardError:
    return CrosswardError(f"The model in {path} is damaged: {cause}.\nCopy the whole folder again, or train again.")
