"""Checkpoints: the state of an unfinished run, in one safetensors file that is written atomically."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from crossward.errors import CrosswardError
from crossward.files import replacing
from crossward.models.folder import Arrays
from crossward.progress import log

FORMAT_VERSION = 1


class Saved(NamedTuple):
    """The contents of a checkpoint: JSON metadata, and groups of named arrays."""

    facts: dict[str, Any]
    arrays: dict[str, Arrays]


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """The file in which one run saves its state, so that it can resume after an interruption.

    Attributes:
        path: The file. With `path=None`, nothing is saved.
        run: A digest of the run's data and settings. A file with another digest is not resumed from.
    """

    path: Path | None = None
    run: str = ""

    @staticmethod
    def beside(model: Path, run: str) -> "Checkpoint":
        """The checkpoint that lies next to the folder `model`, and is named after it."""
        model = model.resolve()
        return Checkpoint(model.with_name(f"{model.name}.checkpoint.safetensors"), run)

    def save(self, metadata: dict[str, Any], **groups: Arrays) -> None:
        """Replace the file with this JSON metadata and these groups of named arrays, such as `weights`."""
        if self.path is None:
            return
        flat = {
            f"{group}/{name}": np.asarray(array, order="C") for group in groups for name, array in groups[group].items()
        }
        header = {"format_version": str(FORMAT_VERSION), "run": self.run, "facts": json.dumps(metadata)}
        with replacing(self.path) as draft:
            try:
                save_file(flat, draft, header)
            except SafetensorError:
                raise OSError("the disk is full or failing") from None

    def load(self, *, or_refuse: bool = False) -> Saved | None:
        """The saved state, or None if there is none for this run.

        Args:
            or_refuse: Raise an error for a damaged file or another run's, instead of warning and returning None.
        """
        if self.path is None or not self.path.exists():
            return None
        with suppress(OSError, SafetensorError, KeyError, TypeError, ValueError), safe_open(self.path, "numpy") as file:
            header = file.metadata()
            if int(header["format_version"]) > FORMAT_VERSION:
                raise CrosswardError(f"{self.path} is from a newer crossward. Upgrade, or delete it to start again.")
            if header["run"] == self.run:
                saved = Saved(json.loads(header["facts"]), {})
                for key in file.keys():  # noqa: SIM118
                    group, name = key.split("/", 1)
                    saved.arrays.setdefault(group, {})[name] = file.get_tensor(key)
                return saved
        if or_refuse:
            raise CrosswardError(
                f"{self.path} is damaged, or is from a run with other data, sites or settings.\n"
                "Restore those, or delete the file to start again."
            )
        log.warning(
            "%s is damaged, or is from a run with other data or settings. Starting from the beginning.", self.path
        )
        return None

    def clear(self) -> None:
        """Delete the file."""
        if self.path:
            self.path.unlink(missing_ok=True)
