"""Notes as hospitals write and export them. The cases in pitfalls/ are model-written and model-labelled."""

import csv
import logging
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crossward import Classifier, Coder
from crossward.assertion.cues.context import Cues
from crossward.assertion.cues.language import cues_for
from crossward.assertion.mentions.finder import MentionFinder
from crossward.notes.cleaning import clean


def cases(name):
    with (Path(__file__).parent / "pitfalls" / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return [pytest.param(row, id=row["kind"]) for row in csv.DictReader(file)]


@pytest.fixture(scope="module")
def coder():
    return Coder.builtin()


@pytest.fixture(scope="module")
def classifier():
    return Classifier.builtin()


def dated(text):
    return {"text": text, "date": "2026-05-01"}


def labels(classifier, rows):
    return list(classifier.classify([{"text": text, "disease": disease} for text, disease in rows])["predicted"])


@pytest.mark.parametrize("case", cases("coding"))
def test_a_note_gets_the_codes_that_it_must_and_none_that_it_must_not(coder, case):
    note = dated(case["text"]) | {"setting": case["setting"]}
    mentioned, billed = (
        [suggestion.code for suggestion in coder.code([note], scope=scope)[0].codes]
        for scope in ("mentioned", "billed")
    )
    must, must_not = (tuple(filter(None, case[column].split(";"))) for column in ("must", "must_not"))
    assert [prefix for prefix in must if not any(code.startswith(prefix) for code in mentioned)] == []
    assert [code for code in mentioned + billed if code.startswith(must_not)] == []


@pytest.mark.parametrize("case", cases("assertion"))
def test_a_mention_gets_its_label(classifier, case):
    assert labels(classifier, [(case["text"], case["disease"])]) == [case["label"]]


def test_a_word_that_names_no_disease_is_no_mention():
    found = MentionFinder().find("COPD (HCC). From Lansing, MI. Works in the heart failure clinic. No stroke.")
    assert [mention.disease.text for mention in found][:1] == ["COPD"]
    assert {mention.disease.text for mention in found} <= {"COPD", "stroke"}


def test_evidence_keeps_the_offsets_of_the_damaged_text(coder):
    text = "Seen by [**Name 12**].\\nAssessment:\\npneu-\r\nmonia"
    ((suggestion,),) = (note.codes for note in coder.code([dated(text)]))
    assert [text[span.start : span.end] for span in suggestion.evidence] == ["pneu-\r\nmonia"]


PIECES = ["\\n", "\n", "-\n", "[**Name 1**]", "Page 1 of 2", "feverRash", "_x000D_", "\r\n", "é", "ﬁ", " ", "ab"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8), st.lists(st.sampled_from(PIECES), max_size=8))
def test_offsets_map_through_every_repair(before, after):
    head = "".join(before) + ". Has "
    cleaned = clean(f"{head}gout today. {''.join(after)}")
    start = cleaned.text.index("gout")
    assert (cleaned.span(start, start + 4).start, cleaned.span(start, start + 4).text) == (len(head), "gout")
    assert cleaned.locate(len(head), len(head) + 4) == (start, start + 4)


@pytest.mark.parametrize("neighbours", [0, 19, 300])
def test_an_answer_does_not_depend_on_the_other_rows(classifier, neighbours):
    spanish, english = ("sin neumonía", "neumonía"), ("denies asthma", "asthma")
    assert set(labels(classifier, [spanish] * neighbours + [english])) == {"No"}
    assert set(labels(classifier, [english] * neighbours + [spanish])) == {"No"}


def test_every_command_reads_spanish_with_spanish_cues(coder, classifier, tmp_path):
    text, terms = "Se descarta tuberculosis.", tmp_path / "terms.txt"
    terms.write_text("tuberculosis")
    assert coder.code([dated(text)], scope="mentioned")[0].codes == ()
    assert [mention.assertion.label for mention in MentionFinder(terms).find(text)] == ["No"]
    assert labels(classifier, [(text, "tuberculosis")]) == ["No"]


@pytest.mark.parametrize(
    "text", ["h/o Roux-en-Y, gout", "De Quervain, h/o gout", "PMH: del 5q, gout", "h/o LA clot, gout"]
)
def test_a_foreign_word_does_not_change_a_notes_language(text):
    assert Cues.load().read(text).assertion(len(text) - 4, len(text)).reason == "historical"


def test_stored_cues_still_follow_each_texts_language():
    cues, languages = cues_for(["Paciente sin fiebre."] * 3)
    restored = Cues.from_data(cues.to_data())
    assert languages == ["es"]
    assert restored.read("denies asthma").assertion(7, 13).label == "No"
    assert restored.read("AP: HTA").assertion(4, 7).reason == "historical"


def test_named_cues_are_used_whatever_the_language():
    assert Cues.load("en").read("sin neumonía").assertion(4, 12).label == "Yes"


def test_a_language_without_cues_is_said_once_and_on_each_note(caplog):
    with caplog.at_level(logging.WARNING, "crossward"):
        notes = Coder.builtin().code([dated("Kein Hinweis auf Asthma.")] * 2, scope="mentioned")
    assert caplog.text.count("German, which has no built-in cues") == 1
    assert all("language" in [check.kind for check in note.checks] for note in notes)
