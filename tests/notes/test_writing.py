import errno

import openpyxl
import pytest

from crossward import CrosswardError
from crossward.notes.reading import NoteReader
from crossward.notes.writing import write_table

COLUMNS = {"id": str, "text": str}


@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.jsonl", "a.xlsx", "a.parquet"])
def test_what_is_written_reads_back(tmp_path, name):
    text = 'Café "肺炎",\r\n\tline\u2028end'
    write_table([{"id": "007", "text": text}], tmp_path / name, COLUMNS)
    assert [(note.id, note.text) for note in NoteReader(tmp_path / name)] == [("007", text)]


def test_a_formula_stays_text_in_a_spreadsheet(tmp_path):
    for name in ("a.csv", "a.xlsx"):
        write_table([{"id": "=1+1", "text": "{=SUM(A1)}"}], tmp_path / name, COLUMNS)
    assert "'=1+1" in (tmp_path / "a.csv").read_text()
    assert [cell.data_type for cell in openpyxl.load_workbook(tmp_path / "a.xlsx").active[2]] == ["s", "s"]


@pytest.mark.parametrize("text", ["ab c " * 16_000, "😀" * 20_000], ids=["letters", "emoji"])
def test_a_text_too_long_for_an_xlsx_cell_continues_in_more_columns_and_reads_back_whole(tmp_path, text):
    write_table([{"id": "1", "text": "short"}, {"id": "2", "text": text}], path := tmp_path / "a.xlsx", COLUMNS)
    header, _, long = openpyxl.load_workbook(path).active.values
    assert header[:3] == ("id", "text", "text (part 2)")
    assert max(len(cell.encode("utf-16-le")) // 2 for cell in long) <= 32_767
    assert [(note.text, list(note.fields)) for note in NoteReader(path)] == [("short", ["id"]), (text, ["id"])]


def test_a_full_disk_leaves_the_old_file_as_it_was(tmp_path):
    def rows():
        yield {"id": "1"}
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "a.csv").write_text("old")
    with pytest.raises(CrosswardError, match="No space left"):
        write_table(rows(), path, COLUMNS)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.csv", "old")]
