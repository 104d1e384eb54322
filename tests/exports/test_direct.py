"""`code` and `mentions` with --export. R4B's Condition and Bundle are R4's, and are what fhir.resources keeps."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from fhir.resources.R4B.bundle import Bundle
from fhir.resources.R4B.condition import Condition
from hypothesis import given
from hypothesis import strategies as st

from crossward.assertion.labels import Reason
from crossward.coding.results import Check, CodedNote, Evidence, Suggestion
from crossward.exports.diagnoses import Diagnosis, Quote, coded_diagnoses
from crossward.exports.fhir import conditions
from crossward.exports.omop import note_nlp_rows
from crossward.exports.origins import Origin
from crossward.notes.reading import Note

TEXT = "Asthma. Probable pneumonia. No pneumothorax. Mother had breast cancer."
NOTE_NLP = (
    "note_nlp_id note_id section_concept_id snippet offset lexical_variant note_nlp_concept_id "
    "note_nlp_source_concept_id nlp_system nlp_date nlp_datetime term_exists term_temporal term_modifiers"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(note_id=[7], person_id=[12], visit_occurrence_id=[3], note_text=[TEXT])


def write(**columns):
    pd.DataFrame(columns).assign(patient_class="inpatient").to_csv("notes.csv", index=False)


def table(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_unreviewed_codes_are_unconfirmed_conditions_with_their_evidence(run):
    found = [Condition.model_validate(row) for row in run("code", "notes.csv", "--export", "fhir", "--top", 9).rows]
    by_code = {condition.code.coding[0].code: condition for condition in found}
    assert set(by_code) == {"J45.909", "J18.9", "Z80.3"}
    assert {condition.verificationStatus.coding[0].code for condition in found} == {"unconfirmed"}
    assert {condition.code.coding[0].system for condition in found} == {"http://hl7.org/fhir/sid/icd-10-cm"}
    assert {(condition.subject.reference, condition.encounter.reference) for condition in found} == {
        ("Patient/12", "Encounter/3")
    }
    (evidence,) = by_code["J18.9"].evidence
    assert (evidence.code[0].text, evidence.detail[0].reference) == ("pneumonia", "DocumentReference/7")
    assert evidence.detail[0].display == "Note 7, characters 17 to 26"
    assert len({condition.id for condition in found}) == 3


@pytest.mark.parametrize(("text", "entries"), [(TEXT, 3), ("Well.", 0)])
def test_a_json_file_is_one_bundle(run, text, entries):
    write(patient=["p"], text=[text])
    assert run("code", "notes.csv", "--export", "fhir", "--out", "out.json").status == 0
    assert len(Bundle.model_validate_json(Path("out.json").read_bytes()).entry or []) == entries
    assert "DocumentReference/" not in Path("out.json").read_text()  # A row's number is no document's id.


def test_a_denied_mention_or_a_relatives_is_no_condition(run):
    result = run("mentions", "notes.csv", "--export", "fhir", "--workers", 1)
    assert [Condition.model_validate(row).code.text.lower() for row in result.rows] == ["asthma", "pneumonia"]
    assert "Left out 1 finding: a relative's" in result.err
    assert "Left out 1 finding: denied" in result.err


@pytest.mark.parametrize(("assertion", "checks"), [("family", ()), ("present", (Check("family", ""),))])
def test_a_relatives_disease_that_a_trained_coder_assigns_is_not_the_patients(assertion, checks):
    suggestion = Suggestion("C50.919", "Cancer", 0.9, True, True, assertion, checks, (Evidence(56, 69, ""),))
    coded = CodedNote("7", (suggestion, replace(suggestion, code="Z80.3")), "ICD-10-CM 2026-04")
    diagnoses = list(coded_diagnoses(Note("7", TEXT), coded, Origin("7", "p"), "model", 10))
    assert [condition["code"]["coding"][0]["code"] for condition in conditions(diagnoses)] == ["Z80.3"]
    assert {row["term_exists"] for row in note_nlp_rows(diagnoses)} == {"N"}


@pytest.mark.parametrize(
    ("column", "cell", "identifier"),
    [
        ("patient", "a b/c", {"value": "a b/c"}),
        ("patient", "urn:oid:1.2|44", {"system": "urn:oid:1.2", "value": "44"}),
        ("MRN", "44", {"value": "44"}),
        ("MRN", "urn:oid:1.2|44", {"system": "urn:oid:1.2", "value": "44"}),
    ],
)
def test_what_is_no_resource_id_becomes_an_identifier(run, column, cell, identifier):
    write(**{column: [cell], "text": ["Gout."]})
    (row,) = run("code", "notes.csv", "--export", "fhir").rows
    assert Condition.model_validate(row).subject.reference is None
    assert identifier.items() <= row["subject"]["identifier"].items()


def test_mentions_are_note_nlp_rows(run):
    run("mentions", "notes.csv", "--export", "omop", "--out", "out.csv", "--workers", 1)
    rows = table("out.csv")
    assert list(rows[0]) == NOTE_NLP.split()
    assert [(row["note_nlp_id"], row["note_id"], row["lexical_variant"], row["term_exists"]) for row in rows] == [
        ("1", "7", "Asthma", "Y"),
        ("2", "7", "pneumonia", ""),
        ("3", "7", "pneumothorax", "N"),
        ("4", "7", "breast cancer", "N"),
    ]
    assert all(TEXT[int(row["offset"]) :].startswith(row["lexical_variant"]) for row in rows)
    assert "subject=family" in rows[3]["term_modifiers"].split(";")


def test_a_records_rows_name_their_own_note_and_quote_no_other(run):
    write(note_id=[1, 2], hadm_id=[9, 9], patient=["p", "p"], text=["Known gout.", "=1+1 and asthma."])
    run("code", "notes.csv", "--group-by", "hadm_id", "--export", "omop", "--out", "out.csv")
    assert {(row["note_id"], row["offset"], row["snippet"]) for row in table("out.csv")} == {
        ("1", "6", "Known gout."),
        ("2", "9", "'=1+1 and asthma."),
    }


@given(st.text("=a\n", max_size=400), st.text("-b", min_size=1, max_size=300), st.text("c ", max_size=400))
def test_a_snippet_holds_250_characters_with_any_guard_and_keeps_its_words(before, words, after):
    quote = Quote.of(Note("1", before + words + after), len(before), len(before + words))
    (row,) = note_nlp_rows([Diagnosis(Origin("1", "p"), "name", Reason.PRESENT, (quote,), "model", "")])
    for cell in (row["snippet"], row["lexical_variant"]):
        assert len(cell) + cell.startswith(("=", "-")) <= 250
        assert words[:249] in cell


@pytest.mark.parametrize("command", ["code", "mentions --workers 1"])
@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({}, "--export fhir --out out.ndjson", "no column of them"),
        ({"patient": ["p", ""]}, "--export omop --out out.csv", "row 2 has none"),
        ({"patient": ["p", "1.23457E+11"]}, "--export fhir --out out.ndjson", "a spreadsheet rounded"),
        ({"patient": ["p", "q"]}, "--export fhir --out out.csv", ".ndjson"),
        ({"patient": ["p", "q"]}, "--format fhir --out out.ndjson", "--export fhir"),
    ],
)
def test_a_mistake_exits_2_and_writes_nothing(run, command, columns, options, cause):
    write(text=["Asthma.", "Pneumonia."], **columns)
    result = run(*command.split(), "notes.csv", *options.split())
    assert (result.status, cause in result.err) == (2, True)
    assert [file.name for file in Path().iterdir()] == ["notes.csv"]


def test_a_conditions_id_is_the_same_at_every_export(run):
    first, second = (run("code", "notes.csv", "--export", "fhir").out for _ in range(2))
    assert first == second
    assert json.loads(first.splitlines()[0])["id"]
