"""An encoder's weights from before fine-tuning. A model stores them, so that a forecast needs no second encoder."""

import shutil
import tempfile
import weakref
from pathlib import Path
from typing import IO

import torch
from safetensors.torch import load_file, save
from torch import nn

_FILE = "untuned.safetensors"


class Untuned:
    """A half-precision copy of a model's trainable weights, kept in a temporary file to save memory."""

    def __init__(self, model: nn.Module) -> None:
        trained = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        self.__setstate__(save({name: weight.detach().to("cpu", torch.float16) for name, weight in trained.items()}))

    def __getstate__(self) -> bytes:
        """Return the file's contents for pickle, which cannot store an open file."""
        self._file.seek(0)
        return self._file.read()

    def __setstate__(self, contents: bytes) -> None:
        self._file: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._file.write(contents)

    def save(self, folder: Path) -> None:
        """Write the weights to an encoder's folder."""
        self._file.seek(0)
        with (folder / _FILE).open("wb") as file:
            shutil.copyfileobj(self._file, file)


def undo_tuning(model: nn.Module, folder: Path) -> None:
    """Restore a model's weights from before fine-tuning, if the folder that it was loaded from has them."""
    if (folder / _FILE).exists():
        model.load_state_dict(load_file(folder / _FILE), strict=False)
