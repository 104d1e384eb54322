"""The training loop that all neural models share.

Local training runs it through `fit`. A federated site runs it one round at a time.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from crossward.encoding.distributed import ProcessGroup
from crossward.errors import CrosswardError
from crossward.models.checkpoint import Checkpoint
from crossward.models.folder import Arrays
from crossward.notes.splits import derive_seed
from crossward.progress import log, progress

_GPU_CHECKPOINT_SECONDS = 60  # On a GPU, writing a checkpoint can take longer than a small data set's epoch.


class Learner(ABC):
    """A torch module with one site's training and validation data, in the form that `Loop` trains."""

    module: nn.Module
    warm_up: float = 0.0
    """The fraction of training, at its start, over which the learning rate rises from zero."""
    decay: float = 0.0
    """The fraction of training, at its end, over which the learning rate falls to zero."""

    @property
    def device(self) -> torch.device:
        """The device that holds the module's weights."""
        return next(self.module.parameters()).device

    @abstractmethod
    def parameter_groups(self) -> list[dict[str, Any]]:
        """Return the optimizer's parameter groups, each with its peak learning rate as `lr`."""

    @abstractmethod
    def batches(self, seed: int) -> Sequence[Any]:
        """Return one epoch's batches, shuffled by `seed`."""

    @abstractmethod
    def loss(self, batch: Any) -> Tensor:
        """Return a batch's loss, averaged over its rows."""

    def share_of_loss(self, batch: Any, processes: ProcessGroup) -> Tensor:
        """Return this process's part of a batch's loss. The parts of all processes add up to `loss(batch)`."""
        return shared_loss(self.loss, batch, processes)

    @abstractmethod
    def validation_loss(self, part: slice) -> tuple[float, int]:
        """Return the summed loss of a slice of the validation rows, and the number of those rows."""

    @torch.no_grad()
    def validate_weights(self) -> tuple[float, int]:
        """Return the summed validation loss and the number of rows, over all processes."""
        self.module.eval()
        processes = ProcessGroup.current()
        total, count = processes.sum(*self.validation_loss(processes.part))
        return total, int(count)

    def weights(self) -> Arrays:
        """Return copies of the trainable weights, by name."""
        return weights_of(self.module)

    def load_weights(self, weights: Arrays) -> None:
        """Overwrite the trainable weights."""
        load_weights(self.module, weights)


def shared_loss(mean_loss: Callable[[list[int]], Tensor], rows: list[int], processes: ProcessGroup) -> Tensor:
    """Return the mean loss of this process's rows, weighted by their share of the batch.

    A process with no rows computes one anyway, with a weight of zero, so that it can still call `backward`.
    """
    local_rows = rows[processes.part]
    return mean_loss(local_rows or rows[:1]) * (len(local_rows) / len(rows))


def weights_of(module: nn.Module) -> Arrays:
    """Return copies of a module's trainable weights, by name."""
    return {name: weight.detach().cpu().numpy().copy() for name, weight in trained_weights(module).items()}


@torch.no_grad()
def load_weights(module: nn.Module, weights: Arrays) -> None:
    """Overwrite a module's trainable weights with those of the same names."""
    for name, weight in trained_weights(module).items():
        weight.copy_(torch.tensor(weights[name]))


def trained_weights(module: nn.Module) -> dict[str, nn.Parameter]:
    """Return a module's parameters that require a gradient, by name."""
    return {name: weight for name, weight in module.named_parameters() if weight.requires_grad}


class Loop:
    """Trains a learner with AdamW, with linear warm-up and decay of the learning rate over `epochs` epochs."""

    def __init__(self, learner: Learner, epochs: int) -> None:
        self.learner, self.epochs, self.processes = learner, epochs, ProcessGroup.current()
        self._weights = list(trained_weights(learner.module).values())
        self.processes.broadcast_weights(self._weights)
        groups = [{"weight_decay": 0.0, **group, "peak": group["lr"]} for group in learner.parameter_groups()]
        self.optimizer = torch.optim.AdamW(groups, fused=True)

    def run(self, epoch: int, seed: int, advance: Callable[[int], None] = lambda count: None) -> None:
        """Train for one epoch. The same weights, optimizer state and seed give the same result.

        Args:
            epoch: The epoch's number, from 0, which sets the learning rate.
            seed: The seed for shuffling and dropout.
            advance: Called with 1 after each step, to report progress.
        """
        torch.manual_seed(seed + self.processes.rank)
        torch.set_flush_denormal(True)  # Sharp softmaxes produce denormal numbers, which are slow on a CPU.
        self.learner.module.train()
        batches = self.learner.batches(seed)
        try:
            for step, batch in enumerate(batches):
                self._schedule((epoch + (step + 0.5) / len(batches)) / self.epochs)
                self.learner.share_of_loss(batch, self.processes).backward()
                self.processes.sum_gradients(self._weights)
                self.optimizer.step()
                self.optimizer.zero_grad()
                advance(1)
        except torch.OutOfMemoryError:
            raise CrosswardError("The GPU ran out of memory. Lower --batch-tokens, or use --freeze.") from None
        finally:
            self.learner.module.eval()
            torch.set_flush_denormal(False)

    def state(self) -> Arrays:
        """Return the optimizer's state as named arrays."""
        state = self.optimizer.state_dict()["state"]
        return {
            f"{index}.{name}": tensor.cpu().numpy()
            for index, tensors in state.items()
            for name, tensor in tensors.items()
        }

    def load_state(self, arrays: Arrays) -> None:
        """Restore the optimizer's state from the result of `state`."""
        state: dict[int, dict[str, Tensor]] = {}
        for key, array in arrays.items():
            index, name = key.split(".")
            state.setdefault(int(index), {})[name] = torch.tensor(array)
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})

    def _schedule(self, done: float) -> None:
        share = min(1, done / max(self.learner.warm_up, 1e-9), (1 - done) / max(self.learner.decay, 1e-9))
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * share


def fit(learner: Learner, epochs: int, seed: int, checkpoint: Checkpoint, *, keep_best: bool = True) -> list[float]:
    """Train a learner, and return each epoch's validation loss.

    Args:
        learner: The learner, which is trained in place.
        epochs: The number of epochs.
        seed: The seed from which each epoch's seed is derived.
        checkpoint: Saved after each epoch, but on a GPU at most once a minute. If it already holds this run, training
            resumes from it.
        keep_best: Whether to finish with the weights of the epoch that had the lowest validation loss.
    """
    loop = Loop(learner, epochs)
    losses: list[float] = []
    best: Arrays = {}
    on_gpu, next_save = learner.device.type != "cpu", monotonic()
    if saved := loop.processes.broadcast(checkpoint.load()):
        losses, best = saved.facts["losses"], saved.arrays.get("best", {})
        learner.load_weights(saved.arrays["weights"])
        loop.load_state(saved.arrays["optimizer"])
        log.info("Resuming after epoch %d of %d.", len(losses), epochs)
    with progress("Training", (epochs - len(losses)) * len(learner.batches(seed))) as advance:
        for epoch in range(len(losses), epochs):
            loop.run(epoch, derive_seed(seed, epoch), advance)
            total, count = learner.validate_weights()
            losses.append(total / max(count, 1))
            if not np.isfinite(total):
                raise CrosswardError(f"Training diverged in epoch {epoch + 1}. Try another --seed, or --freeze.")
            is_best = keep_best and losses[-1] == min(losses)
            best = learner.weights() if is_best else best
            if monotonic() >= next_save:
                weights = best if is_best else learner.weights()
                checkpoint.save({"losses": losses}, weights=weights, best=best, optimizer=loop.state())
                next_save = monotonic() + on_gpu * _GPU_CHECKPOINT_SECONDS
            log.info("Epoch %d of %d: validation loss %.4f.", epoch + 1, epochs, losses[-1])
    if best:
        learner.load_weights(best)
    return losses
