"""The made-up files in `samples`: one note in every format, and exports as record systems write them."""

import shutil
from pathlib import Path

import pytest

from crossward import CrosswardError, Layout
from crossward.notes.reading import NoteReader

FORMATS, EXPORTS = (Path(__file__).parent / "samples" / name for name in ("formats", "exports"))
ENCODINGS = {"utf-16.txt": "utf-16", "windows-1252.csv": "windows-1252"}
WITH_HEADER = ["bundle.json", "ccda.xml", "document-rtf.ndjson", "mdm.hl7", "oru.hl7"]


@pytest.mark.parametrize("name", sorted(path.name for path in FORMATS.iterdir() if path.name != "i2b2-labels.csv"))
def test_one_note_has_the_same_codes_in_every_format(name, categories):
    (note,) = NoteReader(FORMATS / name, Layout(encoding=ENCODINGS.get(name)))
    assert categories(note).removesuffix(" Z88") == "E03 M10 Z80"


@pytest.mark.parametrize("name", WITH_HEADER)
def test_a_document_gives_its_own_id_patient_and_date(name):
    (note,) = NoteReader(FORMATS / name)
    assert (note.id, note.patient, note.date[:10]) == ("doc1", "p1", "2026-06-01")


@pytest.mark.parametrize("name", ENCODINGS)
def test_another_encoding_is_refused_with_the_option_that_reads_it(name, run):
    refused = run("text", FORMATS / name)
    assert (refused.status, "--encoding" in refused.err) == (2, True)
    assert "Gout" in run("text", FORMATS / name, "--encoding", ENCODINGS[name]).rows[0]["text"]
    assert "no encoding called" in run("text", FORMATS / name, "--encoding", "base64").err


def test_a_folder_may_mix_formats_and_a_bad_file_is_named(tmp_path, caplog):
    for name in ("note.docx", "note.pdf", "mdm.hl7", "plain.txt"):
        shutil.copy(FORMATS / name, tmp_path)
    shutil.copy(EXPORTS / "pipe.txt", tmp_path)
    (tmp_path / "broken.pdf").write_bytes(b"%PDF-1.4")
    (tmp_path / "settings.json").write_text('{"text": "gout"}')
    found = [(note.id, note.patient) for note in NoteReader(tmp_path)]
    assert found == [("doc1", "p1"), ("note.docx", ""), ("note.pdf", ""), ("plain", "")]
    assert all(name in caplog.text for name in ("broken.pdf", "pipe.txt is a table", "settings.json"))


def test_offsets_count_in_the_text_that_the_text_command_writes(run):
    (written,) = run("text", FORMATS / "rtf-in-column.csv").rows
    (coded,) = run("code", FORMATS / "rtf-in-column.csv", "--scope", "mentioned").rows
    spans = [span for code in coded["codes"] for span in code["evidence"]]
    assert [written["text"][span["start"] : span["end"]] for span in spans] == [span["text"] for span in spans] != []
    assert written["extracted_from"] == coded["extracted_from"] == "RTF"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("pipe.txt", [("P1", "M10"), ("P2", "J45"), ("P3", "B20")]),
        ("comma.txt", [("P1", "M10"), ("P2", "J45")]),
        ("tabs_title.txt", [("P1", "M10"), ("P2", "J45")]),
        ("epic.csv", [("M1", "M10"), ("M2", "I10 Z80")]),
        ("rtf.csv", [("", "J18 K50 M35")] * 2),
        ("html.csv", [("", "J18 K50 Z80")] * 2),
        ("inch.tsv", [("", "M10"), ("", "J45")]),
        ("sqlcmd.csv", [("P1", "M10")]),
        ("arr.json", [("", "M10")]),
        ("mrn_zeros.xlsx", [("00001234", "J18 M10")]),
    ],
)
def test_an_export_gives_each_patient_their_own_codes(name, expected, categories):
    assert [(note.patient, categories(note)) for note in NoteReader(EXPORTS / name)] == expected


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("newline.csv", "line 3, starts with words in place of an id"),
        ("quote_swallow.tsv", "line 2, opens a quote that closes on line 4"),
        ("far_cell2.xlsx", "row 1,048,576 and column 26"),
        ("deep.jsonl", "limit of 100 levels"),
    ],
)
def test_an_export_that_cannot_be_read_rightly_is_refused(name, cause):
    with pytest.raises(CrosswardError, match=cause):
        list(NoteReader(EXPORTS / name))


def test_repeated_and_blank_ids_are_named_by_row(caplog):
    assert len(list(NoteReader(EXPORTS / "dup.csv"))) == 4
    assert "rows 1 and 2, 3 and 4" in caplog.text
    assert "is used: row 3" in caplog.text


def test_icd_9_labels_are_not_learned_as_icd_10(run, tmp_path):
    result = run("train", EXPORTS / "icd9.csv", "--encoder", "none", "--out", tmp_path / "model")
    assert (result.status, "has ICD-9 codes in its column codes" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("name", "labels"), [("brat", ["No", "No", "Yes"]), ("i2b2-labels.csv", ["Yes", "No", "Maybe", "No", "No"])]
)
def test_brat_files_and_i2b2s_words_are_labelled_mentions(name, labels, run):
    from crossward.assertion.mentions.reader import MentionReader

    assert [mention.label for mention in MentionReader(FORMATS / name, labelled=True)] == labels
    assert [row["predicted"] for row in run("classify", FORMATS / name).rows] == labels
    assert f"Read {len(labels)} mentions" in run("evaluate", FORMATS / name).err
