import pytest

from crossward import Coder, CodeSystem
from crossward.coding.checks import checks_of
from crossward.icd.references import referred_to


def found(codes, code, **options):
    codes = codes.split()
    return checks_of(codes, codes, CodeSystem.builtin(), **options)[code]


def warnings(codes, code, **options):
    return [(check.kind, check.other) for check in found(codes, code, **options) if not check.is_reminder]


@pytest.mark.parametrize(
    ("codes", "code", "expected"),
    [
        ("E11", "E11", [("incomplete", None)]),
        ("S72.002", "S72.002", [("incomplete", None)]),
        ("S72.002A", "S72.002A", []),
        ("E11.99", "E11.99", [("unknown", None)]),
        ("E10.9 E11.9", "E10.9", [("excludes1", "E11.9")]),
        ("E10.9 E11.9", "E11.9", [("excludes1", "E10.9")]),
        ("I73.9 E11.51", "I73.9", []),
        ("I73.89 E11.9", "I73.89", []),
        ("I73.89 E11.51", "I73.89", [("excludes1", "E11.51")]),
        ("F02.80 G30.9", "F02.80", [("manifestation", None), ("code_first", "G30.9")]),
        ("G30.9 F02.80", "F02.80", []),
        ("D63.1", "D63.1", [("manifestation", None)]),
        ("B96.20 N39.0", "B96.20", [("manifestation", None)]),
        ("J90", "J90", []),  # "not elsewhere classified" is another thing
        ("W19.XXXA S72.002A", "W19.XXXA", [("external_cause", None)]),
        ("S72.002A W19.XXXA", "W19.XXXA", []),
        ("I50.9 I11.0", "I50.9", [("code_first", "I11.0")]),
        ("I11.0 I50.9", "I50.9", []),
        ("E87.20 E11.9", "E87.20", []),  # Only diabetes with ketoacidosis is excluded.
        ("E87.20 E11.9", "E11.9", []),
        ("E87.20 E11.10", "E11.10", [("excludes1", "E87.20")]),
        ("T39.1X2A D61.1", "T39.1X2A", []),  # Guideline I.C.19.e.5: a poisoning is first, and an adverse effect is not.
        ("T45.1X5A D61.1", "T45.1X5A", [("code_first", "D61.1")]),
        ("G30.9 F02.80 E03.9", "F02.80", []),  # The dementia has its cause, though hypothyroidism could be one too.
        ("I12.9 N18.30 E11.22", "N18.30", [("code_first", "E11.22")]),
    ],
)
def test_the_tabular_lists_rules_give_warnings(codes, code, expected):
    assert warnings(codes, code) == expected


def test_a_missing_seventh_character_is_told_from_other_missing_ones():
    assert "seventh character" in found("S72.002", "S72.002")[0].message
    assert "not billable" in found("E11", "E11")[0].message


def test_codes_in_no_order_get_no_check_of_their_place():
    assert warnings("F02.80 G30.9", "F02.80", in_order=False) == []


@pytest.mark.parametrize(
    ("code", "met_by", "words"),
    [
        ("N39.0", "B96.20", "Use additional code (B95-B97), to identify infectious agent."),
        ("D63.1", "N18.4", "Code first underlying chronic kidney disease (CKD) (N18.-)."),
        ("J18.9", "J11.00", "Code first, if applicable, associated influenza (J09.X1, J10.0-, J11.0-)."),
        (
            "O99.330",
            "F17.210",
            "Use additional code from category F17 to identify type of tobacco nicotine dependence.",
        ),
    ],
)
def test_an_instruction_is_given_until_a_code_that_it_names_is_there(code, met_by, words):
    assert words in [check.message for check in found(code, code)]
    assert words not in [check.message for check in found(f"{met_by} {code}", code)]


@pytest.mark.parametrize(
    ("note", "named", "not_named"),
    [
        ("drug (T36-T50 with fifth or sixth character 5)", "T360X5A T3695XA T45515A", "T360X1A T45511A T4551"),
        ("poisoning (T36-T65 with fifth or sixth character 1-4)", "T360X1A T3694XA", "T360X5A T45515A"),
        ("diabetic (peripheral) angiopathy (E08-E13 with .51-.52)", "E0851 E1152", "E1159 E119"),
        ("dysarthria (I69. with final characters -22)", "I69322", "I69320 I6922"),
        ("concussion (S06.0X- with seventh character A)", "S060X0A", "S060X0D"),
        ("fracture (S72.- with open fracture 7th character)", "S72002B", "S72002A"),
        ("arthritis (M05.00 to M05.8A)", "M0510", "M059"),
    ],
)
def test_a_range_is_narrowed_as_its_words_say(note, named, not_named):
    assert referred_to(note, sorted([*named.split(), *not_named.split()])) == named.split()


def test_code_gives_the_same_checks_for_its_own_order():
    (note,) = Coder.load().code([{"text": "Anemia in chronic kidney disease.", "date": "2026-05-01"}])
    expected = checks_of(note.assigned, note.assigned, CodeSystem.builtin())
    assert {each.code: list(each.checks) for each in note.codes} == expected
    assert note.assigned == ["N18.9", "D63.1"]  # The manifestation follows its disease.
