from hypothesis import given
from hypothesis import strategies as st

from crossward.notes.splits import group_numbers, group_split, hold_out


@given(st.lists(st.tuples(st.sampled_from(["", *"abcdef"]), st.sampled_from("uvwxyz")), min_size=1), st.integers(0, 9))
def test_a_patient_or_a_text_is_never_in_two_parts(rows, seed):
    patients, texts = zip(*rows, strict=True)
    parts = group_split(group_numbers(patients, texts), [0.5, 0.3, 0.2], seed).tolist()
    for key in (patients, texts):
        named = [(value, part) for value, part in zip(key, parts, strict=True) if value]
        assert len(set(named)) == len(dict(named))


def test_the_share_held_out_is_the_one_asked_for_and_follows_the_seed():
    first, second = (hold_out(0.2, seed, [""] * 100) for seed in (0, 1))
    assert first.sum() == second.sum() == 20
    assert (first != second).any()


def test_a_few_large_patients_are_mostly_trained_on():
    parts = group_split(group_numbers(list("abcdefghij") * 20), [0.85, *[0.03] * 5], seed=0)
    assert (parts == 0).sum() == 160
