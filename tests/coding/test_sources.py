"""A new source of evidence is one module, and a stored coder finds its features by name."""

import re
from pathlib import Path

import numpy as np
import pytest

from crossward import Coder, CrosswardError, Settings, train
from crossward.coding.ranking.features import FeatureExtractor
from crossward.coding.ranking.format_1 import FORMAT_1_FEATURES
from crossward.coding.scored_codes import WeightedSpan
from crossward.coding.sources import registry
from crossward.coding.sources.base import EvidenceSource, SourceMatches
from crossward.coding.text.spans import SpanArray
from crossward.tasks.datasets.synthetic import generated_notes

RELEASED = Path(__file__).parents[1] / "stored" / "format-1" / "models" / "coder"
TEXTS = [note["text"] for note in generated_notes(10, seed=2)]


class DrugSource(EvidenceSource):
    """Suggests the disease that a drug treats."""

    name = "drug"

    def __init__(self, builtin, drugs=None):
        super().__init__(builtin)
        self.drugs = drugs or {"penicillamine": "E83.01"}

    def find(self, given):
        found = self._mentions(given.terms.texts)
        codes = [self.drugs[match[0]] for _, match in found]
        spans = SpanArray.of([[WeightedSpan(*match.span(), 1.0)] for _, match in found])
        features = {"log_confirmed": np.log1p([self.counted(given.counts, "confirmed", code) for code in codes])}
        return SourceMatches(np.array([note for note, _ in found], int), codes, spans, np.ones(len(found)), features)

    def count(self, terms, labels):
        codes = [(note, self.drugs[match[0]]) for note, match in self._mentions(terms.texts)]
        return [(note, "confirmed", code) for note, code in codes if code in labels[note]]

    def save(self, folder):
        folder.write_json("drug-list", self.drugs)

    @classmethod
    def load(cls, folder, builtin):
        return cls(builtin, folder.json("drug-list"))

    def _mentions(self, texts):
        return [(note, match) for note, text in enumerate(texts) for match in re.finditer("|".join(self.drugs), text)]


@pytest.fixture
def with_drugs(monkeypatch):
    monkeypatch.setattr(registry, "SOURCES", [DrugSource, *registry.SOURCES])


@pytest.fixture(scope="module")
def drug_model(small_system, tmp_path_factory):
    notes, path = list(generated_notes(90, seed=1)), tmp_path_factory.mktemp("sources") / "model"
    for note in notes[::3]:
        note["text"] += "\nTakes penicillamine."
        note["codes"] += ";E83.01"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "SOURCES", [DrugSource, *registry.SOURCES])
        train(notes, path, Settings(encoder="none"), code_system=small_system)
    return path


def test_a_new_source_is_trained_saved_and_loaded(drug_model, with_drugs):
    coder = Coder.load(drug_model)
    (code,) = coder.code("Still on penicillamine.")[0].codes
    assert (code.code, code.evidence[0].text) == ("E83.01", "penicillamine")
    assert {"drug.strength", "drug.log_confirmed", "drug.margin_overlap"} <= set(coder.model.scorer.feature_names)
    assert coder.model.sources[0].counted(coder.model.counts, "confirmed", "E83.01") == 30
    assert (drug_model / "drug-list.json").is_file()


def test_a_model_with_an_unknown_source_is_refused(drug_model):
    with pytest.raises(CrosswardError, match="source of evidence that this crossward lacks: drug"):
        Coder.load(drug_model)


def test_a_model_with_an_unknown_feature_is_refused(drug_model, with_drugs, monkeypatch):
    monkeypatch.setattr(DrugSource, "find", lambda *_: SourceMatches(np.zeros(0, int), [], SpanArray.of([]), []))
    with pytest.raises(CrosswardError, match=r"feature that this crossward lacks: drug\.log_confirmed"):
        Coder.load(drug_model)


def test_a_stored_coder_ignores_new_sources_and_added_or_reordered_features(request, monkeypatch):
    expected, extract = Coder.load(RELEASED).code(TEXTS, top=5), FeatureExtractor.extract

    def extract_reordered(*arguments):
        table = extract(*arguments)
        features = {"note.added": np.ones(len(table.codes)), **dict(reversed(table.features.items()))}
        table.features.clear()
        table.features.update(features)
        return table

    request.getfixturevalue("with_drugs")
    monkeypatch.setattr(FeatureExtractor, "extract", extract_reordered)
    coder = Coder.load(RELEASED)
    assert coder.model.scorer.feature_names == FORMAT_1_FEATURES
    assert coder.code(TEXTS, top=5) == expected
