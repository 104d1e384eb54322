import json
import shutil
from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crossward
from crossward import CrosswardError, Layout, Settings
from crossward.models.profile import Moments
from crossward.models.training_sites import TrainingSites
from crossward.tasks.datasets.synthetic import generated_notes
from crossward.transfer.distance.mcd import mcd, unit_length
from crossward.transfer.forecast import estimates
from crossward.transfer.forecast.estimates import ExpectedCounts, LabelledRow
from crossward.transfer.forecast.forecasting import Verdict
from crossward.transfer.forecast.predictor import ScoredRow
from crossward.transfer.forecast.sampling import draw_sample, inclusion_probabilities
from crossward.transfer.forecast.shift import estimate_distance, label_shifts


def carelessly_coded(count, seed):
    """A fifth of the codes are left off, so that no model can be perfect."""
    notes, draw = pd.DataFrame(generated_notes(count, seed)), np.random.default_rng(seed)
    return notes.assign(
        codes=[";".join(c for c in each.split(";") if draw.random() > 0.2) or "none" for each in notes["codes"]]
    )


TRAINING, NEW = carelessly_coded(300, 0), carelessly_coded(200, 1)


@pytest.fixture(scope="module")
def coder(tmp_path_factory, small_system):
    out = tmp_path_factory.mktemp("forecast") / "coder"
    return crossward.train(TRAINING, out, Settings(encoder="none"), code_system=small_system).path


def true_scores(notes, model):
    return crossward.evaluate(notes, model).to_data()


def test_on_notes_like_its_own_the_intervals_hold_the_true_scores(coder):
    found, true = crossward.forecast(NEW.drop(columns="codes"), coder), true_scores(NEW, coder)
    assert found.low < true["micro_f1"] < found.high < found.low + 0.1
    assert found.precision.low < true["micro_precision"] < found.precision.high
    assert (found.metric, found.mcd, found.verdict, found.shifted) == ("micro_f1", None, Verdict.AS_GOOD, [])


def test_labels_in_the_table_are_not_read(coder):
    assert crossward.forecast(NEW[["text"]].assign(codes="I10"), coder) == crossward.forecast(
        NEW["text"].tolist(), coder
    )


def test_notes_in_another_language_are_too_far(coder):
    notes = [f"Paciente de {age} años con dolor torácico e insuficiencia renal crónica." for age in range(30, 90)]
    assert crossward.forecast(notes, coder).verdict is Verdict.TOO_FAR


def test_a_chapter_that_fills_the_new_notes_is_named(coder):
    found = crossward.forecast(NEW.query("site == 'lung-clinic'"), coder).shifted
    assert any("Respiratory" in each.name and each.here > 1.5 * each.training for each in found)


def test_a_few_labels_narrow_the_interval_and_all_of_them_give_the_true_score(coder):
    none, few, every = (
        crossward.forecast(NEW, coder, labelled=crossward.pick(NEW, coder, count=count) if count else None)
        for count in (0, 80, len(NEW))
    )
    assert few.high - few.low < none.high - none.low
    assert every.low == every.high == pytest.approx(true_scores(NEW, coder)["micro_f1"], abs=1e-4)


def test_labels_that_contradict_the_forecast_overrule_it(coder):
    fuller = NEW.assign(codes=NEW["codes"] + ";L40.9;K35.80;E83.01")
    found = crossward.forecast(fuller, coder, labelled=crossward.pick(fuller, coder, count=30))
    assert found.estimate == pytest.approx(true_scores(fuller, coder)["micro_f1"], abs=0.04)
    assert found.verdict is Verdict.WORSE


def coded_by(site, own_code, seed):
    """The same kind of notes everywhere, but each site has its own code for some diseases."""
    notes = pd.DataFrame(generated_notes(300, seed))
    return notes.assign(
        site=site, codes=notes["codes"].str.replace(r"\b([IJ]\d\d)[.\d]*", rf"\1.{own_code}", regex=True)
    )


@pytest.fixture(scope="module")
def coder_of_two_practices(tmp_path_factory, small_system):
    notes, out = pd.concat([coded_by("North", 71, 0), coded_by("South", 72, 1)]), tmp_path_factory.mktemp("two") / "m"
    return crossward.train(notes, out, Settings(encoder="none"), code_system=small_system).path


def test_sites_that_code_differently_lower_the_forecast_at_a_new_site_alone(coder_of_two_practices):
    known, new = coded_by("north", 71, 2), coded_by("West", 73, 2)
    at_known, unnamed, at_new = (
        crossward.forecast(each, coder_of_two_practices) for each in (known, new.drop(columns="site"), new)
    )
    true_known, true_new = (true_scores(each, coder_of_two_practices)["micro_f1"] for each in (known, new))
    assert true_new < true_known - 0.1
    assert at_known.low < true_known < at_known.high
    assert at_new.estimate < (true_new + true_known) / 2 < at_known.low
    assert (at_known.verdict, at_new.verdict) == (Verdict.AS_GOOD, Verdict.WORSE)
    assert unnamed.low < at_new.estimate < at_known.estimate < unnamed.high


def test_sites_that_are_alike_cost_little_and_one_site_tells_nothing(tmp_path, small_system):
    def cost(sites):
        model = crossward.train(
            TRAINING.assign(site=sites), tmp_path / "m", Settings(encoder="none"), code_system=small_system
        )
        return crossward.forecast(NEW, model.path).new_site_cost

    assert cost(["North", "South"] * 150) < 0.05
    assert cost("North") is None


def test_the_forecast_says_what_a_new_site_costs_and_the_folder_names_no_site(run, coder_of_two_practices, tmp_path):
    coded_by("West", 73, 2).rename(columns={"site": "team"}).to_csv(notes := tmp_path / "notes.csv", index=False)
    shown = run("forecast", notes, "--model", coder_of_two_practices, "--site-column", "team").out
    assert "takes off 100% of that" in " ".join(shown.split())
    assert b"north" not in (coder_of_two_practices / "profile.json").read_bytes().lower()


@pytest.mark.parametrize(
    ("notes", "left_out", "variance"),
    [((100, 100), 2, 1 / 2), ((50, 50, 50), 3, 2 / 3), ((900, 100), 1, 0.82), ((40,) * 8, 5, 7 / 8)],
)
def test_one_sites_coding_practice_weighs_as_the_norm_of_the_shares(notes, left_out, variance):
    sites = TrainingSites.of({f"site {number}": count for number, count in enumerate(notes)} | {"": 500, "tiny": 3})
    assert (len(sites.left_out), sites.dilution) == (left_out, pytest.approx(variance**0.5))


def test_the_commands_go_from_picking_through_a_spreadsheet_to_a_forecast(run, coder, tmp_path):
    notes, picks = tmp_path / "notes.csv", tmp_path / "picks.csv"
    NEW.drop(columns="codes").rename(columns={"text": "body"}).to_csv(notes, index=False)
    named = "--model", coder, "--text-column", "body"
    assert run("pick", notes, "--count", 20, "--out", picks, *named).status == 0
    assert "no note has a code" in run("forecast", notes, "--labelled", picks, *named).err

    picked = pd.read_csv(picks)
    assert picked["sample_weight"].sum() == pytest.approx(len(NEW), rel=0.2)
    picked["codes"] = picked["id"].map(NEW.set_index("id")["codes"])
    picked.to_csv(picks, sep=";", decimal=",", index=False)
    found = json.loads(run("forecast", notes, "--labelled", picks, "--json", *named).out)
    assert (found["labelled"], found["rows"], found["mcd"]) == (20, 200, None)
    assert found["low"] < found["estimate"] < found["high"]
    assert "Verdict: about as good" in run("forecast", notes, *named).out
    assert "Its training sites" not in " ".join(run("forecast", notes, "--labelled", picks, *named).out.split())


@pytest.mark.parametrize(
    ("labelled", "cause"),
    [
        (NEW.head(5).assign(diversity=0.3), "picked for being unusual"),
        (NEW.head(5).assign(sample_weight="0"), "not a number from 1 up"),
        (TRAINING.head(30), "not among those to forecast"),
    ],
)
def test_a_sample_that_would_mislead_is_refused(coder, labelled, cause):
    with pytest.raises(CrosswardError, match=cause):
        crossward.forecast(NEW, coder, labelled=labelled)


def test_rows_that_nobody_has_labelled_yet_do_not_count_as_having_no_codes(coder, caplog):
    picks = crossward.pick(NEW, coder, count=40)
    half_done = picks.assign(codes=[*picks["codes"][:20], *[""] * 20])
    assert crossward.forecast(NEW, coder, labelled=half_done) == crossward.forecast(NEW, coder, labelled=picks[:20])
    assert "Left out 20 notes with an empty cell" in caplog.text


def test_a_reviews_export_is_read_by_its_own_column_names(coder):
    exported = NEW.assign(reviewed_at="2026-05-01T10:00:00Z", icd="B20").replace({"codes": {"none": ""}})
    pool, layout = NEW.rename(columns={"text": "body", "codes": "icd"}), Layout(text=["body"], codes="icd")
    found = crossward.forecast(pool, coder, labelled=exported, layout=layout)
    assert found.estimate == pytest.approx(true_scores(NEW, coder)["micro_f1"], abs=1e-4)


def test_no_notes_give_no_forecast(coder):
    with pytest.raises(CrosswardError, match="no note with any text"):
        crossward.forecast(NEW.assign(text=" "), coder)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_tuned_models_folder_alone_gives_the_distance_under_the_untuned_encoder(
    tmp_path, tiny_encoder, small_system, recipe
):
    encoder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    training, new = TRAINING.head(60), [f"Bed {bed}: zzz qqq www." for bed in range(30)]
    settings = Settings(recipe, str(encoder), epochs=1, fine_tune=True)
    model = crossward.train(training, tmp_path / "model", settings, code_system=small_system).path
    shutil.rmtree(encoder)
    found = crossward.forecast(new, model)
    assert found.mcd == pytest.approx(crossward.distance(training, new, encoder=str(tiny_encoder)).mcd, abs=0.005)
    assert found.verdict is Verdict.TOO_FAR


def test_an_assertion_model_gets_an_f1_for_each_class_it_knows(tmp_path):
    def mentions(seed):
        """One label in ten is the other one."""
        flips = np.random.default_rng(seed)
        return pd.DataFrame(
            {"sentence": f"Bed {seed}{bed}. {cue} gout.", "disease": "gout", "label": labels[flips.random() < 0.1]}
            for bed, (cue, labels) in product(
                range(500), (("Has", {0: "Yes", 1: "No"}), ("Denies", {0: "No", 1: "Yes"}))
            )
        )

    model, layout, new = tmp_path / "model", Layout(text=["sentence"]), mentions(1)
    crossward.train(mentions(0), model, Settings(encoder="none"), task="assertion", layout=layout)
    found = crossward.forecast(new.drop(columns="label"), model, layout=layout)
    assert (found.metric, list(found.classes)) == ("macro_f1", ["Yes", "No"])
    assert all(each.low < 0.9 < each.high for each in found.classes.values())
    picks = crossward.pick(new, model, count=200, purpose="forecast", layout=layout)
    corrected = crossward.forecast(new, model, labelled=picks, layout=layout)
    assert corrected.high - corrected.low < found.high - found.low


def test_pick_ranks_notes_and_tables_by_diversity(run, tmp_path, tiny_encoder):
    have, same, other, out = (tmp_path / f"{name}.csv" for name in ("have", "same", "other", "out"))
    TRAINING.head(20).to_csv(have, index=False)
    TRAINING.head(22).to_csv(same, index=False)
    pd.DataFrame({"text": ["zzz 1", "qqq ww 22", "!?"]}).to_csv(other, index=False)
    options = "--labelled", have, "--encoder", tiny_encoder, "--out", out
    assert run("pick", same, other, *options).status == 0
    assert pd.read_csv(out)["name"].tolist() == [str(other), str(same)]
    assert run("pick", same, "--count", 2, *options).status == 0
    assert set(pd.read_csv(out)["id"]) == {"0-20", "0-21"}


def bernoulli(probability):
    return ExpectedCounts(np.ones(1), np.array([probability, 0.0]), np.diag([probability * (1 - probability), 0]))


def precision(predicted, outcome):
    return float(estimates.precision(predicted, outcome)[0])


def test_the_interval_of_a_precision_is_the_binomial_one():
    total = sum([bernoulli(0.8)] * 399, bernoulli(0.8))
    found = estimates.estimate(precision, total, total, 0)
    assert (found.low, found.high) == pytest.approx((0.8 - 1.645 * 0.02, 0.8 + 1.645 * 0.02), abs=0.001)


def test_weighted_samples_cover_the_truth_of_an_overconfident_model():
    draw = np.random.default_rng(0)
    probabilities = draw.uniform(0.5, 1, 500)
    right = draw.random(500) < probabilities - 0.15
    rows = [
        ScoredRow("", {"place": place}, bernoulli(probability), Counter())
        for place, probability in enumerate(probabilities)
    ]
    total = sum((row.expected for row in rows[1:]), rows[0].expected)
    found = []
    for seed in range(60):
        drawn = [(row.cells["place"], weight) for row, weight in draw_sample(rows, 100, seed)]
        sample = [LabelledRow(rows[at].expected, np.array([right[at], 0.0]), weight) for at, weight in drawn]
        found.append(estimates.estimate(precision, total, total, 0.2, sample))
    assert np.mean([each.estimate for each in found]) == pytest.approx(right.mean(), abs=0.02)
    assert np.mean([each.low < right.mean() < each.high for each in found]) >= 0.8


@given(st.lists(st.floats(0.01, 100), min_size=1, max_size=30), st.integers(1, 35))
def test_inclusion_probabilities_sum_to_the_count_and_none_exceeds_one(sizes, count):
    probabilities = inclusion_probabilities(np.array(sizes), count)
    assert probabilities.sum() == pytest.approx(min(count, len(sizes)))
    assert 0 < probabilities.min() <= probabilities.max() <= 1


@pytest.mark.parametrize("offset", [0, 0.3, 1])
def test_the_distance_from_moments_is_close_to_the_exact_one(offset):
    draw = np.random.default_rng(0)
    training, new = (
        unit_length(0.5 + draw.normal(size=(400, 64)) + each * draw.normal(size=64)) for each in (0, offset)
    )
    found = estimate_distance(new, Moments.of(training[:100], 100) + Moments.of(training[100:], 300))
    assert (found.mcd, found.within) == pytest.approx((mcd(new, training), mcd(training)), abs=0.01)
    assert (found.ratio == pytest.approx(1, abs=0.01)) == (offset == 0)


def test_a_change_that_chance_explains_is_no_shift():
    assert label_shifts({"a": 10, "b": 10}, {"a": 4, "b": 12}) == []
    assert [each.name for each in label_shifts({"a": 500, "b": 500}, {"a": 100, "b": 300})] == ["a", "b"]
