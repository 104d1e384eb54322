"""Format-1 models give the predictions that release 0.1.0 gave."""

import json
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pytest

from crossward import Classifier, Coder


@pytest.fixture(autouse=True)
def float32(monkeypatch):
    """The expected outputs are from a processor without bfloat16, which moves a probability's fourth digit."""
    monkeypatch.setattr("crossward.encoding.devices.has_bfloat16", lambda device: False)


def assert_matches(found, expected):
    """Every expected field is there with its value. Numbers may differ in their last rounded digit."""
    if isinstance(expected, dict):
        for field, value in expected.items():
            if field == "weight":
                assert found[field] == pytest.approx(value, abs=0.011)
            else:
                assert_matches(found[field], value)
    elif isinstance(expected, list):
        for found_item, expected_item in zip(found, expected, strict=True):
            assert_matches(found_item, expected_item)
    else:
        assert found == (pytest.approx(expected, abs=2e-4) if isinstance(expected, float) else expected)


@pytest.mark.parametrize("model", ["coder", "coder-adapted", "coder-encoder", "coder-paper"])
def test_a_coder_gives_the_stored_codes_probabilities_and_evidence(model):
    expected = [json.loads(line) for line in Path(f"expected/{model}.jsonl").read_text().splitlines()]
    coded = Coder.load(f"models/{model}").code(pd.read_csv("test.csv"), top=5)
    assert_matches([asdict(note) for note in coded], expected)


@pytest.mark.parametrize("model", ["assertion", "assertion-encoder"])
def test_an_assertion_model_gives_the_stored_labels_and_probabilities(model):
    Classifier.load(f"models/{model}").classify(Path("test-mentions.csv")).to_csv("found.csv", index=False)
    expected = pd.read_csv(f"expected/{model}.csv")
    pd.testing.assert_frame_equal(pd.read_csv("found.csv")[expected.columns], expected, atol=2e-4)
