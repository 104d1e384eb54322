"""A batch's labels as a multi-hot matrix for the loss, built on the device."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor


def label_matrix(labels: Sequence[Sequence[str]], column_of: Mapping[str, int], device: torch.device) -> Tensor:
    """Return a (notes, codes) matrix with 1 for each label. A code that has no column is left out."""
    cells = [(row, column_of[code]) for row, codes in enumerate(labels) for code in codes if code in column_of]
    matrix = torch.zeros(len(labels), len(column_of), device=device)
    matrix[tuple(torch.tensor(cells, dtype=torch.long, device=device).reshape(-1, 2).T)] = 1
    return matrix
