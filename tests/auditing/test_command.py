import openpyxl
import pandas as pd
import pytest

import crossward

CLAIMS = [
    {"id": "clean", "coder": "Ann", "text": "Gout.", "codes": "M10.9"},
    {"id": "=1+1", "coder": "Bo", "text": "Gout <x-ray & uric acid pending>. Asthma.", "codes": "M10.9"},
    {"id": "worst", "coder": "Bo", "text": "Pneumonia. Sepsis ruled out.", "codes": "J18.9;A41.9;E43"},
]


@pytest.fixture
def claims(tmp_path):
    pd.DataFrame(CLAIMS).assign(setting="inpatient").to_csv(tmp_path / "claims.csv", index=False)
    return tmp_path / "claims.csv"


def test_a_pipe_gets_a_line_for_each_claim_in_input_order(run, claims):
    result = run("audit", claims)
    assert result.rows == [claim.to_data() for claim in crossward.audit(claims)]
    assert [[code["finding"] for code in row["billed"]] for row in result.rows][2] == [
        "supported",
        "contradicted",
        "unsupported",
    ]
    assert [row["id"] for row in result.rows] == ["clean", "=1+1", "worst"]
    assert "Sepsis" not in result.err


def test_the_workbook_has_the_worst_claims_first_and_sums_by_code_and_column(run, claims, tmp_path):
    assert run("audit", claims, "--out", tmp_path / "audit.xlsx", "--by", "CODER").status == 0
    book = openpyxl.load_workbook(tmp_path / "audit.xlsx")
    assert book.sheetnames == ["Claims", "Findings", "In all", "By coder", "By code", "About"]
    assert [(cell.value, cell.data_type) for cell in book["Claims"]["A"][1:]] == [
        ("worst", "s"),
        ("=1+1", "s"),
        ("clean", "s"),
    ]
    assert list(book["By coder"].values)[1][:8] == ("Bo", 2, 2, 4, 1, 1, 0, 1)
    assert {row[0]: row[2:4] for row in book["By code"].values}["M10.9"] == (2, 2)


def test_the_page_shows_only_claims_with_findings_and_keeps_text_as_text(run, claims, tmp_path):
    run("audit", claims, "--out", tmp_path / "audit.html")
    page = (tmp_path / "audit.html").read_text("utf-8")
    assert page.index("Claim worst") < page.index("Claim =1+1")
    assert ("Claim clean" in page, "<x-ray" in page) == (False, False)
    assert '<mark class="contradicted" data-codes="A41.9" title="A41.9">Sepsis ruled out</mark>' in page


def test_a_table_has_a_row_for_each_finding(run, claims, tmp_path):
    run("audit", claims, "--out", tmp_path / "audit.parquet")
    assert list(pd.read_parquet(tmp_path / "audit.parquet").finding) == [
        *("supported", "supported", "missed", "supported", "contradicted", "unsupported")
    ]


def test_an_admissions_notes_are_audited_together_against_a_file_of_codes(run, tmp_path):
    (tmp_path / "notes.csv").write_text("note_id,hadm_id,text\na,7,Pneumonia.\nb,7,Gout.\nc,8,Asthma.\n")
    (tmp_path / "codes.csv").write_text("hadm_id,seq_num,icd_code,icd_version\n7,2,M109,10\n7,1,J189,10\n")
    result = run("audit", tmp_path / "notes.csv", "--labels", tmp_path / "codes.csv")
    (claim,) = result.rows
    assert [(code["code"], code["evidence"][0]["note"]) for code in claim["billed"]] == [("J18.9", "a"), ("M10.9", "b")]
    assert "Left out 1 note: without labels." in result.err


def test_a_trained_coder_supports_what_it_learned(small_system, tmp_path):
    rows = [
        {"id": n, "patient": n, "text": f"Visit {n}. {text}", "codes": code}
        for n, (text, code) in enumerate([("Has the rich man's toe.", "L40.9"), ("Appendicitis.", "K35.80")] * 20)
    ]
    model = crossward.train(
        rows, tmp_path / "model", crossward.Settings(encoder="none"), code_system=small_system
    ).model
    (claim,) = crossward.audit([{"text": "Has the rich man's toe.", "codes": "L40.9 B20"}], model)
    assert [code.finding for code in claim.billed] == ["supported", "unsupported"]


@pytest.mark.parametrize(
    ("arguments", "cause"), [(["--by", "payer"], "no column called payer"), (["--out", "audit.pdf"], "names no format")]
)
def test_a_mistake_exits_2_with_its_cause(run, claims, arguments, cause):
    result = run("audit", claims, *arguments)
    assert (result.status, cause in result.err) == (2, True)


def test_the_claims_are_never_overwritten(run, claims):
    assert run("audit", claims, "--out", claims).status == 2
