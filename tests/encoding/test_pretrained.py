import json
import shutil
import threading

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModel, BertForMaskedLM, modeling_utils

from crossward import CrosswardError
from crossward.encoding.encoder import Encoder

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
CASED, UNCASED = ["a", "all", "ALL", "Sjögren", "sjogren"], ["a", "all", "sjogren"]


@pytest.fixture
def folder(tiny_encoder, tmp_path):
    return shutil.copytree(tiny_encoder, tmp_path / "encoder")


def with_vocabulary(folder, pieces, settings=None):
    """Leave the folder as SciBERT's is: a vocab.txt, and no tokenizer settings unless some are given."""
    for file in folder.glob("tokenizer*"):
        file.unlink()
    (folder / "vocab.txt").write_text("\n".join([*SPECIAL, *pieces]), "utf-8")
    if settings:
        (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder


def pieces_of(encoder):
    return encoder.tokenizer.convert_ids_to_tokens(encoder.tokenize(["ALL Sjögren"])[0].ids.tolist())


@pytest.mark.parametrize(
    ("vocabulary", "settings", "expected"),
    [
        (CASED, None, ["ALL", "Sjögren"]),
        (CASED, {"model_max_length": 512}, ["ALL", "Sjögren"]),
        (CASED, {"do_lower_case": True}, ["all", "sjogren"]),  # as in a model that release 0.1.0 trained on SciBERT
        (UNCASED, None, ["all", "sjogren"]),
    ],
)
def test_case_follows_the_settings_or_else_the_vocabulary_and_is_saved(
    folder, tmp_path, vocabulary, settings, expected
):
    encoder = Encoder.load(with_vocabulary(folder, vocabulary, settings))
    encoder.save(tmp_path / "saved")
    assert pieces_of(encoder) == pieces_of(Encoder.load(tmp_path / "saved")) == expected
    assert encoder.cased == ("ALL" in expected)


@pytest.mark.parametrize(
    ("damage", "example"),
    [
        (lambda weights: {f"module.{name}": weights[name] for name in weights}, "21 tensors would be random"),
        (lambda weights: {name: weights[name] for name in weights if "key.weight" not in name}, "key.weight"),
        (lambda weights: weights | {"embeddings.word_embeddings.weight": torch.ones(9, 32)}, "word_embeddings"),
    ],
    ids=["renamed", "missing", "another shape"],
)
def test_weights_that_do_not_match_the_architecture_are_refused(folder, damage, example):
    weights = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    save_file(damage(weights), folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(CrosswardError, match=f"do not match its config.json.*{example}"):
        Encoder.load(folder)


def test_a_checkpoint_with_another_head_and_no_pooler_loads(tiny_encoder, folder):
    BertForMaskedLM.from_pretrained(tiny_encoder).save_pretrained(folder)
    assert Encoder.load(folder).fingerprint() == Encoder.load(tiny_encoder).fingerprint()


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@pytest.mark.parametrize("architecture", ["bert", "deberta", "deberta-v2", "distilbert", "electra", "mpnet"])
def test_an_encoder_gives_the_same_states_and_trains_on_hardware_with_bfloat16(folder, monkeypatch, architecture):
    sizes = {"vocab_size": 400, "hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "pad_token_id": 0}
    AutoModel.from_config(AutoConfig.for_model(architecture, intermediate_size=64, **sizes)).save_pretrained(folder)
    encoder, states = Encoder.load(folder, "cpu"), {}
    encoder.unfreeze()
    for supported in (False, True):
        monkeypatch.setattr("crossward.encoding.devices.has_bfloat16", lambda device, answer=supported: answer)
        states[supported] = encoder.states(encoder.tokenize(["known gout", "no pneumonia or asthma"]))
    states[True][:, 0].sum().backward()
    assert torch.allclose(states[True], states[False], atol=0.05)
    assert all(weight.grad.isfinite().all() for weight in encoder.parameters() if weight.grad is not None)


def test_a_hub_model_with_only_a_bin_file_asks_no_service_to_convert_it(tiny_encoder, tmp_path, monkeypatch):
    """The model is in a cache of the test's own. Transformers is told that it is online, and its requests are mocks."""
    repository, commit = tmp_path / "models--lab--old", "0" * 40
    snapshot = shutil.copytree(tiny_encoder, repository / "snapshots" / commit, ignore=shutil.ignore_patterns("model*"))
    torch.save(load_file(tiny_encoder / "model.safetensors"), snapshot / "pytorch_model.bin")
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    conversions = []
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(modeling_utils, "is_offline_mode", lambda: False)
    monkeypatch.setattr(modeling_utils, "has_file", lambda *args, **options: False)
    monkeypatch.setattr(modeling_utils, "auto_conversion", lambda name, **options: conversions.append(name))

    def load():
        Encoder.load("lab/old")
        for thread in threading.enumerate():
            if "conversion" in thread.name:
                thread.join()

    load()
    assert conversions == []
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION")
    load()
    assert conversions == ["lab/old"], "this test no longer reaches the request that it guards against"
