"""The processes that share each training step. Without torchrun or `accelerate launch` there is one."""

import atexit
import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar, cast

import torch
from torch import distributed, nn

from crossward.encoding.devices import pick_device
from crossward.errors import CrosswardError

T = TypeVar("T")
_PATIENCE = timedelta(hours=2)  # one machine may have the code system's vectors cached while another embeds them


@dataclass(frozen=True, slots=True)
class ProcessGroup:
    rank: int = 0
    size: int = 1

    @staticmethod
    def current() -> "ProcessGroup":
        return (
            ProcessGroup(distributed.get_rank(), distributed.get_world_size())
            if distributed.is_initialized()
            else ProcessGroup()
        )

    @property
    def part(self) -> slice:
        """This process's rows of a list that all have."""
        return slice(self.rank, None, self.size)

    def leaders(self, value: T) -> T:
        """The first process's value."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values)
        return values[0]

    def sum(self, *numbers: float) -> list[float]:
        totals = torch.tensor(numbers, dtype=torch.float64)
        if self.size > 1:
            distributed.all_reduce(totals)
        return cast(list[float], totals.tolist())

    def align(self, weights: Iterable[nn.Parameter]) -> None:
        """Start from the first process's weights, since other hardware may have rounded its own differently."""
        for each in weights if self.size > 1 else ():
            distributed.broadcast(each.detach(), 0)

    def sum_gradients(self, weights: list[nn.Parameter]) -> None:
        """A weight that no process used keeps no gradient, so that the optimizer leaves it alone."""
        if self.size == 1:
            return
        pending = []
        for each, users in zip(weights, self.sum(*(each.grad is not None for each in weights)), strict=True):
            if users:
                each.grad = torch.zeros_like(each) if each.grad is None else each.grad
                pending.append(distributed.all_reduce(each.grad, async_op=True))
        for work in pending:
            work.wait()


def join(device_name: str | None, run: str) -> str:
    """Join the launcher's other processes, which must have the same `run`, and give the name of this one's device."""
    if device_name not in (None, "auto", "cpu", "cuda"):
        raise CrosswardError(
            "Under a launcher each process takes a GPU of its own. Give --device cuda or cpu, or none."
        )
    on_gpu = device_name == "cuda" or (device_name != "cpu" and torch.cuda.is_available())
    device = pick_device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpu else "cpu")
    if on_gpu:
        torch.cuda.set_device(device)
    if not distributed.is_initialized():
        distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo", timeout=_PATIENCE)
        atexit.register(distributed.destroy_process_group)
    team = ProcessGroup.current()
    if team.sum(team.leaders(run) != run)[0]:
        raise CrosswardError("The processes were given different data or settings. Give every machine the same.")
    return str(device)
