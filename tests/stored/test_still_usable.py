"""What release 0.1.0 stored opens whole and scores no worse, however much matching and cues have changed."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import crossward


def released_score(model):
    return json.loads(Path("expected/scores.json").read_text())[model]


@pytest.mark.parametrize("model", ["coder", "coder-adapted", "coder-encoder", "coder-paper"])
def test_a_coder_scores_no_worse(model):
    assert crossward.evaluate("test.csv", f"models/{model}").codes["micro_f1"] >= released_score(model) - 1e-9


@pytest.mark.parametrize("model", ["assertion", "assertion-encoder"])
def test_an_assertion_model_scores_no_worse(model):
    rows = crossward.Classifier.load(f"models/{model}").classify(Path("test-mentions.csv"))
    assert (rows.predicted == rows.label).mean() >= released_score(model)


def test_a_coders_profile_still_gives_a_forecast():
    forecast = crossward.forecast("test.csv", "models/coder")
    assert forecast.low <= released_score("coder") <= forecast.high


@pytest.mark.parametrize(
    ("review", "table", "model"), [("notes", "test.csv", "models/coder"), ("mentions", "test-mentions.csv", None)]
)
def test_a_review_reopens_and_exports_every_decision(review, table, model):
    def interrupt(address):
        raise KeyboardInterrupt

    def stored():
        with closing(sqlite3.connect(f"reviews/{review}.db")) as database:
            return [database.execute(query).fetchall() for query in ("SELECT * FROM decisions", "SELECT * FROM items")]

    before = stored()
    crossward.serve_review(table, f"reviews/{review}.db", model, reviewer="coder-2", on_ready=interrupt)
    assert stored() == before
    assert crossward.export_review(f"reviews/{review}.db", "exported.csv") == 4
    expected = pd.read_csv(f"expected/review-{review}.csv")
    pd.testing.assert_frame_equal(pd.read_csv("exported.csv")[expected.columns], expected)
