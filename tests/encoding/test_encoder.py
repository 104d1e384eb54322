import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoConfig, AutoModel

from crossward import CrosswardError
from crossward.encoding.batching import by_length, packed, shuffled
from crossward.encoding.encoder import Encoder
from crossward.encoding.word_states import word_states, worded

TEXTS = ["known gout", "no pneumonia. " * 9, "asthma", "zorvath has anemia"]


@pytest.mark.parametrize("architecture", ["bert", "roberta", "xlm-roberta", "distilbert", "mpnet"])
def test_batched_states_are_those_of_transformers_on_each_text_alone(tiny_encoder, tmp_path, monkeypatch, architecture):
    monkeypatch.setattr("crossward.encoding.devices.has_bfloat16", lambda device: False)
    folder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    sizes = {"vocab_size": 400, "hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "pad_token_id": 0}
    AutoModel.from_config(AutoConfig.for_model(architecture, **sizes)).save_pretrained(folder)
    encoder = Encoder.load(folder, "cpu")
    for text, states in zip(TEXTS, encoder.read(encoder.tokenize(TEXTS), framed=True), strict=True):
        alone = encoder.model(torch.tensor([encoder.tokenizer(text)["input_ids"]])).last_hidden_state[0]
        assert torch.allclose(states, alone, atol=1e-4)


def test_every_word_of_a_long_text_gets_a_state(tiny_encoder):
    encoder = Encoder.load(tiny_encoder)
    texts = worded(encoder, ["zorvath " * 2000 + "肺炎 gout", "", "..."])
    states = word_states(encoder, texts)
    assert [len(each) for each in states] == [2003, 0, 0]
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
        (packed(lengths, 40), lambda batch: sizes[batch].sum()),
    ):
        assert sorted(place for batch in batches for place in batch) == list(range(len(lengths)))
        assert all(cost(batch) <= 40 for batch in batches)
