import json

import pytest

from crossward import Settings, train
from crossward.tasks.datasets.synthetic import generated_notes

PLANTED = "Zorvathine Wilson 8841736"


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


def test_without_a_patient_column_only_the_code_systems_words_are_stored(tmp_path, small_system, caplog):
    caplog.set_level("INFO", "crossward")
    assert planted_among(learned_phrases(tmp_path, small_system, ["a"] * 12, column=False)) == {"wilson"}
    assert "--patient-column" in caplog.text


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
