from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import nnls

from cnae_lib.demix import fcls

seeds = st.integers(0, 2**32 - 1)


def best_face(x, E):
    """Try every face of the simplex."""
    candidates = []
    for size in range(1, len(E) + 1):
        for first, *rest in combinations(range(len(E)), size):
            s = np.zeros(len(E))
            s[rest] = np.linalg.lstsq((E[rest] - E[first]).T, x - E[first])[0]
            s[first] = 1 - s.sum()
            if s.min() >= 0:
                candidates.append(s)
    return min(candidates, key=lambda s: np.linalg.norm(s @ E - x))


@given(seeds, st.integers(1, 5), st.floats(-9, 6))
def test_it_finds_the_best_face_in_any_units(seed, K, exponent):
    rng = np.random.default_rng(seed)
    E, X = rng.standard_normal((K, 6)), 2 * rng.standard_normal((8, 6))
    S = fcls((X + 5) * 10**exponent, (E + 5) * 10**exponent)
    assert_allclose(S, [best_face(x, E) for x in X], atol=1e-8)
    assert S.min() >= 0


def test_many_endmembers_agree_with_scipy():
    rng = np.random.default_rng(0)
    E, X = rng.random((25, 40)), rng.random((30, 40))
    expected = [nnls(np.vstack([E.T, np.full(25, 1e5)]), np.append(x, 1e5))[0] for x in X]
    assert_allclose(fcls(X, E), expected, atol=1e-7)


def test_planted_abundances_come_back_including_corners_and_edges():
    rng = np.random.default_rng(0)
    S = np.vstack([np.eye(4), [[0.5, 0.5, 0, 0]], rng.dirichlet(np.full(4, 0.05), 6000)])
    E = rng.random((4, 200))
    assert_allclose(fcls(S @ E, E), S, atol=1e-10)


def test_bad_endmembers_are_refused():
    with pytest.raises(ValueError, match="same channels"):
        fcls(np.ones((2, 3)), np.eye(4))
    with pytest.raises(ValueError, match="combination of the others"):
        fcls(np.ones((2, 2)), [[0, 0], [1, 1], [2, 2]])
