import pytest

from crossward import Classifier
from crossward.coding.results import CareSetting
from crossward.review.actions import RefusedError


def accepted(view):
    return [row["code"] for row in view["codes"] if row["verdict"] == "accepted"]


def row_of(view, code):
    return next(row for row in view["codes"] if row["code"] == code)


def test_a_note_is_finished_only_when_each_suggestion_is_decided(opened):
    with opened(["Gout. Asthma."]) as review:
        review.do("accept", "M10.9")
        with pytest.raises(RefusedError, match="1 suggestion") as refusal:
            review.do("finish")
        assert refusal.value.code == "J45.909"
        review.do("reject_rest")
        view = review.do("finish")
        assert (accepted(view), view["finished"]) == (["M10.9"], True)
        assert not review.do("accept", "J45.909")["finished"]


def test_undo_walks_back_through_every_decision(opened):
    with opened(["Gout. Asthma."]) as review:
        steps = [("accept", "M10.9"), ("principal", "J45.909"), ("reject", "M10.9"), ("finish", None)]
        views = [review.view(1), *(review.do(*step) for step in steps)]
        for earlier in reversed(views[:-1]):
            view = review.do("undo")
            assert (view["codes"], view["finished"]) == (earlier["codes"], earlier["finished"])
        with pytest.raises(RefusedError, match="nothing to undo"):
            review.do("undo")


def test_an_excludes1_conflict_is_overridden_once_and_only_while_it_lasts(opened):
    with opened(["Type 2 diabetes."]) as review:
        review.do("accept_rest")
        (warning,) = row_of(review.do("add", "e109"), "E10.9")["warnings"]
        with pytest.raises(RefusedError, match="warning"):
            review.do("finish")
        review.do("override", warning=warning["name"], reason="Unrelated")
        assert [row["warnings"][0]["override"] for row in review.do("finish")["codes"][:2]] == ["Unrelated"] * 2
        review.do("reject", "E10.9")
        assert row_of(review.do("accept", "E10.9"), "E10.9")["warnings"][0]["override"] is None


@pytest.mark.parametrize(
    ("added", "order"),
    [
        ("N18.30 M10.9 I12.9", "I12.9 N18.30 M10.9"),
        ("W19.XXXA S72.002A", "S72.002A W19.XXXA"),
        ("M10.9 F02.80 G30.9", "M10.9 G30.9 F02.80"),
    ],
)
def test_a_code_goes_where_the_code_system_wants_it(opened, added, order):
    with opened([""]) as review:
        assert accepted([review.do("add", code) for code in added.split()][-1]) == order.split()


def test_the_principal_diagnosis_is_always_first(opened):
    with opened([""]) as review:
        review.do("add", "M10.9")
        review.do("add", "N18.30")
        review.do("principal", "N18.30")
        view = review.do("add", "I12.9")
        assert (accepted(view), view["codes"][0]["principal"]) == (["N18.30", "I12.9", "M10.9"], True)
        assert [warning["kind"] for warning in view["codes"][0]["warnings"]] == ["code_first"]
        for move in (("later", "N18.30"), ("earlier", "I12.9")):
            with pytest.raises(RefusedError, match=r"To put I12\.9 first"):
                review.do(*move)
        view = review.do("principal", "I12.9")
        assert accepted(view) == ["I12.9", "N18.30", "M10.9"]
        assert not any(row["warnings"] for row in view["codes"][:3])


def test_a_note_that_has_lost_its_principal_diagnosis_is_finished_only_on_purpose(opened):
    with opened([""]) as review:
        for step in (("add", "M10.9"), ("add", "I10"), ("principal", "I10")):
            review.do(*step)
        (warning,) = review.do("reject", "I10")["codes"][0]["warnings"]
        with pytest.raises(RefusedError, match="No code is the principal"):
            review.do("finish")
        review.do("override", warning=warning["name"])
        assert review.do("finish")["finished"]


@pytest.mark.parametrize(("setting", "marks"), [("inpatient", ["1", "", "1", ""]), ("outpatient", [""] * 4)])
def test_a_code_on_the_installed_list_is_marked_exempt_for_an_inpatient(opened, monkeypatch, setting, marks):
    monkeypatch.setattr("crossward.icd.releases.Release.is_poa_exempt", lambda release, code: code.startswith("Z"))
    with opened([""], setting=CareSetting(setting)) as review:
        steps = [("Z79.01", None), ("I10", "Z79.01"), ("Z79.4", "I10"), ("I10", "Z79.4")]
        views = [review.do("add", code, replaces=old) for code, old in steps]
    assert [view["codes"][0]["present_on_admission"] for view in views] == marks


def test_undoing_another_reviewers_change_gives_the_note_back_to_who_finished_it(opened):
    with opened([""]) as review:
        review.do("finish")
        review.do("query", text="")
    with opened([""], reviewer="coder-2") as review:
        review.do("add", "I10")
        assert review.do("finish")["finished_by"] == "coder-2"
        undone = [review.do("undo") for _ in range(3)]
    assert [(view["undone"]["do"], view["finished_by"]) for view in undone] == [
        ("finish", None),
        ("add", "coder-1"),
        ("query", "coder-1"),
    ]


def test_a_more_specific_code_takes_over_the_evidence_marks_and_place(opened):
    with opened(["Heart failure. Gout."]) as review:
        review.do("accept_rest")
        review.do("principal", "I50.9")
        review.do("present_on_admission", "I50.9", value="Y")
        view = review.do("add", "I50.22", replaces="I50.9")
        new = view["codes"][0]
        assert (new["code"], new["principal"], new["present_on_admission"]) == ("I50.22", True, "Y")
        assert ([place[:2] for place in new["evidence"]], row_of(view, "I50.9")["verdict"]) == ([(0, 13)], "rejected")


@pytest.mark.parametrize(
    ("action", "more"),
    [
        ("add", {"code": "E11.99"}),
        ("add", {"code": "I10", "evidence": (2, 99)}),
        ("accept", {"code": "I10"}),
        ("earlier", {"code": "M10.9"}),
        ("override", {"warning": "excludes1 A B"}),
        ("label", {"label": "Yes"}),
    ],
)
def test_what_makes_no_sense_is_refused_and_not_stored(opened, action, more):
    with opened(["Gout."]) as review:
        with pytest.raises(RefusedError):
            review.do(action, **more)
        assert review.view(1)["version"] == 0


def test_denied_family_and_uncertain_mentions_are_marked_at_the_offsets_as_given(opened):
    text = "🙂 ＨＴＮ.\r\nNo gout. Mother had asthma. Probable pneumonia."
    with opened([text]) as review:
        marks = [(text[start:end], reason) for start, end, reason in review.view(1)["marks"]]
    assert marks == [("gout", "negated"), ("asthma", "family"), ("pneumonia", "uncertain")]


@pytest.mark.parametrize(
    ("cells", "label", "reason"),
    [
        ({}, "No", "family"),
        ({"label": "yes"}, "Yes", None),
        ({"label": "No", "predicted": "No", "reason": "hypothetical"}, "No", "hypothetical"),
    ],
)
def test_a_mention_is_proposed_the_tables_answer_or_else_the_cues(opened, cells, label, reason):
    with opened([{"text": "Her aunt has gout.", "disease": "gout"} | cells], Classifier.load()) as review:
        view = review.view(1)
        assert (view["proposed"].label, view["proposed"].reason, view["label"]) == (label, reason, None)
        assert review.do("finish")["label"] == label
        assert review.do("label", label="Maybe")["label"] == "Maybe"


def test_each_billed_code_has_its_finding_and_needs_a_decision(opened):
    claim = {
        "text": "Left knee pain. Asthma. Sepsis ruled out.",
        "codes": "M25.561 J45.909 A41.9",
        "setting": "inpatient",
    }
    with opened([claim]) as review:
        view = review.do("accept_rest")
        findings = {row["code"]: row["finding"] for row in view["codes"]}
        assert findings == {"M25.562": None, "J45.909": "supported", "M25.561": "differs", "A41.9": "contradicted"}
        assert [view["text"][start:end] for start, end, _ in row_of(view, "M25.561")["evidence"]] == ["Left knee pain"]
        assert sorted(accepted(view)) == ["J45.909", "M25.562"]
        with pytest.raises(RefusedError, match="is in the table"):
            review.do("finish")
        review.do("reject_rest")
        assert review.do("finish")["finished"]


@pytest.mark.parametrize(("principal", "is_doubted"), [("", True), ("j189", False)])
def test_numbered_codes_and_a_principal_column_are_read_as_an_audit_reads_them(opened, caplog, principal, is_doubted):
    claim = {"text": "Pneumonia.", "code_1": "E43 malnutrition", "code_2": "J18.9", "principal": principal}
    with opened([claim]) as review:
        view = review.do("accept_rest")
    assert {row["code"]: row["finding"] for row in view["codes"]} == {"J18.9": "supported", "E43": "unsupported"}
    assert ("diagnosis, E43, is unsupported" in str(view)) == is_doubted
    assert "Skipped words that are not codes in 1 row of code_1" in caplog.text


@pytest.mark.parametrize(("column", "cells"), [("primary_dx_yn", "NY"), ("seq_num", "21")])
def test_in_a_table_with_a_row_for_each_code_the_marked_row_has_the_principal_diagnosis(opened, column, cells):
    codes = zip(("E43", "J18.9"), cells, strict=True)
    with opened([{"id": "1", "text": "Pneumonia.", "code": code, column: cell} for code, cell in codes]) as review:
        view = review.do("accept_rest")
    assert {row["code"]: row["finding"] for row in view["codes"]} == {"J18.9": "supported", "E43": "unsupported"}
    assert "diagnosis, E43, is unsupported" not in str(view)


def test_codes_of_another_icd_version_are_not_audited(opened, caplog):
    codes = {"J18.9": "10", "V58.61": "9"}
    rows = [{"id": "1", "text": "Pneumonia.", "code": code, "icd_version": codes[code]} for code in codes]
    with opened(rows) as review:
        assert [row["code"] for row in review.do("accept_rest")["codes"]] == ["J18.9"]
    assert "Skipped ICD-9 codes in 1 row of code" in caplog.text
