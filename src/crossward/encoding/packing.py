"""Windows laid end to end, so that a BERT's dense layers see next to no padding.

Attention alone needs rectangles. It takes the tokens as lines of a few widths, in which a window sees only itself.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from transformers import AttentionInterface

from crossward.encoding.batching import PackedRow, packed, rounded_up
from crossward.encoding.devices import fast_type
from crossward.encoding.dropout import dropout

PACKABLE = ("bert", "roberta", "xlm-roberta")
"""These take positions as given, and hand their keyword arguments on to the attention function."""
ATTENTION = "crossward"
_NARROWEST = 32
_ROUND = 128  # few distinct shapes, since a CPU compiles and keeps a kernel for each


def chunks(lengths: Sequence[int], budget: int, device: torch.device) -> list[list[PackedRow]]:
    """The lines that hold windows of these lengths, in about equal runs of about `budget` tokens or fewer."""
    # A GPU would rather attend over some padding than start a kernel for each width.
    step = _NARROWEST if device.type == "cpu" else rounded_up(max(lengths), _NARROWEST)
    lines = packed(lengths, lambda length: rounded_up(length, step))
    ends = np.cumsum([line.width for line in lines])
    run_of = (ends - 1) * -(-ends[-1] // budget) // ends[-1]
    return [[lines[at] for at in run] for _, run in groupby(range(len(lines)), run_of.__getitem__)]


def packed_states(model: Any, rows: Sequence[NDArray[np.int32]], lines: list[PackedRow], first_position: int) -> Tensor:
    """The states of the rows in these lines, end to end in the lines' order."""
    lines = lines + [PackedRow(_NARROWEST, [])] * (-sum(line.width for line in lines) % _ROUND // _NARROWEST)
    grid, start = np.zeros((3, sum(line.width for line in lines)), np.int64), 0
    for line in lines:
        at = start
        for number, row in enumerate((rows[place] for place in line.places), 1):
            window = grid[:, at : at + len(row)]
            window[0], window[1], window[2] = row, np.arange(len(row)), number
            at += len(row)
        start += line.width
    ids, positions, owners = torch.tensor(grid, device=model.device)
    shapes = [(len(list(same)), width) for width, same in groupby(line.width for line in lines)]
    owners_by_width = owners.split([count * width for count, width in shapes])
    masks = [_apart(each.view(shape)) for each, shape in zip(owners_by_width, shapes, strict=True)]
    states = model(input_ids=ids[None], position_ids=positions[None] + first_position, masks=masks).last_hidden_state
    return torch.as_tensor(states[0].index_select(0, torch.tensor(np.flatnonzero(grid[2]), device=model.device)))


def _apart(owners: Tensor) -> Tensor:
    """A (lines, 1, width, width) mask that keeps each window's attention within it."""
    return (owners[:, None, :, None] != owners[:, None, None, :]).to(fast_type(owners.device)) * -1e4


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, unused_mask: None, *, masks: list[Tensor], **options: Any
) -> tuple[Tensor, None]:
    """As transformers calls it, with (1, heads, tokens, width) tensors."""
    sizes = [len(mask) * mask.shape[-1] for mask in masks]
    by_width = (each[0].transpose(0, 1).split(sizes) for each in (query, key, value))
    rate, scale, results = options["dropout"], options["scaling"], []
    for mask, *parts in zip(masks, *by_width, strict=True):
        queries, keys, values = (each.unflatten(0, (len(mask), -1)).transpose(1, 2) for each in parts)
        if query.requires_grad and query.device.type == "cpu":  # where the fused kernel's backward pass is slower
            attended = dropout(torch.softmax(torch.add(mask, queries @ keys.mT, alpha=scale), -1), rate) @ values
        else:
            attended = functional.scaled_dot_product_attention(queries, keys, values, mask, rate, scale=scale)
        results.append(attended.transpose(1, 2).flatten(0, 1))
    return torch.cat(results)[None], None


AttentionInterface.register(ATTENTION, _attention)
