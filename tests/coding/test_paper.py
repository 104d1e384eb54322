import pytest
import torch

from crossward import Settings, train
from crossward.coding.paper.network import PaperNetwork
from crossward.coding.paper.preprocessing import Preprocessing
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
