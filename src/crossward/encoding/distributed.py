"""Data-parallel training under torchrun or `accelerate launch`."""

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
_TIMEOUT = timedelta(hours=2)  # One machine may wait, with its label embeddings cached, while another computes them.


@dataclass(frozen=True, slots=True)
class ProcessGroup:
    """This process's `rank` among the `size` processes that share each training step.

    Without a launcher the size is 1, and no method communicates.
    """

    rank: int = 0
    size: int = 1

    @staticmethod
    def current() -> "ProcessGroup":
        """Return the group that this process has joined, or a group of one."""
        return (
            ProcessGroup(distributed.get_rank(), distributed.get_world_size())
            if distributed.is_initialized()
            else ProcessGroup()
        )

    @property
    def part(self) -> slice:
        """The slice that selects this process's share of a list that every process has."""
        return slice(self.rank, None, self.size)

    def broadcast(self, value: T) -> T:
        """Return the value that rank 0 passed."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values)
        return values[0]

    def sum(self, *numbers: float) -> list[float]:
        """Return each number summed over all processes."""
        totals = torch.tensor(numbers, dtype=torch.float64)
        if self.size > 1:
            distributed.all_reduce(totals)
        return cast(list[float], totals.tolist())

    def broadcast_weights(self, weights: Iterable[nn.Parameter]) -> None:
        """Copy rank 0's weights to every process, since different hardware may have rounded them differently."""
        for weight in weights if self.size > 1 else ():
            distributed.broadcast(weight.detach(), 0)

    def sum_gradients(self, weights: list[nn.Parameter]) -> None:
        """Sum each weight's gradient over all processes, in place.

        A weight that no process used is left without a gradient, so that the optimizer skips it.
        """
        if self.size == 1:
            return
        pending = []
        for weight, users in zip(weights, self.sum(*(weight.grad is not None for weight in weights)), strict=True):
            if users:
                weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
                pending.append(distributed.all_reduce(weight.grad, async_op=True))
        for work in pending:
            work.wait()


def join(device_name: str | None, run: str) -> str:
    """Join the launcher's process group, and return the name of this process's device.

    Args:
        device_name: `cpu`, `cuda`, or None to use a GPU if there is one.
        run: A fingerprint of the data and settings, which must be the same in every process.
    """
    if device_name not in (None, "auto", "cpu", "cuda"):
        raise CrosswardError(
            "Under a launcher each process takes a GPU of its own. Give --device cuda or cpu, or none."
        )
    on_gpu = device_name == "cuda" or (device_name != "cpu" and torch.cuda.is_available())
    device = pick_device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpu else "cpu")
    if on_gpu:
        torch.cuda.set_device(device)
    if not distributed.is_initialized():
        distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo", timeout=_TIMEOUT)
        atexit.register(distributed.destroy_process_group)
    processes = ProcessGroup.current()
    if processes.sum(processes.broadcast(run) != run)[0]:
        raise CrosswardError("The processes were given different data or settings. Give every machine the same.")
    return str(device)
