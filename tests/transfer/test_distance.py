import json

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics.pairwise import cosine_distances, rbf_kernel
from transformers import AutoModel, AutoTokenizer

from crossward import CrosswardError
from crossward.encoding.encoder import Encoder
from crossward.notes.reading import Note
from crossward.transfer.distance.mcd import mcd, unit_length
from crossward.transfer.distance.mcd_interval import mcd_interval
from crossward.transfer.distance.run import distance
from crossward.transfer.distance.two_sample import assign_folds, domain_auc, squared_mmd
from crossward.transfer.texts import DistinctText, TextSet

HEART = [f"Known atrial fibrillation for {years} years." for years in range(12)]
LUNG = [f"{years}-year-old woman with asthma and pneumonia, treated at home." for years in range(50, 62)]


@pytest.fixture(scope="module")
def measure(tiny_encoder):
    return lambda *sets, **options: distance(*sets, encoder=str(tiny_encoder), **options)


def cloud(count, seed, shift=0.0):
    return unit_length(np.random.default_rng(seed).normal(size=(count, 8)) + 1 + shift * np.eye(8)[0])


def test_the_distances_are_those_of_the_encoders_mean_states(measure, tiny_encoder):
    tokenizer, model = AutoTokenizer.from_pretrained(tiny_encoder), AutoModel.from_pretrained(tiny_encoder)
    with torch.no_grad():
        a, b = (
            [model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(0).numpy() for text in texts]
            for texts in (HEART, LUNG)
        )
    found = measure(HEART, LUNG)
    assert found.mcd == pytest.approx(np.median(cosine_distances(a, b)), abs=1e-3)
    assert found.gap.quantiles["0.95"] == pytest.approx(np.quantile(cosine_distances(a, b), 0.95), abs=1e-3)
    assert found.gaps["a"]["a"].mcd == pytest.approx(np.median(cosine_distances(a)[np.triu_indices(12, 1)]), abs=1e-3)
    assert (found.gap.interval, found.gap.domain_auc) == (None, 1)


def test_repeats_spacing_order_and_empty_rows_change_nothing(measure):
    found = measure([*reversed(HEART), *[f" {HEART[0]}\r\n".replace(" ", "  ")] * 30, " "], LUNG)
    assert found.gaps == measure(HEART, LUNG).gaps
    assert (found.sets["a"].texts, found.sets["a"].repeats) == (12, 30)


def test_a_text_in_both_sets_is_embedded_once(measure, monkeypatch):
    embedded, embed = [], Encoder.embed
    monkeypatch.setattr(Encoder, "embed", lambda self, texts: embedded.extend(texts) or embed(self, texts))
    assert measure(HEART, HEART[:5] + LUNG).gap.shared_texts == 5
    assert sorted(embedded) == sorted(HEART + LUNG)


def test_the_sentences_of_a_note_measure_as_they_do_apart(measure):
    assert measure([" ".join(HEART)], unit="sentence").mcd == measure(HEART).mcd


def test_a_matrix_by_a_column_holds_each_pairs_own_distance(run, measure, tiny_encoder, tmp_path):
    wards = ["Heart", "heart "] * 6 + ["lung"] * 12 + ["eye", ""]
    pd.DataFrame({"text": [*HEART, *LUNG, "Slept well.", "Eating."], "ward": wards}).to_csv(tmp_path / "notes.csv")
    result = run("distance", tmp_path / "notes.csv", "--by", "ward", "--encoder", tiny_encoder, "--json")
    matrix = json.loads(result.out)["mcd"]
    assert matrix["Heart"]["lung"] == matrix["lung"]["Heart"] == pytest.approx(measure(HEART, LUNG).mcd, abs=1e-3)
    assert matrix["eye"]["eye"] is None
    assert "Left out 1 note: no value in ward" in result.err
    assert "MCD by ward" in run("distance", tmp_path / "notes.csv", "--by", "ward", "--encoder", tiny_encoder).out


def test_the_command_gives_a_sampled_value_with_its_interval(run, tiny_encoder, tmp_path):
    for name, texts in (("a", HEART), ("b", LUNG)):
        pd.DataFrame({"text": texts}).to_csv(tmp_path / f"{name}.csv")
    arguments = "distance", tmp_path / "a.csv", tmp_path / "b.csv", "--encoder", tiny_encoder, "--sample", 8
    found = json.loads(run(*arguments, "--json").out)
    assert found["interval"][0] < found["mcd"] < found["interval"][1]
    assert found["sets"]["a"] == {"texts": 12, "repeats": 0, "embedded": 8}
    assert f"{found['mcd']:.3f} (" in run(*arguments, "--out", tmp_path / "page.html").out
    assert f"<td>{found['mcd']:.3f} (" in (tmp_path / "page.html").read_text("utf-8")


def test_a_sample_of_texts_is_the_same_in_any_order_of_rows():
    forwards, backwards, texts = TextSet(5), TextSet(5), [str(number) for number in range(100)] * 2
    for one, other in zip(texts, reversed(texts), strict=True):
        forwards.add(one, Note("", one))
        backwards.add(other, Note("", other))
    assert (forwards.texts(), forwards.distinct, len(forwards.texts())) == (backwards.texts(), 100, 5)


@pytest.mark.parametrize("within", [False, True])
def test_the_interval_holds_the_exact_value_about_95_times_in_100(within):
    a, b, random, held = cloud(600, 0), cloud(600, 1, shift=1), np.random.default_rng(0), []
    exact = mcd(a, None if within else b)
    for _ in range(300):
        drawn = random.permutation(a)[:100], None if within else random.permutation(b)[:100]
        low, high = mcd_interval(*drawn, mcd(*drawn), (600, 600))
        held.append(low <= exact <= high)
    assert 0.91 <= np.mean(held) <= 0.99


def test_mmd_is_the_unbiased_estimate():
    a, b = cloud(30, 0), cloud(20, 1, shift=2)
    width = np.median(2 * cosine_distances(np.vstack([a, b]))[np.triu_indices(50, 1)])
    inside = [rbf_kernel(each, gamma=0.5 / width)[np.triu_indices(len(each), 1)].mean() for each in (a, b)]
    assert squared_mmd(a, b) == pytest.approx(sum(inside) - 2 * rbf_kernel(a, b, gamma=0.5 / width).mean(), abs=1e-5)


def test_mmd_and_the_classifier_see_a_split_population_that_the_median_hides():
    def near(axis, count, seed):
        return unit_length(np.eye(8)[axis] + np.random.default_rng(seed).normal(0, 0.02, (count, 8)))

    home, alike, split = near(0, 200, 0), near(0, 200, 1), np.vstack([near(0, 120, 2), near(1, 80, 3)])
    folds = np.arange(400) % 5
    assert mcd(home, split) == pytest.approx(mcd(home, alike), abs=0.005)
    assert (squared_mmd(home, alike), domain_auc(home, alike, folds)) == (
        pytest.approx(0, abs=0.01),
        pytest.approx(0.5, abs=0.08),
    )
    assert squared_mmd(home, split) > 0.1
    assert domain_auc(home, split, folds) == pytest.approx(0.7, abs=0.06)


def test_a_patient_who_is_in_both_sets_has_one_fold():
    a, b = (
        [DistinctText(f"{kind} {bed}", Note(f"{kind}{bed}", "", f"p{bed}"), set()) for bed in beds]
        for kind, beds in (("letter", range(20)), ("summary", range(19, -1, -1)))
    )
    folds = assign_folds(a, b, 0).tolist()
    assert folds[:20] == folds[:19:-1]
    assert np.bincount(folds).tolist() == [8] * 5


def test_the_rows_of_one_note_share_a_fold():
    a, b = (
        [DistinctText(f"{side} {row}", Note(f"n{row // 3}", "", row=row), set()) for row in range(30)] for side in "ab"
    )
    assert not np.ptp(assign_folds(a, b, 0).reshape(-1, 3), axis=1).any()


def test_a_patients_texts_and_a_shared_text_stay_in_one_fold():
    def texts(name):
        return [DistinctText(f"{name}{row}", Note("", "", patient=f"{name}{row // 3}"), set()) for row in range(30)]

    folds = assign_folds(texts("a"), texts("b") + texts("a"), 0)
    assert (folds[0::3] == folds[1::3]).all()
    assert (folds[:30] == folds[60:]).all()
    assert np.bincount(folds[:30]).tolist() == [6] * 5


@pytest.mark.parametrize(
    ("sets", "options", "cause"),
    [
        ([["Gout.", "Gout."]], {}, "needs two different texts"),
        ([HEART, [" "]], {}, "has no text"),
        ([HEART], {"by": "text"}, "names the text itself"),
        ([HEART, LUNG], {"by": "ward"}, "the groups of one table"),
        ([[{"text": "Gout.", "id": number} for number in range(51)]], {"by": "id"}, "over 50 values"),
        ([HEART], {"unit": "word"}, "no unit called word"),
        ([HEART], {"encoder": "none"}, "Name an encoder"),
    ],
)
def test_what_has_no_distance_is_refused_before_an_encoder_loads(sets, options, cause):
    with pytest.raises(CrosswardError, match=cause):
        distance(*sets, **options)
