import random
import string

import pandas as pd
import pytest

import crossward
from crossward import Classifier, Settings


def sentences(opening, count):
    """Each ends in letters of its own, so that no two are alike."""
    letters = random.Random(opening)
    endings = ("".join(letters.choices(string.ascii_lowercase, k=30)) for _ in range(count))
    return [{"text": f"{opening} gout {ending}.", "disease": "gout"} for ending in endings]


POOL = pd.DataFrame(
    sentences("Has", 200) + sentences("Denies", 8) + sentences("Possible", 8) + sentences("No fever, but has", 4)
)


def test_the_cues_pick_the_rare_classes_and_what_a_cue_nearly_reaches():
    picked = crossward.pick(POOL, count=12)
    assert picked["label"].tolist() == ["Maybe", "No", "Yes"] * 4
    assert picked.query("picked_as == 'unsure'")["text"].str.startswith("No fever").all()


def test_the_picks_depend_on_the_seed_and_not_on_the_pools_order():
    first, backwards, other = (
        crossward.pick(pool, count=9, seed=seed)["text"].tolist()
        for pool, seed in [(POOL, 0), (POOL[::-1], 0), (POOL, 1)]
    )
    assert first == backwards != other


def test_a_large_pool_loses_no_good_candidate():
    picked = crossward.pick(sentences("No fever, but has", 2) + sentences("Has", 2500), count=2)
    assert picked["text"].str.startswith("No fever").all()


def test_near_duplicates_are_picked_once_and_the_shortfall_is_reported(caplog):
    texts = ["No sign of gout on day 1.", "NO SIGN OF GOUT ON DAY 25", "No signs of gout on day 3.", "Denies gout."]
    assert len(crossward.pick([{"text": text, "disease": "gout"} for text in texts], count=4)) == 2
    assert "only 2 mentions" in caplog.text


def test_a_label_that_the_pool_already_has_is_not_overwritten():
    assert crossward.pick([{"text": "No gout", "disease": "gout", "label": "Maybe"}], count=1)["label"][0] == "Maybe"


def test_a_model_picks_its_narrowest_margin(tmp_path):
    crossward.train(crossward.pick(POOL, count=30), tmp_path, Settings(encoder="none"), task="assertion")
    pool = [{"text": text, "disease": "gout"} for text in ("Has gout", "History of gout", "No fever, but has gout")]
    chances = Classifier.load(tmp_path).classify(pool)[["p_yes", "p_no", "p_maybe"]].to_numpy(copy=True)
    chances.sort()
    narrowest = pool[(chances[:, 2] - chances[:, 1]).argmin()]["text"]
    assert crossward.pick(pool, tmp_path, count=1)["text"].tolist() == [narrowest]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_picks_train_a_model_whose_next_picks_are_new(run, tmp_path, suffix):
    pool, first, second, model = (tmp_path / name for name in ("pool.csv", f"first.{suffix}", "second.csv", "model"))
    POOL.to_csv(pool, index=False)
    assert run("pick", pool, "--count", 12, "--out", first).status == 0
    assert run("train", first, "--task", "assertion", "--encoder", "none", "--out", model).status == 0
    assert run("pick", pool, "--model", model, "--labelled", first, "--count", 12, "--out", second).status == 0
    assert len({row["text"] for picks in (first, second) for row in run("classify", picks).rows}) == 24
