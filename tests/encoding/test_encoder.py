import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoConfig, AutoModel

from crossward import CrosswardError
from crossward.encoding.batching import by_length, packed, shuffled
from crossward.encoding.dropout import dropout
from crossward.encoding.encoder import Encoder
from crossward.encoding.word_states import WordRules, align_words, word_states

TEXTS = ["known gout", "no pneumonia. " * 9, "asthma", "zorvath has anemia", "gout " * 70]


@pytest.mark.parametrize("architecture", ["bert", "roberta", "xlm-roberta", "distilbert", "mpnet"])
def test_batched_states_are_those_of_transformers_on_each_text_alone(tiny_encoder, tmp_path, monkeypatch, architecture):
    monkeypatch.setattr("crossward.encoding.devices.has_bfloat16", lambda device: False)
    folder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    sizes = {"vocab_size": 400, "hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "pad_token_id": 0}
    AutoModel.from_config(AutoConfig.for_model(architecture, **sizes)).save_pretrained(folder)
    encoder, plain = Encoder.load(folder, "cpu"), AutoModel.from_pretrained(folder)
    for text, states in zip(TEXTS, encoder.read(encoder.tokenize(TEXTS), framed=True), strict=True):
        alone = plain(torch.tensor([encoder.tokenizer(text)["input_ids"]])).last_hidden_state[0]
        assert torch.allclose(states, alone, atol=1e-4)


def test_every_word_of_a_long_text_gets_a_state(tiny_encoder):
    encoder = Encoder.load(tiny_encoder)
    texts = align_words(encoder, ["zorvath " * 2000 + "肺炎 gout", "", "..."], WordRules())
    states = word_states(encoder, texts)
    assert [len(text_states) for text_states in states] == [2003, 0, 0]
    assert states[0].abs().sum(1).min() > 0


@pytest.mark.parametrize(
    ("name", "device", "cause"), [("no/such-model", None, "could not be fetched"), (".", "warp", "no device")]
)
def test_an_encoder_or_device_that_is_not_there_is_named(name, device, cause):
    with pytest.raises(CrosswardError, match=cause):
        Encoder.load(name, device)


@given(st.lists(st.integers(0, 30)))
def test_batches_hold_everything_once_and_keep_to_their_budget(lengths):
    sizes = np.array(lengths)
    for batches, cost in (
        (by_length(lengths, 40), lambda batch: len(batch) * sizes[batch].max()),
        (shuffled(lengths, 40, 5, seed=0), lambda batch: sizes[batch].sum()),
        ([row.indices for row in packed(lengths, lambda length: 40)], lambda batch: sizes[batch].sum()),
    ):
        assert sorted(place for batch in batches for place in batch) == list(range(len(lengths)))
        assert all(cost(batch) <= 40 for batch in batches)


def gradients(encoder, texts, seed=0):
    torch.manual_seed(seed)
    encoder.zero_grad()
    encoder.states(encoder.tokenize(texts))[:, 0].square().sum().backward()
    return torch.cat([weight.grad.ravel() for weight in encoder.parameters() if weight.requires_grad])


def test_packed_gradients_are_those_of_transformers_on_each_text_alone(tiny_encoder, monkeypatch):
    monkeypatch.setattr("crossward.encoding.devices.has_bfloat16", lambda device: False)
    encoder, plain = Encoder.load(tiny_encoder, "cpu"), AutoModel.from_pretrained(tiny_encoder)
    encoder.unfreeze(word_embeddings=True)
    for text in TEXTS:
        plain(torch.tensor([encoder.tokenizer(text)["input_ids"]]))[0][0, 1:-1, 0].square().sum().backward()
    expected = torch.cat([weight.grad.ravel() for weight in plain.parameters() if weight.grad is not None])
    assert torch.allclose(gradients(encoder, TEXTS), expected, rtol=1e-3, atol=1e-2)


def test_a_long_note_that_is_computed_twice_to_save_memory_gets_the_same_gradients(tiny_encoder, monkeypatch):
    encoder = Encoder.load(tiny_encoder, "cpu")
    encoder.unfreeze()
    encoder.train()
    recomputed = gradients(encoder, ["known gout " * 5000])
    monkeypatch.setattr("crossward.encoding.encoder._PASSES_BEFORE_CHECKPOINTING", 100)
    assert torch.equal(recomputed, gradients(encoder, ["known gout " * 5000]))


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_drops_its_share_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropped = dropout(torch.ones(333, 301), rate)
    assert float((dropped == 0).float().mean()) == pytest.approx(rate, abs=0.005)
    assert float(dropped.mean()) == pytest.approx(1, abs=0.01)


def test_stop_words_and_numbers_get_no_state_and_each_clause_is_a_window(tiny_encoder):
    encoder = Encoder.load(tiny_encoder)
    text = "Pain in the chest, fever of 39.5 and gout"
    (aligned,) = align_words(encoder, [text], WordRules(["in", "the", "of"], ["and"]))
    assert [text[start:end] for start, end in aligned.offsets] == ["Pain", "chest", "fever", "gout"]
    starts = aligned.tokens.offsets[aligned.tokens.cuts[:-1], 0]
    assert [text[start:].split()[0] for start in starts] == ["Pain", "fever", "and"]
