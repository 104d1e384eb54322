import csv
import json
from datetime import date
from pathlib import Path

import pytest

from crossward import CodeSystem, CrosswardError
from crossward.coding.code_systems import load_code_system
from crossward.icd.tabular import packaged_tabular

with (Path(__file__).parents[1] / "data/code-spellings.csv").open(encoding="utf-8") as cases:
    SPELLINGS = list(csv.DictReader(cases))

TABULAR = """<ICD10CM.tabular><version>2024</version><chapter><desc>Circulatory (I00-I99)</desc>
<section id="I10-I16"><desc>Hypertensive diseases (I10-I16)</desc>
<diag><name>I10</name><desc>Essential hypertension</desc></diag></section></chapter></ICD10CM.tabular>"""


@pytest.fixture(scope="module")
def system():
    return CodeSystem.builtin()


@pytest.mark.parametrize("case", SPELLINGS, ids=lambda case: case["why"])
def test_a_code_is_understood_however_it_is_typed(system, case):
    code = system.spell(case["typed"])
    assert (code, system.status(code)) == (case["code"], case["status"])


def test_the_billable_codes_are_the_74719_of_the_cdcs_own_list(system):
    codes = (code for entry in system.entries for code in system.completions(entry) or [entry])
    billable = {code.replace(".", "") for code in codes if system.status(code) == "billable"}
    assert len(billable) == 74_719
    assert billable <= set(packaged_tabular().with_name("code-list-April-2026.txt").read_text().split())


def test_a_seventh_character_adds_its_meaning(system):
    assert system.describe("S01.01XA") == "Laceration without foreign body of scalp, initial encounter"
    assert system.status("S01.01XZ") == "unknown"


def test_lineage_runs_through_nested_blocks_to_the_chapter(system):
    assert [entry.code for entry in system.lineage("C50.911")] == [
        "C50.911",
        "C50.91",
        "C50.9",
        "C50",
        "C50-C50",
        "C00-C75",
        "C00-C96",
        "C00-D49",
    ]


@pytest.mark.parametrize(
    ("code", "other", "excluded"),
    [("E10.9", "E11.9", True), ("E11.22", "E10.65", True), ("I10", "E11.9", False), ("E11.9", "E11.22", False)],
)
def test_excludes1_is_inherited(system, code, other, excluded):
    assert ((code, other) in system.exclusions([code, other])) == excluded


@pytest.mark.parametrize(
    ("code", "chapter"), [("D3A.00", "C00"), ("D50.9", "D50"), ("H60.9", "H60"), ("QA0.0101", "Q00")]
)
def test_a_code_falls_in_its_chapter(system, code, chapter):
    assert system.chapter(code).startswith(chapter)


def test_a_system_survives_json(system):
    copy = CodeSystem.from_data(json.loads(json.dumps(system.to_data())))
    assert (copy.name, copy.in_force, copy.entries) == ("ICD-10-CM 2026-04", system.in_force, system.entries)


def test_another_years_list_is_named_for_its_fiscal_year(tmp_path):
    (path := tmp_path / "tabular.xml").write_text(TABULAR)
    system = load_code_system(path)
    assert (system.name, system.in_force) == ("ICD-10-CM FY2024", (date(2023, 10, 1), date(2024, 9, 30)))
    assert (system.status("I10"), system.status("E11.9")) == ("billable", "unknown")


def test_a_truncated_list_is_refused(tmp_path):
    (path := tmp_path / "tabular.xml").write_text(TABULAR[:150])
    with pytest.raises(CrosswardError, match="cut short"):
        load_code_system(path)


def test_a_plain_list_gets_its_hierarchy_from_its_codes():
    codes = ["J00-J99", "J00-J06", "J02", "J02.9", "J18"]
    system = CodeSystem.from_rows("list", [(code, "название") for code in codes])
    assert [entry.code for entry in system.lineage("J02.9")] == ["J02.9", "J02", "J00-J06", "J00-J99"]
    assert [system.status(code) for code in ("J02", "J18")] == ["incomplete", "billable"]


def test_a_table_of_both_versions_needs_one_picked(tmp_path):
    (path := tmp_path / "d_icd_diagnoses.csv").write_text(
        "icd_code,icd_version,long_title\nV103,9,History of breast cancer\nV103,10,Cycling accident\n"
    )
    with pytest.raises(CrosswardError, match="`icd_version`"):
        load_code_system(path)
    assert load_code_system(path, 9).describe("V103") == "History of breast cancer"
    assert load_code_system(path, 10).describe("V10.3") == "Cycling accident"
