"""Tables as record systems, database clients and spreadsheets export them."""

import csv
import io
import json
import textwrap

import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from crossward import CodeSystem, CrosswardError
from crossward.notes.delimited import delimited
from crossward.notes.reading import NoteReader
from crossward.tasks.datasets.coded_notes import CodedNotes

TWO = [("1", "P1", "Has gout."), ("2", "P2", "Has asthma.")]
FRAME = pd.DataFrame(TWO, columns=["id", "patient", "text"])
SAME_TWO_NOTES = {
    "semicolons.txt": "note_id;mrn;note_text\r\n1;P1;Has gout.\r\n2;P2;Has asthma.\r\n",
    "quoted.txt": '"NOTE_ID"|"PAT_MRN_ID"|"NOTE_TEXT"\n"1"|"P1"|"Has gout."\n"2"|"P2"|"Has asthma."\n',
    "titled.txt": "Report: notes\nRun on 5/1/2026, by IT\n\nNote ID,Patient ID,Note Text\n"
    "1,P1,Has gout.\n2,P2,Has asthma.",
    "cerner.txt": "EVENT_ID\tPERSON_ID\tENCNTR_ID\tBLOB_CONTENTS\n1\tP1\t5\tHas gout.\n2\tP2\t6\tHas asthma.\n",
    "caboodle.csv": "ClinicalNoteKey,PatientDurableKey,Text\n1,P1,Has gout.\n2,P2,Has asthma.\n",
    "rpdr.txt": "EMPI|Report_Number|Report_Text\nP1|1|Has gout.\nP2|2|Has asthma.\n",
    "psql.txt": " id | patient |    text\n----+---------+------------\n  1 | P1      | Has gout.\n"
    "  2 | P2      | Has asthma.\n(2 rows)\n\n",
    "sqlcmd.txt": "id|pat_id|text\n--|------|----\n1|P1|Has gout.\n2|P2|Has asthma.\n\n(2 row(s) affected)\n",
    "resaved.csv": '"id","mrn","text"\n"--","--","--"\n1,P1,Has gout.\n2,P2,Has asthma.\n"(2 rows affected)",,\n',
    "totals.csv": "id,patient,text\n1,P1,Has gout.\n2,P2,Has asthma.\nTotal,2,\n",
    "pages.csv": "id,patient,text\n1,P1,Has gout.\n\ufeffid,patient,text\n2,P2,Has asthma.\n",
    "excel.csv": "sep=;\nid;patient;text\n1;P1;Has gout.\n2;P2;Has asthma.\n",
    "lines.txt": FRAME.to_json(orient="records", lines=True),
    "array.json": FRAME.to_json(orient="records"),
    "indented.json": FRAME.to_json(orient="records", indent=2),
    "columns.json": FRAME.to_json(),
    "lists.json": json.dumps(FRAME.to_dict("list")),
    "wrapped.json": json.dumps({"count": 2, "notes": FRAME.to_dict("records")}, indent=1),
    "jq.json": "\n".join(json.dumps(row, indent=2) for row in FRAME.to_dict("records")),
}


@pytest.mark.parametrize("name", SAME_TWO_NOTES)
def test_each_export_gives_the_same_two_notes(name, notes_in):
    assert [(note.id, note.patient, note.text.strip()) for note in notes_in(name, SAME_TWO_NOTES[name])] == TWO


@pytest.mark.parametrize(
    "text",
    [
        "Patient\tMRN\tDate\nJo Example\t123\t5/1/2026\n\nHas gout.\nNo asthma.\n",
        "Problem | Status | Note\nGout | active | stable\n",
        "Patient, 54, seen today\nHas gout, asthma, and HTN.\n",
        "Medications\nName\tDose\tNotes\nallopurinol\t100 mg\tfor gout\n",
        "1\tGout\n2\tAsthma\n",
        "{illegible} has gout",
        "Troponin <normal, BP >120. <NAME> has gout & asthma. K <a little> low.",
    ],
)
def test_a_note_that_resembles_a_table_or_markup_stays_as_it_is(text, notes_in):
    assert [note.text for note in notes_in("note.txt", text)] == [text]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "MRN|DOS|BODY\n1|5/1/26|Has gout.\n2|5/1/26|Has asthma.\n", "no column of note text"),
        ("a.txt", "1|P1|Has gout.\n2|P2|Has asthma.\n", "does not look like column names"),
        ("a.csv", 'id,patient,text\n1,P1,"Dizzy. Gout.\n2,P2,Asthma.\n3,P3,Wound of 2"\n', "stray quote"),
        ("a.csv", "note_id,text\nN1,Denies chest pain and\nshortness of breath,fever\n", "continue the note"),
        ("a.csv", "note_id,mrn,line,text\n1,A,1,Gout\n1,B,2,Asthma\n", "rows 1 and 2, .* two patients"),
        ("a.csv", "note_id,line,text\n1,1,Gout\n1,1,Asthma\n", "rows 1 and 2, .* two texts"),
        ("a.csv", "id,text\n1,{\\rtf1 No\n", "row 1, is RTF that is cut short"),
        ("a.json", '[\n{"text": "a"},\n{"text": ', "line 3, is cut short"),
        ("a.html", "<table><tr><th>NOTE_ID<th>NOTE_TEXT<tr><td>1<td>Gout<tr><td>2<td>Asthma</table>", "many notes"),
    ],
)
def test_what_would_mix_or_lose_patients_is_refused(name, content, cause, notes_in):
    with pytest.raises(CrosswardError, match=cause):
        notes_in(name, content)


@pytest.mark.parametrize(
    "texts",
    [
        ['"I feel dizzy, he says. Gout.', "Has asthma.", "Has HTN."],
        ['"Dizzy. Gout.', '"Wheezy" today.', "Is 5'10\" tall."],
        ['Says "fine"', '"No" to all', '"a" and "b"'],
    ],
)
@pytest.mark.parametrize("separator", "\t|")
def test_a_quote_in_an_export_that_quotes_nothing_is_text(texts, separator, notes_in):
    lines = [f"id{separator}text", *(f"{number}{separator}{text}" for number, text in enumerate(texts))]
    assert [note.text for note in notes_in("a.tsv", "\n".join(lines))] == texts


@pytest.mark.parametrize("text", ["Seen in\n2019, had gout", "WBC\n12,000 today", "Problems:\n1,Gout\nPlan: rest"])
def test_a_quoted_note_whose_lines_resemble_rows_is_one_note(text, notes_in):
    assert [note.text for note in notes_in("a.csv", f'id,text\n7,"{text}"\n')] == [text]


@given(st.lists(st.text('ab ",\t|\n.', min_size=1).map("x{}".format), min_size=1, max_size=5), st.sampled_from(",\t;"))
def test_what_the_csv_module_writes_is_read_back(texts, separator):
    csv.writer(stream := io.StringIO(newline=""), delimiter=separator).writerows([("id", "text"), *enumerate(texts)])
    stream.seek(0)
    _, *rows = delimited(iter(stream), "a.csv", lambda cells: 3 * ("text" in cells))
    assert [row["text"] for row in rows] == texts


NOTE = "The patient denies any history of myocardial infarction. Has hypothyroidism. " * 7
NOTE += "Her mother had breast cancer."
RTF = r"{\rtf1\ansi No pneumonia\par Gout\par " + r"{\b Denies} asthma.\par " * 20 + "}"


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        (["No pneumonia", "Gout", "", "Family history:", "Colon cancer"], "M10 Z80"),
        (["No pneumonia   ", "Gout           "], "M10"),
        (["Her mother ", "had breast cancer."], "Z80"),
        (textwrap.wrap(NOTE, 72), "E03 Z80"),
        (textwrap.wrap(NOTE, 250, drop_whitespace=False), "E03 Z80"),
        ([NOTE[start : start + 255] for start in range(0, len(NOTE), 255)], "E03 Z80"),
        ([NOTE[start : start + 40] for start in range(0, len(NOTE), 40)], "E03 Z80"),
        ([RTF[:25], RTF[25:100], RTF[100:]], "M10"),
        (["<p>No pneumonia</p><", "p>Gout</p>"], "M10"),
    ],
)
@pytest.mark.parametrize("names", [("NOTE_ID", "LINE", "NOTE_TEXT"), ("EVENT_ID", "BLOB_SEQ_NUM", "BLOB_CONTENTS")])
def test_a_note_in_pieces_is_coded_whole(pieces, expected, names, categories):
    rows = [dict(zip(names, (7, line, piece), strict=True)) for line, piece in enumerate(pieces, 1)]
    (note,) = NoteReader(rows[::-1])
    assert categories(note) == expected


@given(st.permutations([(note, line) for note in "ab" for line in range(1, 12)]))
def test_pieces_are_joined_in_numeric_order_wherever_they_stand(order):
    notes = NoteReader([{"note_id": note, "line": line, "text": f"{note}{line}"} for note, line in order])
    assert {note.id: note.text.split() for note in notes} == {n: [f"{n}{i}" for i in range(1, 12)] for n in "ab"}


def test_a_missing_piece_is_reported(caplog):
    list(NoteReader([{"note_id": 1, "line": line, "text": "a"} for line in (1, 3)]))
    assert "numbers are missing from line" in caplog.text


def test_pieces_that_repeat_for_each_code_keep_every_code():
    rows = [
        {"note_id": 1, "line": line, "text": text, "code": code}
        for code in ("I10", "M10.9")
        for line, text in enumerate(["Gout.", "HTN."], 1)
    ]
    (note,) = CodedNotes(rows, None, None, CodeSystem.builtin())
    assert (note.text, note.codes) == ("Gout.\nHTN.", ("I10", "M10.9"))


@pytest.mark.parametrize("codes", [["4019", "25000"], ["V10.3", "V58.67"], ["E849.0"], ["I10"] * 8 + ["428.0"] * 2])
@pytest.mark.parametrize("apart", [False, True])
def test_labels_that_are_plainly_icd_9_are_refused(codes, apart):
    rows = [{"id": number, "text": "a", "code": code} for number, code in enumerate(codes)]
    with pytest.raises(CrosswardError, match="has ICD-9 codes"):
        list(CodedNotes(rows, rows if apart else None, None, CodeSystem.builtin()))


def test_icd_10s_own_v_and_e_codes_are_labels():
    rows = [{"text": code, "code": code} for code in ("V10.3XXA", "E119", "E03.9", "V43.5")]
    assert len(list(CodedNotes(rows, None, None, CodeSystem.builtin()))) == 4


@pytest.mark.parametrize(
    ("number_format", "value", "shown"),
    [
        ("000000", 42, "000042"),
        ("000", 12345, "12345"),
        ("000\\-00\\-00", 1234, "000-12-34"),
        ('"M"0000', 7, "M0007"),
        ("000.00", 38.9, "038.90"),
        ("0.00", 12, "12"),
    ],
)
def test_a_number_keeps_the_zeros_that_its_sheet_shows(number_format, value, shown, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        book.add_worksheet("cover")
        sheet = book.add_worksheet("notes")
        sheet.write_row(2, 1, ["text", "mrn"])
        sheet.write(3, 1, "Gout")
        sheet.write(3, 2, value, book.add_format({"num_format": number_format}))
    assert [note.patient for note in NoteReader(path)] == [shown]
