import multiprocessing
import subprocess
import sys
from itertools import count, islice

import pandas as pd
import pytest

import crossward
from crossward import Classifier
from crossward.assertion.mentions import parallel as workers
from crossward.assertion.mentions.finder import MentionFinder
from crossward.notes.reading import Note, NoteReader
from crossward.tasks.mentions.run import MentionListing

NOTES = pd.DataFrame(
    {
        "note_id": ["a", "b", "c"],
        "text": [
            "Seen 😀 today.\r\n- No pneumonia or asthma.\r\n\r\nFAMILY HISTORY:\r\nLymphoma.",
            "",
            "Possible pneumonia, or not pneumonia. Known asthma.",
        ],
        "category": ["Radiology", "ECG", "Nursing"],
        "specialty": ["=medicine", "surgery", "medicine"],
    }
)


@pytest.fixture
def notes(tmp_path):
    NOTES.to_csv(tmp_path / "notes.csv", index=False)
    return tmp_path / "notes.csv"


@pytest.fixture
def early_pool(monkeypatch):
    monkeypatch.setattr(workers, "CHUNKS_BEFORE_A_POOL", 1)


def test_offsets_mark_the_disease_in_its_sentence_and_in_its_note(run, notes):
    rows = run("mentions", notes).rows
    assert [row["predicted"] for row in rows] == ["No", "No", "No", "Maybe", "No", "Yes"]
    for row in rows:
        note = NOTES.set_index("note_id").loc[row["id"], "text"]
        assert row["text"][row["start"] : row["end"]] == row["disease"] == note[row["note_start"] : row["note_end"]]


def test_a_notes_column_with_one_of_our_names_is_kept_under_another(run, notes):
    result = run("mentions", notes)
    assert (result.rows[0]["specialty"], result.rows[0]["note_specialty"]) == ("pulmonology", "=medicine")
    assert "specialty is kept as note_specialty" in result.err


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "xlsx", "parquet", "jsonl"])
def test_the_table_goes_through_classify_unchanged(run, notes, tmp_path, suffix):
    assert run("mentions", notes, "--out", tmp_path / f"found.{suffix}").status == 0
    direct, again = run("mentions", notes).rows, run("classify", tmp_path / f"found.{suffix}").rows
    for name in ("text", "start", "end", "predicted", "reason", "cue", "note_specialty"):
        assert [row[name] for row in again] == [row[name] for row in direct]


def test_the_summary_counts_notes_sentences_labels_types_and_names(run, notes):
    listing = MentionListing(NoteReader(notes), Classifier.load())
    list(listing)
    lungs = listing.summary.specialties["pulmonology"]
    assert (listing.summary.notes, lungs.notes, lungs.sentences) == (3, 2, 3)
    assert lungs.labels == {"No": 3, "Maybe": 1, "Yes": 1}
    assert lungs.note_types == {"Radiology": 1, "Nursing": 2}
    assert lungs.names == {"pneumonia": 2, "asthma": 2}
    assert "pneumonia (2)" in run("mentions", notes).err


def test_a_users_terms_replace_the_shipped_ones(run, notes, tmp_path):
    (tmp_path / "mine.txt").write_text("lymphoma\n")
    (row,) = run("mentions", notes, "--terms", tmp_path / "mine.txt").rows
    assert (row["specialty"], row["section"], row["reason"]) == ("mine", "family history", "family")


def test_the_paper_recipe_counts_the_repeated_and_the_long_sentences_that_it_leaves_out(caplog):
    at_limit, over = (f"Asthma{' word' * words}." for words in (510, 511))
    found = crossward.mentions(["No asthma. No asthma.", "No  asthma.", at_limit, over], recipe="paper")
    assert found["id"].tolist() == ["1", "3"]
    assert "2 sentences: seen before" in caplog.text
    assert "1 sentence: over 512 tokens" in caplog.text


def test_a_sentence_that_runs_on_is_written_as_a_counted_excerpt(caplog):
    (row,) = crossward.mentions("word " * 3000 + "no asthma" + " word" * 3000).itertuples()
    assert (len(row.text), row.text[row.start : row.end], row.note_start) == (10_006, "asthma", 15_003)
    assert "The text of 1 mention is only" in caplog.text


def test_notes_without_a_mention_give_a_table_with_its_header(run, tmp_path):
    (tmp_path / "note.txt").write_text("Well.")
    assert run("mentions", tmp_path / "note.txt", "--out", tmp_path / "found.csv").status == 0
    assert {"text", "disease", "predicted"} <= set(pd.read_csv(tmp_path / "found.csv"))


def test_a_terminal_gets_a_table(run, notes, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "No (family)" in run("mentions", notes).out


def test_a_small_input_starts_no_pool(run, notes, monkeypatch):
    monkeypatch.setattr("crossward.parallel._in_pool", None)
    assert run("mentions", notes, "--workers", 4).status == 0


def test_workers_keep_the_order_read_only_a_little_ahead_and_stop_when_closed(early_pool):
    numbers = count()
    endless = (Note(str(number), f"No asthma on day {number}.") for number in numbers)
    found = workers.find_in_notes(MentionFinder(), endless, workers=2)
    sentences = [mention.sentence.text for _, (mention,) in islice(found, 1500)]
    assert sentences == [f"No asthma on day {number}." for number in range(1500)]
    assert multiprocessing.active_children()
    found.close()
    assert next(numbers) < 5000
    assert not multiprocessing.active_children()


def test_workers_end_when_the_command_is_killed():
    """They share its standard output, which reaches its end only once they are all gone."""
    script = (
        "import itertools, multiprocessing, os\n"
        "from crossward.assertion.mentions import parallel as workers\n"
        "workers.CHUNKS_BEFORE_A_POOL = 0\n"
        "notes = itertools.repeat(workers.Note('1', 'No asthma.'))\n"
        "found = workers.find_in_notes(workers.MentionFinder(), notes, 2)\n"
        "next(found)\n"
        "print(len(multiprocessing.active_children()), flush=True)\n"
        "os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60).stdout.strip() == b"2"


def test_the_whole_loop_without_an_encoder_never_imports_torch(notes, tmp_path):
    script = (
        "import sys, crossward as c\n"
        "picked = c.pick(c.mentions(sys.argv[1]), count=4)\n"
        "c.train(picked, sys.argv[2], c.Settings(encoder='none'), task='assertion')\n"
        "c.evaluate(picked, sys.argv[2])\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, notes, tmp_path / "model"], check=True)
