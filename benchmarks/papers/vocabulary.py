"""A copy of an encoder whose vocabulary has only the word pieces that a corpus uses.

Four fifths of the multilingual MiniLM's weights are word embeddings. A row that no text uses gets no gradient, and
without weight decay it never changes. So the copy trains as the original does, in less time and with smaller files.
"""

import json
import string

import numpy as np
import torch
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast

from crossward.encoding.encoder import Encoder
from crossward.files import replacing

SPECIAL_TOKENS = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")


def trimmed_encoder(name, texts, folder):
    """Return the folder of the trimmed copy, or `name` itself if the encoder has no Unigram vocabulary."""
    if folder.exists():
        return str(folder)
    encoder = Encoder.load(name, "cpu")
    layout = json.loads(encoder.tokenizer.backend_tokenizer.to_str())
    if layout["model"]["type"] != "Unigram":
        return name
    texts = [*texts, string.printable]
    original = [tokens.ids for tokens in encoder.tokenize(texts)]
    used = np.union1d(np.concatenate(original), encoder.tokenizer.all_special_ids)
    layout["model"]["vocab"] = [layout["model"]["vocab"][piece] for piece in used]
    for token in layout["added_tokens"]:
        token["id"] = int(used.searchsorted(token["id"]))
    special = {token: getattr(encoder.tokenizer, token) for token in SPECIAL_TOKENS}
    encoder.tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(json.dumps(layout)), **special)
    rows = encoder.model.get_input_embeddings().weight[used]
    encoder.model.set_input_embeddings(torch.nn.Embedding.from_pretrained(rows))
    encoder.model.config.vocab_size = len(used)
    with replacing(folder) as draft:
        encoder.save(draft)
        trimmed = Encoder.load(draft, "cpu").tokenize(texts)
        if not all(np.array_equal(used[new.ids], old) for new, old in zip(trimmed, original, strict=True)):
            raise ValueError("The trimmed vocabulary splits a text differently.")
    return str(folder)
