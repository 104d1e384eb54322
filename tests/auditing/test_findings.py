import pytest

from crossward import Coder, CodeSystem, audit

ASSESSED = "HISTORY OF PRESENT ILLNESS: {}\nASSESSMENT: {}"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Community acquired pneumonia.", "J18.9"),
        ("Probable sepsis.", "A41.9"),
        ("Hypertension. CKD stage 3a.", "I12.9"),
        ("Sprain of the left ankle.", "S93.402D"),
        ("Lateral epicondylitis, both elbows.", "M77.11"),
        ("PAST MEDICAL HISTORY: Hypothyroidism.\nASSESSMENT: Gout.", "E03.9"),
        ("MEDICATIONS: Eliquis 5 mg.\nASSESSMENT: Gout.", "Z79.01"),
        ("ALLERGIES: Amoxicillin.\nASSESSMENT: Gout.", "Z88.0"),
        ("EXAM: BMI 41.2.\nASSESSMENT: Gout.", "Z68.41"),
        ("Gout. Influenza vaccine given today.", "Z23"),
        ("Mother had breast cancer.", "Z80.3"),
        (ASSESSED.format("She slipped on the stairs.", "Wrist pain."), "W10.9XXA"),
        (ASSESSED.format("It happened while skiing.", "Wrist pain."), "Y93.23"),
        ("Chronic systolic heart failure.", "I50"),
    ],
)
def test_a_documented_code_is_supported_by_words_of_the_note(audited, text, code):
    (billed,) = audited(text, code).billed
    assert billed.finding == "supported"
    assert [text[span.start : span.end] for span in billed.evidence] == [span.text for span in billed.evidence] != []


@pytest.mark.parametrize(
    ("text", "code", "documented"),
    [
        ("Left knee pain.", "M25.561", "M25.562"),
        ("CKD stage 3a.", "N18.4", "N18.31"),
        ("CKD stage 4.", "N18.9", "N18.4"),
        ("Type 2 diabetes.", "E10.9", "E11.9"),
        ("Mild malnutrition.", "E43", "E44.1"),
        ("Chronic systolic heart failure.", "I50.23", "I50.22"),
        ("Stage 2 pressure ulcer of the sacrum.", "L89.154", "L89.152"),
        ("Hypertension. CKD stage 3a.", "I10", "I12.9"),
        ("History of breast cancer, no evidence of disease.", "C50.919", "Z85.3"),
        ("Obesity.", "E66.01", "E66.9"),
        ("Paroxysmal atrial fibrillation.", "I48.19", "I48.0"),
        ("Mild persistent asthma.", "J45.50", "J45.30"),
        ("Protein calorie malnutrition.", "E43", "E46"),
        ("Iron deficiency anemia.", "D64.9", "D50.9"),
        ("Former smoker, quit in 2010.", "F17.210", "Z87.891"),
        ("Obesity. BMI 33.", "Z68.41", "Z68.33"),
    ],
)
def test_another_side_stage_or_type_differs_and_is_not_also_missed(audited, text, code, documented):
    claim = audited(text, code)
    assert (claim.billed[0].finding, claim.billed[0].documented) == ("differs", documented)
    assert documented not in [missed.code for missed in claim.missed]


@pytest.mark.parametrize(
    ("text", "code", "setting", "evidence"),
    [
        ("UTI, sepsis ruled out", "A41.9", "inpatient", "sepsis ruled out"),
        ("Gout. No pneumonia.", "J18.9", "inpatient", "No pneumonia"),
        ("Gout. Mother has colon cancer.", "C18.9", "inpatient", "Mother has colon cancer"),
        ("Cough. Possible pneumonia.", "J18.9", "outpatient", "Possible pneumonia"),
        (
            "ADMITTING DIAGNOSIS: Sepsis.\nHOSPITAL COURSE: Sepsis was ruled out.",
            "A41.9",
            "inpatient",
            "Sepsis was ruled out",
        ),
    ],
)
def test_a_denied_code_is_contradicted_by_its_cue(audited, text, code, setting, evidence):
    (billed,) = audited(text, code, setting=setting).billed
    assert (billed.finding, billed.evidence[0].text) == ("contradicted", evidence)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Gout.", "E43"),
        ("", "I10"),
        ("Gout.", "Q99.999"),
        ("Stopped insulin last year.", "Z79.4"),
        ("Flu vaccine declined.", "Z23"),
        ("Takes Tylenol for pain.", "T39.1X1A"),
        ("Hyponatremia.", "E87.6"),
        ("Gout. Return if signs of sepsis.", "A41.9"),
        (ASSESSED.format("Blood was drawn. Her blood pressure is fine. She has an ear infection.", "Gout."), "A41.9"),
        (ASSESSED.format("Sacral pain with pressure.", "Gout."), "L89.153"),
        ("MEDICATIONS: Metformin.\nASSESSMENT: Gout.", "Z79.4"),
    ],
)
def test_a_code_without_its_words_is_unsupported(audited, text, code):
    assert audited(text, code).billed[0].finding == "unsupported"


def test_a_past_sepsis_does_not_support_a_present_one(audited):
    assert audited("History of sepsis in 2019. Gout.", "A41.9").billed[0].finding != "supported"


def test_a_documented_code_that_is_not_billed_is_missed(audited):
    (missed,) = audited("Pneumonia. Acute kidney injury. No sepsis.", "J18.9").missed
    assert (missed.code, missed.evidence[0].text) == ("N17.9", "Acute kidney injury")


def test_a_right_claim_raises_nothing(audited):
    claim = audited("Pneumonia. Acute kidney injury.", "j189; n179")
    assert ([code.code for code in claim.billed], claim.missed, claim.checks, claim.priority) == (
        ["J18.9", "N17.9"],
        (),
        (),
        0,
    )


def test_claims_without_ids_stay_apart_even_if_their_notes_are_the_same(builtin_coder):
    claims = audit([{"text": "Gout.", "codes": code} for code in ("M10.9", "I10")], builtin_coder)
    assert [[code.finding for code in claim.billed] for claim in claims] == [["supported"], ["unsupported"]]


def test_offsets_count_in_the_text_as_it_was_given(audited):
    text = "😀 ﬁne.\r\nSepsis ruled out."
    (span,) = audited(text, "A41.9").billed[0].evidence
    assert text[span.start : span.end] == "Sepsis ruled out"


@pytest.mark.parametrize(
    ("text", "codes", "date", "check"),
    [
        ("Heart failure.", "I50", "", ("incomplete", "I50", None)),
        ("BMI 18.", "R63.6 Z68.1", "2026-10-01", ("not_valid_on_date", "Z68.1", None)),
        ("Type 1 diabetes. Type 2 diabetes.", "E10.9 E11.9", "", ("excludes1", "E10.9", "E11.9")),
        ("Hypertension. Heart failure.", "I50.9 I11.0", "", ("code_first", "I50.9", "I11.0")),
        ("Fall. Left hip fracture.", "W19.XXXA S72.002A", "", ("external_cause", "W19.XXXA", None)),
        ("Pneumonia. Cough.", "R05.9 J18.9", "", ("principal", "R05.9", "J18.9")),
        ("Pneumonia. Sepsis ruled out.", "A41.9 J18.9", "", ("principal", "A41.9", "J18.9")),
    ],
)
def test_a_claim_is_checked_as_a_whole(audited, text, codes, date, check):
    assert check in [(each.kind, each.code, each.other) for each in audited(text, codes, date=date).checks]


@pytest.mark.parametrize(("date", "kinds"), [("", []), ("2031-01-01", ["release"])])
def test_a_code_is_not_called_invalid_unless_a_release_covers_the_date(audited, date, kinds):
    claim = audited("Underweight. BMI 18.", "R63.6 Z68.1", date=date)
    assert [check.kind for check in claim.checks] == kinds
    assert [code.finding for code in claim.billed] == ["supported", "supported"]


def test_another_code_system_is_audited_by_its_coders_codes():
    system = CodeSystem.from_rows("ICD-9", [("274.9", "Gout"), ("486", "Pneumonia"), ("401.9", "Hypertension")])
    (claim,) = audit([{"text": "Gout. Hypertension.", "codes": "2749 486"}], Coder.builtin(system))
    assert [code.finding for code in claim.billed] == ["supported", "unsupported"]
    assert [code.code for code in claim.missed] == ["401.9"]
