"""A model folder: JSON and safetensors under a manifest, never pickle."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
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

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True, slots=True)
class ModelFolder:
    path: Path
    manifest: dict[str, Any]

    @staticmethod
    def open(path: Path) -> "ModelFolder":
        """A folder whose every file is as it was written."""
        if not (path / MANIFEST).is_file():
            lack = f"has no {MANIFEST}" if path.is_dir() else "is not a folder"
            raise CrosswardError(f"{path} {lack}, so it is no crossward model. Give the folder that `train` wrote.")
        try:
            manifest = json.loads((path / MANIFEST).read_bytes())
            if manifest["format_version"] > FORMAT_VERSION:
                raise CrosswardError(
                    f"{path} is in model format {manifest['format_version']}, from a newer crossward. This one reads "
                    f"format {FORMAT_VERSION}.\nUpgrade crossward to use it."
                )
            if manifest["checksum"] != _checksum_of(manifest):
                raise _damaged(path, f"{MANIFEST} has been changed")
            for name, checksum in manifest["files"].items():
                if not (path / name).is_file():
                    raise _damaged(path, f"{name} is missing")
                if _checksum(path / name) != checksum:
                    raise _damaged(path, f"{name} is cut short or has been changed")
        except (ValueError, KeyError, TypeError, AttributeError):
            raise _damaged(path, f"{MANIFEST} cannot be read") from None
        except OSError as error:
            raise CrosswardError(f"{path} could not be read: {error.strerror}.") from None
        return ModelFolder(path, manifest)

    @staticmethod
    @contextmanager
    def create(path: Path, manifest: dict[str, Any]) -> Iterator["ModelFolder"]:
        """A draft to write into, which takes the place of `path` once it is whole."""
        check_replaceable(path)
        with replacing(path) as draft:
            draft.mkdir()
            try:
                yield ModelFolder(draft, manifest)
            except SafetensorError:  # how transformers reports a failed write of an encoder's weights
                raise OSError("the disk is full or failing") from None
            names = sorted(_files_in(draft) - {CARD})
            manifest = {"format_version": FORMAT_VERSION, "crossward": version("crossward"), **manifest}
            manifest["files"] = {name: _checksum(draft / name) for name in names}
            manifest["checksum"] = _checksum_of(manifest)
            (draft / MANIFEST).write_text(json.dumps(manifest, indent=2, ensure_ascii=False) + "\n", "utf-8")
            check_replaceable(path)

    def has(self, name: str) -> bool:
        return any(Path(file).parts[0].partition(".")[0] == name for file in self.manifest["files"])

    def json(self, name: str) -> Any:
        return json.loads((self.path / f"{name}.json").read_bytes())

    def arrays(self, name: str) -> Arrays:
        return load_file(self.path / f"{name}.safetensors")

    def write_json(self, name: str, data: Any) -> None:
        (self.path / f"{name}.json").write_text(json.dumps(data, ensure_ascii=False, separators=(",", ":")), "utf-8")

    def write_arrays(self, name: str, arrays: Mapping[str, NDArray[Any]]) -> None:
        contiguous = {key: np.asarray(array, order="C") for key, array in arrays.items()}
        (self.path / f"{name}.safetensors").write_bytes(save(contiguous))


def check_replaceable(path: Path) -> None:
    """Refuse a path where a new model would destroy anything but an older model, or could not be written."""
    above = next(each for each in path.resolve().parents if each.exists()) if path.resolve().name else path
    if not (above.is_dir() and os.access(above, os.W_OK)):
        raise CrosswardError(f"{path} cannot be written, since {above} is not a folder that you may write in.")
    if not path.exists():
        return
    if not path.is_dir():
        raise CrosswardError(f"{path} is a file. Name a folder for the model.")
    try:
        own = {MANIFEST, CARD, *json.loads((path / MANIFEST).read_bytes())["files"]}
    except (OSError, ValueError, KeyError, TypeError):
        own = set()
    if others := sorted(name for name in _files_in(path) - own if Path(name).name != ".DS_Store"):
        raise CrosswardError(
            f"{path} holds files that are no part of a model, such as {others[0]}, and they would be lost.\n"
            "Name a new or empty folder, or move them out."
        )


def _files_in(folder: Path) -> set[str]:
    return {file.relative_to(folder).as_posix() for file in folder.rglob("*") if not file.is_dir()}


def _checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _checksum_of(manifest: dict[str, Any]) -> str:
    rest = {key: value for key, value in manifest.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest()


def _damaged(path: Path, cause: str) -> CrosswardError:
    return CrosswardError(f"The model in {path} is damaged: {cause}.\nCopy the whole folder again, or train again.")
