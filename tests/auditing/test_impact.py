"""The DRGs are those of CMS's definitions: 193, 194 and 195 are simple pneumonia with an MCC, a CC, or neither."""

import pytest

STAY = {"date": "2026-11-02", "age": 70, "sex": "F", "discharge_status": "01", "procedures": ""}


def drgs(claim):
    return [drg and drg.code for drg in (claim.drg.billed, claim.drg.documented)]


@pytest.mark.parametrize(
    ("text", "codes", "expected"),
    [
        ("Pneumonia.", "J18.9", ["195", "195"]),
        ("Pneumonia.", "J18.9 E43", ["193", "195"]),
        ("Pneumonia. Acute kidney injury.", "J18.9", ["195", "194"]),
        ("Pneumonia. Sepsis ruled out.", "A41.9 J18.9", ["871", "195"]),
    ],
)
def test_the_drg_is_given_as_billed_and_as_documented(audited, text, codes, expected):
    claim = audited(text, codes, impact=True, **STAY)
    assert (drgs(claim), claim.drg.version) == (expected, "44.0")


def test_a_column_may_name_the_principal_diagnosis(audited):
    claim = audited("Pneumonia. Acute kidney injury.", "N17.9 J18.9", impact=True, principal="J18.9", **STAY)
    assert (drgs(claim), [code.code for code in claim.billed]) == (["194", "194"], ["N17.9", "J18.9"])


def test_procedures_decide_the_drg(audited):
    claim = audited(
        "Primary osteoarthritis of the right knee.", "M17.11", impact=True, **STAY | {"procedures": "0SRC0J9"}
    )
    assert drgs(claim) == ["470", "470"]


@pytest.mark.parametrize("lacking", STAY)
def test_no_drg_comes_from_a_guess(audited, lacking):
    cells = {name: cell for name, cell in STAY.items() if name != lacking}
    claim = audited("A 70-year-old woman with pneumonia, discharged home.", "J18.9", impact=True, **cells)
    assert (drgs(claim), lacking in claim.drg.reason) == ([None, None], True)


@pytest.mark.parametrize(
    "cells",
    [
        {"procedures": "0XXXXXX"},
        {"procedures": "27447"},
        {"discharge_status": "77"},
        {"discharge_status": "home"},
        {"date": "2030-01-01"},
    ],
)
def test_no_drg_comes_from_a_fact_that_is_not_valid(audited, cells):
    assert drgs(audited("Pneumonia.", "J18.9", impact=True, **STAY | cells)) == [None, None]


@pytest.mark.parametrize(("poa", "drg"), [("Y;Y", "193"), ("Y;N", "195"), ("", None), ("Y", None)])
def test_a_hospital_acquired_condition_needs_its_indicator(audited, poa, drg):
    claim = audited("Pneumonia. Stage 3 sacral pressure ulcer.", "J18.9 L89.153", impact=True, poa=poa, **STAY)
    assert drgs(claim) == [drg, drg]


@pytest.mark.parametrize(
    ("setting", "marks"),
    [("inpatient", [("MCC", "HCC 2"), ("CC",), ("HCC 38",)]), ("outpatient", [("HCC 2",), (), ("HCC 38",)])],
)
def test_codes_are_marked(audited, setting, marks):
    claim = audited("Gout.", "A41.9 N17.9 E11.9", impact=True, setting=setting)
    assert [code.marks for code in claim.billed] == marks


@pytest.mark.parametrize(
    ("codes", "cells", "edits"),
    [
        ("J18.9 O80", {"age": 70}, [("mce_age_conflict", "O80")]),
        ("J18.9 P59.9 N40.0", {}, []),
        ("Z99.89", {}, [("mce_unacceptable_pdx", "Z99.89")]),
        ("J18.9 S72.009A", {}, [("mce_unspecified", "S72.009A")]),
        ("Z99.89", {"setting": "outpatient"}, []),
    ],
)
def test_each_edit_names_its_code(audited, codes, cells, edits):
    checks = audited("Pneumonia.", codes, impact=True, **cells).checks
    assert [(check.kind, check.code) for check in checks if check.kind.startswith("mce")] == edits
