"""An encoder's weights from before fine-tuning. A model keeps them, so that a forecast needs no other encoder."""

import shutil
import tempfile
import weakref
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import nn

_FILE = "untuned.safetensors"


class Untuned:
    """The weights that training is about to change, at half precision. They wait on disk, not in memory."""

    def __init__(self, model: nn.Module) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        trained = {name: each for name, each in model.named_parameters() if each.requires_grad}
        self._file.write(save({name: each.detach().to("cpu", torch.float16) for name, each in trained.items()}))

    def save(self, folder: Path) -> None:
        self._file.seek(0)
        with (folder / _FILE).open("wb") as file:
            shutil.copyfileobj(self._file, file)


def undo_tuning(model: nn.Module, folder: Path) -> None:
    """Give the model that was loaded from `folder` the weights that it had before training changed them, if it did."""
    if (folder / _FILE).exists():
        model.load_state_dict(load_file(folder / _FILE), strict=False)
