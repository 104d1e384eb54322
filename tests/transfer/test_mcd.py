import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import cosine_distances

from crossward import CrosswardError
from crossward.transfer.distance import mcd as module
from crossward.transfer.distance.mcd import mcd, quantiles

LEVELS = [0, 0.05, 0.25, 0.5, 0.75, 0.95, 1]


def brute_force(a, b=None, levels=LEVELS):
    distances = cosine_distances(np.float64(a), np.float64(a if b is None else b))
    return np.quantile(distances[np.triu_indices(len(a), 1)] if b is None else distances, levels)


@st.composite
def vectors(draw, fewest=1):
    """Spread out, crowded as an encoder's are, or on a coarse grid that makes ties and rows of zeros."""
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    rows = random.normal(size=(draw(st.integers(fewest, 40)), 3))
    return draw(st.sampled_from([rows, rows + 10, rows.round(), np.ones_like(rows)]))


@given(vectors(fewest=2), st.none() | vectors())
def test_quantiles_of_few_pairs_equal_brute_force(a, b):
    assert quantiles(a, b, levels=LEVELS) == pytest.approx(brute_force(a, b), abs=5e-7)


@given(vectors(fewest=2), st.none() | vectors(), st.sampled_from(LEVELS), st.sampled_from([0, 5]))
def test_the_tiled_pass_equals_brute_force_even_when_its_bracket_misses(a, b, level, margin):
    with patch.multiple(module, _MAX_PAIRS_IN_MEMORY=0, _TILE=7, _MIN_SAMPLED_PAIRS=200, _MARGIN=margin):
        assert quantiles(a, b, levels=[level, 0.5]) == pytest.approx(brute_force(a, b, [level, 0.5]), abs=5e-7)


def test_a_median_between_two_far_populations_is_their_midpoint():
    with patch.multiple(module, _MAX_PAIRS_IN_MEMORY=0):
        assert mcd([[1, 0]] * 10, [[1, 0]] * 5 + [[-1, 0]] * 5) == 1


def test_millions_of_pairs_are_exact_and_are_not_held():
    random = np.random.default_rng(0)
    a, b = random.normal(1, 1, (3000, 8)), random.normal(1, 2, (2500, 8))
    tracemalloc.start()
    found = mcd(a, b)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == pytest.approx(brute_force(a, b, 0.5), abs=2e-7)
    assert peak < len(a) * len(b) * 4


def test_a_text_is_not_paired_with_itself():
    assert mcd([[1, 0], [0, 1]]) == 1


@pytest.mark.parametrize(
    ("a", "b", "cause"),
    [
        ([[1, 0]], None, "needs two texts"),
        ([[1, 0]], np.zeros((0, 2)), "needs two texts"),
        ([[1, 0]], [[1, 0, 0]], "differ in width"),
        ([[1, np.nan]], [[1, 0]], "not a finite number"),
        ([1, 0], [[1, 0]], "one vector a row"),
    ],
)
def test_vectors_that_have_no_distance_are_refused(a, b, cause):
    with pytest.raises(CrosswardError, match=cause):
        mcd(a, b)
