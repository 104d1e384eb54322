import json
from pathlib import Path

import pandas as pd
import pytest

CASES = Path(__file__).parents[1] / "assertion" / "cases.csv"


@pytest.fixture
def table(tmp_path):
    def table(*lines):
        (tmp_path / "mentions.csv").write_text("\n".join(lines), "utf-8")
        return tmp_path / "mentions.csv"

    return table


def test_every_case_is_right_and_its_own_reason_is_kept(run):
    rows = run("classify", CASES).rows
    assert len(rows) == len(pd.read_csv(CASES))
    assert [row["predicted"] for row in rows] == [row["label"] for row in rows]
    assert [row["given_reason"] for row in rows] == pd.read_csv(CASES, keep_default_na=False)["reason"].tolist()


def test_an_earlier_models_answers_are_replaced(run, table):
    (row,) = run("classify", table("text,disease,predicted,reason,cue,p_yes", "No gout,gout,Yes,present,,0.9")).rows
    assert row == {"text": "No gout", "disease": "gout", "predicted": "No", "reason": "negated", "cue": "No"}


def test_a_spanish_table_gets_spanish_cues_unless_others_are_named(run, table):
    path = table("text,disease", *["Paciente sin fiebre,fiebre"] * 20)
    assert run("classify", path).rows[0]["predicted"] == "No"
    assert run("classify", path, "--cues", "en").rows[0]["predicted"] == "Yes"


def test_a_bad_row_exits_2_and_leaves_no_output(run, table, tmp_path):
    path = table("text,disease", *["No gout,gout"] * 300, "Zyxwell is well,gout")
    result = run("classify", path, "--out", tmp_path / "out.csv")
    assert (result.status, list(tmp_path.iterdir())) == (2, [path])
    assert "row 301" in result.err
    assert "Zyxwell" not in result.err


def test_a_table_with_diseases_and_labels_is_scored_as_mentions(run, table):
    path = table("text,disease,label,ward", "No gout,gout,no,A", "Gout,gout,YES,A", "Has gout,gout,No,B")
    scores = json.loads(run("evaluate", path, "--json", "--by", "ward").out)
    assert scores["confusion"]["No"] == {"Yes": 1, "No": 1, "Maybe": 0}
    assert scores["classes"]["No"]["f1"] == pytest.approx(2 / 3)
    assert scores["classes"]["Maybe"]["auc"] is None
    assert {ward: group["accuracy"] for ward, group in scores["by"].items()} == {"A": 1, "B": 0}
    assert "undefined" in run("evaluate", path).out


def test_a_trained_models_report_has_its_curves_and_quotes_and_loads_nothing(run, tmp_path):
    assert run("train", CASES, "--task", "assertion", "--encoder", "none", "--out", tmp_path / "model").status == 0
    assert run("evaluate", CASES, "--model", tmp_path / "model", "--out", tmp_path / "report.html").status == 0
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Confusion matrix" in page
    assert page.count("<polyline") == 6
    assert "://" not in page
    assert "COPD" not in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "--by", "text"], "must not quote"),
        (["evaluate", "--threshold", "0.5"], "--threshold is for coded notes"),
        (["classify", "--model", "any", "--cues", "es"], "keeps its own cues"),
        (["classify", "--out", CASES], "would overwrite"),
    ],
)
def test_a_mistaken_option_exits_2(run, arguments, message):
    result = run(*arguments, CASES)
    assert result.status == 2
    assert message in result.err
