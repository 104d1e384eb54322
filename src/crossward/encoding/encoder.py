"""A Hugging Face encoder with its tokenizer, which turns text of any length into one hidden state for each token."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from crossward.encoding.batching import by_length, rounded_up
from crossward.encoding.devices import fast_precision, pick_device
from crossward.encoding.dropout import replace_dropout
from crossward.encoding.packing import ATTENTION, PACKABLE, packed_batches, packed_states
from crossward.encoding.pretrained import load_pretrained
from crossward.encoding.untuned import Untuned
from crossward.progress import progress

_BATCH_TOKENS = {"cpu": 2048}
_GPU_BATCH_TOKENS = 16_384
# Forward passes after this many use gradient checkpointing, so that a note of any length fits in memory.
_PASSES_BEFORE_CHECKPOINTING = 3
_CHECKPOINT_DEVICES = ("cpu", "cuda")  # where gradient checkpointing reproduces the dropout mask
_FLOAT32_ONLY = ("deberta",)  # Version 1 masks attention with float32's lowest value, which overflows bfloat16.
_NO_OFFSETS = np.zeros((0, 2), np.int32)


@dataclass(frozen=True, slots=True)
class Tokens:
    """A tokenized text, divided into windows that the encoder reads separately.

    Attributes:
        ids: The token ids, without special tokens.
        offsets: Each token's (start, end) offsets in the text.
        cuts: The index of each window's first token, followed by the number of tokens.
    """

    ids: NDArray[np.int32]
    offsets: NDArray[np.int32]
    cuts: Sequence[int]

    def __len__(self) -> int:
        return len(self.ids)

    def windows(self) -> list[NDArray[np.int32]]:
        """Return the token ids of each window."""
        return [self.ids[start:end] for start, end in zip(self.cuts, self.cuts[1:], strict=False)]


class Encoder(nn.Module):
    """A Hugging Face encoder model with its tokenizer. Get one from `Encoder.load`.

    Attributes:
        name: The name that a model's manifest records.
        width: The size of a hidden state.
        capacity: The maximum number of text tokens in one window.
        opening_length: The number of special tokens, such as [CLS], before a window's text.
    """

    def __init__(self, name: str, model: Any, tokenizer: Any) -> None:
        super().__init__()
        self.name, self.model, self.tokenizer = name, model, tokenizer
        self._untuned: Untuned | None = None
        replace_dropout(model)
        if model.config.model_type in PACKABLE:
            model.set_attn_implementation(ATTENTION)
        self.width: int = model.config.hidden_size
        framed = tokenizer("a", return_special_tokens_mask=True)
        special = framed["special_tokens_mask"]
        self._opening: list[int] = framed["input_ids"][: special.index(0)]
        self._closing: list[int] = framed["input_ids"][len(special) - special[::-1].index(0) :]
        self.opening_length = len(self._opening)
        # RoBERTa's positions start after its padding index.
        self._first_position: int = getattr(getattr(model, "embeddings", None), "padding_idx", -1) + 1
        self._positions: int = min(getattr(model.config, "max_position_embeddings", 512) - self._first_position, 512)
        self.capacity = self._positions - len(self._opening) - len(self._closing)

    @staticmethod
    def load(source: str | Path, device: str | None = None, *, name: str | None = None) -> "Encoder":
        """Load a frozen encoder. Code that ships with a model is never run.

        Args:
            source: A folder, or a model's name on the Hugging Face hub.
            device: `cpu`, `cuda` or `mps`. By default, a GPU if there is one.
            name: The name to record for it. By default, the folder's name or the hub name.
        """
        torch_device = pick_device(device)
        model, tokenizer = load_pretrained(source)
        name = name or (Path(source).resolve().name if Path(source).exists() else str(source))
        return Encoder(name, model, tokenizer).to(torch_device).eval().requires_grad_(False)

    def save(self, folder: Path) -> None:
        """Write the model and the tokenizer to a folder, with the weights from before any fine-tuning."""
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        if self._untuned:
            self._untuned.save(folder)

    @property
    def device(self) -> torch.device:
        """The device that holds the weights."""
        return next(self.parameters()).device

    @property
    def size(self) -> int:
        """The number of parameters, not counting the word embeddings."""
        return int(sum(map(Tensor.numel, self.parameters())) - self.model.get_input_embeddings().weight.numel())

    @property
    def cased(self) -> bool:
        """Whether the tokenizer is one that can lower-case text, and is set not to."""
        return getattr(self.tokenizer, "do_lower_case", None) is False

    def train(self, mode: bool = True) -> Self:
        """Set the training mode. A frozen encoder stays in evaluation mode, so it applies no dropout."""
        return super().train(mode and any(weight.requires_grad for weight in self.parameters()))

    def fingerprint(self) -> str:
        """Return a hash of the current weights. It leaves out the pooler, which is unused and may be random."""
        digest = hashlib.sha256()
        for name, weights in sorted(self.model.named_parameters()):
            if "pooler" not in name:
                digest.update(weights.detach().cpu().numpy().data)
        return digest.hexdigest()[:24]

    def unfreeze(self, *, word_embeddings: bool = False) -> None:
        """Make the weights trainable, and keep a copy of them as they are now.

        Args:
            word_embeddings: Whether to train the word embeddings too. They stay frozen by default, because their
                changed rows would reveal which words the notes contain.
        """
        for name, weights in self.model.named_parameters():
            weights.requires_grad_("pooler" not in name)
        self.model.get_input_embeddings().requires_grad_(word_embeddings)
        self._untuned = self._untuned or Untuned(self.model)

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        """Tokenize texts without truncation, dividing each into as few windows as possible."""
        backend = self.tokenizer.backend_tokenizer
        backend.no_truncation()
        backend.no_padding()
        return [
            Tokens(
                np.array(encoding.ids, np.int32),
                np.array(encoding.offsets, np.int32).reshape(-1, 2),
                [*range(0, len(encoding), self.capacity), len(encoding)],
            )
            for encoding in backend.encode_batch(list(texts), add_special_tokens=False)
        ]

    def forward(self, windows: Sequence[NDArray[np.int32]], *, framed: bool = False) -> list[Tensor]:
        """Return the token states of each window. With `framed`, those of [CLS] and [SEP] are included."""
        return self.read([Tokens(ids, _NO_OFFSETS, (0, len(ids))) for ids in windows], framed=framed)

    def read(self, texts: Sequence[Tokens], *, framed: bool = False) -> list[Tensor]:
        """Return the token states of each text, with its windows concatenated. See `forward` for `framed`."""
        frame = framed * (len(self._opening) + len(self._closing))
        sizes = [len(tokens) + frame * (len(tokens.cuts) - 1) for tokens in texts]
        return list(self.states(texts, framed=framed).split(sizes)) if texts else []

    def states(self, texts: Sequence[Tokens], *, framed: bool = False) -> Tensor:
        """Like `read`, but return the states of all the texts concatenated in one tensor."""
        rows = [
            np.concatenate([self._opening, window, self._closing]) for tokens in texts for window in tokens.windows()
        ]
        if not rows:
            return torch.zeros(0, self.width, device=self.device)
        parts: list[Tensor] = []
        starts, start = {}, 0
        for number, (indices, run) in enumerate(self._forward_passes(rows)):
            recomputed = (
                number >= _PASSES_BEFORE_CHECKPOINTING and self.training and self.device.type in _CHECKPOINT_DEVICES
            )
            with nullcontext() if self.model.config.model_type in _FLOAT32_ONLY else fast_precision(self.device):
                parts.append(checkpoint(_call, run, parts[0], use_reentrant=False) if recomputed else run())
            for index in indices:
                starts[index], start = start, start + len(rows[index])
        first, last = (0, 0) if framed else (len(self._opening), len(self._closing))
        order = np.concatenate([starts[index] + np.arange(first, len(row) - last) for index, row in enumerate(rows)])
        return torch.cat(parts).float().index_select(0, torch.tensor(order, device=self.device))

    def _forward_passes(self, rows: list[NDArray[np.int32]]) -> Iterator[tuple[list[int], Callable[[], Tensor]]]:
        """Yield each forward pass: the indices of its rows, and a function that returns their states, concatenated."""
        lengths, budget = [len(row) for row in rows], _BATCH_TOKENS.get(self.device.type, _GPU_BATCH_TOKENS)
        if self.model.config.model_type in PACKABLE:
            for packed_rows in packed_batches(lengths, budget, self.device):
                indices = [index for packed_row in packed_rows for index in packed_row.indices]
                yield indices, partial(packed_states, self.model, rows, packed_rows, self._first_position)
        else:
            for indices in by_length(lengths, budget):
                yield indices, partial(self._padded_states, [rows[index] for index in indices])

    def _padded_states(self, rows: list[NDArray[np.int32]]) -> Tensor:
        width = min(rounded_up(len(rows[0]), 32), self._positions)
        present = np.arange(width) < np.array([[len(row)] for row in rows])
        ids = np.full(present.shape, self.tokenizer.pad_token_id or 0)
        ids[present] = np.concatenate(rows)
        mask = torch.tensor(present, device=self.device)
        states = self.model(input_ids=torch.tensor(ids, device=self.device), attention_mask=mask).last_hidden_state
        return torch.as_tensor(states[mask])

    @torch.no_grad()
    def embed(self, texts: Sequence[str], task: str = "Embedding") -> NDArray[np.float32]:
        """Return one vector for each text: the mean of its token states, as in sentence-transformers.

        Args:
            texts: The texts, of any length.
            task: The label of the progress bar.
        """
        vectors = np.zeros((len(texts), self.width), np.float32)
        with progress(task, len(texts)) as advance:
            for batch in by_length([len(text) for text in texts], 100_000):
                states = self.read(self.tokenize([texts[index] for index in batch]), framed=True)
                vectors[batch] = (
                    torch.stack([text_states.sum(0) / max(len(text_states), 1) for text_states in states]).cpu().numpy()
                )
                advance(len(batch))
        return vectors


def _call(run: Callable[[], Tensor], device_hint: Tensor) -> Tensor:
    """Call `run`. Gradient checkpointing restores the random state of the device that `device_hint` is on."""
    return run()
