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


def test_a_cell_too_long_for_xlsx_is_refused_rather_than_cut(tmp_path):
    with pytest.raises(CrosswardError, match="does not fit"):
        write_table([{"text": "a" * 40_000}], tmp_path / "a.xlsx", COLUMNS)
    assert not list(tmp_path.iterdir())


def test_a_full_disk_leaves_the_old_file_as_it_was(tmp_path):
    def rows():
        yield {"id": "1"}
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "a.csv").write_text("old")
    with pytest.raises(CrosswardError, match="No space left"):
        write_table(rows(), path, COLUMNS)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.csv", "old")]
