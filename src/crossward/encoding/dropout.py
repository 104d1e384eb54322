"""A faster dropout for the CPU, where torch's takes a sixth of a training step.

Each 64-bit random number is split into four 16-bit ones.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


def dropout(values: Tensor, rate: float) -> Tensor:
    """Zero each value with probability `rate`, and scale the rest to keep the mean."""
    if values.device.type != "cpu" or not 0 < rate < 1:
        return functional.dropout(values, rate)
    bits = torch.empty(-(-values.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    kept = bits.view(torch.int16)[: values.numel()].ge_(int(rate * 2**16) - 2**15)
    return values * kept.view(values.shape).to(values.dtype).mul_(1 / (1 - rate))


class Dropout(nn.Dropout):
    """A replacement for `torch.nn.Dropout` that uses the faster `dropout`."""

    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training else input


def replace_dropout(model: nn.Module) -> None:
    """Replace every `torch.nn.Dropout` in a model, in place."""
    for module in list(model.modules()):
        for name, child in module.named_children():
            if type(child) is nn.Dropout:
                module.add_module(name, Dropout(child.p))
