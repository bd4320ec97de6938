import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import handcraft as hc

pytestmark = pytest.mark.kernel

PEERS = [
    (hc.intersection, cv2.HISTCMP_INTERSECT, 1),
    (hc.chi_squared, cv2.HISTCMP_CHISQR_ALT, 0.25),
    (hc.bhattacharyya, cv2.HISTCMP_BHATTACHARYYA, 1),
]


def sparse(seed, rows, length):
    return np.maximum(np.random.default_rng(seed).normal(size=(rows, length)), 0).astype(np.float32)


@pytest.mark.parametrize(("ours", "method", "factor"), PEERS)
@given(st.integers(1, 70), st.integers(1, 30), st.sampled_from([7, 16, 100, 960, 5000]))
def test_all_pairs_match_opencv(ours, method, factor, rows, columns, length):
    first, second = sparse(0, rows, length), sparse(1, columns, length)
    first[0] = 0
    expected = [[factor * cv2.compareHist(a, b, method) for b in second] for a in first]
    np.testing.assert_allclose(ours(first, second), expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("ours", [hc.intersection, hc.chi_squared, hc.bhattacharyya])
def test_shapes_follow_the_arguments(ours):
    rows = sparse(2, 5, 40)
    matrix = ours(rows)
    assert np.array_equal(matrix, matrix.T)
    assert np.array_equal(ours(rows[1], rows), matrix[1])
    assert isinstance(ours(rows[1], rows[2]), float)
    assert ours(rows[1], list(rows[2])) == pytest.approx(matrix[1, 2])
    assert ours(rows[:0], rows).shape == (0, 5)


def test_equal_histograms_are_at_exactly_zero():
    rows = sparse(3, 4, 960)
    assert not hc.bhattacharyya(rows).diagonal().any()
    assert not hc.chi_squared(rows).diagonal().any()


@pytest.mark.parametrize("bad", [[1, -1], [1, np.nan], [1, np.inf], [1, 2, 3], [], 3, ["a", "b"], [[1], [1, 2]]])
def test_what_is_not_a_histogram_is_refused(bad):
    with pytest.raises(hc.HandcraftError):
        hc.intersection([1, 2], bad)
