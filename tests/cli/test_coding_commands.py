import csv
import json
import subprocess
import sys

import pandas as pd
import pytest

from crossward.parallel import map_chunks
from crossward.tasks.datasets.synthetic import generated_notes


@pytest.fixture
def folder(tmp_path, monkeypatch, small_system):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.csv").write_text("id,date,text\n7,2026-05-01,History of hyperlipidemia\n8,,\n")
    pd.DataFrame(generated_notes(30, 1)).assign(other=lambda table: table.text.str.upper()).to_csv(
        "train.csv", index=False
    )
    pd.DataFrame([entry[:2] for entry in small_system.entries.values()], columns=["code", "description"]).to_csv(
        "codes.csv", index=False
    )
    return tmp_path


def test_code_writes_the_contracts_line_for_every_note(run, folder):
    first, empty = run("code", "notes.csv").rows
    assert 0 < first["codes"][0].pop("probability") < 1
    assert [check["kind"] for check in first.pop("checks")] == ["setting"]
    assert first == {
        "id": "7",
        "codes": [
            {
                "code": "E78.5",
                "description": "Hyperlipidemia, unspecified",
                "assigned": True,
                "billable": True,
                "assertion": "historical",
                "checks": [],
                "evidence": [{"start": 11, "end": 25, "text": "hyperlipidemia", "weight": 1}],
                "principal": True,
                "route": ["“hyperlipidemia” in crossward's vocabulary gives E78.5."],
            }
        ],
        "code_system": "ICD-10-CM 2026-04",
        "setting": "outpatient",
    }
    assert (empty["id"], empty["codes"], empty["code_system"]) == ("8", [], "ICD-10-CM FY2027")


def test_a_table_has_a_row_for_each_code_and_one_for_a_note_without(run, folder):
    run("code", "notes.csv", "--out", "out.csv")
    rows = csv.DictReader((folder / "out.csv").read_text("utf-8-sig").splitlines())
    assert [(row["id"], row["code"], row["evidence"], row["start"]) for row in rows] == [
        ("7", "E78.5", "hyperlipidemia", "11"),
        ("8", "", "", ""),
    ]


def test_markup_in_a_note_stays_text_on_the_page(run, folder):
    pd.DataFrame({"id": ["<b>"], "text": ["<img src=x> gout"]}).to_csv("markup.csv", index=False)
    run("code", "markup.csv", "--out", "out.html")
    page = (folder / "out.html").read_text()
    assert "Note &lt;b&gt;" in page
    assert "&lt;img src=x&gt; <mark" in page
    assert "quotes clinical notes" in page


@pytest.mark.parametrize(
    ("date", "warned"),
    [("2026-05-01 10:00", False), ("2026-03-31", True), ("01/05/2026", False), ("31 Jan 2024", True)],
)
def test_a_note_dated_outside_the_release_is_warned_of(run, folder, date, warned):
    (folder / "dated.csv").write_text(f"chartdate,text\n{date},gout\n")
    assert ("dated outside ICD-10-CM 2026-04" in run("code", "dated.csv").err) == warned


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("code missing.csv", "missing.csv could not be read"),
        ("code notes.csv --out notes.csv", "overwrite an input, notes.csv"),
        ("code notes.csv --out out.pdf", "names no format"),
        ("code notes.csv --where site", "COLUMN=VALUE"),
        ("code notes.csv --model .", "no crossward model"),
        ("code train.csv --text-column body --out out.csv", "no column called body"),
        ("train notes.csv --out model", "no column of codes"),
        ("train train.csv --out .", "would be lost"),
        ("train train.csv --out model --encoder no/such-model", "could not be fetched"),
        ("train train.csv --out model --encoder none --recipe paper", "need an encoder"),
        ("evaluate train.csv --by text", "must not quote"),
        ("compare train.csv --test train.csv --vary text --out out", "--text-column"),
    ],
)
def test_a_mistake_exits_2_with_one_message_and_writes_nothing(run, folder, command, cause):
    before = {file: file.read_bytes() for file in folder.iterdir()}
    result = run(*command.split())
    assert (result.status, result.out, result.err.count("error:")) == (2, "", 1)
    assert cause in result.err
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_a_fault_does_not_print_the_exceptions_text(run, folder, monkeypatch):
    monkeypatch.setattr("crossward.coding.coder.clean", lambda text: {}[text])
    result = run("code", "notes.csv")
    assert (result.status, "KeyError" in result.err, "hyperlipidemia" in result.err) == (1, True, False)


def test_a_fault_in_a_worker_shows_the_workers_lines_and_not_its_text(run, folder, monkeypatch):
    monkeypatch.setattr("crossward.coding.coder.clean", lambda text: list(map_chunks(int, [text], 2, 0)))
    result = run("code", "notes.csv")
    assert (result.status, "in _work_on" in result.err, "hyperlipidemia" in result.err) == (1, True, False)


def test_evaluate_gives_each_breakdown(run, folder):
    rows = [("a", "Gout. HTN.", "M10.0;I10"), ("b", "Gout.", "M10.9;B20")]
    pd.DataFrame(rows, columns=["site", "text", "codes"]).to_csv("test.csv", index=False)
    scores = json.loads(run("evaluate", "test.csv", "--by", "site", "--json").out)
    assert (scores["micro_precision"], scores["micro_recall"], scores["categories"]["micro_recall"]) == (
        2 / 3,
        2 / 4,
        3 / 4,
    )
    assert {site: group["micro_precision"] for site, group in scores["by"].items()} == {"a": 0.5, "b": 1}
    assert {name[:3]: group["micro_f1"] for name, group in scores["by_chapter"].items()} == {
        "A00": 0,
        "I00": 1,
        "M00": 0.5,
    }


@pytest.mark.parametrize(
    ("vary", "more", "names"),
    [
        ("attention", "", ["with attention", "without attention"]),
        ("text", "--text-column text --text-column other", ["text", "other"]),
        ("encoder", "--encoder none --recipe default", ["tiny", "none"]),
        ("preprocessing", "", ["both removed", "P: punctuation kept", "C: Chinese kept", "PC: both kept"]),
    ],
)
def test_compare_gives_one_table(run, folder, tiny_encoder, briefly_fitted, vary, more, names):
    command = f"compare train.csv --test train.csv --vary {vary} --out out --epochs 1 --code-system codes.csv"
    assert run(*command.split(), "--encoder", tiny_encoder, *more.split()).status == 0
    table = pd.read_csv("out/table.csv")
    assert [name.rpartition("/")[2] for name in table.name] == names
    assert vary != "preprocessing" or table.mean_tokens[0] == table.mean_tokens[2] < table.mean_tokens[1]


def test_the_demo_runs_offline_and_without_torch(tmp_path):
    program = """if True:
        import socket, sys
        from crossward.cli import main
        socket.socket.connect = None
        for command in ("--help", "demo", "code crossward-demo/notes.csv --model crossward-demo/model"):
            try:
                main(command.split())
            except SystemExit as stop:
                assert not stop.code
        assert "torch" not in sys.modules
    """
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Then try" in done.stdout
    assert "no evidence of accuracy" in (tmp_path / "crossward-demo/report.html").read_text()
