import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pandas as pd
import pytest

from crossward import Classifier, Settings
from crossward.assertion.cues.context import Cues
from crossward.assertion.model.cue_regression import initial_weights
from crossward.assertion.model.model import model_from
from crossward.encoding.encoder import Encoder

MENTIONS = pd.DataFrame({"text": ["No gout.", "Has gout.", "Possible gout."], "disease": "gout"})


def copy_of(original):
    return pickle.loads(pickle.dumps(original))


@pytest.mark.parametrize("cues", [[], ["en"]])
def test_the_builtin_classifier_can_be_pickled(cues):
    assert copy_of(Classifier.builtin(cues)).classify(MENTIONS)["predicted"].tolist() == ["No", "Yes", "Maybe"]


@pytest.mark.parametrize("encoder_state", ["none", "frozen", "fine-tuned"])
@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_trained_classifier_gives_the_same_probabilities_after_pickling(tiny_encoder, encoder_state, recipe):
    encoder = None if encoder_state == "none" else Encoder.load(tiny_encoder)
    if encoder_state == "fine-tuned":
        encoder.unfreeze()
    weights = {} if encoder else {"cue_weights": initial_weights()}
    classifier = Classifier(model_from(weights, encoder, Cues.load(), Settings(recipe)))
    expected = classifier.classify(MENTIONS)
    pd.testing.assert_frame_equal(copy_of(classifier).classify(MENTIONS), expected, check_exact=True)


def test_a_pickled_encoder_keeps_its_weights_from_before_fine_tuning(tiny_encoder, tmp_path):
    encoder = Encoder.load(tiny_encoder)
    encoder.unfreeze()
    copy_of(encoder).save(tmp_path / "copy")
    encoder.save(tmp_path / "original")
    copied, original = ((tmp_path / name / "untuned.safetensors").read_bytes() for name in ("copy", "original"))
    assert copied == original


def test_a_classifier_with_an_encoder_works_in_a_new_process(tiny_encoder):
    classifier = Classifier(model_from({}, Encoder.load(tiny_encoder), Cues.load(), Settings("paper")))
    expected = classifier.classify(MENTIONS)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pd.testing.assert_frame_equal(pool.submit(classifier.classify, MENTIONS).result(), expected, atol=1e-3)
