import pytest
import torch

from crossward.encoding import training_loop
from crossward.encoding.training_loop import Learner, fit
from crossward.models.checkpoint import Checkpoint


class SlowLearner(Learner):
    """Each epoch takes 25 seconds on its own clock, and the second epoch has the lowest validation loss."""

    def __init__(self):
        self.module, self.seconds, self.weights_by_epoch = torch.nn.Linear(1, 1), 0, []

    def parameter_groups(self):
        return [{"params": list(self.module.parameters()), "lr": 0.1}]

    def batches(self, seed):
        return [[0]]

    def loss(self, batch):
        return self.module(torch.ones(1)).sum()

    def validation_loss(self, part):
        self.seconds += 25
        self.weights_by_epoch.append(self.module.weight.item())
        return abs(self.seconds - 50), 1


@pytest.mark.parametrize(("device", "last_saved"), [("cpu", 6), ("cuda", 4)])
def test_a_gpu_saves_at_most_once_a_minute_and_loses_no_best_epoch(tmp_path, monkeypatch, device, last_saved):
    learner, checkpoint = SlowLearner(), Checkpoint(tmp_path / "checkpoint")
    monkeypatch.setattr(SlowLearner, "device", torch.device(device))
    monkeypatch.setattr(training_loop, "monotonic", lambda: learner.seconds)
    fit(learner, 6, 0, checkpoint)
    saved = checkpoint.load()
    assert len(saved.facts["losses"]) == last_saved
    assert saved.arrays["weights"]["weight"].item() == learner.weights_by_epoch[last_saved - 1]
    assert saved.arrays["best"]["weight"].item() == learner.module.weight.item() == learner.weights_by_epoch[1]
