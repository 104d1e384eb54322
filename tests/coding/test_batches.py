"""Candidates are found by array operations over a batch. These tests compare each step with a plain loop."""

import gc
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz import fuzz

from crossward import Coder, CodeSystem, Settings, train
from crossward.assertion.cues.context import Cues
from crossward.caches import collector_paused
from crossward.coding.ranking.margin_features import margin_features
from crossward.coding.results import CareSetting
from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.scored_codes import WeightedSpan
from crossward.coding.sources import phrase_mining as phrases
from crossward.coding.sources.term_matches import TermMatches
from crossward.coding.terms.matcher import find_terms
from crossward.coding.terms.vocabulary import spelling_key
from crossward.coding.text.document import AttentionScore
from crossward.coding.text.spans import SpanArray
from crossward.tasks.datasets.synthetic import WRITTEN_NOTES, generated_notes

NOTES = list(generated_notes(120, seed=1))
TEXTS = ["", *WRITTEN_NOTES.values(), "No", "gout", "...", *(note["text"] for note in generated_notes(12, seed=2))]


@pytest.fixture(scope="module")
def model(small_system, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "terms"
    train(NOTES, path, Settings(encoder="none"), code_system=small_system)
    return Coder.load(path).model


def extracted(model, texts, attention=None):
    return model.extractor.extract(TermMatches(texts, model.builtin), attention)


def test_a_notes_candidates_do_not_depend_on_the_notes_beside_it(model):
    together = extracted(model, TEXTS)
    evidence = together.spans.to_lists(len(together.codes))
    names = model.scorer.feature_names
    for text, rows in zip(TEXTS, together.terms.batch.split(together.note), strict=True):
        alone = extracted(model, [text])
        assert (alone.codes, alone.spans.to_lists(len(alone.codes))) == (together.codes[rows], evidence[rows])
        np.testing.assert_allclose(alone.matrix(names), together.matrix(names)[rows], atol=1e-6)


def test_no_notes_give_no_codes(model):
    assert model.predict([], CareSetting.INPATIENT) == model.builtin.predict([], CareSetting.INPATIENT) == []


@pytest.mark.parametrize(("top", "min_probability"), [(0, 0.3), (3, 0.3), (8, 1.0), (2, 0.0)])
def test_only_the_codes_that_are_wanted_are_returned(model, top, min_probability):
    table = extracted(model, TEXTS)
    probabilities = np.random.default_rng(0).random(len(table.codes))
    every, some = (
        table.scored_codes(probabilities, CareSetting.INPATIENT, *wanted) for wanted in ((), (top, min_probability))
    )
    for scored_codes, made in zip(every, some, strict=True):
        best = sorted(scored_codes, key=lambda each: -each.probability)[:top]
        assert made == [each for each in scored_codes if each.probability >= min_probability or each in best]


def test_attention_adds_a_candidate_with_its_neighbouring_words_as_one_span(model):
    text = "Itchy scaly plaques seen on both elbows"
    spans = [[6, 11], [33, 39], [12, 19], [0, 5]]
    attended = AttentionScore(logit=1.0, peak=0.5, label_peak=0.4, weights=[0.4, 0.2, 0.15, 0.05], spans=spans)
    table = extracted(model, ["gout", text], [lambda codes: {}, lambda codes: {"L40.9": attended}])
    assert (table.note[-1], table.codes[-1]) == (1, "L40.9")
    assert table.spans.to_lists(len(table.codes))[-1] == [(6, 19, pytest.approx(0.55)), (33, 39, pytest.approx(0.275))]


@given(st.lists(st.tuples(*[st.integers(0, most) for most in (1, 2, 12, 4, 3)]), max_size=12))
def test_a_candidate_is_compared_with_the_best_of_its_competitors(rows):
    note, category, start, length, score = np.array(sorted(rows), np.intp).reshape(-1, 5).T
    where = SpanArray.of([[WeightedSpan(at, at + size)] * bool(size) for at, size in zip(start, length, strict=True)])
    others = (note[:, None] == note) & ~np.eye(len(rows), dtype=bool)
    words = others & (np.maximum.outer(start, start) < np.minimum.outer(start + length, start + length))
    same_category = others & (category[:, None] == category)
    expected = [
        score - (competitors * score).max(1, initial=0) for competitors in (words, same_category, words & same_category)
    ]
    margins = margin_features(note, category, where, {"term": score.astype(np.float32)})
    np.testing.assert_array_equal(list(margins.values()), expected)


def test_looking_terms_up_by_pairs_of_words_misses_none():
    builtin = BuiltinCoder.shipped(CodeSystem.builtin(), Cues.load())
    index, size = builtin.index, len(builtin.index.idf)
    anchors = np.unique(index.pair_term.astype(np.int64) + (index.pairs // size << 32))
    by_anchor_alone = replace(index, pairs=(anchors >> 32) * (size + 1), pair_term=anchors.astype(np.int32))
    random, entries = np.random.default_rng(0), list(builtin.system.entries.values())[::300]
    batch = builtin.read([" ".join(random.permutation(each.description.split())[1:]) for each in entries])
    found, every = (
        find_terms(each, batch, index.vocabulary.fuzzy_lookup(batch.words)) for each in (index, by_anchor_alone)
    )
    assert (found["missing"] > 0).sum() > 50
    np.testing.assert_array_equal(found, every)


def test_an_unknown_spelling_stands_for_the_word_most_like_it(model):
    vocabulary = model.builtin.index.vocabulary
    words = model.builtin.read(["psoriasis appendicitys hyperlipidemya hyperlipdemia zzzzzz"]).words
    readings = [
        [(vocabulary.stems[at], similarity) for at, similarity in each] for each in vocabulary.fuzzy_lookup(words)
    ]
    slip = 0.95 * fuzz.ratio(spelling_key("hyperlipdemia"), spelling_key("hyperlipidemia")) / 100
    assert readings == [
        [("psoriasi", 1)],
        [("appendiciti", 0.95)],
        [("hyperlipidemia", 0.95)],
        [("hyperlipidemia", slip)],
        [],
    ]


@pytest.mark.parametrize("words_per_shard", [100, 1 << 20])
def test_phrases_are_counted_as_a_loop_over_notes_counts_them(model, monkeypatch, words_per_shard):
    monkeypatch.setattr(phrases, "_WORDS_PER_SHARD", words_per_shard)
    builtin, vocabulary = model.builtin, model.builtin.index.vocabulary
    texts, labels = ["", *(note["text"] for note in NOTES)], [[], *(note["codes"].split(";") for note in NOTES)]
    patients, rows = np.arange(len(texts)) // 3, np.arange(20, len(texts))
    counter = phrases.PhraseCounter(map(builtin.read, [texts[:50], texts[50:]]), labels, patients, builtin)

    having = defaultdict(set)
    for row in rows:
        for phrase in phrases.phrases_in(builtin.read([texts[row]]), vocabulary)[0]:
            having[phrase].add(row)
    expected = {}
    for phrase, notes in having.items():
        if len(set(patients[[*notes]])) >= (3 if all(map(vocabulary.is_official, phrase.split())) else 5):
            for code in {code for row in notes for code in labels[row]}:
                both, count = [row for row in notes if code in labels[row]], sum(code in labels[row] for row in rows)
                precision, prior = len(both) / len(notes), count / len(rows)
                if len(set(patients[both])) >= 2 and precision >= max(0.08, min(2 * prior, (1 + prior) / 2)):
                    expected.setdefault(phrase, (len(notes), {}))[1][code] = len(both)
    monkeypatch.setattr(phrases, "_MAX_CODES", 100)
    assert len(expected) > 50
    assert counter.counts(rows, phrases.STORED) == expected


def test_a_scorer_that_learns_from_a_sample_says_so(small_system, tmp_path, monkeypatch, caplog):
    for module in ("recipe", "stages"):
        monkeypatch.setattr(f"crossward.coding.training.{module}.MAX_SCORED_NOTES", 100)
    caplog.set_level("INFO", "crossward")
    train(NOTES, tmp_path / "model", Settings(encoder="none"), code_system=small_system)
    assert "counted in all 120 notes. The scorer learns from a sample of 20." in caplog.text


def test_the_garbage_collector_is_left_as_it_was_found():
    with pytest.raises(ZeroDivisionError), collector_paused():
        _ = 1 / gc.isenabled()
    assert gc.isenabled()
    with collector_paused():
        with collector_paused():
            pass
        assert not gc.isenabled()


def test_coding_leaves_no_garbage_that_only_the_collector_could_free(model):
    model.predict(TEXTS, CareSetting.INPATIENT)
    gc.collect()
    with collector_paused():
        model.predict(TEXTS, CareSetting.INPATIENT)
        assert gc.collect() < len(TEXTS)
