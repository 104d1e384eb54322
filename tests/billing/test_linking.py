"""One statement gives the code that the Index and the tabular list lead a coder to."""

import pytest


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("BPH with LUTS", "N40.1"),
        ("BPH without LUTS", "N40.0"),
        ("croup", "J05.0"),
        ("here for flu shot", "Z23"),
        ("Non-insulin dependent diabetes", "E11.9"),
        ("malignant lung neoplasm", "C34.90"),
        ("benign brain tumor", "D33.2"),
        ("Acute on chronic diastolic CHF", "I50.33"),
        ("Stage 2 pressure ulcer of left heel", "L89.622"),
        ("tear of the medial meniscus, right knee", "S83.241A"),
        ("Bilateral carpal tunnel syndrome", "G56.03"),
        ("Bilateral shoulder pain", "M25.511 M25.512"),
        ("Left knee pain and right hip pain", "M25.562 M25.551"),
        ("Rheumatoid arthritis", "M06.9"),
        ("Acute cystitis with hematuria", "N30.01"),
        ("Nicotine dependence, cigarettes", "F17.210"),
        ("Metastatic breast cancer to bone", "C50.919 C79.51"),
        ("Colon cancer and liver metastases", "C18.9 C78.7"),
        ("Prostate cancer, metastatic", "C61 C79.9"),
        ("Eustachian tube dysfunction, left", "H69.92"),
        ("Thyroglossal duct cyst", "Q89.2"),
        ("CAD status post CABG", "I25.10 Z95.1"),
        ("Small bowel obstruction", "K56.609"),
        ("Inferior STEMI", "I21.19"),
    ],
)
def test_a_statement_gets_its_most_specific_code(bill, text, codes):
    assert set(bill(text).assigned) == set(codes.split())


@pytest.mark.parametrize(
    ("text", "code"),
    [("Colitis - ischemic", "K55.9"), ("Anemia, hemolytic", "D58.9"), ("Seizure - febrile", "R56.00")],
)
def test_an_inverted_name_is_one_condition(bill, text, code):
    assert bill(text).assigned == [code]


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        ("malignant hyperthermia", "C"),
        ("rubella immune", "B06"),
        ("RSV positive", "Z17"),
        ("The patient's low mood", "E72"),
        ("Intrauterine device in place", "G36"),
        ("AXIS I: Psychosis", "S12"),
        ("Three vessel cord", "Q27"),
        ("The cystic duct was clipped", "K82"),
        ("Cystic duct and cystic artery identified", "K82"),
        ("MRI of the lumbar spine", "Q76"),
    ],
)
def test_a_modifier_or_a_lookalike_word_names_nothing(bill, text, wrong):
    assert [code for code in bill(text, scope="mentioned").assigned if code.startswith(wrong)] == []


def test_a_side_is_never_invented(bill):
    assert bill("Knee pain").assigned == ["M25.569"]


def test_the_route_has_the_name_the_modifiers_and_the_guideline(bill):
    (code,) = bill("Left distal radius fracture").codes
    route = " ".join(code.route)
    assert (code.code, "vocabulary" in route, "“Left”" in route, "I.A.5" in route) == ("S52.502A", True, True, True)
