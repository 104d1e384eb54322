import json
import shlex
import shutil
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest

import crossward
from crossward import CrosswardError, Layout, Settings
from crossward.models.profile import Moments
from crossward.models.training_sites import TrainingSites
from crossward.tasks.datasets.synthetic import generated_notes
from crossward.transfer.distance.mcd import mcd, unit_length
from crossward.transfer.forecast.billed import BilledCodes, read_billed
from crossward.transfer.forecast.results import Verdict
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


SPANISH = [f"Paciente de {age} años con dolor torácico e insuficiencia renal crónica." for age in range(30, 90)]
# The same diseases in the same words, so that the model is as confident as ever.
LETTERS = "Dear Dr Ode, I saw him for you (as you ask) - he is up & out; " + NEW["text"].str.replace(". ", "; so: ")


@pytest.mark.parametrize(
    ("notes", "check"),
    [(SPANISH, "Writing style"), (LETTERS.tolist(), "Writing style"), ((NEW["text"] * 4)[:40].tolist(), "Length")],
)
def test_notes_of_another_language_kind_or_length_get_no_figure(coder, notes, check):
    found = crossward.forecast(notes, coder)
    failed = {each.name: each.finding for each in found.checks if not each.passed}
    assert (found.verdict, found.estimate, found.low, found.high, found.recall) == (Verdict.TOO_FAR, *[None] * 4)
    assert failed[check] in found.reasons


def test_case_and_line_breaks_do_not_make_notes_another_kind(coder):
    found = crossward.forecast(NEW.assign(text=NEW["text"].str.lower().str.replace(". ", ".\r\n")), coder)
    assert found.verdict is Verdict.AS_GOOD
    assert "assumes that your coders code as" in found.assumption


def test_a_handful_of_notes_gets_no_figure(coder):
    found = crossward.forecast(NEW.head(5), coder)
    assert (found.verdict, found.estimate) == (Verdict.UNSURE, None)
    assert "only 5 distinct texts" in found.reasons[0]


def test_without_a_figure_the_verdict_comes_first_and_the_printed_commands_give_one(run, coder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    letters = NEW.assign(text=LETTERS).rename(columns={"text": "<i>body"})
    letters.to_csv("my notes.csv", index=False)
    given = "forecast", "my notes.csv", "--model", coder, "--text-column", "<i>body", "--where", "site=general"
    lines = run(*given, "--out", "page.html").out.splitlines()
    assert lines[0].startswith("Verdict: too far")
    assert lines[1].startswith("No figure")
    assert json.loads(run(*given, "--json").out)["estimate"] is None
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page.index("too unlike its training data") < page.index("not written like") < page.index("crossward pick")
    assert "<i>" not in page
    assert "Dear Dr" not in page

    pick, again = (shlex.split(line)[1:] for line in lines if line.startswith("  crossward"))
    assert run(*pick).status == 0
    found = json.loads(run(*again, "--json").out)
    general = NEW.assign(text=LETTERS).query("site == 'general'")
    assert (found["labelled"], found["rows"]) == (20, len(general))
    assert found["low"] < true_scores(general, coder)["micro_f1"] < found["high"]


def without_heart_codes(notes):
    return notes.assign(codes=notes["codes"].str.replace(r"I\d[\d.]*;?", "", regex=True).str.strip(";"))


def test_billed_codes_correct_for_coders_who_report_other_things(coder):
    notes, last_year = without_heart_codes(NEW), without_heart_codes(carelessly_coded(1000, 2))
    true, found = true_scores(notes, coder)["micro_f1"], crossward.forecast(notes, coder, billed=last_year[["codes"]])
    assert crossward.forecast(notes, coder).estimate > true + 0.08
    assert found.estimate == pytest.approx(true, abs=0.08)
    assert "Circulatory" in found.at_risk[0].name
    assert "you bill 0.00" in found.at_risk[0].reason


@pytest.mark.parametrize(
    ("table", "records"),
    [
        ({"codes": ["I10;J18.9", "I10", "none"], "text": ["a", "a", "a"]}, None),
        ({"hadm_id": [1, 2, 1, 1, 3], "icd_code": ["I10", "I10", "J189", "i10", ""], "count": [9] * 5}, None),
        ({"code": ["I10", "J18.9", "M10.9"], "Count": ["2", "1.0", "0"]}, 3),
        ({"code": ["I10", "J18.9", "I10"]}, 3),
    ],
)
def test_every_layout_of_billed_codes_gives_the_same_counts(small_system, table, records):
    assert read_billed(pd.DataFrame(table), records, small_system, Layout()) == BilledCodes(3, {"I10": 2, "J18.9": 1})


@pytest.mark.parametrize(
    ("table", "records", "cause"),
    [
        ({"code": ["I10"], "count": ["1,200"]}, None, "does not show how many"),
        ({"code": ["I10"], "count": ["1,200"]}, 1000, "1,200 times"),
        ({"code": ["I10"], "count": ["<11"]}, 1000, "row 1, has a count that is not"),
        ({"code": ["I10", "J18.9"], "volume": [70, 20]}, 1000, "column called count"),
    ],
)
def test_billed_codes_that_would_mislead_are_refused(small_system, table, records, cause):
    with pytest.raises(CrosswardError, match=cause):
        read_billed(pd.DataFrame(table), records, small_system, Layout())


def test_a_coder_that_keeps_the_built_in_coders_codes_gets_no_figure_without_labels(tmp_path):
    diseases = {"Gout": "M10.9", "Psoriasis": "L40.9", "Hypothyroidism": "E03.9", "GERD": "K21.9", "Insomnia": "G47.00"}
    notes = [
        {"text": f"Assessment:\n1. {one}\n2. {other}", "codes": f"{diseases[one]};{diseases[other]}"}
        for one, other in permutations(diseases, 2)
    ]
    model = crossward.train(notes, tmp_path / "model", Settings(encoder="none")).path
    for billed in (None, [{"codes": "I10;E78.5"}] * 500):
        result = crossward.forecast(notes, model, billed=billed)
        assert (result.verdict, result.estimate) == (Verdict.UNSURE, None)
        assert "keeps the built-in coder's rulings" in result.reasons[0]


def test_the_built_in_coder_is_forecast_from_labels_alone():
    notes = NEW.head(60)
    assert crossward.forecast(notes).estimate is None
    found = crossward.forecast(notes, labelled=crossward.pick(notes, purpose="forecast", count=30))
    assert (found.verdict, found.validation) == (Verdict.MEASURED, None)
    assert found.low < true_scores(notes, None)["micro_f1"] < found.high


def test_a_chapter_that_fills_the_new_notes_is_named(coder):
    found = crossward.forecast(NEW.query("site == 'lung-clinic'"), coder).shifted
    assert any("Respiratory" in each.name and each.here > 1.5 * each.training for each in found)


def test_more_labels_narrow_the_interval_and_all_of_them_give_the_true_score(coder):
    few, more, every = (
        crossward.forecast(NEW, coder, labelled=crossward.pick(NEW, coder, count=count)) for count in (20, 80, len(NEW))
    )
    assert more.high - more.low < few.high - few.low
    assert every.low == every.high == pytest.approx(true_scores(NEW, coder)["micro_f1"], abs=1e-4)


def test_labels_that_contradict_the_forecast_overrule_it(coder):
    fuller = NEW.assign(codes=NEW["codes"] + ";L40.9;K35.80;E83.01")
    found = crossward.forecast(fuller, coder, labelled=crossward.pick(fuller, coder, count=30))
    assert found.low < true_scores(fuller, coder)["micro_f1"] < found.high < found.validation - 0.1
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


def test_sites_that_code_very_differently_leave_no_figure_at_a_new_site_alone(coder_of_two_practices):
    known, new = coded_by("north", 71, 2), coded_by("West", 73, 2)
    at_known, at_new = (crossward.forecast(each, coder_of_two_practices) for each in (known, new))
    true_known, true_new = (true_scores(each, coder_of_two_practices)["micro_f1"] for each in (known, new))
    assert true_new < true_known - 0.1
    assert at_known.low < true_known < at_known.high
    assert (at_known.verdict, at_new.verdict, at_new.estimate) == (Verdict.AS_GOOD, Verdict.UNSURE, None)
    assert "sites coded differently" in at_new.reasons[-1]
    assert b"north" not in (coder_of_two_practices / "profile.json").read_bytes().lower()


def test_sites_that_are_alike_cost_little_and_one_site_tells_nothing(tmp_path, small_system):
    def cost(sites):
        model = crossward.train(
            TRAINING.assign(site=sites), tmp_path / "m", Settings(encoder="none"), code_system=small_system
        )
        return crossward.forecast(NEW, model.path).new_site_cost

    assert cost(["North", "South"] * 150) < 0.05
    assert cost("North") is None


def test_a_new_site_costs_the_whole_loss_and_an_unnamed_one_half(run, coder, tmp_path):
    known, unnamed, new = (crossward.forecast(NEW.assign(site=site), coder) for site in (NEW["site"], "", "West"))
    assert new.estimate == pytest.approx(known.estimate - known.new_site_cost)
    assert unnamed.estimate == pytest.approx(known.estimate - known.new_site_cost / 2)
    assert unnamed.low < new.estimate < known.estimate < unnamed.high
    NEW.assign(team="West").to_csv(notes := tmp_path / "notes.csv", index=False)
    assert "subtracts 100% of that" in run("forecast", notes, "--model", coder, "--site-column", "team").out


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
    assert corrected.low < 0.9 < corrected.high
    hedged = new.assign(sentence=new["sentence"].str.replace("Has", "Possible"))
    assert "not trained on Maybe" in crossward.forecast(hedged, model, layout=layout).reasons[-1]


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
