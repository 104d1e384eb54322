import re
from datetime import date
from pathlib import Path
from typing import ClassVar

import pytest

from crossward import Coder, CodeSystem, CrosswardError, Layout
from crossward.caches import cached_table
from crossward.coding.code_systems import load_releases
from crossward.coding.scored_codes import ScoredCode, WeightedSpan
from crossward.files import cache_folder
from crossward.icd.references import referred_to

APRIL, FY2027 = "ICD-10-CM 2026-04", "ICD-10-CM FY2027"


@pytest.fixture(scope="module")
def coder():
    return Coder.builtin()


def billable(system):
    codes = (code for entry in system.entries for code in system.completions(entry) or [entry])
    return {code for code in codes if system.status(code) == "billable"}


def kinds(checks):
    return [check.kind for check in checks if check.kind in ("release", "date")]


def test_fy2027_has_the_addendas_counts(coder):
    before, after = (billable(coder.release_of(day).system) for day in ("2026-09-30", "2026-10-01"))
    assert (len(before), len(after), len(after - before), len(before - after)) == (74_719, 74_879, 190, 30)


def test_a_new_code_has_its_place_and_its_seventh_characters(coder):
    system = coder.release_of("2026-10-01").system
    assert [entry.code for entry in system.lineage("K6A.01")][:4] == ["K6A.01", "K6A.0", "K6A", "K65-K68"]
    assert system.describe("T52.811D") == "Toxic effect of alkenes, accidental (unintentional), subsequent encounter"
    statuses = [system.status(code) for code in ("I42.0", "M86.8X11", "O31.41X2", "T52.8X1A")]
    assert statuses == ["incomplete", "billable", "billable", "unknown"]


@pytest.mark.parametrize(
    ("text", "april", "october"),
    [
        ("Dilated cardiomyopathy", "I42.0", "I42.00"),
        ("Familial dilated cardiomyopathy", "I42.0", "I42.01"),
        ("Nonischemic cardiomyopathy", "I42.8", "I42.89"),
        ("Brugada syndrome", "I49.8", "I49.81"),
        ("Left plantar fasciitis", "M72.2", "M67.A02"),
        ("Lynch syndrome", "Z15.09", "QA1.71"),
        ("Underweight, BMI 17.2", "Z68.1", "Z68.18"),
        ("Underweight, BMI 18.5", "Z68.1", "Z68.19"),
        ("Accidental poisoning by turpentine", "T52.8X1A", "T52.891A"),
        ("History of C. diff infection", "Z86.19", "Z86.17"),
    ],
)
def test_a_note_is_coded_in_the_release_of_its_date(coder, text, april, october):
    notes = coder.code([{"text": text, "date": day} for day in ("2026-09-30", "2026-10-01", "")])
    assert [(note.code_system, note.assigned[-1]) for note in notes] == [(APRIL, april), *[(FY2027, october)] * 2]


@pytest.mark.parametrize(
    ("day", "release", "checks"),
    [
        ("2019-02-03", APRIL, ["release"]),
        ("2031-02-03", FY2027, ["release"]),
        ("9/30/2026 23:59", APRIL, []),
        ("10/05/2026", FY2027, ["date"]),
        ("Tuesday", FY2027, ["date"]),
        ("NULL", FY2027, []),
    ],
)
def test_a_date_that_is_uncovered_or_doubtful_gets_a_check(coder, day, release, checks):
    (note,) = coder.code([{"text": "Gout", "date": day}])
    assert (note.code_system, kinds(note.checks)) == (release, checks)
    assert kinds(note.codes[0].checks) == [kind for kind in checks if kind == "release"]


def test_a_note_without_a_date_gets_a_check_once_every_release_has_expired(coder, monkeypatch):
    monkeypatch.setattr("crossward.notes.dates.today", lambda: date(2027, 10, 1))
    assert kinds(coder.code("Gout")[0].checks) == ["release"]


def test_an_admission_is_coded_by_its_discharge(coder):
    rows = [{"text": "Gout", "date": "2026-09-28", "discharge_date": day} for day in ("2026-10-02", "")]
    assert [note.code_system for note in coder.code(rows)] == [FY2027, APRIL]
    stay = [{"text": "Gout", "hadm_id": "1", "date": day} for day in ("9/28/2026", "10/13/2026", "9/29/2026")]
    assert coder.code(stay, layout=Layout(group_by="hadm_id"))[0].code_system == FY2027


def test_workers_give_the_same_results_in_the_same_order(coder, monkeypatch):
    monkeypatch.setattr("crossward.coding.coder.CHUNKS_BEFORE_A_POOL", 1)
    texts, days = ["Dilated cardiomyopathy", "Gout", "No asthma"], ["2026-05-01", ""]
    rows = [{"text": texts[number % 3], "date": days[number % 2]} for number in range(600)]
    assert coder.code(rows, workers=2) == coder.code(rows)


class LearnedInApril:
    """A trained model that predicts the code before each colon, with the words after it as evidence."""

    system, threshold, truncated = CodeSystem.builtin(), 0.5, 0
    seen: ClassVar = {}

    def predict(self, texts, setting, top=0, min_probability=0):
        found = (re.match(r"(\S+): (\w+)", text) for text in texts)
        return [[ScoredCode(match[1], 0.9, [WeightedSpan(*match.span(2))])] for match in found]


@pytest.mark.parametrize(
    ("text", "successors"),
    [
        ("I42.0: cardiomyopathy, dilated", ["I42.00"]),
        ("I42.0: cardiomyopathy, familial and dilated", ["I42.01"]),
        ("I49.8: Brugada syndrome", ["I49.81"]),
        ("I49.8: junctional rhythm. Her father has Brugada syndrome.", ["I49.89"]),
        ("M72.2: plantar fasciitis of the left foot", ["M67.A02"]),
        ("M72.2: plantar fasciitis, bilateral", ["M67.A01", "M67.A02"]),
        ("M72.2: plantar fibromatosis", ["M72.20"]),
        ("M86.8X7: osteomyelitis of the right foot", ["M86.8X71"]),
        ("T52.8X2D: turpentine", ["T52.892D"]),
        ("S23.420A: sprain of the left sternoclavicular joint", ["S43.62XA"]),
        ("Z68.1: underweight. BMI 17.9", ["Z68.18"]),
        ("I10: hypertension", ["I10"]),
    ],
)
def test_a_trained_coders_retired_code_goes_to_the_successor_that_the_note_supports(text, successors):
    undated, dated = Coder(LearnedInApril()).code([{"text": text, "date": day} for day in ("", "2026-10-01")])
    assert (undated.code_system, undated.assigned) == (APRIL, [text.partition(":")[0]])
    assert (dated.code_system, dated.assigned) == (FY2027, successors)


def test_a_trained_coder_moves_to_a_given_release_but_not_for_a_shifted_date(coder):
    given = Coder(LearnedInApril(), load_releases(coder.system))
    assert given.code("I42.0: cardiomyopathy")[0].assigned == ["I42.00"]
    assert Coder(LearnedInApril()).code([{"text": "I42.0: dilated", "date": "2180-05-06"}])[0].assigned == ["I42.0"]


def test_a_coder_of_another_code_system_cannot_move(coder):
    with pytest.raises(CrosswardError, match="only from one release of ICD-10-CM"):
        Coder.load(Path(__file__).parents[1] / "stored/format-1/models/coder", code_system=coder.system)


def test_every_excludes1_note_that_names_a_code_yields_a_range():
    system = CodeSystem.builtin()
    keys = sorted(code.replace(".", "") for code in billable(system))
    notes = {note for entry in system.entries.values() for note in entry.excludes1 if re.search(r"\b[A-Z]\d\d", note)}
    assert [note for note in notes if "(" not in note and not referred_to(note, keys)] == []
    assert system.exclusions(["S06.0X0A", "S06.5X0A"])
    assert system.exclusions(["S51.801A", "S52.501B"])
    assert not system.exclusions(["S51.801A", "S52.501A"])
    assert [("Z85.6", code) in system.exclusions(["Z85.6", code]) for code in ("C91.01", "C91.00")] == [True, False]


@pytest.mark.parametrize("kept", [0, 5, -1, -4])
def test_a_cache_that_is_cut_short_is_built_again(kept):
    whole = cached_table("example", lambda: ("header", {"a": [1], "b": [2]}))
    path = cache_folder() / "example.jsonl"
    path.write_bytes(path.read_bytes()[:kept])
    assert cached_table("example", lambda: ("header", {"a": [1], "b": [2]})) == whole
