"""Whole notes: what is reported, in which order, and under which setting."""

import pytest

DISCHARGE = """DISCHARGE DIAGNOSES:
1. COPD exacerbation.
2. Hypertension.

HOSPITAL COURSE:
She was admitted with shortness of breath and wheezing, and treated with steroids.

IMAGING:
CT showed an incidental renal cyst.
"""
VISIT = """HPI:
A 52-year-old man with two weeks of left knee pain. No fever.

ASSESSMENT AND PLAN:
Knee pain.
- Patient Education and Counseling: We discussed ice and rest.
"""


def test_the_claim_has_the_stated_diagnoses_with_the_principal_one_first(bill):
    note = bill(DISCHARGE)
    assert [(code.code, code.principal, code.billable) for code in note.codes] == [
        ("J44.1", True, True),
        ("I10", False, True),
    ]
    assert (note.setting, note.checks) == ("inpatient", ())


def test_further_codes_follow_the_providers_list_and_the_notes_to_add_a_code(bill):
    note = "DISCHARGE DIAGNOSES:\n1. Pneumonia.\n2. HTN.\n3. Gout.\n4. Hypokalemia.\n5. CKD 3a."
    assert bill(note).assigned == ["J18.9", "I12.9", "N18.31", "M10.9", "E87.6"]


def test_what_is_left_out_stays_visible_with_the_reason(bill):
    reasons = {code.code: code.checks[0].message for code in bill(DISCHARGE, top=20).codes if not code.assigned}
    assert "did not address" in reasons["N28.1"]
    assert "integral to J44.1" in reasons["R06.02"]


def test_the_mentioned_scope_has_every_condition_and_no_principal(bill):
    note = bill(DISCHARGE, scope="mentioned")
    assert {"J44.1", "I10", "R06.02", "N28.1"} <= set(note.assigned)
    assert not any(code.principal for code in note.codes)


def test_a_grave_disease_that_was_only_the_reason_for_a_test_is_not_reported(bill):
    note = "INDICATION: Anterior myocardial infarction on the EKG.\n\nIMPRESSION: Takotsubo cardiomyopathy."
    assert bill(note, setting="outpatient").assigned == ["I51.81"]


def test_a_side_in_the_history_completes_the_assessment(bill):
    assert bill(VISIT).assigned == ["M25.562"]


@pytest.mark.parametrize(
    ("cells", "codes", "is_assumed"),
    [
        ({"setting": "inpatient"}, ["J18.9"], False),
        ({"Patient Class": "Emergency"}, ["R05.9"], False),
        ({"note_type": "Discharge summary"}, ["J18.9"], False),
        ({"note_type": "Progress note"}, ["R05.9"], True),
        ({}, ["R05.9"], True),
    ],
)
def test_the_setting_comes_from_the_row_and_is_said_when_assumed(bill, cells, codes, is_assumed):
    note = bill("Cough. Probable pneumonia.", **cells)
    assert (note.assigned, [check.kind for check in note.checks]) == (codes, ["setting"] * is_assumed)


@pytest.mark.parametrize(
    ("text", "cells", "code"),
    [
        ("Jaundice", {"age": "3 days"}, "P59.9"),
        ("Jaundice", {"age": "58"}, "R17"),
        ("Jaundice", {"dob": "2026-04-28"}, "P59.9"),
        ("Annual physical exam", {"age": "9"}, "Z00.129"),
        ("Breast cancer", {"sex": "M"}, "C50.929"),
    ],
)
def test_age_and_sex_choose_between_codes(bill, text, cells, code):
    assert bill(text, **cells).assigned == [code]


def test_a_code_that_is_odd_for_the_patient_has_a_check(bill):
    (code,) = bill("Prostate cancer", sex="F").codes
    assert (code.code, "sex" in [check.kind for check in code.checks]) == ("C61", True)


def test_the_billed_scope_is_refused_for_another_code_system(small_system):
    from crossward import Coder, CrosswardError

    with pytest.raises(CrosswardError, match="ICD-10-CM's guidelines"):
        Coder.builtin(small_system).code("Gout", scope="billed")
