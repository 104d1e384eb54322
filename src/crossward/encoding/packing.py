"""Sequence packing for BERT-like models, so that their dense layers process almost no padding.

Several windows share a row, and all rows are concatenated into one sequence. Only attention needs rectangular input: it
groups the rows by width, and a mask keeps each window from attending to the others.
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
"""The model types that accept position ids and pass their keyword arguments on to the attention function."""
ATTENTION = "crossward"
_MIN_WIDTH = 32
_TOKEN_MULTIPLE = {torch.bfloat16: 128, torch.float32: _MIN_WIDTH}
"""This limits the distinct shapes, since in bfloat16 the CPU backend compiles and caches a product for each."""


def packed_batches(lengths: Sequence[int], budget: int, device: torch.device) -> list[list[PackedRow]]:
    """Pack windows of these lengths into rows, and divide the rows into even batches of up to about `budget` tokens."""
    # On a GPU, some padding costs less than launching a kernel for each width.
    step = _MIN_WIDTH if device.type == "cpu" else rounded_up(max(lengths), _MIN_WIDTH)
    rows = packed(lengths, lambda length: rounded_up(length, step))
    ends = np.cumsum([row.width for row in rows])
    batch_of = (ends - 1) * -(-ends[-1] // budget) // ends[-1]
    return [[rows[index] for index in batch] for _, batch in groupby(range(len(rows)), batch_of.__getitem__)]


def packed_states(
    model: Any, windows: Sequence[NDArray[np.int32]], rows: list[PackedRow], first_position: int
) -> Tensor:
    """Run the model on one batch of packed rows, and return its windows' states concatenated in row order.

    Args:
        model: A model of a `PACKABLE` type that uses this module's attention function.
        windows: The token ids of all windows, with their special tokens.
        rows: The batch, which refers to windows by index.
        first_position: The position id of a window's first token.
    """
    padding = -sum(row.width for row in rows) % _TOKEN_MULTIPLE[fast_type(model.device)]
    rows = rows + [PackedRow(_MIN_WIDTH, [])] * (padding // _MIN_WIDTH)
    inputs, start = np.zeros((3, sum(row.width for row in rows)), np.int64), 0
    for row in rows:
        offset = start
        for number, tokens in enumerate((windows[index] for index in row.indices), 1):
            window = inputs[:, offset : offset + len(tokens)]
            window[0], window[1], window[2] = tokens, np.arange(len(tokens)), number
            offset += len(tokens)
        start += row.width
    ids, positions, window_ids = torch.tensor(inputs, device=model.device)
    shapes = [(len(list(same)), width) for width, same in groupby(row.width for row in rows)]
    window_ids_by_width = window_ids.split([count * width for count, width in shapes])
    masks = [
        _block_diagonal_mask(tensor.view(shape)) for tensor, shape in zip(window_ids_by_width, shapes, strict=True)
    ]
    states = model(input_ids=ids[None], position_ids=positions[None] + first_position, masks=masks).last_hidden_state
    return torch.as_tensor(states[0].index_select(0, torch.tensor(np.flatnonzero(inputs[2]), device=model.device)))


def _block_diagonal_mask(window_ids: Tensor) -> Tensor:
    """Return an additive mask of shape (rows, 1, width, width) that keeps attention within each window."""
    return (window_ids[:, None, :, None] != window_ids[:, None, None, :]).to(fast_type(window_ids.device)) * -1e4


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, unused_mask: None, *, masks: list[Tensor], **options: Any
) -> tuple[Tensor, None]:
    """Compute attention over packed rows. Transformers calls this with (1, heads, tokens, head size) tensors."""
    sizes = [len(mask) * mask.shape[-1] for mask in masks]
    by_width = (tensor[0].transpose(0, 1).split(sizes) for tensor in (query, key, value))
    rate, scale, results = options["dropout"], options["scaling"], []
    for mask, *parts in zip(masks, *by_width, strict=True):
        queries, keys, values = (tensor.unflatten(0, (len(mask), -1)).transpose(1, 2) for tensor in parts)
        if query.requires_grad and query.device.type == "cpu":  # where the fused kernel's backward pass is slower
            attended = dropout(torch.softmax(torch.add(mask, queries @ keys.mT, alpha=scale), -1), rate) @ values
        else:
            attended = functional.scaled_dot_product_attention(queries, keys, values, mask, rate, scale=scale)
        results.append(attended.transpose(1, 2).flatten(0, 1))
    return torch.cat(results)[None], None


AttentionInterface.register(ATTENTION, _attention)
