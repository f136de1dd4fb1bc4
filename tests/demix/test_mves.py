import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from cnae_lib import MVES
from cnae_lib.demix._shrink import _conjugate_gradients
from cnae_lib.metrics import match_components


def on_the_sides(K, rng):
    """Sources that reach every side of the simplex, though none is pure."""
    S = rng.dirichlet(np.ones(K), 40 * K)
    S[np.arange(len(S)), rng.integers(K, size=len(S))] = 0
    S /= S.sum(axis=1, keepdims=True)
    return S[S.max(axis=1) < 0.9]


@pytest.mark.parametrize("K", [3, 4, 5, 8])
def test_it_recovers_corners_that_no_sample_reaches(K):
    rng = np.random.default_rng(K)
    S, E = on_the_sides(K, rng), rng.standard_normal((K, K + 2))
    model = MVES(K, random_state=0).fit(S @ E)
    order = match_components(S, model.transform(S @ E))
    assert_allclose(model.endmembers_[order], E, atol=1e-5)
    assert_allclose(model.inverse_transform(model.transform(S @ E)), S @ E, atol=1e-8)


def test_it_recovers_thirty_corners_from_sparse_mixtures():
    rng = np.random.default_rng(0)
    S, E = rng.dirichlet(np.full(30, 0.05), 1000), rng.standard_normal((30, 40))
    model = MVES(30, n_init=1, random_state=0).fit(S @ E)
    assert_allclose(model.endmembers_[match_components(S, model.transform(S @ E))], E, atol=1e-5)


def test_conjugate_gradients_solve_the_newton_equations():
    rng, K = np.random.default_rng(0), 4
    roots, gradient = rng.standard_normal((K, K, 9)), rng.standard_normal((K, K))
    blocks = roots @ roots.mT + 2 * np.eye(K)
    D = _conjugate_gradients(blocks, gradient)
    # What is left of the gradient must be the multipliers of the rows' sums.
    left = gradient + D.T + np.einsum("kjl,lk->jk", blocks, D)
    assert_allclose(np.ptp(left, axis=1), 0, atol=0.01)
    assert_allclose(D.sum(axis=1), 0, atol=1e-12)


def test_two_components_span_the_extreme_samples():
    X = np.outer([0.2, 0.5, 1.0], [1, 2])
    assert_allclose(np.sort(MVES(2).fit(X).endmembers_, axis=0), X[[0, 2]], atol=1e-6)


def test_the_smallest_triangle_around_a_square_has_twice_its_area():
    corners = MVES(3, random_state=0).fit([[0, 0, 1], [0, 1, 1], [1, 0, 1], [1, 1, 1]])
    assert abs(np.linalg.det(corners.endmembers_)) / 2 == pytest.approx(2, rel=1e-5)
    assert corners.ignored_channels_.tolist() == [2]


@settings(max_examples=10)
@given(st.integers(0, 2**32 - 1), st.floats(-9, 9), st.floats(-100, 100))
def test_units_do_not_matter(seed, exponent, offset):
    rng = np.random.default_rng(seed)
    X = rng.dirichlet(np.ones(3), 200) @ rng.standard_normal((3, 5))
    model = MVES(3, n_init=2, random_state=0)
    expected = clone(model).fit_transform(X)
    assert_allclose(model.fit_transform((X + offset) * 10**exponent), expected, atol=1e-5)


def test_samples_outside_stay_on_the_simplex():
    model = MVES(3, random_state=0).fit(np.eye(3))
    assert_array_equal(np.sort(model.transform([[5, -2, -2]])), [[0, 0, 1]])


@pytest.mark.parametrize(
    ("X", "K", "message"),
    [
        (np.eye(3), 1, "at least 2"),
        (np.eye(3)[:2], 3, "2 samples are too few"),
        (np.eye(3)[:, :2], 3, "2 channels are too few"),
        (np.outer(np.arange(9), [1, 2, 3]), 3, "span 1 dimension"),
        (np.full((9, 3), 0.1), 2, "span 0 dimension"),
        (np.diag([1, np.nan, 1]), 3, "row 1, column 1"),
    ],
)
def test_bad_input_is_explained(X, K, message):
    with pytest.raises(ValueError, match=message):
        MVES(K).fit(X)
