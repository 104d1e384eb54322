import os
import sqlite3
import threading
from concurrent.futures import Future
from contextlib import closing
from datetime import UTC, datetime

import pytest

from crossward import Classifier, Coder, CrosswardError, export_review
from crossward.review.note_task import NoteTask
from crossward.review.prefetching import MAX_PREFETCHED, Prefetcher
from crossward.review.session import open_session
from crossward.review.storage.annotations import AnnotationState, Decision, ModelInfo
from crossward.review.storage.database import FORMAT_VERSION
from crossward.review.storage.store import ConflictError, Store
from crossward.review.worklist import StatusFilter

NOTES = [{"id": "a", "text": "Gout."}, {"id": "b", "text": "Asthma."}]


def query(db, statement):
    with closing(sqlite3.connect(db)) as connection:
        return connection.execute(statement).fetchall()


def ids(window):
    return [row["id"] for row in window["rows"]]


def test_a_decision_is_in_the_file_with_who_when_and_which_model_by_the_time_it_is_shown(opened, db):
    before = datetime.now(UTC).replace(microsecond=0)
    with opened(NOTES) as review:
        review.do("accept", "M10.9")
        ((reviewer, at, model, system),) = query(db, "SELECT reviewer, at, model, code_system FROM decisions")
    assert (reviewer, model, system) == ("coder-1", "first", "ICD-10-CM FY2027")
    assert before <= datetime.fromisoformat(at) <= datetime.now(UTC)


def test_a_decision_on_a_stale_view_is_refused(opened, db):
    with opened(NOTES) as review, closing(Store(db)) as other_process:
        review.do("accept", "M10.9")
        with pytest.raises(ConflictError):
            review.do("reject", "M10.9", version=0)
        with pytest.raises(ConflictError):
            other_process.record(1, Decision(1, "coder-2", "", ModelInfo("second"), "", AnnotationState(), 0))
        assert review.view(1)["codes"][0]["verdict"] == "accepted"


@pytest.mark.parametrize("columns", [("id", "text"), ("text",)])
def test_decisions_outlive_a_new_model_and_a_new_order(opened, small_system, columns):
    notes = [{column: note[column] for column in columns} for note in NOTES]
    with opened(notes) as review:
        review.do("accept", "M10.9")
        review.do("finish")
    later = [note | {"patient": "p"} for note in reversed(notes)]
    with opened(later, Coder.builtin(small_system), "second", threshold=1) as review:
        view = review.view(review.worklist()["rows"][1]["number"])
        assert (view["text"], view["patient"], view["finished"], view["saved"]["model"]) == (
            "Gout.",
            "p",
            True,
            "first",
        )
        assert [(row["code"], row["verdict"], row["evidence"]) for row in view["codes"]] == [
            ("M10.9", "accepted", ((0, 4, 1),))
        ]


def test_another_patients_note_in_the_same_words_takes_over_no_decision(opened, db):
    with opened([{"patient": "monday", "text": "Gout."}]) as review:
        review.do("accept", "M10.9")
        review.do("finish")
    with opened([{"patient": patient, "text": "Gout."} for patient in ("tuesday", "monday")]) as review:
        assert [row["finished"] for row in review.worklist()["rows"]] == [False, True]
    assert query(db, "SELECT patient FROM items WHERE finished") == [("monday",)]


def test_a_changed_text_does_not_inherit_decisions_and_a_repeated_row_is_counted(opened, caplog):
    with opened(NOTES) as review:
        review.do("accept", "M10.9")
    with opened([{"id": "a", "text": "No gout."}, NOTES[1], NOTES[1]]) as review:
        assert [(row["id"], row["started"]) for row in review.worklist()["rows"]] == [("a", False), ("b", False)]
    assert "1 note with the id of a decided one" in caplog.text
    assert "Left out 1 row: the same id and text" in caplog.text


@pytest.mark.parametrize("column", ["site", "patient"])
def test_rows_without_ids_that_differ_only_in_another_column_keep_their_decisions_when_sorted(opened, column):
    rows = [{"text": "Well.", column: name} for name in ("east", "west", "north")]
    with opened(rows) as review:
        review.do("finish")
    with opened(rows[::-1]) as review:
        assert [row["finished"] for row in review.worklist()["rows"]] == [False, False, True]


@pytest.mark.parametrize(
    ("patient", "later", "exported"),
    [
        ("", ["Seen today. Slept well. Addendum."], 1),
        ("", ["Seen today. Slept badly."], 2),
        ("p", ["Seen today. Slept well. Addendum."], 1),
        ("p", ["Another note of the same stay."], 2),
        ("p", ["Seen today. Slept well. Addendum.", "Seen today. Slept well."], 2),
    ],
)
def test_only_a_later_text_of_the_same_note_replaces_it_in_the_export(
    opened, db, monkeypatch, patient, later, exported
):
    monkeypatch.setattr("crossward.review.importing._FIRST_BATCH_SIZE", 1)
    for texts in (["Seen today. Slept well."], later):
        with opened([{"id": "1", "patient": patient, "text": text} for text in texts]) as review:
            review.do("finish", on=review.worklist()["anchor"])
    assert export_review(db, db.with_name("out.csv")) == exported


def test_half_an_emoji_keeps_its_offset(opened):
    with opened([{"id": "\ud83d", "text": "\ud83d\x00 Gout.", "site": "\ud83d"}]) as review:
        assert review.do("accept", "M10.9")["codes"][0]["evidence"] == ((3, 7, 1),)


@pytest.mark.skipif(os.name != "posix", reason="Windows has no file modes")
def test_the_database_and_its_journal_are_the_owners_alone(opened, db):
    db.touch(0o644)
    with opened(NOTES) as review:
        review.do("accept", "M10.9")
        modes = {file.name: file.stat().st_mode & 0o777 for file in db.parent.iterdir()}
    assert modes == dict.fromkeys(["review.db", "review.db-wal", "review.db-shm"], 0o600)


@pytest.mark.parametrize(
    "make", [lambda db: db.write_text("id,text\n" * 99), lambda db: query(db, "CREATE TABLE t (a)")]
)
def test_another_programs_file_is_refused_and_left_as_it_is(opened, db, make):
    make(db)
    before = db.read_bytes(), db.stat().st_mode
    with pytest.raises(CrosswardError, match="not a database of"), opened(NOTES):
        pass
    assert (db.read_bytes(), db.stat().st_mode) == before


def test_a_database_of_the_other_task_or_a_newer_format_is_refused(opened, db):
    with opened(NOTES):
        pass
    with pytest.raises(CrosswardError, match="holds notes"), opened([{"text": "a", "disease": "a"}], Classifier.load()):
        pass
    query(db, f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    with pytest.raises(CrosswardError, match="newer crossward"):
        Store(db)


def test_the_worklist_filters_by_state_words_and_accepted_code(opened):
    notes = [*NOTES, {"id": "c", "text": "Подагра, 100% sure"}]
    with opened(notes) as review:
        review.do("accept", "M10.9")
        review.do("finish")
        review.do("query", on=2, text="Which kind?")
        assert review.counts() == {"all": 3, "open": 1, "queried": 1, "finished": 1}
        assert [ids(review.worklist(show)) for show in StatusFilter] == [["a", "b", "c"], ["c"], ["b"], ["a"]]
        for find, expected in {"ASTH": "b", "m109": "a", "подАгра": "c", "%": "c", "_": ""}.items():
            assert ids(review.worklist(find=find)) == list(expected)
        assert (review.worklist()["anchor"], review.worklist(around=1)["next_open"]) == (3, 3)


def test_a_long_worklist_is_given_a_window_at_a_time(opened):
    with opened([f"Visit {number}" for number in range(500)]) as review:
        window = review.worklist(around=250)
        assert (window["earlier"], window["previous"], window["next"], window["later"]) == (229, 249, 251, 310)
        assert ids(window) == [str(number) for number in range(230, 310)]
        assert review.worklist(around=500)["next_open"] == 1


def test_it_opens_before_the_table_is_read_and_scores_only_just_ahead(coder, db, monkeypatch):
    go_on, scored, suggest = threading.Event(), threading.Semaphore(0), NoteTask.suggest
    texts = []

    def watched(self, item):
        texts.append(item.text)
        scored.release()
        return suggest(self, item)

    def notes():
        yield from (f"Visit {number}" for number in range(1000))  # as many as the reader looks at for column names
        assert go_on.wait(120)
        yield "x" * 2_000_001

    monkeypatch.setattr(NoteTask, "suggest", watched)
    monkeypatch.setattr("crossward.search.code_search.CodeSearch.prepare", lambda self: None)
    with open_session(notes(), db, coder, "first") as review:
        assert review.worklist()["reading"]
        assert all(scored.acquire(timeout=120) for _ in range(MAX_PREFETCHED))
        go_on.set()
        assert review.importer.done.wait(120)
        assert "row 1001, is over the limit" in review.worklist()["error"]
        assert review.counts()["all"] == 1000
    assert sorted(texts) == sorted(f"Visit {number}" for number in range(MAX_PREFETCHED))


def test_what_is_no_longer_expected_is_not_scored():
    order = []
    running, release = threading.Event(), threading.Event()

    def suggest(number):
        running.set()
        assert release.wait(120)
        order.append(number)
        return number

    with closing(Prefetcher(suggest)) as prefetcher:
        prefetcher.prefetch([1, 2, 3])
        assert running.wait(120)
        prefetcher.prefetch([9])
        release.set()
        assert (prefetcher.get(9), prefetcher.get(1), order) == (9, 1, [1, 9])


def test_what_is_asked_for_does_not_wait_for_all_that_is_expected(monkeypatch):
    order = []
    running, release = threading.Event(), threading.Event()

    def suggest(number):
        running.set()
        assert release.wait(120)
        order.append(number)

    with closing(Prefetcher(suggest)) as prefetcher:
        prefetcher.prefetch([1, 2])
        assert running.wait(120)
        prefetcher.prefetch([7, 8, 9])
        result = Future.result
        monkeypatch.setattr(Future, "result", lambda future: release.set() or result(future))
        prefetcher.get(2)
    assert order == [1, 2]
