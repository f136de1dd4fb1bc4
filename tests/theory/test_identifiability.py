from fractions import Fraction

import numpy as np
import pytest
import sympy
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cnae_lib.theory import counterexample, curvature_matrix
from cnae_lib.theory.identifiability import (
    conditioning,
    free_slopes,
    unit_sum_weights,
    vandermonde_witness,
)

seeds = st.integers(0, 2**32 - 1)


def gaussian(M, K, seed=0):
    return np.random.default_rng(seed).standard_normal((M, K))


@given(st.integers(1, 8), st.integers(2, 5), seeds)
def test_g_maps_curvatures_to_the_hessian_of_the_sum(M, K, seed):
    A, free = gaussian(M, K, seed), torch.full((K - 1,), 1 / K, dtype=torch.float64)

    def total(free):
        return torch.sin(torch.tensor(A) @ torch.cat([free, 1 - free.sum()[None]])).sum()

    H = torch.autograd.functional.hessian(total, free).numpy()
    expected = np.concatenate([H.diagonal(), H[np.triu_indices(K - 1, 1)]])
    assert_allclose(curvature_matrix(A) @ -np.sin(A.mean(axis=1)), expected, atol=1e-10)


@given(st.integers(1, 18), st.integers(2, 6), seeds)
def test_g_has_full_rank(M, K, seed):
    A = gaussian(M, K, seed)
    assert np.linalg.matrix_rank(curvature_matrix(A)) == min(M, K * (K - 1) // 2)
    assert (conditioning(A) > 0) == (K * (K - 1) // 2 >= M)


@given(st.integers(2, 6), st.integers(0, 5), seeds)
def test_tau_is_dense_and_sums_the_channels_to_one(K, extra, seed):
    A = gaussian(K + extra, K, seed)
    tau = unit_sum_weights(A)
    assert_allclose(tau @ A, 1)
    assert np.abs(tau).min() > 1e-8


def test_the_witness_needs_distinct_products_and_not_only_distinct_nodes():
    def rank(nodes):
        return sympy.Matrix(vandermonde_witness(6, nodes)).rank()

    assert rank([Fraction(1), Fraction(11, 10), Fraction(111, 100)]) == 6
    assert rank([1, 2, 4]) == 5


@pytest.mark.parametrize(
    ("K", "segments", "count"),
    [
        (3, [[0, 1, 2], [3, 4, 5]], 2),
        (3, [[0, 1, 2], [2, 3, 4]], 1),
        (3, [[0, 1, 2], [0, 2, 3]], 0),
        (3, [[0, 1, 2], [2, 3, 4], [4, 5, 0]], 0),
        (4, [[0, 1, 2, 3], [1, 2, 3, 4]], 0),
    ],
)
def test_overlaps_that_leave_only_constant_curves(K, segments, count):
    assert free_slopes(gaussian(6, K), segments) == count


def assert_is_a_counterexample(A):
    h = counterexample(A)
    S = np.random.default_rng(0).dirichlet(np.full(A.shape[1], 0.3), 200)
    assert_allclose(h(S @ A.T).sum(axis=1), 1, rtol=0, atol=1e-10)
    steps = np.diff(h(np.linspace(A.min(axis=1), A.max(axis=1), 200)), axis=0)
    ratio = np.minimum(steps[0] / steps[-1], steps[-1] / steps[0])
    assert ratio.min() == pytest.approx(0.1, abs=0.01)
    return ratio


@given(st.integers(2, 6), st.integers(1, 10), seeds)
def test_counterexample_is_feasible_monotone_and_bent(K, extra, seed):
    assert assert_is_a_counterexample(gaussian(K * (K - 1) // 2 + extra, K, seed)).max() < 0.999


@pytest.mark.parametrize(
    "A",
    [
        gaussian(198, 3),
        gaussian(4, 3) * np.array([[1e-9], [1], [1e9], [3]]),
        gaussian(4, 3) + 1000,
        gaussian(3, 3)[[0, 1, 2, 2]],
        np.vstack([np.eye(3), [1, 2, 4]]),
        np.exp(-np.square(np.linspace(0, 1, 30)[:, None] - [0.2, 0.5, 0.9])),
    ],
    ids=["many", "scaled", "offset", "repeated", "integers", "smooth spectra"],
)
def test_counterexample_for_matrices_that_are_not_gaussian(A):
    assert_is_a_counterexample(A)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: counterexample(gaussian(6, 4)), "more than 6 channels"),
        (lambda: counterexample(np.vstack([gaussian(3, 3), [2, 2, 2]])), "Channel 3 is constant"),
        (lambda: counterexample(np.eye(3)[[0, 0, 0, 1]]), "channel 3 varies"),
        (lambda: counterexample(gaussian(4, 3))(np.ones((5, 3))), "4 columns"),
        (lambda: curvature_matrix([1, 2, 3]), "one row per channel"),
        (lambda: curvature_matrix([[1], [2]]), "at least 2 sources"),
        (lambda: curvature_matrix([[1, np.nan]]), "NaN"),
        (lambda: unit_sum_weights(gaussian(2, 3)), "independent rows"),
        (lambda: free_slopes(gaussian(3, 3), [[0, 1, 3]]), "from 0 to 2"),
        (lambda: vandermonde_witness(0, [1]), "at least 1"),
    ],
)
def test_impossible_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
