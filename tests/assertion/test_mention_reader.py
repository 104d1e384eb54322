import logging

import pandas as pd
import pytest

from crossward import Classifier, CrosswardError, Layout
from crossward.assertion.mentions.reader import MentionReader, kept_as


def read(**row):
    (mention,) = MentionReader([row], labelled="label" in row)
    return mention


@pytest.mark.parametrize(
    ("text", "disease", "start"),
    [
        ("Family has MI.", "mi", 11),
        ("Known as AS.", "AS", 9),
        ("No heart\n failure.", "Heart failure", 3),
        ("Two cysts.", "cyst", 4),
        ("否认肺炎", "肺炎", 2),
    ],
)
def test_without_offsets_the_disease_is_found_as_a_whole_word_first(text, disease, start):
    assert read(text=text, disease=disease).start == start


@pytest.mark.parametrize("offsets", [{"start": 15, "end": 19}, {"start": "15.0"}, {"start": "", "end": 19}])
def test_offsets_say_which_of_two_mentions_is_meant(offsets):
    mention = read(text="Gout, then not gout.", disease="gout", **offsets)
    assert (mention.start, mention.end) == (15, 19)


def test_a_disease_that_is_there_twice_without_offsets_is_reported(caplog):
    rows = [{"text": "Gout.", "disease": "gout"}, {"text": "No gout, but gout.", "disease": "gout"}]
    with caplog.at_level(logging.WARNING):
        Classifier.load().classify(rows)
    assert "In 1 row, such as row 2" in caplog.text


@pytest.mark.parametrize("typed", ["maybe", "MAYBE", " Maybe "])
def test_labels_are_read_in_any_letter_case(typed):
    assert read(text="Gout?", disease="gout", label=typed).label == "Maybe"


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"disease": "Zebrafever"}, "not in its text"),
        ({"disease": " "}, "names no disease"),
        ({"label": "Zebra"}, "unknown label"),
        ({"start": 0, "end": 4}, "do not mark"),
        ({"start": 10, "end": 400}, "do not mark"),
        ({"start": -4, "end": 14}, "whole number"),
        ({"start": "Zebra"}, "whole number"),
    ],
)
def test_a_bad_row_is_named_and_never_quoted(cells, cause):
    good = {"text": "Zebra has gout", "disease": "gout", "label": "Yes"}
    with pytest.raises(CrosswardError, match=f"row 2, .*{cause}") as raised:
        list(MentionReader([good, good | cells], labelled=True))
    assert "Zebra" not in str(raised.value)


def test_offsets_fit_a_text_that_begins_as_a_guarded_cell_does():
    assert read(text="'- gout", disease="gout", start=3, end=7).text == "'- gout"
    assert read(text="'- gout", disease="gout", start=2, end=6).text == "- gout"


def test_offsets_count_the_text_as_given_and_the_cue_is_quoted_from_it():
    row = {"text": "ﬁne.\r\nＮｏ gout", "disease": "gout", "start": 9, "end": 13}
    assert Classifier.load().classify([row]).loc[0, ["predicted", "cue"]].tolist() == ["No", "Ｎｏ"]


def test_options_name_other_columns():
    rows = [{"sentence": "No gout.", "dx": "gout", "gold": "no"}]
    (mention,) = MentionReader(rows, Layout("sentence", disease="dx", label="gold"), labelled=True)
    assert (mention.start, mention.label) == (3, "No")


def test_a_kept_column_takes_no_other_columns_name():
    assert kept_as(["Name", "note_name"], ["name"], "note_") == {"Name": "note_note_Name", "note_name": "note_name"}


def test_a_data_frame_keeps_its_index_and_its_types():
    given = pd.DataFrame({"text": ["No gout.", "Gout."], "disease": "gout", "age": [70, 8]}, index=[5, 5])
    answered = Classifier.load().classify(given)
    pd.testing.assert_frame_equal(answered[given.columns], given)
    assert answered["predicted"].tolist() == ["No", "Yes"]


@pytest.mark.parametrize(("ward", "index", "predicted"), [("b", ["y", "x"], ["Yes", "Maybe"]), ("c", [], [])])
def test_the_rows_that_a_filter_selects_keep_their_index(ward, index, predicted):
    given = pd.DataFrame(
        {"text": ["No gout.", "Gout.", "Possible gout."], "disease": "gout", "ward": [*"abb"], "age": [70, 8, 41]},
        index=[*"xyx"],
    )
    classified = Classifier.load().classify(given, layout=Layout(where={"ward": ward}))
    pd.testing.assert_frame_equal(classified[given.columns], given[given["ward"] == ward])
    assert (classified.index.tolist(), classified["predicted"].tolist()) == (index, predicted)


def test_a_disease_that_is_hyphenated_across_lines_is_found():
    rows = [{"text": "No evidence of pancre-\natitis today.", "disease": "pancreatitis"}]
    assert Classifier.load().classify(rows)["predicted"].tolist() == ["No"]
