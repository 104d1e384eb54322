"""The one gradient loop. Local training runs it an epoch at a time, and a federated site a round at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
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


class Learner(ABC):
    """A model with one site's training and validation data. Only weights that require a gradient are its `weights`."""

    module: nn.Module
    warm_up: float = 0.0
    """The share of training over which the learning rate rises."""
    decay: float = 0.0
    """The share of training, at its end, over which the learning rate falls to nothing."""

    @abstractmethod
    def parameter_groups(self) -> list[dict[str, Any]]:
        """As Adam takes them, each with its `lr`."""

    @abstractmethod
    def batches(self, seed: int) -> Sequence[Any]:
        """One epoch's batches."""

    @abstractmethod
    def loss(self, batch: Any) -> Tensor:
        """The mean over the batch's rows."""

    def share_of_loss(self, batch: Any, team: ProcessGroup) -> Tensor:
        """One process's term of a sum that is the batch's loss."""
        return shared_loss(self.loss, batch, team)

    @abstractmethod
    def validation_loss(self, part: slice) -> tuple[float, int]:
        """The loss summed over a part of the validation rows, and their number."""

    @torch.no_grad()
    def validate_weights(self) -> tuple[float, int]:
        self.module.eval()
        team = ProcessGroup.current()
        total, count = team.sum(*self.validation_loss(team.part))
        return total, int(count)

    def weights(self) -> Arrays:
        return weights_of(self.module)

    def load_weights(self, weights: Arrays) -> None:
        load_weights(self.module, weights)


def shared_loss(mean_loss: Callable[[list[int]], Tensor], rows: list[int], team: ProcessGroup) -> Tensor:
    own = rows[team.part]
    return mean_loss(own or rows[:1]) * (len(own) / len(rows))


def weights_of(module: nn.Module) -> Arrays:
    """Copies of the weights that training changes."""
    return {name: each.detach().cpu().numpy().copy() for name, each in trained_weights(module).items()}


@torch.no_grad()
def load_weights(module: nn.Module, weights: Arrays) -> None:
    for name, each in trained_weights(module).items():
        each.copy_(torch.tensor(weights[name]))


def trained_weights(module: nn.Module) -> dict[str, nn.Parameter]:
    return {name: each for name, each in module.named_parameters() if each.requires_grad}


class Loop:
    """Adam over a learner, for a run of `epochs` in all."""

    def __init__(self, learner: Learner, epochs: int) -> None:
        self.learner, self.epochs, self.team = learner, epochs, ProcessGroup.current()
        self._weights = list(trained_weights(learner.module).values())
        self.team.align(self._weights)
        groups = [{"weight_decay": 0.0, **group, "peak": group["lr"]} for group in learner.parameter_groups()]
        self.optimizer = torch.optim.AdamW(groups, fused=True)

    def run(self, epoch: int, seed: int, advance: Callable[[int], None] = lambda count: None) -> None:
        """Train for the epoch numbered `epoch`, from 0. The same weights, state and seed give the same result."""
        torch.manual_seed(seed + self.team.rank)
        torch.set_flush_denormal(True)  # sharp softmaxes breed denormals, on which a CPU crawls
        self.learner.module.train()
        batches = self.learner.batches(seed)
        try:
            for step, batch in enumerate(batches):
                self._schedule((epoch + (step + 0.5) / len(batches)) / self.epochs)
                self.learner.share_of_loss(batch, self.team).backward()
                self.team.sum_gradients(self._weights)
                self.optimizer.step()
                self.optimizer.zero_grad()
                advance(1)
        except torch.OutOfMemoryError:
            raise CrosswardError("The GPU ran out of memory. Lower --batch-tokens, or use --freeze.") from None
        finally:
            self.learner.module.eval()
            torch.set_flush_denormal(False)

    def state(self) -> Arrays:
        state = self.optimizer.state_dict()["state"]
        return {f"{place}.{name}": each.cpu().numpy() for place, kept in state.items() for name, each in kept.items()}

    def load_state(self, arrays: Arrays) -> None:
        state: dict[int, dict[str, Tensor]] = {}
        for key, array in arrays.items():
            place, name = key.split(".")
            state.setdefault(int(place), {})[name] = torch.tensor(array)
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})

    def _schedule(self, done: float) -> None:
        share = min(1, done / max(self.learner.warm_up, 1e-9), (1 - done) / max(self.learner.decay, 1e-9))
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * share


def fit(learner: Learner, epochs: int, seed: int, checkpoint: Checkpoint, *, keep_best: bool = True) -> list[float]:
    """Train, going on from the checkpoint if it holds this run. Gives each epoch's validation loss.

    With `keep_best`, the learner is left with the weights of the epoch whose loss was lowest.
    """
    loop = Loop(learner, epochs)
    losses: list[float] = []
    best: Arrays = {}
    if saved := loop.team.leaders(checkpoint.load()):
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
            weights = learner.weights()
            if keep_best and losses[-1] == min(losses):
                best = weights
            checkpoint.save({"losses": losses}, weights=weights, best=best, optimizer=loop.state())
            log.info("Epoch %d of %d: validation loss %.4f.", epoch + 1, epochs, losses[-1])
    if best:
        learner.load_weights(best)
    return losses
