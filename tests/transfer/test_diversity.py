import numpy as np
import pytest

from crossward.notes.reading import NoteReader
from crossward.selection.diversity import added_diversity, farthest_first, rank_notes, rank_tables
from crossward.transfer.distance.mcd import unit_length
from crossward.transfer.distance.run import distance

HELD = [f"Known atrial fibrillation for {years} years." for years in range(10)]
ALIKE = [f"Known atrial fibrillation for {years} years." for years in range(10, 14)]
NEW = ["Walks with a frame", "Medicines were reviewed", "There is no evidence of gout", "Slept well and is eating"]


def at(*degrees):
    return unit_length(np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]))


def test_each_note_is_the_farthest_from_those_held_and_those_before_it():
    taken = farthest_first(at(10, 180, 175, 90), at(0), 4)
    assert [row for row, _ in taken] == [1, 3, 0, 2]
    assert [added for _, added in taken] == pytest.approx(1 - np.cos(np.radians([180, 90, 10, 5])), abs=1e-6)


def test_with_nothing_held_the_most_typical_note_comes_first():
    assert farthest_first(at(0, 50, 60, 130), at(), 2) == [(2, None), (3, pytest.approx(1 - np.cos(np.radians(70))))]


def test_a_far_table_that_repeats_itself_adds_less_than_a_varied_one():
    assert added_diversity(at(180, 180, 180, 180), at(0)) == pytest.approx(2 / 4)
    assert added_diversity(at(90, 180, 270), at(0)) == pytest.approx(1)


def test_a_table_of_new_notes_ranks_first_and_a_copy_last(tiny_encoder):
    ranked = rank_tables({"copy": HELD, "new": NEW, "alike": ALIKE}, HELD, encoder=str(tiny_encoder))
    assert [each.name for each in ranked] == ["new", "alike", "copy"]
    assert ranked[0].mcd == pytest.approx(distance(NEW, HELD, encoder=str(tiny_encoder)).mcd, abs=1e-3)
    assert ranked[2].diversity == pytest.approx(0, abs=1e-6)


def test_new_notes_rank_first_and_none_repeats_one_held_or_taken(tiny_encoder, caplog):
    pool = [{"id": f"n{row}", "text": text} for row, text in enumerate(HELD + ALIKE + NEW + NEW)]
    ranked = rank_notes(NoteReader(pool), NoteReader(HELD), count=20, encoder=str(tiny_encoder))
    assert {each.note.id for each in ranked[:4]} == {"n14", "n15", "n16", "n17"}
    assert sorted(each.note.text for each in ranked[4:]) == ALIKE
    assert "only 8 notes" in caplog.text


@pytest.mark.parametrize(("have", "count"), [(None, 3), (NEW, 0)])
def test_a_pool_is_ranked_with_nothing_held_or_with_all_of_it_held(tiny_encoder, have, count):
    assert len(rank_notes(NoteReader(NEW), have and NoteReader(have), count=3, encoder=str(tiny_encoder))) == count
