import functools
import gzip
import http.server
import io
import json
import threading
import zipfile
from datetime import date

import pytest

from crossward import Coder, CrosswardError, list_releases
from crossward.coding.code_systems import load_code_system, load_releases
from crossward.icd import release_files
from crossward.icd.alphabetic_index import IndexTerm
from crossward.icd.installing import install

TABULAR = """<ICD10CM.tabular><version>2024</version><chapter><desc>Circulatory (I00-I99)</desc>
<section id="I10-I16"><desc>Hypertensive diseases (I10-I16)</desc>
<diag><name>I10</name><desc>Essential hypertension</desc></diag></section></chapter></ICD10CM.tabular>"""
INDEX = """<ICD10CM.index><version>2024</version><title>ICD-10-CM INDEX TO DISEASES and INJURIES</title><letter>
<mainTerm><title>Quillfeather's disease<nemod>(benign)</nemod> NEC</title><code>I10</code>
<term level="1"><title>renal</title><subcat>I12.9</subcat></term></mainTerm></letter></ICD10CM.index>"""
DRUGS = """<ICD10CM.index><version>2024</version><indexHeading><head col="1">Substance</head></indexHeading><letter>
<mainTerm><title>Aspirin</title><cell col="2">T39.011</cell><cell col="6">T39.015</cell></mainTerm>
</letter></ICD10CM.index>"""
POA = "Order26\tPOAexemptCode\tDescription\r\n97298\tZ68.1\tBMI\r\n57430\tS72.001D\tFracture\r\n1\tZ77.110\tAir\r\n"
RELEASE = {"Table and Index/a.xml": TABULAR, "Table and Index/b.xml": INDEX, "c.xml": DRUGS, "guide.pdf": "%PDF"}


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSWARD_RELEASES", str(tmp_path / "installed"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "release.zip").write_bytes(zipped(RELEASE))
    return tmp_path


@pytest.fixture
def server(folder, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def contents(folder):
    return {path: path.read_bytes() for path in (folder / "installed").rglob("*") if path.is_file()}


def test_a_downloaded_release_and_its_index_are_used_from_then_on(run, folder, server, monkeypatch):
    monkeypatch.setattr("crossward.notes.dates.today", lambda: date(2024, 1, 1))  # so only the tiny one is prepared
    assert "ICD-10-CM FY2024" in run("release", "install", f"{server}/release.zip").out
    (folder / "note.txt").write_text("Quillfeather's disease")
    result = run("code", "note.txt")
    assert [(row["code_system"], row["codes"][0]["code"]) for row in result.rows] == [("ICD-10-CM FY2024", "I10")]
    assert "Preparing" not in result.err
    listed = json.loads(run("release", "list", "--json").out)
    assert [(row["first_day"], row["index"]) for row in listed] == [
        (day, "ICD-10-CM FY2024") for day in ("2023-10-01", "2026-04-01", "2026-10-01")
    ]


def test_a_release_for_one_run_is_not_installed(folder):
    (note,) = Coder.builtin("release.zip").code("Quillfeather's disease")
    assert (note.code_system, note.assigned, contents(folder)) == ("ICD-10-CM FY2024", ["I10"], {})


def test_a_folder_a_nested_zip_and_a_url_give_the_same_release(folder, server):
    zipfile.ZipFile("release.zip").extractall("unpacked")
    (folder / "outer.zip").write_bytes(zipped({"inner.zip": zipped(RELEASE), "__MACOSX/._tabular.xml": "\0"}))
    sources = ["release.zip", "unpacked", "outer.zip", f"{server}/release.zip"]
    assert len({load_releases(source)["ICD-10-CM FY2024"].fingerprint for source in sources}) == 1


def test_the_index_keeps_modifiers_categories_and_columns():
    index = load_releases("release.zip")["ICD-10-CM FY2024"].index
    renal = IndexTerm("renal", code="I12.9")
    assert index.diseases == [IndexTerm("Quillfeather's disease NEC", "(benign)", "I10", terms=(renal,))]
    assert (index.drugs[0].cells, index.neoplasms) == (("T39.011", "", "", "", "T39.015", ""), [])


def test_an_april_update_takes_over_from_octobers_release(folder):
    (folder / "2024-april.zip").write_bytes(zipped(RELEASE))
    install("release.zip"), install("2024-april.zip")
    names = [load_releases(None).name_on(day) for day in (date(2024, 3, 31), date(2024, 4, 1), date(2025, 1, 1))]
    assert names == ["ICD-10-CM FY2024", "ICD-10-CM 2024-04", "ICD-10-CM 2024-04"]


def test_installing_a_tabular_list_again_keeps_the_index(folder):
    (folder / "tabular.xml").write_text(TABULAR)
    install("release.zip"), install("tabular.xml")
    assert list_releases()[0].index == "ICD-10-CM FY2024"


def test_the_poa_list_says_what_it_knows(folder):
    assert Coder.builtin().release_of("2026-05-01").is_poa_exempt("Z68.1") is None
    (folder / "poa-exempt.txt.gz").write_bytes(gzip.compress(POA.encode()))
    install("poa-exempt.txt.gz")
    april, october = (Coder.builtin().release_of(day) for day in ("2026-05-01", "2026-10-01"))
    assert [april.is_poa_exempt(code) for code in ("S72.001D", "S72.001A", "Z77.29")] == [True, False, False]
    assert [october.is_poa_exempt(code) for code in ("Z68.18", "I10", "Z77.33")] == [True, False, None]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped(RELEASE)[:-40], "damaged"),
        (zipped(RELEASE)[:90] + b"junk" + zipped(RELEASE)[94:], "damaged"),
        (b"<html>Not found</html>", "not a zip"),
        (zipped(RELEASE | {"Table and Index/b.xml": INDEX[:200]}), "b.xml is cut short"),
        (zipped({"a.xml": TABULAR, "icd10cm_index.xml": ""}), "icd10cm_index.xml is damaged"),
        (zipped({"b.xml": INDEX}), "no tabular list"),
        (zipped({"a.xml": TABULAR, "b.xml": TABULAR.replace("2024", "2025")}), "one release at a time"),
        (zipped({"tables.xml": "<ICD10PCS.tabular/>"}), "ICD-10-PCS"),
        (zipped(RELEASE | {"padding.pdf": " " * (2 << 20)}), "too large"),
        (b" " * (2 << 20), "too large"),
    ],
    ids=range(10),
)
def test_a_bad_archive_is_refused_and_changes_nothing(folder, server, monkeypatch, content, cause):
    monkeypatch.setattr(release_files, "MAX_ARCHIVE_BYTES", 1 << 20)
    install("release.zip")
    before = contents(folder)
    (folder / "bad.zip").write_bytes(content)
    for source in ("bad.zip", f"{server}/bad.zip"):
        with pytest.raises(CrosswardError, match=cause):
            install(source)
    assert contents(folder) == before


def test_a_missing_file_or_page_is_named(run, server):
    assert "could not be downloaded" in run("release", "install", f"{server}/gone.zip").err
    assert "gone.zip could not be read" in run("release", "install", "gone.zip").err


def test_a_damaged_installation_is_named_and_installing_again_mends_it(folder):
    install("release.zip").file(release_files.Part.TABULAR).unlink()
    with pytest.raises(CrosswardError, match="Install it again"):
        list_releases()
    install("release.zip")
    assert len(list_releases()) == 3


@pytest.mark.parametrize(
    "table",
    [
        "code,description\n0DTJ4ZZ,Resection of appendix\nB2111ZZ,Fluoroscopy\n0016070,Bypass\n",
        "icd_code,icd_version,long_title\n4701,9,Appendectomy\n3722,9,Catheterization\n0DTJ4ZZ,10,Resection\n",
    ],
)
def test_a_table_of_procedures_is_refused(folder, table):
    (folder / "codes.csv").write_text(table)
    with pytest.raises(CrosswardError, match="ICD-10-PCS"):
        load_code_system("codes.csv")


def test_diagnoses_of_seven_characters_are_not_taken_for_procedures(folder):
    (folder / "codes.csv").write_text("code,description\nS72001A,Fracture\nH401110,Glaucoma\nX58XXXA,Exposure\n")
    assert load_code_system("codes.csv").describe("H40.1110") == "Glaucoma"
