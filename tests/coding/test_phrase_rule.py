import json
from pathlib import Path

import pandas as pd
import pytest

from crossward import Coder, CodeSystem, Settings, train
from crossward.tasks.datasets.synthetic import generated_notes

PLANTED = "Zorvathine Wilson 8841736"


@pytest.fixture(scope="module", autouse=True)
def brief_scorer():
    """These tests are of what is stored, and not of the scorer's accuracy."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("crossward.coding.ranking.scorer._MIN_STEPS", 60)
        yield


def learned_phrases(tmp_path, system, patients, *, column=True):
    """The words of the phrases learned when each of `patients` has a note with the planted words and a rare code."""
    planted = [
        {"patient": patient, "text": f"{PLANTED}, visit {visit}.", "codes": "B20"}
        for visit, patient in enumerate(patients)
    ]
    rows = [row if column else row | {"patient": ""} for row in [*generated_notes(60, seed=1), *planted]]
    train(rows, tmp_path / "model", Settings(encoder="none"), code_system=system)
    return {
        word
        for phrase in json.loads((tmp_path / "model/counts.json").read_text())["phrases"]
        for word in phrase.split()
    }


def planted_among(words):
    return {
        start for start in ("sorvat", "zorvat", "wilson", "8841736") if any(word.startswith(start) for word in words)
    }


@pytest.mark.parametrize(
    ("patients", "stored"),
    [
        (["a", "b"], set()),
        (["a"] * 12, set()),
        (["a", "b"] * 6, set()),
        ([""] * 12, set()),
        (list("abcd"), {"wilson"}),
        (list("abcde"), {"wilson", "sorvat", "8841736"}),
    ],
    ids=["two patients", "one patient often", "two often", "patient left blank", "four patients", "five patients"],
)
def test_a_phrase_needs_three_patients_or_five_outside_the_code_systems_words(tmp_path, small_system, patients, stored):
    assert planted_among(learned_phrases(tmp_path, small_system, patients)) == stored


def test_without_a_patient_column_no_planted_word_is_stored(tmp_path, small_system, caplog):
    caplog.set_level("INFO", "crossward")
    assert planted_among(learned_phrases(tmp_path, small_system, ["a"] * 12, column=False)) == set()
    assert "--patient-column" in caplog.text
    assert "may all be one patient's" in (tmp_path / "model/README.md").read_text()


NAMED = {
    "after a title": "Mr Brown came again, visit {}.",
    "after an abbreviated title": "Seen by Dr.Brown, visit {}.",
    "without a title": "Called Brown today, visit {}.",
    "always first": "Brown came again, visit {}.",
    "in capitals": "SEEN: BROWN, VISIT {}.",
    "an eponym in lower case": "called wilson today, visit {}.",
    "misspelled": "Called Willson today, visit {}.",
}


@pytest.fixture(scope="module")
def phrases_of_notes_without_ids(tmp_path_factory, small_system):
    """The codes of each word, when each way of writing a name has a code of its own and twelve notes."""
    codes = {way: f"Q{number}0" for number, way in enumerate(NAMED)}
    titles = [(entry.code, entry.description) for entry in small_system.entries.values()]
    titles += [*((code, "A rare syndrome") for code in codes.values()), ("R82.9", "Urine that is brown")]
    rows = [row | {"patient": ""} for row in generated_notes(60, seed=1)]
    rows += [{"text": NAMED[way].format(visit), "codes": codes[way]} for way in NAMED for visit in range(12)]
    rows += [{"text": f"Has Wilson's disease, visit {visit}.", "codes": "E83.01"} for visit in range(12)]
    out = tmp_path_factory.mktemp("names")
    train(rows, out, Settings(encoder="none"), code_system=CodeSystem.from_rows("named", titles))
    return json.loads((out / "counts.json").read_text())["phrases"]


def test_without_patient_ids_a_possible_name_is_stored_only_for_a_code_whose_terms_have_it(
    phrases_of_notes_without_ids,
):
    phrases = phrases_of_notes_without_ids
    stored = {(word, code) for phrase, (_, codes) in phrases.items() for word in phrase.split() for code in codes}
    assert {(word, code) for word, code in stored if word in ("wilson", "brown")} == {("wilson", "E83.01")}
    assert ("anemia", "D64.9") in stored


def test_a_name_that_always_begins_a_sentence_is_not_stored_though_other_notes_use_the_word(tmp_path, small_system):
    titles = [(entry.code, entry.description) for entry in small_system.entries.values()]
    system = CodeSystem.from_rows("named", [*titles, ("R82.9", "Urine that is brown"), ("R09.3", "Abnormal sputum")])
    rows = [row | {"patient": ""} for row in generated_notes(60, seed=1)]
    rows += [{"text": f"Brown came again, visit {visit}.", "codes": "B20"} for visit in range(12)]
    rows += [{"text": f"Coughs up brown matter, visit {visit}.", "codes": "R09.3"} for visit in range(12)]
    train(rows, tmp_path, Settings(encoder="none"), code_system=system)
    assert json.loads((tmp_path / "counts.json").read_text())["phrases"]["brown"] == [24, {"R09.3": 12}]


def test_one_patients_name_recalls_none_of_his_codes_when_the_patient_column_is_missing(tmp_path):
    table = pd.read_csv(Path(__file__).parents[1] / "data/wilson.csv").drop(columns="PAT_MRN_ID")
    train(table, tmp_path, Settings(encoder="none"))
    phrases = json.loads((tmp_path / "counts.json").read_text())["phrases"]
    assert not any("wilson" in phrase or "baker" in phrase for phrase in phrases)
    assigned = Coder.load(tmp_path).code("Mr Wilson Baker was seen for gout.")[0].codes
    assert [code.code for code in assigned] == ["M10.9"]


def test_a_pair_needs_two_patients(tmp_path, small_system):
    own = [{"patient": "a", "text": f"Known gout, visit {visit}.", "codes": "M10.9;B20"} for visit in range(12)]
    train([*generated_notes(90, seed=1), *own], tmp_path / "model", Settings(encoder="none"), code_system=small_system)
    _, codes = json.loads((tmp_path / "model/counts.json").read_text())["phrases"]["gout"]
    assert "M10.9" in codes
    assert "B20" not in codes


def test_a_patient_who_has_the_phrase_and_the_code_in_different_notes_does_not_count(tmp_path, small_system):
    notes = [
        {"patient": "a", "text": "Wilson, first visit.", "codes": "B20;L40.9"},
        {"patient": "a", "text": "Wilson, second visit.", "codes": "B20"},
        {"patient": "b", "text": "Wilson, third visit.", "codes": "L40.9"},
        {"patient": "b", "text": "A fourth visit.", "codes": "B20"},
        {"patient": "c", "text": "Wilson, fifth visit.", "codes": "I10"},
    ]
    train(
        [*generated_notes(60, seed=1), *notes], tmp_path / "model", Settings(encoder="none"), code_system=small_system
    )
    assert json.loads((tmp_path / "model/counts.json").read_text())["phrases"]["wilson"] == [4, {"L40.9": 2}]
