import math

import numpy as np
import pytest

from crossward.models.profile import Profile
from crossward.models.writing_style import WIDTH, WritingStyle, short_tokens

TEXTS = [f"Bed {bed}: she has a cough, and no fever." for bed in range(10, 22)]
PATIENTS = [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 3]


def test_only_short_words_punctuation_and_the_presence_of_numbers_are_read():
    assert short_tokens("Mr Wilson, 1954: no 发热") == {"mr": 1, ",": 1, "0": 1, ":": 1, "no": 1, "发": 1, "热": 1}


def test_a_name_in_many_notes_of_two_patients_leaves_no_trace():
    def style(name, notes):
        return WritingStyle.of([f"{text} {name * (row < notes)}" for row, text in enumerate(TEXTS)], PATIENTS)

    assert style("Lee", 8) == style("Kim", 8)
    assert style("Lee", 9) != style("Kim", 9)


@pytest.mark.parametrize(("texts", "patients"), [(TEXTS[:9], None), (TEXTS, [0, 1] * 6), (TEXTS[:1] * 20, None)])
def test_too_few_texts_or_patients_give_zeros_of_the_same_length(texts, patients):
    assert WritingStyle.of(texts, patients).to_data() == {"count": 0, "total": (0,) * WIDTH, "log_length": 0}


def test_two_sites_styles_add_up_to_that_of_their_pooled_notes():
    others = [f"Cama {bed}; con tos y sin fiebre" for bed in range(10, 25)]
    added = Profile(style=WritingStyle.of(TEXTS)) + Profile(style=WritingStyle.of(others))
    style, pooled = Profile.from_data(added.to_data()).style, WritingStyle.of(TEXTS + others)
    assert style.count == 27
    assert np.allclose(style.total, pooled.total)
    assert style.log_length == pytest.approx(12 * math.log(30) + 15 * math.log(23))
