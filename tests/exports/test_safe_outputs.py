"""What is written replaces no input, and says no more than is known."""

import json
import subprocess
import sys
from datetime import date, datetime
from pathlib import Path

import pyarrow.parquet
import pytest
from fhir.resources.R4B.condition import Condition

from crossward.assertion.labels import Reason
from crossward.exports.diagnoses import Coding, Diagnosis
from crossward.exports.fhir import conditions
from crossward.exports.origins import Origin
from crossward.exports.standards import Standard
from crossward.exports.writing import write_records

FILES = {
    "notes.csv": "id,text\n1,Gout\n",
    "system.csv": "code,description\nM10.9,Gout\n",
    "labels.json": '{"id": 1, "code": "M10.9"}\n',
    "terms.csv": "gout\n",
    "folder/note.html": "<p>Gout</p>",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("folder").mkdir()
    for name, content in FILES.items():
        Path(name).write_text(content)


def crossward(arguments, setup="", **streams):
    script = f"{setup}\nfrom crossward.cli import main\nmain({arguments.split()})"
    return subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True, **streams)


@pytest.mark.parametrize(
    "command",
    [
        "code notes.csv --code-system system.csv --out system.csv",
        "code notes.csv --out link.csv",
        "code folder --out folder/note.html",
        "evaluate notes.csv --labels labels.json --out labels.json",
        "mentions notes.csv --terms terms.csv --out terms.csv",
        "text notes.csv --out folder/../notes.csv",
    ],
)
def test_out_never_replaces_an_input(command, run):
    Path("link.csv").symlink_to("notes.csv")
    result = run(*command.split())
    assert (result.status, "would overwrite" in result.err) == (2, True)
    assert {name: Path(name).read_text() for name in FILES} == FILES


def test_out_never_replaces_the_file_on_standard_input():
    with Path("notes.csv").open() as stream:
        result = crossward("text - --out notes.csv", stdin=stream)
    assert (result.returncode, Path("notes.csv").read_text()) == (2, FILES["notes.csv"])


def test_an_earlier_result_in_the_folder_of_notes_may_be_replaced(run):
    assert [run("text", "folder", "--out", "folder/out.jsonl").status for _ in range(2)] == [0, 0]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize(("rows", "limit"), [(1, 3000), (2000, 100_000)])
def test_a_full_disk_while_writing_xlsx_gets_one_message(rows, limit):
    Path("notes.csv").write_text("text\n" + "".join(f"{hash(str(row)):x}{'<' * 8}\n" for row in range(rows)))
    full = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))"
    result = crossward("text notes.csv --out out.xlsx", full)
    assert (result.returncode, result.stderr) == (
        2,
        "error: out.xlsx could not be written: File too large. Nothing was changed.\n",
    )
    assert not list(Path().glob("*out.xlsx*"))


def diagnosis(note="7", code="M10.9", billable=True):
    coding = Coding(code, "ICD-10-CM 2026-04", 10, billable)
    return Diagnosis(Origin(note, "p"), "Name", Reason.PRESENT, (), "model", "", coding)


@pytest.mark.parametrize(("note", "stored"), [("7", 7), ("a7", "a7")])
def test_omop_parquet_has_the_types_of_its_ddl(note, stored):
    write_records([diagnosis(note)], Standard.OMOP, Path("out.parquet"))
    (row,) = pyarrow.parquet.read_table("out.parquet").to_pylist()
    assert (row["note_id"], type(row["nlp_date"]), type(row["nlp_datetime"])) == (stored, date, datetime)


def test_an_incomplete_code_is_no_fhir_coding():
    (resource,) = conditions([diagnosis(code="S72.001", billable=False)])
    condition = Condition.model_validate_json(json.dumps(resource))
    assert (condition.code.coding, condition.code.text) == (None, "Name")
    assert "S72.001 is incomplete" in condition.note[0].text
