"""The stages of training, as a federation would use them."""

import json

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import f1_score, log_loss

from crossward import Settings
from crossward.assertion.cues.context import Cues
from crossward.assertion.labels import Label
from crossward.assertion.mentions.instances import MentionRow
from crossward.assertion.model.cue_regression import fit_cue_weights
from crossward.assertion.model.entity_markers import add_entity_markers
from crossward.assertion.model.model import model_from
from crossward.assertion.training.stages import AssertionTrainer
from crossward.assertion.training.validation import TEMPERATURES, Validation
from crossward.encoding.encoder import Encoder

CUES = Cues.load()


def given(text, label=None, source="", disease="gout"):
    start = text.index(disease)
    return MentionRow(text, start, start + len(disease), label=label and Label(label), source=source)


NORTH = [given(f"No gout on day {day}.", "No") for day in range(9)] + [given("Has gout.", "Yes")]
SOUTH = [given(f"Bed {bed}: gout, resolved.", "No") for bed in range(9)] + [given("Possible gout.", "Maybe")]


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_initial_weights_are_the_same_at_every_site_and_leave_out_word_embeddings(tiny_encoder, recipe):
    north, south = (
        AssertionTrainer(mentions, [], Encoder.load(tiny_encoder), CUES, Settings(recipe, fine_tune=True))
        .learner()
        .weights()
        for mentions in (NORTH, SOUTH)
    )
    np.testing.assert_equal(north, south)
    assert any("attention" in name for name in north)
    assert not any("word_embeddings" in name for name in north)


@pytest.mark.parametrize(("missed", "tuned"), [(0, False), (3, True)])
def test_the_encoder_is_tuned_only_where_the_cues_miss_enough_labels(missed, tuned):
    mentions = [
        MentionRow(f"Gout, day {day}.", 0, 4, label=Label.NO if day < missed else Label.YES) for day in range(100)
    ]
    assert AssertionTrainer(mentions, NORTH, None, CUES, Settings()).fine_tunes == tuned


def test_an_untrained_model_answers_as_the_cues_do(tiny_encoder):
    site = AssertionTrainer(NORTH, [NORTH[0], NORTH[-1], SOUTH[-1]], Encoder.load(tiny_encoder), CUES, Settings())
    model = model_from(site.learner().weights(), site.encoder, CUES, Settings())
    assert site.validate(model).confusion.tolist() == np.eye(3).tolist()


def test_summed_cue_counts_give_the_pooled_model():
    north, south, pooled = (
        AssertionTrainer(mentions, NORTH, None, CUES, Settings()).cue_counts()
        for mentions in (NORTH, SOUTH, NORTH + SOUTH)
    )
    np.testing.assert_equal(fit_cue_weights(north + south), fit_cue_weights(pooled))


def test_a_tenth_is_held_out_with_each_patient_on_one_side():
    mentions = [given(f"Has gout on day {day}.", "Yes", source=str(day // 5)) for day in range(200)]
    site = AssertionTrainer(mentions, [], None, CUES, Settings())
    assert len(site.validation) == 20
    assert not {mention.source for mention in site.training} & {mention.source for mention in site.validation}


def test_a_stock_sentence_that_every_patient_has_does_not_prevent_a_split():
    mentions = [given("No gout.", "No", source=str(patient)) for patient in range(30)]
    assert len(AssertionTrainer(mentions, [], None, CUES, Settings()).validation) == 3


@pytest.fixture(scope="module")
def overconfident():
    """Logits that are twice those which the labels were drawn from."""
    random = np.random.default_rng(0)
    logits = random.normal(size=(6000, 3))
    return 2 * logits, (logits + random.gumbel(size=logits.shape)).argmax(1)


def test_validation_sums_add_up_through_json_and_agree_with_scikit_learn(overconfident):
    logits, truth = overconfident
    north, south = (json.dumps(Validation.of(logits[at::2], truth[at::2]).to_data()) for at in (0, 1))
    both = Validation.from_data(json.loads(north)) + Validation.from_data(json.loads(south))
    assert both.losses[30] == pytest.approx(log_loss(truth, softmax(logits / TEMPERATURES[30], 1), normalize=False))
    assert both.macro_f1() == pytest.approx(f1_score(truth, logits.argmax(1), average="macro"))
    assert both.histograms["No"].right.sum() == (truth == 1).sum()


def test_calibration_finds_the_temperature_that_the_labels_were_drawn_at(overconfident):
    assert Validation.of(*overconfident).temperature() == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize(("before", "after"), [(0, 0), (0, 3000), (3000, 0), (3000, 3000)])
def test_the_window_holds_the_marked_target_wherever_it_lies(tiny_encoder, before, after):
    encoder = Encoder.load(tiny_encoder)
    (marked,) = add_entity_markers(
        encoder, [given("a " * before + "x y" + " b" * after, disease="x y").target(CUES)], 20
    )
    assert encoder.tokenizer.convert_ids_to_tokens(marked.ids[marked.first : marked.stop].tolist()) == [*"{xy}"]
    assert (len(marked.ids), marked.windowed) == ((20, True) if before or after else (4, False))
    assert marked.first == (0 if not before else 8 if after else 16)
