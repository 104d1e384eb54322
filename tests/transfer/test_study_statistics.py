"""The two tables beside this file are the paper's S2 with S5, and its S3."""

import json
from pathlib import Path

import pandas as pd
import pytest

from crossward import CrosswardError
from crossward.reports.study.findings import findings
from crossward.reports.study.page import write_study
from crossward.transfer.study.running import study_from_pairs

PAIRS, INTRA = (Path(__file__).with_name(f"specialty-{name}.csv") for name in ("pairs", "intra"))


@pytest.fixture(scope="module")
def paper():
    return study_from_pairs(PAIRS, intra=INTRA)


@pytest.mark.parametrize(
    ("column", "slope", "r2", "p"),
    [
        ("auc_yes", pytest.approx(-5.3405, abs=5e-5), pytest.approx(0.3541, abs=5e-5), 6.5e-6),
        ("auc_no", pytest.approx(-7.9338, abs=5e-5), pytest.approx(0.3007, abs=5e-5), 4.5e-5),
        ("auc_maybe", pytest.approx(-0.2447, abs=5e-5), pytest.approx(0.0032, abs=5e-5), 0.70),
        ("ppv_yes", pytest.approx(-1.165593, abs=1e-4), pytest.approx(0.021, abs=5e-4), 0.317),
        ("ppv_no", pytest.approx(-22.372893, abs=1e-4), pytest.approx(0.472, abs=5e-4), 5.1e-8),
        ("ppv_maybe", pytest.approx(-4.455773, abs=1e-4), pytest.approx(0.056, abs=5e-4), 0.102),
    ],
)
def test_the_regressions_are_the_papers_tables_2_and_s6(paper, column, slope, r2, p):
    line = paper.statistics.regression[column]
    assert (line.slope, line.r2, line.p) == (slope, r2, pytest.approx(p, rel=0.01))


def test_auc_falls_by_relation_as_in_the_paper(paper):
    test = paper.statistics.relation["auc"]
    assert test.means == pytest.approx({"native": 0.924, "partial": 0.872, "external": 0.835}, abs=5e-4)
    assert (test.df, test.p) == ((2, 4), pytest.approx(0.01633, abs=5e-6))


def test_auc_rises_with_diversity_as_in_the_paper_and_less_surely_once_corrected(paper):
    test = paper.statistics.diversity["auc"]
    assert (test.p, test.p_greenhouse_geisser) == (pytest.approx(2.7e-5, abs=5e-7), pytest.approx(0.0014, abs=5e-5))


def test_mcd_differs_by_relation_but_not_between_native_pairs_and_single_sets(paper):
    assert paper.statistics.mcd_by_relation.p == pytest.approx(5.79e-5, abs=5e-8)
    assert paper.statistics.intra_vs_native.p == pytest.approx(0.819, abs=5e-4)


def test_the_papers_line_predicts_a_left_out_specialty_no_better_than_a_constant(paper):
    errors = paper.statistics.left_out["auc"]
    assert (errors.regression_error, errors.constant_error) == pytest.approx((0.051, 0.050), abs=5e-4)


def test_the_findings_say_what_the_paper_found(paper):
    assert [each.answer for each in findings(paper)[:5]] == [
        "Models do worse on groups that they were not trained on.",
        "Training on more groups helps.",
        "Distance grows as the groups differ.",
        "Scores fall with distance for Yes and No.",
        "For a new group, distance predicts the score little or no better than a constant.",
    ]


def test_the_findings_follow_the_direction_of_an_effect():
    pairs = pd.read_csv(PAIRS)
    pairs.iloc[:, 2:] = 1 - pairs.iloc[:, 2:]
    answers = [each.answer for each in findings(study_from_pairs(pairs))]
    assert answers[:3] == [
        "Models do no worse on other groups than on their own.",
        "Training on more groups does not help.",
        "Distance is not shown to grow as the groups differ.",
    ]


def test_a_score_that_is_a_line_in_distance_is_predicted_exactly():
    pairs = pd.read_csv(PAIRS)[["train", "test", "mcd"]].eval("micro_f1 = 1 - 2 * mcd")
    statistics = study_from_pairs(pairs).statistics
    assert statistics.regression["micro_f1"].slope == pytest.approx(-2)
    assert statistics.left_out["micro_f1"].regression_error == pytest.approx(0, abs=1e-9)


def test_a_class_that_some_pairs_lack_is_left_out_of_every_macro_score():
    pairs = pd.read_csv(PAIRS)
    without = study_from_pairs(pairs.drop(columns="auc_maybe")).statistics
    pairs.loc[pairs["test"] == "cardiac", "auc_maybe"] = None
    statistics = study_from_pairs(pairs).statistics
    assert statistics.relation["auc"] == without.relation["auc"]
    assert statistics.regression["auc_maybe"].pairs == 42


@pytest.mark.parametrize(
    "change",
    [lambda pairs: pairs[:1], lambda pairs: pairs.assign(micro_f1=1.0), lambda pairs: pairs.assign(micro_f1=None)],
)
def test_a_table_that_decides_nothing_gives_undefined_statistics(change, tmp_path):
    pairs = pd.read_csv(PAIRS)[["train", "test", "mcd"]].assign(micro_f1=0.5)
    write_study(study_from_pairs(change(pairs), tmp_path), tmp_path)
    written = json.loads((tmp_path / "statistics.json").read_text(), parse_constant=pytest.fail)
    assert [written[test]["micro_f1"]["p"] for test in ("relation", "diversity", "regression")] == [None] * 3


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_statistics(paper, tmp_path):
    pairs = pd.read_csv(PAIRS)
    pairs["test"] = [" + ".join(reversed(each.title().split("+"))) for each in pairs["test"]]
    pairs.rename(columns=lambda name: name.upper().replace("_", " ")).to_csv(
        tmp_path / "saved.csv", sep=";", decimal=",", index=False
    )
    found = study_from_pairs(tmp_path / "saved.csv").statistics
    assert found.regression == paper.statistics.regression
    assert found.relation["auc"].p == pytest.approx(paper.statistics.relation["auc"].p)


def test_a_misspelt_group_shows_as_missing_pairs(caplog):
    pairs = pd.read_csv(PAIRS)
    pairs.loc[0, "test"] = "cancr"
    study_from_pairs(pairs)
    assert "lacks 15 pairs" in caplog.text


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda pairs: pairs.drop(columns="mcd"), "no column called mcd"),
        (lambda pairs: pairs[["train", "test", "mcd"]], "no column of scores"),
        (lambda pairs: pairs.assign(auc_no=97.5), "row 1, has no number from 0 to 1 in auc_no"),
        (lambda pairs: pd.concat([pairs, pairs[:1]]), "row 50, repeats"),
        (lambda pairs: pairs.assign(train=""), "row 1, lacks a group's name"),
        (lambda pairs: pairs[:0], "has no rows"),
    ],
)
def test_a_faulty_table_of_pairs_is_refused_with_its_cause(change, cause):
    with pytest.raises(CrosswardError, match=cause):
        study_from_pairs(change(pd.read_csv(PAIRS)))


def test_the_command_writes_the_three_files_from_the_papers_table(run, tmp_path):
    result = run("study", "--from-pairs", PAIRS, "--intra", INTRA, "--out", tmp_path)
    written = json.loads((tmp_path / "statistics.json").read_text())
    assert (result.status, written["relation"]["auc"]["p"]) == (0, pytest.approx(0.01633, abs=5e-6))
    assert pd.Series(each["relation"] for each in written["pairs"]).value_counts().to_dict() == {
        "native": 7,
        "partial": 30,
        "external": 12,
    }
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "pairs.csv"), pd.read_csv(PAIRS))
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(figure in page for figure in ("-5.3405", "0.0014", "0.819", "Figure S7"))


@pytest.mark.parametrize("arguments", [[], ["notes.csv"], ["notes.csv", "--by", "site", "--from-pairs", PAIRS]])
def test_the_command_needs_either_data_or_pairs(run, tmp_path, arguments):
    result = run("study", *arguments, "--out", tmp_path)
    assert (result.status, "Give either DATA" in result.err) == (2, True)
