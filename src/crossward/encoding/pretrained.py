"""Loading a Hugging Face model and its tokenizer as their authors meant them to be used."""

from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoModel, AutoTokenizer
from transformers.models.auto.tokenization_auto import get_tokenizer_config

from crossward.errors import CrosswardError
from crossward.progress import counted

_MIN_CASED_SHARE = 0.02  # Capitals are in 29% of bert-base-cased's tokens, and in none of bert-base-uncased's.


def load_pretrained(source: str | Path) -> tuple[Any, Any]:
    """Return the model, in float32, and the tokenizer of a folder or of a name on the Hugging Face hub."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = _load_tokenizer(source)
        model, loading = AutoModel.from_pretrained(
            source, trust_remote_code=False, dtype=torch.float32, ignore_mismatched_sizes=True, output_loading_info=True
        )
    except Exception as error:  # the hub, its HTTP client and each architecture raise their own
        is_local = Path(source).exists()
        problem = "is not a whole Hugging Face model" if is_local else "is not a folder, and could not be fetched"
        raise CrosswardError(
            f"The encoder {source} {problem} ({type(error).__name__}).\n"
            "Check the name and the connection, give a folder that holds the model, or use --encoder none."
        ) from None
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise CrosswardError(f"The encoder {source} lacks a tokenizer that gives offsets. Add its tokenizer.json.")
    if model.config.is_encoder_decoder:
        raise CrosswardError(f"{source} is an encoder-decoder. Give an encoder, such as a BERT.")
    _refuse_random_weights(source, loading)
    return model, tokenizer


def _load_tokenizer(source: str | Path) -> Any:
    """Load a tokenizer. If its settings do not say whether to lower-case, its vocabulary decides.

    Transformers lower-cases by default, and cased SciBERT, BioBERT and Bio_ClinicalBERT ship no settings. A model that
    crossward saved always has the setting, so it keeps the case that it was trained with.
    """
    tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    lowers_by_default = getattr(tokenizer, "do_lower_case", False) and "do_lower_case" not in get_tokenizer_config(
        source
    )
    if lowers_by_default and _has_cased_vocabulary(tokenizer):
        return AutoTokenizer.from_pretrained(source, trust_remote_code=False, do_lower_case=False)
    return tokenizer


def _has_cased_vocabulary(tokenizer: Any) -> bool:
    pieces = [piece for piece in tokenizer.get_vocab() if not piece.startswith(("[", "<"))]  # not [CLS] or <S>
    return sum(piece != piece.lower() for piece in pieces) > _MIN_CASED_SHARE * len(pieces)


def _refuse_random_weights(source: str | Path, loading: dict[str, Any]) -> None:
    """Raise an error if transformers had to initialize any weight at random, except the pooler, which is unused."""
    not_loaded = {*loading["missing_keys"], *(name for name, *_ in loading["mismatched_keys"])}
    if names := sorted(name for name in not_loaded if "pooler" not in name):
        raise CrosswardError(
            f"The weights of the encoder {source} do not match its config.json: {counted(len(names), 'tensor')} would "
            f"be random, such as {names[0]}.\n"
            "Download the model again, or save it with `save_pretrained` from the class that trained it."
        )
