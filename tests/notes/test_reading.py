import gzip
import io
import sys

import pandas as pd
import pytest

from crossward import CrosswardError, Layout
from crossward.notes.limits import MAX_NOTE_CHARACTERS
from crossward.notes.reading import NoteReader

TABLE = pd.DataFrame({"id": ["007", "8", "9", "10"], "text": ['Café, "quoted"\nline', "NA", "None", ""]})
WRITERS = {
    "notes.csv": lambda path: TABLE.to_csv(path, index=False),
    "NOTES.CSV": lambda path: TABLE.to_csv(path, index=False, sep=";", encoding="utf-8-sig", lineterminator="\r\n"),
    "notes.csv.gz": lambda path: TABLE.to_csv(path, index=False),
    "notes.tsv.gz": lambda path: TABLE.to_csv(path, index=False, sep="\t"),
    "titled.csv": lambda path: path.write_text(
        "Notes\nExported 2026-05-01\n\n" + TABLE.to_csv(index=False) + ",\n\n", "utf-8"
    ),
    "notes.xlsx": lambda path: TABLE.to_excel(path, index=False, startrow=2),
    "notes.jsonl": lambda path: TABLE.to_json(path, orient="records", lines=True),
    "notes.parquet": TABLE.to_parquet,
}


def read(source, **layout):
    return [(note.id, note.text) for note in NoteReader(source, Layout(**layout))]


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_notes(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert read(tmp_path / name) == read(TABLE) == list(TABLE.itertuples(index=False, name=None))


def test_a_folder_is_a_note_a_file_with_its_line_ends(tmp_path):
    (tmp_path / "ward").mkdir()
    (tmp_path / "ward/b.1.txt").write_bytes(b"two")
    (tmp_path / "a.txt").write_bytes(b"one\r\n")
    assert read(tmp_path) == [("a", "one\r\n"), ("ward/b.1", "two")]


@pytest.mark.parametrize(
    ("piped", "notes"),
    [
        ("Report\nHas gout, HTN", [("1", "Report\nHas gout, HTN")]),
        ("id,text\n5,gout\n", [("5", "gout")]),
        ('{"id": 5, "text": "gout"}\n', [("5", "gout")]),
    ],
)
def test_standard_input_is_a_note_or_a_table(monkeypatch, piped, notes):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
    assert read("-") == notes


def test_omop_names_need_no_options():
    (note,) = NoteReader([{"NOTE_ID": 3, "PERSON_ID": 12.0, "NOTE_DATE": "2026-05-01", "NOTE_TEXT": "gout"}])
    assert (note.id, note.patient, note.date, note.text) == ("3", "12", "2026-05-01", "gout")


def test_several_text_columns_are_joined():
    assert read([{"history": "gout", "plan": "rest"}], text=["history", "plan"]) == [("1", "gout\n\nrest")]


def test_filtered_and_erroneous_notes_are_counted():
    rows = [
        {"text": "a", "type": "DS", "iserror": ""},
        {"text": "b", "type": "DS", "iserror": "1"},
        {"text": "c", "type": "RR"},
    ]
    reader = NoteReader(rows, Layout(where={"type": "DS"}))
    assert [note.text for note in reader] == ["a"]
    assert reader.left_out == {"marked as an error": 1, "not matching --where": 1}


def test_an_admissions_notes_become_one_record_wherever_they_stand():
    rows = [
        {"id": id, "hadm_id": admission, "text": id * 2}
        for id, admission in zip("abcde", ["9", "", "1", "9", ""], strict=True)
    ]
    assert read(rows, group_by="hadm_id") == [("9", "aa\n\ndd"), ("b", "bb"), ("1", "cc"), ("e", "ee")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (
            "a.csv",
            b"hadm_id,body,icd\n1,Zorvath has gout,M10\n",
            "Its columns are: hadm_id, body, icd.\nName it with `Layout.text`",
        ),
        ("a.csv", b"1,Zorvath,M10\n", "does not look like column names"),
        ("a.csv", b'id,text\n1,"Zorvath has', "cut short"),
        ("a.csv", b"id,text,codes\n1,Zorvath", "row 1, has 2 cells"),
        ("a.csv", b"id,text\n1,Zorvath, who has gout\n", "row 1, has 3 cells"),
        ("a.csv", b'id,text\n1,"Zorvath" said, twice\n', "stray quote"),
        ("a.csv", b"id,text,text\n1,Zorvath,b\n", "2 columns called text"),
        ("a.csv", b'id,body\n1,"Seen.\nNote, Zorvath, gout\n"\n', "Its columns are: id, body"),
        ("a.csv", b"", "is empty"),
        ("a.csv", "id,text\n1,Zorvath".encode("utf-16"), "not UTF-8"),
        ("a.txt", bytes(500), "binary"),
        ("a.csv.gz", gzip.compress(b"id,text\n" + b"1,Zorvath\n" * 99)[:-12], "cut short"),
        ("a.jsonl", b'{"text": "a"}\n{"text": "Zorvath', "line 2"),
        ("a.xlsx", b"PK\x03\x04Zorvath", "damaged"),
        ("a.parquet", b"PAR1Zorvath", "cut short"),
        ("a.doc", b"Zorvath", "`Layout.format`"),
        ("a.txt", b"Zorvath " * (MAX_NOTE_CHARACTERS // 8 + 1), "over the limit of 2,000,000"),
        ("a.csv", b"text\n" + b"Zorvath " * (MAX_NOTE_CHARACTERS // 8 + 1), "over the limit of 2,000,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_a_message_that_names_the_cause_and_quotes_no_note(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(CrosswardError, match=cause) as refusal:
        read(tmp_path / name)
    assert "Zorvath" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.csv", 'text\n"Seen.\nNote, has asthma\nid, text"\n', ["Seen.\nNote, has asthma\nid, text"]),
        ("a.csv", "Report:,Discharge summaries\nid,text\n1,gout\n", ["gout"]),
        ("a.txt", "id\ttext\n1\tgout\n2\tasthma\n", ["gout", "asthma"]),
        ("a.txt", "Report\tcardiology\ngout\tasthma", ["Report\tcardiology\ngout\tasthma"]),
    ],
)
def test_the_header_is_told_from_a_title_and_from_a_notes_own_lines(tmp_path, name, content, texts):
    (tmp_path / name).write_text(content)
    assert [text for _, text in read(tmp_path / name)] == texts


def test_a_missing_id_groups_no_notes_and_a_group_must_have_one_patient():
    rows = [{"id": id, "stay": "NA", "ward": "3", "patient": id, "text": id} for id in "ab"]
    assert read(rows, group_by="stay") == [("a", "a"), ("b", "b")]
    with pytest.raises(CrosswardError, match="several patients"):
        read(rows, group_by="ward")
