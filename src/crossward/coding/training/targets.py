"""A batch's labels as the matrix that a loss takes. It is filled on the device, from the few places that are true."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor


def truth_of(labels: Sequence[Sequence[str]], column_of: Mapping[str, int], device: torch.device) -> Tensor:
    """(notes, codes). A code that has no column is left out."""
    cells = [(row, column_of[code]) for row, codes in enumerate(labels) for code in codes if code in column_of]
    truth = torch.zeros(len(labels), len(column_of), device=device)
    truth[tuple(torch.tensor(cells, dtype=torch.long, device=device).reshape(-1, 2).T)] = 1
    return truth
