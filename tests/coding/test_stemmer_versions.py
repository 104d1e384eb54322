"""PyStemmer 2.2 stems "emergency" as "emerg", and 3 as "emergenc". Nothing stored may depend on which is installed."""

from collections import Counter

import pytest

from crossward import CodeSystem
from crossward.assertion.cues.context import Cues
from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.sources import phrase_stems
from crossward.coding.sources.counts import Counts
from crossward.coding.terms import index
from crossward.coding.text.normalization import Normalizer, stem
from crossward.models.folder import ModelFolder


def counts_of(phrase):
    return Counts(9, Counter({"I16.1": 5}), phrases={phrase: (6, {"I16.1": 5})})


def test_each_version_of_the_stemmer_has_its_own_term_cache(small_system, tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSWARD_CACHE", str(tmp_path))
    for version in ("2.2.0", "3.1.0", "3.1.0"):
        monkeypatch.setattr(index, "stemmer_version", lambda version=version: version)
        index.TermIndex.of(small_system, Normalizer.shipped())
    assert len(list(tmp_path.rglob("terms-*"))) == 2


def test_stored_phrases_take_the_installed_stemmers_stems(tmp_path, monkeypatch):
    old = counts_of(f"emerg {stem('hypertensive')}")
    with monkeypatch.context() as patch, ModelFolder.create(tmp_path / "model", {}) as folder:
        patch.setattr(phrase_stems, "stem", lambda word: "emerg" if word == "emergency" else stem(word))
        phrase_stems.save_stems(folder, old, BuiltinCoder.shipped(CodeSystem.builtin(), Cues.load()))
    loaded = phrase_stems.with_current_stems(old, ModelFolder.open(tmp_path / "model"))
    assert loaded.phrases[f"{stem('emergency')} {stem('hypertensive')}"] == (6, {"I16.1": 5})


@pytest.mark.parametrize(("version", "warnings"), [("3.1.0", 0), ("2.2.0", 1)])
def test_a_released_model_warns_under_another_stemmer(tmp_path, monkeypatch, version, warnings):
    logged = []
    monkeypatch.setattr(phrase_stems, "stemmer_version", lambda: version)
    monkeypatch.setattr(phrase_stems.log, "warning", lambda *arguments: logged.append(arguments))
    counts = counts_of("gout")
    assert phrase_stems.with_current_stems(counts, ModelFolder(tmp_path, {"files": {}})) == counts
    assert len(logged) == warnings
