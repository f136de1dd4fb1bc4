import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from cnae_lib import SplineLinearizer
from cnae_lib.datasets import make_demo, make_mixture
from cnae_lib.linearize import IdentifiabilityWarning
from cnae_lib.linearize.splines.curves import Curves, slope_basis, value_basis
from cnae_lib.metrics import subspace_distance
from cnae_lib.theory import counterexample

DEMO = make_demo(1000, random_state=0)


@given(st.integers(2, 20), st.integers(0, 2**32 - 1))
def test_any_positive_slopes_give_a_rising_curve_with_an_exact_inverse(count, seed):
    rng = np.random.default_rng(seed)
    knots, slopes = (
        np.cumsum(rng.uniform(0.1, 1, count)),
        np.exp(2 * rng.standard_normal(count + 1)),
    )
    f, x = Curves(knots[None], slopes[None], np.zeros(1)), np.linspace(-5, 25, 500)[:, None]
    assert (np.diff(f(x), axis=0) > 0).all()
    assert_allclose(f.inverse(f(x)), x, atol=1e-8)
    assert_allclose(f.slope(x), (f(x + 1e-6) - f(x - 1e-6)) / 2e-6, rtol=1e-3)
    inside = np.linspace(knots[0], knots[-1], 50)
    D, T = value_basis(inside, knots)
    assert_allclose(D @ T @ slopes, f(inside[:, None])[:, 0], atol=1e-10)
    assert_allclose(slope_basis(inside, knots) @ slopes, f.slope(inside[:, None])[:, 0])


@pytest.mark.parametrize(("M", "K"), [(3, 3), (4, 3), (25, 3), (8, 6)])
def test_planted_sources_come_back_on_new_samples(M, K):
    data = make_mixture(1500, M, K, random_state=0)
    model = SplineLinearizer(K).fit(data.X[:700])
    assert subspace_distance(data.S[700:], model.transform(data.X[700:])) < 5e-3
    assert model.residual_ < 1e-8


def test_the_counterexample_of_theorem_3_does_not_fool_it():
    data = make_mixture(1000, 4, 3, random_state=0)
    X = counterexample(data.A)(data.S @ data.A.T)
    assert subspace_distance(data.S, SplineLinearizer(3).fit_transform(X)) < 1e-3
    assert subspace_distance(data.S, X) > 0.03


@pytest.mark.parametrize("curve", [np.sqrt, np.tanh, lambda y: np.exp(-2 * y)])
@pytest.mark.parametrize(("n", "M", "K"), [(12, 2000, 3), (300, 10, 2)])
def test_a_shared_curve_needs_few_samples_and_allows_two_sources(curve, n, M, K):
    rng = np.random.default_rng(0)
    S = rng.dirichlet(np.ones(K), n)
    X = curve(S @ rng.uniform(0.05, 2, (K, M)))
    F = SplineLinearizer(K, shared=True).fit_transform(X)
    assert subspace_distance(S, F) < subspace_distance(S, X) / 10
    assert_array_equal(np.argsort(F, axis=None), np.argsort(X, axis=None))


@settings(max_examples=5)
@given(st.lists(st.floats(-200, 200), min_size=3, max_size=3), st.floats(-1e3, 1e3))
def test_units_do_not_matter(exponents, offset):
    X, model = (DEMO.X + offset) * 10 ** np.array(exponents), SplineLinearizer(3)
    assert_allclose(model.fit_transform(X), model.fit_transform(DEMO.X), atol=1e-3)


def test_constant_channels_and_far_values_round_trip():
    X = np.insert(DEMO.X, 1, 7.0, axis=1)
    model = SplineLinearizer(3).fit(X)
    far = X * [30, 1, -30, 30]
    assert model.ignored_channels_.tolist() == [1]
    assert not model.transform(far)[:, 1].any()
    assert_allclose(model.inverse_transform(model.transform(far)), far, atol=1e-8)


def test_quantised_sparse_and_two_valued_channels_stay_strictly_monotone():
    X = np.column_stack([DEMO.X.round(1), np.arange(1000) == 5, DEMO.S[:, 0] > 0.3])
    with pytest.warns(IdentifiabilityWarning, match="less linear than the raw data"):
        F = SplineLinearizer(3).fit(X).transform(np.linspace(X.min(0), X.max(0), 200))
    assert (np.diff(F, axis=0) > 0).all()


def test_few_samples_warn():
    with pytest.warns(IdentifiabilityWarning, match="shared curve"):
        SplineLinearizer(3).fit(DEMO.X[:40])


@pytest.mark.parametrize(
    ("X", "K", "message"),
    [(DEMO.X, 2, "one curve for all"), (DEMO.X, 4, "3 channels"), (DEMO.X[:5], 3, "5 samples")],
)
def test_impossible_requests(X, K, message):
    with pytest.raises(ValueError, match=message):
        SplineLinearizer(K).fit(X)
