"""The state of an unfinished run, in one file that is always whole."""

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
    facts: dict[str, Any]
    arrays: dict[str, Arrays]


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """`run` is a digest of the data and settings, so that no other run resumes from it. No path keeps none."""

    path: Path | None = None
    run: str = ""

    @staticmethod
    def beside(model: Path, run: str) -> "Checkpoint":
        model = model.resolve()
        return Checkpoint(model.with_name(f"{model.name}.checkpoint.safetensors"), run)

    def save(self, facts: dict[str, Any], **arrays: Arrays) -> None:
        if self.path is None:
            return
        flat = {
            f"{group}/{name}": np.asarray(each, order="C") for group in arrays for name, each in arrays[group].items()
        }
        header = {"format_version": str(FORMAT_VERSION), "run": self.run, "facts": json.dumps(facts)}
        with replacing(self.path) as draft:
            try:
                save_file(flat, draft, header)
            except SafetensorError:
                raise OSError("the disk is full or failing") from None

    def load(self, *, or_refuse: bool = False) -> Saved | None:
        """What was saved, if anything. Another run's file is passed over or, with `or_refuse`, is an error."""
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
                f"{self.path} is damaged, or is of a run with other data, parties or settings.\n"
                "Put those back as they were, or delete the file to start again."
            )
        log.warning("%s is damaged, or is of other data or settings. Starting from the beginning.", self.path)
        return None

    def clear(self) -> None:
        if self.path:
            self.path.unlink(missing_ok=True)
