import json
import logging
import shutil
from itertools import product

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

import crossward
from crossward import Classifier, Coder, CrosswardError, Settings
from crossward.models.checkpoint import Checkpoint

# At this site a resolved disease is No, where the cues say Yes.
WORDINGS = {"Has {}.": "Yes", "Denies {}.": "No", "Possible {}.": "Maybe", "The {} has resolved.": "No"}
PROBABILITIES = ["p_yes", "p_no", "p_maybe"]


def labelled(diseases=("gout", "asthma", "anemia", "sepsis"), beds=10):
    return pd.DataFrame(
        {"text": f"Zyxwell in bed {bed}. {wording.format(name)}", "disease": name, "label": label}
        for bed, name, (wording, label) in product(range(beds), diseases, WORDINGS.items())
    )


UNSEEN = labelled(["pneumonia"], 1)


def train(folder, data=None, validation=None, **settings):
    data = labelled() if data is None else data
    return crossward.train(data, folder / "model", Settings(**settings), task="assertion", validation=validation)


@pytest.fixture(scope="module", params=["none", "default", "frozen", "paper"])
def model(request, tmp_path_factory, tiny_encoder):
    """Its encoder's own folder is gone by the time it is loaded."""
    folder = tmp_path_factory.mktemp(request.param)
    encoder = str(shutil.copytree(tiny_encoder, folder / "encoder"))
    settings = {
        "none": {"encoder": "none"},
        "default": {"encoder": encoder, "epochs": 10},
        "frozen": {"encoder": encoder, "epochs": 10, "fine_tune": False},
        "paper": {"encoder": encoder, "epochs": 1, "recipe": "paper"},
    }
    training = train(folder, **settings[request.param])
    shutil.rmtree(encoder)
    return training


def test_the_prediction_is_the_likeliest_class_and_its_reason_agrees(model):
    answers = Classifier.load(model.path).classify(UNSEEN)
    np.testing.assert_allclose(answers[PROBABILITIES].sum(axis=1), 1, atol=1e-6)
    assert ("p_" + answers["predicted"].str.lower()).tolist() == answers[PROBABILITIES].idxmax(axis=1).tolist()
    labels = {"present": "Yes", "historical": "Yes", "negated": "No", "uncertain": "Maybe"}
    assert answers["reason"].map(labels).tolist() == answers["predicted"].tolist()


def test_the_model_that_train_returns_answers_as_its_folder_does(model):
    pd.testing.assert_frame_equal(model.model.classify(UNSEEN), Classifier.load(model.path).classify(UNSEEN))


@pytest.mark.parametrize("model", ["none", "default", "frozen"], indirect=True)
def test_a_few_labels_teach_a_sites_own_convention(model):
    assert Classifier.load().classify(UNSEEN)["predicted"].tolist() == ["Yes", "No", "Maybe", "Yes"]
    assert Classifier.load(model.path).classify(UNSEEN)["predicted"].tolist() == ["Yes", "No", "Maybe", "No"]
    assert crossward.evaluate(UNSEEN, model.path).scores["macro_auc"] == 1


def test_two_diseases_in_one_sentence_differ_even_at_the_end_of_a_long_one(model):
    text = "and so on " * 900 + "with gout but no asthma"
    answers = Classifier.load(model.path).classify([{"text": text, "disease": name} for name in ("gout", "asthma")])
    assert answers["p_no"].nunique() == 2


def test_the_folder_holds_a_profile_and_no_word_of_a_note(model, tiny_encoder):
    files = [file for file in model.path.rglob("*") if file.is_file()]
    assert {file.suffix for file in files} == {".json", ".safetensors", ".md"}
    assert not any(b"zyxwell" in file.read_bytes().lower() for file in files)
    profile = json.loads((model.path / "profile.json").read_text())
    assert profile["labels"] == {"Yes": 40, "No": 80, "Maybe": 40}
    assert sum(sum(each["right"]) for each in profile["validation"].values()) == 16
    if model.facts["encoder"] != "none":
        before, after = (load_file(each / "model.safetensors") for each in (tiny_encoder, model.path / "encoder"))
        changed = {name for name in before if not np.array_equal(before[name], after[name])}
        assert bool(changed) == model.facts["fine_tuned"]
        assert "embeddings.word_embeddings.weight" not in changed


def test_mentions_with_a_model_gives_what_classify_does(model):
    found = crossward.mentions(["FAMILY HISTORY:\nAsthma.", "", "Possible pneumonia."], model.path)
    again = Classifier.load(model.path).classify(found)
    assert found["id"].tolist() == ["1", "3"]
    np.testing.assert_allclose(found[PROBABILITIES], again[PROBABILITIES], atol=1e-3)


def test_a_coder_refuses_an_assertion_model(model):
    with pytest.raises(CrosswardError, match="not a coder"):
        Coder.load(model.path)


@pytest.mark.parametrize("encoder", ["none", "tiny"])
def test_a_model_of_two_classes_never_gives_the_third(tmp_path, tiny_encoder, encoder):
    data = labelled().query("label != 'Maybe'")
    path = train(tmp_path, data, encoder=str(tiny_encoder) if encoder == "tiny" else encoder, epochs=1).path
    assert Classifier.load(path).classify(UNSEEN)["p_maybe"].max() == 0
    assert crossward.evaluate(data, path).scores["maybe_auc"] is None


def test_a_stopped_run_resumes_to_the_same_model(tmp_path, tiny_encoder, monkeypatch, caplog):
    settings, save = {"encoder": str(tiny_encoder), "epochs": 2}, Checkpoint.save

    def save_and_stop(*arguments, **arrays):
        save(*arguments, **arrays)
        raise KeyboardInterrupt

    whole = train(tmp_path / "whole", **settings).path
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Checkpoint, "save", save_and_stop)
        train(tmp_path / "stopped", **settings)
    (checkpoint,) = (tmp_path / "stopped").iterdir()
    assert b"zyxwell" not in checkpoint.read_bytes().lower()
    with caplog.at_level(logging.INFO):
        resumed = train(tmp_path / "stopped", **settings).path
    assert "Resuming after epoch 1" in caplog.text
    assert (resumed / "model.json").read_text() == (whole / "model.json").read_text()
    assert not checkpoint.exists()


def test_validation_rows_and_unlabelled_rows_are_not_trained_on(tmp_path):
    data = labelled()
    data.loc[159, "label"] = None
    facts = train(tmp_path, data, validation=data[:30], encoder="none").facts
    assert (facts["mentions"], facts["validation_mentions"]) == (129, 30)
    assert facts["data"]["rows_left_out"] == {"also in the validation file": 30, "without a label": 1}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (labelled().assign(label="yes"), "Every mention is labelled Yes"),
        (labelled().assign(label=""), "no labelled mention"),
        (labelled().drop(columns="label"), "no column of labels"),
    ],
)
def test_data_that_can_teach_nothing_is_refused(tmp_path, data, message):
    with pytest.raises(CrosswardError, match=message):
        train(tmp_path, data, encoder="none")
    assert not list(tmp_path.iterdir())
