"""What a Python program can rely on when it uses a `Coder`."""

import gc
import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pandas as pd
import pytest

from crossward import Coder, Layout

NOTES = pd.DataFrame(
    {"text": ["Known gout.", "Slept well.", "Has psoriasis."], "ward": ["a", "b", "a"]},
    index=pd.Index([30, 10, 30], name="stay"),
)


@pytest.fixture(scope="module")
def coder(small_system):
    return Coder.builtin(small_system)


def test_results_are_a_list_and_convert_to_a_frame_with_the_inputs_index(coder):
    results = coder.code(NOTES)
    assert isinstance(results, list)
    frame = results.to_frame()
    pd.testing.assert_index_equal(frame.index, NOTES.index)
    assert frame.assigned.tolist() == [["M10.9"], [], ["L40.9"]]


def test_rows_that_are_left_out_or_grouped_do_not_shift_the_index(coder):
    assert coder.code(NOTES, layout=Layout(where={"ward": "b"})).to_frame().index.tolist() == [10]
    assert coder.code(NOTES, layout=Layout(group_by="ward")).to_frame().index.tolist() == [30, 10]


def test_results_keep_their_labels_when_sorted_or_pickled(coder):
    results = pickle.loads(pickle.dumps(coder.code(NOTES)))
    results.sort(key=lambda note: note.assigned)
    assert results.to_frame().index.tolist() == [10, 30, 30]


def test_a_series_keeps_its_index_and_a_list_is_numbered_from_zero(coder):
    assert coder.code(NOTES.text).to_frame().index.tolist() == [30, 10, 30]
    assert coder.code(NOTES.text.tolist()).to_frame().index.tolist() == [0, 1, 2]


def test_a_string_is_text_even_if_it_names_a_file(coder, tmp_path):
    path = tmp_path / "notes.csv"
    NOTES.to_csv(path)
    assert [note.assigned for note in coder.code(str(path))] == [[]]
    assert [note.assigned for note in coder.code(path)] == [["M10.9"], [], ["L40.9"]]


def test_a_coder_works_in_another_process(coder):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert pool.submit(coder.code, "Known gout.").result() == coder.code("Known gout.")


def test_coding_does_not_pause_the_garbage_collector(coder, monkeypatch):
    monkeypatch.setattr(gc, "disable", lambda: pytest.fail("the collector was paused"))
    assert coder.code("Known gout.")[0].assigned == ["M10.9"]
