import pytest

from crossward import CodeSystem, CrosswardError, Layout
from crossward.notes.reading import Note
from crossward.tasks.datasets.coded_notes import CodedNotes

ICD9 = CodeSystem.from_rows(
    "icd9", [("038.9", "Septicemia"), ("401.9", "Hypertension"), ("V10.3", "Past breast cancer")]
)
MIMIC_IV_NOTES = [
    {"note_id": "a", "subject_id": "1", "hadm_id": "10", "text": "first note"},
    {"note_id": "b", "subject_id": "2", "hadm_id": "20", "text": "older stay"},
    {"note_id": "c", "subject_id": "1", "hadm_id": "10", "text": "second note"},
    {"note_id": "d", "subject_id": "3", "hadm_id": "30", "text": "never coded"},
]
MIMIC_IV_LABELS = [
    {"subject_id": "1", "hadm_id": "10", "icd_code": "I2510", "icd_version": "10"},
    {"subject_id": "2", "hadm_id": "20", "icd_code": "V103", "icd_version": "9"},
    {"subject_id": "4", "hadm_id": "40", "icd_code": "I10", "icd_version": "10"},
]


def coded(data, labels=None, system=None, **layout):
    return CodedNotes(data, labels, Layout(**layout), system or CodeSystem.builtin())


@pytest.mark.parametrize(
    "cell",
    [
        "I10;J18.9",
        "i10, j189",
        "I10 J18.9",
        "['I10', 'J18.9']",
        "{I10,J18.9}",
        "I10|J18,9",
        "I10；Ｊ１８.９\n",
        ["I10", "J18.9"],
    ],
)
def test_a_list_of_codes_is_read_however_it_is_written(cell):
    assert [note.codes for note in coded([{"text": "a note", "codes": cell}])] == [("I10", "J18.9")]


def test_a_block_is_one_label():
    assert next(iter(coded([{"text": "a note", "codes": "J00 – J06; J20"}]))).codes == ("J00-J06", "J20")


def test_an_admissions_labels_train_on_its_notes_together_and_icd9_rows_are_counted():
    notes = coded(MIMIC_IV_NOTES, MIMIC_IV_LABELS)
    assert [(note.text, note.codes) for note in notes] == [("first note\n\nsecond note", ("I25.10",))]
    assert notes.summary().notes_left_out == {"coded in another ICD version": 1, "without labels": 1}
    assert notes.summary().label_rows_left_out == {"of another ICD version": 1, "matching no note": 1}


def test_icd9_labels_train_with_an_icd9_table():
    assert [(note.id, note.codes) for note in coded(MIMIC_IV_NOTES, MIMIC_IV_LABELS, ICD9)] == [("20", ("V10.3",))]


def test_mimic_iii_joins_on_the_admission_and_takes_its_version_from_the_columns_name():
    notes = [{"ROW_ID": "1", "HADM_ID": "10.0", "ISERROR": error, "TEXT": f"note {error}"} for error in ("", "1")]
    labels = [
        {"ROW_ID": "1", "HADM_ID": "99", "ICD9_CODE": "4019"},
        {"ROW_ID": "2", "HADM_ID": "10", "ICD9_CODE": "0389"},
    ]
    assert [(note.text, note.codes) for note in coded(notes, labels, ICD9)] == [("note ", ("038.9",))]
    with pytest.raises(CrosswardError, match="`code_system`"):
        list(coded(notes, labels))


def test_codiesps_label_file_has_no_header(tmp_path):
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/S1-1.txt").write_text("hipertensión", "utf-8")
    (tmp_path / "trainD.tsv").write_text("S1-1\ti10\nS1-1\tn44.8\n")
    assert [note.codes for note in coded(tmp_path / "texts", tmp_path / "trainD.tsv")] == [("I10", "N44.8")]


def test_what_training_leaves_out_is_counted_and_unknown_labels_are_kept():
    rows = [("Has gout", "M10.9;H4011X0"), ("has  GOUT ", "M10.9"), ("nil", "I10"), ("Seen again", "I10")]
    notes = coded([{"text": text, "codes": codes, "patient": text} for text, codes in rows])
    assert [note.codes for note in notes.for_training([Note("v", "other", "Seen again")])] == [("M10.9", "H40.11X0")]
    assert sorted(notes.summary().notes_left_out.values()) == [1, 1, 1]
    assert notes.summary().unknown_labels == 1


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{"text": "Zorvath"}], "no column of codes"),
        ([{"text": "Zorvath", "codes": "I10 (MRN4471902)"}], "not codes"),
        ([{"text": "Zorvath", "codes": "NA"}], "no labels"),
        ([{"text": "a note", "codes": "Zorvath has gout"}], "row 1, has words that are not codes"),
        ([{"text": "Zorvath", "codes": "I10", "icd_version": "11"}], "neither 9 nor 10"),
    ],
)
def test_bad_labels_are_refused_without_quoting_them(rows, cause):
    with pytest.raises(CrosswardError, match=cause) as refusal:
        list(coded(rows))
    assert "Zorvath" not in str(refusal.value)


def test_a_note_repeated_for_each_code_or_with_numbered_columns_keeps_them_all():
    repeated = [{"id": "1", "text": "a note", "icd_code": code} for code in ("I10", "J18.9")]
    numbered = [{"text": "a note", "icd10_code_1": "I10", "icd10_code_2": "J18.9", "icd10_code_3": ""}]
    assert [[note.codes for note in coded(rows)] for rows in (repeated, numbered)] == [[("I10", "J18.9")]] * 2


def test_labels_are_joined_on_the_column_of_their_own_name():
    notes = [{"id": "1", "note_id": "2", "text": "second"}, {"id": "2", "note_id": "1", "text": "first"}]
    assert [note.text for note in coded(notes, [{"note_id": "1", "code": "I10"}])] == ["first"]
