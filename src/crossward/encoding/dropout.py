"""Dropout that draws four choices from each random number. Torch's own takes a sixth of a training step on a CPU."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def dropout(values: Tensor, rate: float) -> Tensor:
    if values.device.type != "cpu" or not 0 < rate < 1:
        return functional.dropout(values, rate)
    bits = torch.empty(-(-values.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    kept = bits.view(torch.int16)[: values.numel()].ge_(int(rate * 2**16) - 2**15)
    return values * kept.view(values.shape).to(values.dtype).mul_(1 / (1 - rate))


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training else input


def replace_dropout(model: nn.Module) -> None:
    for module in list(model.modules()):
        for name, child in module.named_children():
            if type(child) is nn.Dropout:
                module.add_module(name, Dropout(child.p))
