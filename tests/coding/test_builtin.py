import pytest

from crossward import Coder, CodeSystem, Layout
from crossward.assertion.cues.context import Cues
from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.text.normalization import Normalizer


@pytest.fixture(scope="module")
def coder():
    return Coder.builtin()


def assigned(coder, text, **options):
    return set(coder.code([text], scope="mentioned", **options)[0].assigned)


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("HTN, T2DM, COPD and afib. Admitted with AKI.", "I10 E11.9 J44.9 I48.91 N17.9"),
        ("htn, t2dm, copd", "I10 E11.9 J44.9"),
        ("CKD 3. Hyperlipidemia.", "N18.30 E78.5"),
        ("CKD stage 3b. Her CKD is stable.", "N18.32"),
        ("Type 1 diabetes. Her diabetes is well controlled.", "E10.9"),
        ("Acute on chronic systolic heart failure.", "I50.23"),
        ("Pulmonary hypertension. Diabetes insipidus.", "I27.20 E23.2"),
        ("Breast cancer with liver metastases.", "C50.919 C78.7"),
        ("Septic shock.", "A41.9 R65.21"),
        ("ST depression in lead II. Glasgow coma scale 15. Seen by Dr. Wilson.", "R94.31"),
        ("ST depression in the lateral leads.", "R94.31"),
        ("Denies chest pain, fever or cough. Has gout.", "M10.9"),
        ("The liver, thyroid and sinuses are normal. The abdomen was entered. We met, and placed a pin.", ""),
        ("HISTORY OF PRESENT ILLNESS: Drinks alcohol socially. Aorta without significant stenosis.", ""),
        ("Sinusitis. Alcoholism.", "J32.9 F10.20"),
        ("Lung CA metastatic to brain.", "C34.90 C79.31"),
        ("Pre-diabetes. Acute PE. PE: clear chest. Ca 9.1.", "R73.03 I26.99"),
        ("Acute blood loss anemia. The anemia is stable.", "D62"),
        ("Return if you develop a fever.", ""),
    ],
)
def test_names_and_shorthand_are_coded(coder, text, codes):
    assert assigned(coder, text) == set(codes.split())


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("Knee pain. Otitis media.", "M25.569 H66.90"),
        ("Left knee pain and right hip pain.", "M25.562 M25.551"),
        ("Left arm in a sling, knee pain.", "M25.569"),
        ("Carpal tunnel syndrome, left.", "G56.02"),
        ("DVT of the right leg.", "I82.401"),
        ("Laceration of scalp.", "S01.01"),
        ("Laceration of scalp, subsequent encounter.", "S01.01XD"),
    ],
)
def test_a_side_or_seventh_character_comes_only_from_the_note(coder, text, codes):
    assert assigned(coder, text) == set(codes.split())


def test_a_code_without_its_seventh_character_is_marked_incomplete(coder):
    (code,) = coder.code("Left hip fracture.", scope="mentioned")[0].codes
    assert (code.code, code.billable, [c.kind for c in code.checks if not c.is_reminder]) == (
        "S72.002",
        False,
        ["incomplete"],
    )


@pytest.mark.parametrize(
    ("text", "inpatient", "outpatient"),
    [
        ("Cough. Probable pneumonia.", "R05.9 J18.9", "R05.9"),
        ("Possible pneumonia. Pneumonia was ruled out.", "", ""),
        ("Possible aspiration pneumonia. CT shows no pneumonia.", "", ""),
        ("Admitted with fever. No fever today.", "R50.9", "R50.9"),
        ("Suspected COVID-19. Possible HIV. Probable Zika virus disease.", "", ""),
        ("Possible influenza A.", "J11.1", ""),
        ("Pneumonia. Pneumonia was ruled out. No pneumonia.", "", ""),
        ("COVID-19.", "U07.1", "U07.1"),
    ],
)
def test_an_uncertain_diagnosis_is_coded_for_an_inpatient_only(coder, text, inpatient, outpatient):
    assert assigned(coder, text) == set(inpatient.split())
    assert assigned(coder, text, setting="outpatient") == set(outpatient.split())


def test_an_uncertain_diagnosis_is_marked(coder):
    assert [code.assertion for code in coder.code("Probable pneumonia.", scope="mentioned")[0].codes] == ["uncertain"]


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("Mother had breast cancer.", "Z80.3"),
        ("Family history of colon cancer.", "Z80.0"),
        ("FAMILY HISTORY: diabetes, stroke.", "Z83.3 Z82.3"),
        ("No family history of breast cancer.", ""),
        ("His brother has a cough.", ""),
        ("History of breast cancer, mastectomy in 2010, no recurrence.", "Z85.3 Z90.10"),
        ("History of breast cancer, currently on tamoxifen.", "C50.919 Z79.810"),
        ("History of prostate cancer. Admitted for prostate cancer with bone metastases.", "C61 C79.51"),
        ("History of asthma and hypertension.", "J45.909 I10"),
        ("History of stroke. History of MI in 2009.", "Z86.73 I25.2"),
        ("History of DVT, on warfarin.", "Z86.718 Z79.01"),
        ("Pneumonia, resolved.", "J18.9"),
        ("Multiple myeloma in remission.", "C90.01"),
        ("History of AML, in complete remission.", "C92.01"),
    ],
)
def test_a_relatives_or_a_past_disease_has_its_own_code(coder, text, codes):
    assert assigned(coder, text) == set(codes.split())


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("Hypertension. CHF.", "I11.0 I50.9"),
        ("HTN and CKD 4.", "I12.9 N18.4"),
        ("HTN. ESRD.", "I12.0 N18.6"),
        ("HTN, CKD 3a, chronic diastolic heart failure.", "I13.0 N18.31 I50.32"),
        ("HTN, CHF, CKD 5.", "I13.2 N18.5 I50.9"),
        ("Hypertensive chronic kidney disease.", "I12.9 N18.9"),
        ("T2DM. CKD 2.", "E11.22 N18.2"),
        ("Type 1 diabetes mellitus with diabetic chronic kidney disease.", "E10.22 N18.9"),
        ("HTN and heart failure. Gout, unrelated to hypertension.", "I11.0 I50.9 M10.9"),
        ("HTN. No heart failure.", "I10"),
        ("HTN. Father had heart failure.", "I10 Z82.49"),
        ("Pulmonary hypertension and heart failure.", "I27.20 I50.9"),
        ("HTN. CKD 4, unrelated to hypertension.", "I10 N18.4"),
    ],
)
def test_presumed_links_give_combination_codes(coder, text, codes):
    assert assigned(coder, text) == set(codes.split())


def test_codes_that_exclude_each_other_are_flagged(coder):
    codes = coder.code("Type 1 diabetes mellitus. Type 2 diabetes mellitus.")[0].codes
    assert {code.code: [check.kind for check in code.checks if not check.is_reminder] for code in codes} == {
        "E10.9": ["excludes1"],
        "E11.9": ["excludes1"],
    }


def test_evidence_is_at_the_offsets_of_the_text_as_given(coder):
    text = "👩‍⚕️ 患者\r\n㎡ Cafe\u0301\r\nＨＴＮ, hyper\xadlipidemia"
    found = {code.code: code.evidence[0] for code in coder.code([text])[0].codes}
    assert {code: text[each.start : each.end] for code, each in found.items()} == {
        "I10": "ＨＴＮ",
        "E78.5": "hyper\xadlipidemia",
    }


def test_a_records_evidence_names_its_note(coder):
    rows = [{"id": "a", "stay": "1", "text": "Seen."}, {"id": "b", "stay": "1", "text": "Has gout."}]
    (evidence,) = coder.code(rows, layout=Layout(group_by="stay"))[0].codes[0].evidence
    assert (evidence.note, evidence.start, evidence.end) == ("b", 4, 8)


def test_any_table_of_codes_works_without_training():
    titles = [
        ("K29.5", "Хронический гастрит неуточненный"),
        ("J20.9", "Острый бронхит неуточненный"),
        ("I10", "Гипертензия"),
    ]
    coder = Coder.builtin(CodeSystem.from_rows("МКБ", titles), cues=["ru"])
    assert assigned(coder, "Обострение хр. гастрита, без острого бронхита") == {"K29.5"}


def test_the_shipped_data_names_only_codes_that_exist(coder):
    conventions = BuiltinCoder.shipped(coder.system, Cues.load()).guidelines.data
    results = [
        code
        for name in ("family", "history", "remission", "unconfirmed")
        for code in conventions[name].values()
        if code
    ]
    results += [link["gives"] for link in conventions["links"]]
    assert [code for code in results if coder.system.status(code) != "billable"] == []
    assert [code for code, _ in Normalizer.shipped().data["index"] if code not in coder.system.entries] == []


@pytest.mark.parametrize("before", range(796, 803))
def test_a_name_is_found_wherever_an_endless_sentence_is_cut(coder, before):
    assert assigned(coder, "slept " * before + "pulmonary hypertension " + "slept " * 1500) == {"I27.20"}
