import pytest
import torch

from crossward import Settings, train
from crossward.coding.paper.network import PaperNetwork
from crossward.coding.paper.preprocessing import Preprocessing
from crossward.coding.paper.training import new_network
from crossward.encoding.encoder import Encoder
from crossward.tasks.datasets.synthetic import generated_notes


@pytest.mark.parametrize(
    ("kept", "result"),
    [
        ((True, True), "htn, 肺炎 i"),
        ((False, True), "htn  肺炎 i"),
        ((True, False), "htn,    i"),
        ((False, False), "htn     i"),
    ],
)
def test_preprocessing_keeps_every_offset(kept, result):
    assert Preprocessing(*kept)("HTN,\n肺炎\tİ") == result


@pytest.mark.parametrize("codes_at_once", [3, 100])
def test_label_attention_is_the_papers_with_a_context_vector_for_each_code(tiny_encoder, monkeypatch, codes_at_once):
    monkeypatch.setattr("crossward.encoding.devices.has_bfloat16", lambda device: False)
    monkeypatch.setattr("crossward.coding.paper.network.codes_at_once", lambda words, device: codes_at_once)
    network = PaperNetwork(Encoder.load(tiny_encoder, "cpu"), 7, label_attention=True)
    notes, output = [torch.randn(length, 32) for length in (11, 300, 2, 40)], network.head["output"]
    for words, logits in zip(map(torch.tanh, notes), network.logits(notes), strict=True):
        contexts = torch.softmax(network.head["queries"](words), dim=0).T @ words
        assert torch.allclose(logits, (contexts * output.weight).sum(1) + output.bias, atol=1e-5)


def test_external_causes_and_truncated_notes_are_counted(tiny_encoder, small_system, tmp_path):
    notes = [*generated_notes(19, seed=1), {"text": "Fell. " * 300, "codes": "W19.XXXA;I10"}]
    facts = train(
        notes, tmp_path / "model", Settings("paper", str(tiny_encoder), epochs=1), code_system=small_system
    ).facts
    assert (facts["truncated_notes"], facts["external_cause_labels_left_out"], facts["threshold"]) == (1, 1, 0.5)


@pytest.mark.parametrize("label_attention", [False, True])
def test_an_untrained_network_starts_each_code_at_its_base_rate(tiny_encoder, label_attention):
    settings = Settings("paper", label_attention=label_attention)
    network = new_network(Encoder.load(tiny_encoder), {"M10.9": 2, "I10": 499}, 999, settings)
    assert network.head["output"].bias.sigmoid().tolist() == pytest.approx([499.5 / 1000, 2.5 / 1000])


@pytest.mark.parametrize("size_of_states", [0.2, 1])
def test_untrained_logits_have_unit_variance_whatever_the_size_of_the_encoders_states(tiny_encoder, size_of_states):
    encoder = Encoder.load(tiny_encoder)
    encoder.model.encoder.layer[-1].output.LayerNorm.weight.mul_(size_of_states)
    counts = {f"A{number}": 1 for number in range(2000)}
    network = new_network(encoder, counts, 100, Settings("paper", label_attention=False))
    assert network([encoder.tokenize(["known gout"])[0].ids]).std().item() == pytest.approx(1, abs=0.1)
