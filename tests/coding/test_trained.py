"""The contract that every trained coder keeps, and what only the default recipe does."""

import json
import pickle
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file

from crossward import Coder, Settings, evaluate, train
from crossward.coding.training.folds import TRAIN_ONLY, Corpus
from crossward.models.checkpoint import Checkpoint
from crossward.notes.reading import Note
from crossward.tasks.datasets.synthetic import generated_notes

NOTES, TEST = list(generated_notes(120, seed=1)), list(generated_notes(45, seed=2))
RECIPES = {
    "terms": {"encoder": "none"},
    "frozen": {"epochs": 2},
    "fine-tuned": {"epochs": 2, "fine_tune": True},
    "paper": {"epochs": 2, "recipe": "paper"},
    "paper-linear": {"epochs": 2, "recipe": "paper", "label_attention": False},
}
DEFAULT = ["terms", "frozen", "fine-tuned"]


@pytest.fixture(scope="module")
def trained(tiny_encoder, small_system, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")

    def trained(recipe, name=None):
        if not (path := folder / (name or recipe)).exists():
            settings = Settings(**{"encoder": str(tiny_encoder)} | RECIPES[recipe])
            train(NOTES, path, settings, code_system=small_system)
        return path

    return trained


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_moved_model_codes_every_note_in_order_with_evidence_at_its_offsets(trained, tmp_path, recipe):
    texts = ["😀\r\nKnown ｇｏｕｔ.", "", "No asthma. Treated for HTN."]
    results = Coder.load(shutil.copytree(trained(recipe), tmp_path / "moved")).code(texts, top=5)
    assert [(each.id, len(each.codes), each.code_system) for each in results] == [
        ("1", 5, "small"),
        ("2", 0, "small"),
        ("3", 5, "small"),
    ]
    for text, result in zip(texts, results, strict=True):
        probabilities = [code.probability for code in result.codes]
        assert probabilities == sorted(probabilities, reverse=True)
        assert all(text[each.start : each.end] == each.text != "" for code in result.codes for each in code.evidence)


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_folder_is_json_and_safetensors_with_a_card_and_a_profile(trained, tiny_encoder, recipe):
    path = trained(recipe)
    assert {file.suffix for file in path.rglob("*.*")} == {".json", ".safetensors", ".md"}
    assert "small" in (path / "README.md").read_text()
    assert str(tiny_encoder) not in "".join(file.read_text() for file in path.rglob("*.json"))
    assert sum(json.loads((path / "profile.json").read_text())["validation"]["codes"]["right"]) > 0


@pytest.mark.parametrize("recipe", DEFAULT)
def test_training_learns_the_sites_own_wording(trained, small_system, recipe):
    before, after = (
        evaluate(TEST, model).codes["micro_f1"] for model in (Coder.builtin(small_system), trained(recipe))
    )
    assert after > max(before + 0.1, 0.8)


@pytest.mark.parametrize("recipe", DEFAULT)
def test_a_diagnosis_on_the_last_line_of_a_long_note_is_found(trained, recipe):
    text = "Slept well and is eating.\r\n" * 1000 + "Known gout."
    (code,) = (code for code in Coder.load(trained(recipe)).code([text])[0].codes if code.code == "M10.9")
    assert code.evidence[0].end == len(text) - 1
    assert code.evidence[0].text in ("gout", "Known gout")


@pytest.mark.parametrize("recipe", DEFAULT)
def test_a_code_never_seen_in_training_can_be_suggested(trained, recipe):
    assert Coder.load(trained(recipe)).code("Treated for psoriasis.", top=1)[0].codes[0].code == "L40.9"


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_pickled_coder_gives_the_same_results(trained, recipe):
    coder, texts = Coder.load(trained(recipe)), [note["text"] for note in TEST[:5]]
    expected = coder.code(texts, top=5)
    assert pickle.loads(pickle.dumps(coder)).code(texts, top=5) == expected


def test_a_denied_code_is_withheld_and_another_conflict_with_the_conventions_is_reported(trained):
    coder = Coder.load(trained("terms"))
    for text, setting, kind in [("No gout.", "inpatient", "negated"), ("Probable gout.", "outpatient", "uncertain")]:
        gout = next(
            code for code in coder.code(text, threshold=0, top=50, setting=setting)[0].codes if code.code == "M10.9"
        )
        assert (gout.assigned, gout.assertion, [check.kind for check in gout.checks]) == (
            kind != "negated",
            kind,
            [kind],
        )


def test_giving_every_note_a_fold_keeps_the_held_out_folds_and_each_patient_together():
    notes = [Note(str(row), f"Day {row}.", patient=str(row // 3)) for row in range(300)]
    corpus = Corpus.of(notes, notes[:2], 0, cross_fitted=False)
    folds, had_one = corpus.with_every_note_in_a_fold(0).fold, corpus.fold != TRAIN_ONLY
    assert np.array_equal(folds[had_one], corpus.fold[had_one])
    assert np.bincount(folds[:300]).tolist() == [60] * 5
    assert not np.ptp(folds[:300].reshape(-1, 3), axis=1).any()


def test_two_patients_are_enough_to_fine_tune(tiny_encoder, small_system, tmp_path):
    notes = [{"text": "Slept well.", "codes": "I10"}, {"text": "Is eating.", "codes": "M10.9"}]
    settings = Settings(encoder=str(tiny_encoder), epochs=1, fine_tune=True)
    assert train(notes, tmp_path / "model", settings, code_system=small_system).facts["fine_tuned"]


def test_the_papers_model_says_when_it_truncates(trained, caplog):
    Coder.load(trained("paper")).code(["gout " * 600, "gout"])
    assert "1 note truncated" in caplog.text


def test_fine_tuning_changes_the_encoder_but_not_its_table_of_words(trained, tiny_encoder):
    before, after = (
        load_file(tiny_encoder / "model.safetensors"),
        load_file(trained("fine-tuned") / "encoder/model.safetensors"),
    )
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    assert "encoder.layer.0.output.dense.weight" in changed
    assert "embeddings.word_embeddings.weight" not in changed


@pytest.mark.parametrize("recipe", ["frozen", "fine-tuned", "paper"])
def test_a_killed_training_resumes_to_the_same_model(trained, monkeypatch, recipe):
    whole, save, saves = trained(recipe), Checkpoint.save, []

    def save_and_die_once(self, facts, **arrays):
        save(self, facts, **arrays)
        saves.append(len(facts["losses"]))
        if len(saves) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_and_die_once)
    with pytest.raises(KeyboardInterrupt):
        trained(recipe, f"{recipe}-killed")
    resumed = trained(recipe, f"{recipe}-killed")
    assert saves == [1, 2]
    assert (resumed / "model.json").read_text() == (whole / "model.json").read_text()
    assert not list(resumed.parent.glob("*checkpoint*"))


def test_a_validation_file_is_not_trained_on(small_system, tmp_path):
    validation = [*TEST, {"text": "Known psoriasis.", "codes": "L40.9", "patient": "v"}]
    train(NOTES, tmp_path / "model", Settings(encoder="none"), validation=validation, code_system=small_system)
    histogram = json.loads((tmp_path / "model/profile.json").read_text())["validation"]["codes"]
    assert sum(histogram["right"]) + histogram["never_proposed"] == sum(
        len(note["codes"].split(";")) for note in validation if note["codes"]
    )
    assert "L40.9" not in Coder.load(tmp_path / "model").model.seen


def test_two_notes_one_without_any_candidate_still_train(small_system, tmp_path):
    notes = [{"text": "zzzz qqqq", "codes": "I10"}, {"text": "wwww rrrr", "codes": ""}]
    assert train(notes, tmp_path / "model", Settings(encoder="none"), code_system=small_system).facts["notes"] == 2
