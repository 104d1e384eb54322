"""A Hugging Face encoder and its tokenizer: text in, one state a token out."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from crossward.encoding.batching import by_length, packed
from crossward.encoding.devices import fast_precision, pick_device
from crossward.errors import CrosswardError
from crossward.progress import progress

_TOKENS_AT_ONCE = {"cpu": 2048}
_TOKENS_AT_ONCE_ON_A_GPU = 32_768
_PACKABLE = ("bert", "roberta", "xlm-roberta")  # these take a mask for each pair of tokens, and positions as given
_ROUND = 32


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
        rows = [[*self._opening, *window.tolist(), *self._closing] for window in windows]
        lengths = [len(row) for row in rows]
        budget = _TOKENS_AT_ONCE.get(self.device.type, _TOKENS_AT_ONCE_ON_A_GPU)
        if self.model.config.model_type in _PACKABLE:
            width = min(_whole(max(lengths, default=1), _ROUND), self._positions)
            lines = packed(lengths, width)
            step = max(budget // width, 1)
            batches = [lines[start : start + step] for start in range(0, len(lines), step)]
        else:
            batches = [[[place] for place in batch] for batch in by_length(lengths, budget)]
        states: dict[int, Tensor] = {}
        for batch in batches:
            places = [place for line in batch for place in line]
            flat = self._states([[rows[place] for place in line] for line in batch])
            states.update(zip(places, flat.split([lengths[place] for place in places]), strict=True))
        skip = (0, 0) if framed else (len(self._opening), len(self._closing))
        return [states[place][skip[0] : len(row) - skip[1]] for place, row in enumerate(rows)]

    def _states(self, lines: list[list[list[int]]]) -> Tensor:
        """The states of all the tokens, end to end. The windows that share a line see only themselves."""
        # Few distinct shapes, since a CPU compiles and keeps a kernel for each.
        width = min(_whole(max(sum(map(len, line)) for line in lines), _ROUND), self._positions)
        grid = np.zeros((3, len(lines), width), np.int64)
        grid[0] = self.tokenizer.pad_token_id or 0
        for row, line in enumerate(lines):
            start = 0
            for number, window in enumerate(line, 1):
                grid[:, row, start : start + len(window)] = window, range(len(window)), [number] * len(window)
                start += len(window)
        ids, positions, owner = torch.tensor(grid, device=self.device)
        given = {"attention_mask": owner > 0}
        if self.model.config.model_type in _PACKABLE:
            apart = (owner[:, :, None] != owner[:, None, :])[:, None]
            given = {"attention_mask": apart * -1e4, "position_ids": positions + self._first_position}
        with fast_precision(self.device):
            return torch.as_tensor(self.model(input_ids=ids, **given).last_hidden_state[owner > 0].float())

    def read(self, texts: Sequence[Tokens], *, framed: bool = False) -> list[Tensor]:
        """The states of each text's tokens, its windows end to end."""
        states = iter(self([window for tokens in texts for window in tokens.windows()], framed=framed))
        nothing = torch.zeros(0, self.width, device=self.device)
        return [torch.cat([nothing, *(next(states) for _ in tokens.cuts[1:])]) for tokens in texts]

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


def _whole(length: int, multiple: int) -> int:
    return -(-length // multiple) * multiple
