"""Each sentence marks its disease with [[ ]]. The sentences and cases.csv are model-labelled."""

import csv
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crossward.assertion.cues.context import Cues, Label, Reason

with (Path(__file__).parent / "cases.csv").open(encoding="utf-8") as file:
    CASES = list(csv.DictReader(file))


def assertion(marked, language="en"):
    start, end = marked.index("[["), marked.index("]]") - 2
    return Cues.load(language).read(marked.replace("[[", "").replace("]]", "")).assertion(start, end)


def kinds(name):
    """The (reason, sentence) rows of sentences/NAME.txt, in which \\n stands for a line end."""
    lines = (Path(__file__).parent / "sentences" / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    rows = [line.split(maxsplit=1) for line in lines if line and not line.startswith("#")]
    return [(reason, marked.replace("\\n", "\n")) for reason, marked in rows]


@pytest.mark.parametrize("case", CASES, ids=[case["kind"] for case in CASES])
def test_each_kind_of_sentence_gets_its_label_and_reason(case):
    found = Cues.load().read(case["text"]).assertion(int(case["start"]), int(case["end"]))
    assert (found.label, found.reason) == (case["label"], case["reason"])


@pytest.mark.parametrize(
    ("language", "reason", "marked"), [(language, *row) for language in ("en", "es", "ru") for row in kinds(language)]
)
def test_a_sentence_is_read_as_a_clinician_would(language, reason, marked):
    assert assertion(marked, language).reason == reason


@pytest.mark.parametrize(
    ("marked", "cue"),
    [
        ("[[Sepsis]] was ruled out.", "ruled out"),
        ("[[Sepsis]] has now been definitively ruled out by cultures.", "ruled out"),
        ("[[Pneumonia]], resolved.", "resolved"),
        ("[[Pneumonia]] has resolved.", "resolved"),
        ("Status post [[stroke]].", "Status post"),
        ("History of [[stroke]].", "History of"),
        ("History of [[pneumonia]], resolved.", "resolved"),
        ("No evidence of [[stroke]].", "No evidence of"),
        ("No fever and no [[cough]].", "no"),
        ("[[Stroke]] cannot be entirely excluded.", "cannot be entirely excluded"),
        ("FAMILY HISTORY:\n[[Stroke]].", "FAMILY HISTORY"),
    ],
)
def test_the_cue_is_the_words_that_decided(marked, cue):
    span = assertion(marked).cue
    assert span.text == cue == marked.replace("[[", "").replace("]]", "")[span.start : span.end]


def test_a_plain_mention_has_no_cue():
    assert assertion("Treated for [[gout]].").cue is None


def test_every_reason_has_the_papers_label():
    assert [reason for reason in Reason if reason.label is Label.YES] == ["present", "historical"]
    assert [reason for reason in Reason if reason.label is Label.MAYBE] == ["uncertain"]


@pytest.mark.parametrize(
    ("marked", "section"),
    [
        ("Seen today for @gout.", None),
        ("Past Medical History:\n1. @Gout", "past medical history"),
        ("PMH: asthma.\nASSESSMENT AND PLAN\n@Gout", "assessment and plan"),
        ("FAMILY HISTORY:\nMOTHER: @gout", "family history"),
        ("HOSPITAL COURSE:\nRenal: @gout", "hospital course"),
        ("PMH: asthma.,OPERATIVE NOTE:, @Gout.", "operative note"),
        ("POSTOPERATIVE DIAGNOSES,1.  Gout.,PROCEDURES,1.  @Arthroscopy.", "procedures"),
        ("PMH: asthma.,OPERATION PERFORMED,@Arthroscopy.", "operation performed"),
        ("PMH: asthma.,ANGIOGRAPHIC DATA,1. @Stenosis.", "angiographic data"),
        ("PMH: asthma.,ASSESSMENT:,@Gout.", "assessment"),
        ("PMH: asthma.\nDischarge Diagnoses\n@gout", "discharge diagnoses"),
        ("PMH: asthma, hypertension, hyperlipidemia, hypothyroidism\npost-op diagnosis\n@gout", "post-op diagnosis"),
        ("--- Impression/Plan ---\n@Gout", "impression/plan"),
        ("ASSESSMENT: gout, with no evidence of\ncomplications\n@Asthma", "assessment"),
        ("ASSESSMENT: asthma. Medications, diet and @gout were discussed.", "assessment"),
    ],
)
def test_an_offset_knows_its_section(marked, section):
    assert Cues.load().read(marked.replace("@", "")).section(marked.index("@")) == section


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([*"():,;.?-/\n ", "no ", "gout ", "vs ", "free ", "or ", "non", "PMH:", "é"])), st.data()
)
def test_any_span_of_any_text_gets_an_answer(pieces, data):
    text = "".join(pieces)
    start, end = sorted(data.draw(st.integers(0, len(text))) for _ in range(2))
    found = Cues.load().read(text).assertion(start, end)
    assert found.label is found.reason.label
    assert found.cue is None or found.cue.text == text[found.cue.start : found.cue.end]


@pytest.mark.parametrize("piece", ["no gout, ", "possible (", "gout vs ", "denies:\n", "mother if ", "is ", "a: no "])
def test_time_is_linear_in_a_note_with_no_full_stop(piece):
    def seconds(repeats):
        text, began = piece * repeats, time.process_time()
        analyzed = Cues.load().read(text)
        for start in reversed(range(0, len(text), len(piece))):
            analyzed.assertion(start, start + 2)
        return time.process_time() - began

    assert seconds(4000) < 30 * seconds(400) + 0.2


def test_cues_and_mentions_import_no_heavy_library():
    script = (
        "import sys; from crossward.assertion.mentions.finder import MentionFinder; MentionFinder().find('No asthma.');"
        "sys.exit(bool({'torch', 'spacy', 'pandas', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
