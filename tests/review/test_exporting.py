import json

import openpyxl
import pandas as pd
import pytest
from fhir.resources.R4B.condition import Condition

from crossward import Classifier, CodeSystem, CrosswardError, Layout, mentions, pick
from crossward.assertion.mentions.reader import MentionReader
from crossward.review.exporting import export_review
from crossward.tasks.datasets.coded_notes import CodedNotes

NOTES = [
    {"id": "1", "patient": "p1", "site": "east", "codes": "B20", "text": "=Gout. Probable pneumonia. Asthma."},
    {"id": "2", "patient": "p2", "site": "west", "codes": "B20", "text": 'Well, "quite".\r\nMother had asthma.'},
    {"id": "3", "patient": "p3", "site": "west", "codes": "B20", "text": "Gout."},
]


@pytest.fixture
def reviewed(opened, db):
    with opened(NOTES, setting="inpatient") as review:
        review.do("reject", "J45.909")
        review.do("accept_rest")
        review.do("reject", "B20")
        review.do("principal", "J18.9")
        review.do("present_on_admission", "J18.9", value="Y")
        review.do("finish")
        review.do("reject_rest", on=2)
        review.do("finish", on=2)
        review.do("accept_rest", on=3)
    return db


def conditions(db):
    export_review(db, out := db.with_name("out.ndjson"), "fhir")
    return [Condition.model_validate_json(line) for line in out.read_text("utf-8").splitlines()]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.jsonl", "out.parquet"])
def test_train_reads_the_finished_notes_with_the_coders_codes(run, reviewed, name):
    result = run("export", "--db", reviewed, "--format", "csv", "--out", out := reviewed.with_name(name))
    assert "Left out 1 note: started, but not finished" in result.err
    notes = list(CodedNotes(out, None, None, CodeSystem.builtin()))
    assert [(note.id, note.patient, note.codes) for note in notes] == [("1", "p1", ("J18.9", "M10.9")), ("2", "p2", ())]
    kept = [
        notes[0].fields[column] for column in ("site", "given_codes", "principal", "present_on_admission", "rejected")
    ]
    assert kept == ["east", "B20", "J18.9", "Y;", "J45.909;B20"]
    assert [notes[0].fields[column] for column in ("removed", "added")] == ["B20", "J18.9;M10.9"]
    assert notes[1].text == NOTES[1]["text"]


def test_a_cell_that_starts_as_a_formula_stays_text(reviewed):
    for name in ("out.csv", "out.xlsx"):
        export_review(reviewed, reviewed.with_name(name))
    assert pd.read_csv(reviewed.with_name("out.csv")).text[0].startswith("'=Gout")
    cell = openpyxl.load_workbook(reviewed.with_name("out.xlsx")).active["C2"]
    assert (cell.value, cell.data_type) == (NOTES[0]["text"], "s")


def test_reviewed_conditions_are_confirmed_unless_uncertain_and_replace_the_unreviewed(run, reviewed):
    found = conditions(reviewed)
    assert [(condition.code.coding[0].code, condition.verificationStatus.coding[0].code) for condition in found] == [
        ("J18.9", "provisional"),
        ("M10.9", "confirmed"),
    ]
    assert (found[0].recorder.display, "principal" in found[0].note[0].text) == ("coder-1", True)
    (notes := reviewed.with_name("notes.jsonl")).write_text(json.dumps(NOTES[0]))
    assert {condition.id for condition in found} < {
        row["id"] for row in run("code", notes, "--setting", "inpatient", "--export", "fhir").rows
    }


def test_reviewed_note_nlp_rows_carry_the_coders_marks(reviewed):
    export_review(reviewed, out := reviewed.with_name("out.csv"), "omop")
    first, second = pd.read_csv(out).itertuples()
    assert (first.note_id, first.offset, first.lexical_variant, second.term_exists) == (1, 16, "pneumonia", "Y")
    assert {"code=J18.9", "reviewed=true", "principal=true", "poa=Y"} <= set(first.term_modifiers.split(";"))


def test_a_code_on_a_relatives_words_is_exported_only_if_the_coder_overrules_that_reading(opened, db):
    with opened([{"patient": "p", "text": "Mother had gout."}], scope="mentioned") as review:
        review.do("reject_rest")
        (warning,) = review.do("add", "M10.9", evidence=(11, 15))["codes"][0]["warnings"]
        with pytest.raises(CrosswardError, match="has a warning"):
            review.do("finish")
        review.do("override", warning=warning["name"])
        review.do("finish")
        assert (warning["kind"], [condition.code.coding[0].code for condition in conditions(db)]) == (
            "family",
            ["M10.9"],
        )


def test_notes_without_patients_train_as_such_and_are_refused_for_the_record_system(run, opened, db):
    with opened(["Gout."]) as review:
        assert "no finished note" in run("export", "--db", db, "--out", db.with_name("out.csv")).err
        review.do("accept_rest")
        review.do("finish")
    export_review(db, db.with_name("out.csv"))
    assert "patient" not in pd.read_csv(db.with_name("out.csv"))
    for standard in ("fhir", "omop"):
        result = run("export", "--db", db, "--format", standard, "--out", out := db.with_name("out.jsonl"))
        assert (result.status, "need a patient id" in result.err, out.exists()) == (2, True, False)


def test_a_record_is_exported_whole_and_its_evidence_by_note(opened, db):
    rows = [
        {"note_id": id, "hadm_id": "9", "patient": "p", "text": text} for id, text in (("1", "Ok."), ("2", "Gout."))
    ]
    with opened(rows, layout=Layout(group_by="hadm_id")) as review:
        review.do("accept_rest")
        review.do("finish")
    (condition,) = conditions(db)
    assert (condition.encounter.reference, condition.evidence[0].detail[0].display) == (
        "Encounter/9",
        "Note 2, characters 0 to 4",
    )
    export_review(db, out := db.with_name("out.csv"))
    assert [(note.id, note.text) for note in CodedNotes(out, None, None, CodeSystem.builtin())] == [
        ("9", "Ok.\n\nGout.")
    ]


def test_picked_mentions_are_labelled_exported_and_read_for_training(opened, db):
    text = "- Has asthma. His mother had lung cancer. Cannot exclude pneumonia."
    picked = pick(mentions([{"id": "4", "patient": "p", "text": text}]), count=3).sort_values(
        "note_start", key=pd.to_numeric
    )
    with opened(picked, Classifier.load()) as review:
        review.do("finish", on=1)
        review.do("finish", on=2)
        review.do("label", on=3, label="Yes")
    export_review(db, out := db.with_name("out.csv"))
    assert [(m.text[m.start : m.end], m.label, m.source) for m in MentionReader(out, labelled=True)] == [
        ("asthma", "Yes", "p"),
        ("lung cancer", "No", "p"),
        ("pneumonia", "Yes", "p"),
    ]
    assert [(condition.code.text, condition.verificationStatus.coding[0].code) for condition in conditions(db)] == [
        ("asthma", "confirmed"),
        ("pneumonia", "confirmed"),
    ]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("export --db missing.db --out out.csv", "is not a file"),
        ("export --db notes.csv --out out.csv", "not a database of"),
        ("export --db notes.csv --out notes.csv", "overwrite the review"),
        ("review missing.csv --db new.db", "could not be read"),
        ("review notes.csv --db notes.csv", "not a database of"),
        ("review notes.csv --db new.db --task assertion", "no column of diseases"),
    ],
)
def test_a_mistake_exits_2_and_writes_nothing(run, tmp_path, monkeypatch, command, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.csv").write_text("id,text\n1,Gout.\n")
    result = run(*command.split())
    assert (result.status, result.out, cause in result.err) == (2, "", True)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("notes.csv", "id,text\n1,Gout.\n")]
