"""A Hugging Face encoder and its tokenizer: text in, one state a token out."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import AutoModel, AutoTokenizer

from crossward.encoding.batching import by_length, rounded_up
from crossward.encoding.devices import fast_precision, pick_device
from crossward.encoding.dropout import replace_dropout
from crossward.encoding.packing import ATTENTION, PACKABLE, chunks, packed_states
from crossward.encoding.untuned import Untuned
from crossward.errors import CrosswardError
from crossward.progress import progress

_TOKENS_AT_ONCE = {"cpu": 2048}
_TOKENS_AT_ONCE_ON_A_GPU = 16_384
_RUNS_KEPT = 3  # later runs are computed again for the backward pass, so that a note of any length fits in memory
_NO_OFFSETS = np.zeros((0, 2), np.int32)


@dataclass(frozen=True, slots=True)
class Tokens:
    """A text's token ids, their (start, end) offsets, and the windows in which the encoder is to read them."""

    ids: NDArray[np.int32]
    offsets: NDArray[np.int32]
    cuts: Sequence[int]
    """Where each window begins, then where the last one ends."""

    def __len__(self) -> int:
        return len(self.ids)

    def windows(self) -> list[NDArray[np.int32]]:
        return [self.ids[start:end] for start, end in zip(self.cuts, self.cuts[1:], strict=False)]


class Encoder(nn.Module):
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
        """The most tokens of text in one window."""

    @staticmethod
    def load(source: str | Path, device: str | None = None, *, name: str | None = None) -> "Encoder":
        """From a folder or by its Hugging Face name. Code that comes with a model is never run."""
        where = pick_device(device)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            model = AutoModel.from_pretrained(source, trust_remote_code=False, dtype=torch.float32)
        except Exception as error:  # the hub, its HTTP client and each architecture raise their own
            found = (
                "is not a whole Hugging Face model"
                if Path(source).exists()
                else "is no folder, and could not be fetched"
            )
            raise CrosswardError(
                f"The encoder {source} {found} ({type(error).__name__}).\n"
                "Check the name and the connection, give a folder that holds the model, or use --encoder none."
            ) from None
        if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
            raise CrosswardError(f"The encoder {source} lacks a tokenizer that gives offsets. Add its tokenizer.json.")
        if model.config.is_encoder_decoder:
            raise CrosswardError(f"{source} is an encoder-decoder. Give an encoder, such as a BERT.")
        name = name or (Path(source).resolve().name if Path(source).exists() else str(source))
        return Encoder(name, model, tokenizer).to(where).eval().requires_grad_(False)

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        if self._untuned:
            self._untuned.save(folder)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def size(self) -> int:
        """The weights that every token passes through: all but the table of word embeddings."""
        return int(sum(map(Tensor.numel, self.parameters())) - self.model.get_input_embeddings().weight.numel())

    def fingerprint(self) -> str:
        """Of the weights as they are now, whatever the encoder is called. A pooler may be random, and is unused."""
        digest = hashlib.sha256()
        for name, weights in sorted(self.model.named_parameters()):
            if "pooler" not in name:
                digest.update(weights.detach().cpu().numpy().data)
        return digest.hexdigest()[:24]

    def unfreeze(self, *, word_embeddings: bool = False) -> None:
        """Let training change the weights. The changed rows of the word table would show which words were seen."""
        for name, weights in self.model.named_parameters():
            weights.requires_grad_("pooler" not in name)
        self.model.get_input_embeddings().requires_grad_(word_embeddings)
        self._untuned = self._untuned or Untuned(self.model)

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        """Every token of each text, in as few windows as hold them."""
        backend = self.tokenizer.backend_tokenizer
        backend.no_truncation()
        backend.no_padding()
        return [
            Tokens(
                np.array(each.ids, np.int32),
                np.array(each.offsets, np.int32).reshape(-1, 2),
                [*range(0, len(each), self.capacity), len(each)],
            )
            for each in backend.encode_batch(list(texts), add_special_tokens=False)
        ]

    def forward(self, windows: Sequence[NDArray[np.int32]], *, framed: bool = False) -> list[Tensor]:
        """The states of each window's tokens: with `framed`, those of [CLS] and [SEP] as well."""
        return self.read([Tokens(ids, _NO_OFFSETS, (0, len(ids))) for ids in windows], framed=framed)

    def read(self, texts: Sequence[Tokens], *, framed: bool = False) -> list[Tensor]:
        """The states of each text's tokens, its windows end to end."""
        frame = framed * (len(self._opening) + len(self._closing))
        sizes = [len(tokens) + frame * (len(tokens.cuts) - 1) for tokens in texts]
        return list(self.states(texts, framed=framed).split(sizes)) if texts else []

    def states(self, texts: Sequence[Tokens], *, framed: bool = False) -> Tensor:
        """The same, with the texts end to end too."""
        rows = [np.concatenate([self._opening, each, self._closing]) for tokens in texts for each in tokens.windows()]
        if not rows:
            return torch.zeros(0, self.width, device=self.device)
        parts, starts, start = [], {}, 0
        for number, (places, run) in enumerate(self._runs(rows)):
            recomputed = number >= _RUNS_KEPT and torch.is_grad_enabled() and self.training
            with fast_precision(self.device):
                # From a tensor among its arguments, a checkpoint learns which device's random state to replay.
                parts.append(checkpoint(_call, run, parts[0], use_reentrant=False) if recomputed else run())
            for place in places:
                starts[place], start = start, start + len(rows[place])
        first, last = (0, 0) if framed else (len(self._opening), len(self._closing))
        order = np.concatenate([starts[place] + np.arange(first, len(row) - last) for place, row in enumerate(rows)])
        return torch.cat(parts).float().index_select(0, torch.tensor(order, device=self.device))

    def _runs(self, rows: list[NDArray[np.int32]]) -> Iterator[tuple[list[int], Callable[[], Tensor]]]:
        """The passes through the model: which rows each reads, and a call that gives their states end to end."""
        lengths, budget = [len(row) for row in rows], _TOKENS_AT_ONCE.get(self.device.type, _TOKENS_AT_ONCE_ON_A_GPU)
        if self.model.config.model_type in PACKABLE:
            for lines in chunks(lengths, budget, self.device):
                places = [place for line in lines for place in line.places]
                yield places, partial(packed_states, self.model, rows, lines, self._first_position)
        else:
            for places in by_length(lengths, budget):
                yield places, partial(self._padded_states, [rows[place] for place in places])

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
        """One vector a text: the mean of its states, as sentence-transformers pools them."""
        vectors = np.zeros((len(texts), self.width), np.float32)
        with progress(task, len(texts)) as advance:
            for batch in by_length([len(text) for text in texts], 100_000):
                states = self.read(self.tokenize([texts[place] for place in batch]), framed=True)
                vectors[batch] = torch.stack([each.sum(0) / max(len(each), 1) for each in states]).cpu().numpy()
                advance(len(batch))
        return vectors


def _call(run: Callable[[], Tensor], on_its_device: Tensor) -> Tensor:
    return run()
