"""Each baseline on a problem that it ought to solve."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.stats import truncnorm
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from cnae_lib.baselines import NHUDAE, NMFR, PlainAutoencoder, bayes_oracle
from cnae_lib.baselines.nmfr import gauss_newton, residuals
from cnae_lib.baselines.oracle import invert
from cnae_lib.datasets import make_demo, make_mixture
from cnae_lib.metrics import source_mse, subspace_distance

DEMO = make_demo(500, random_state=0)


def test_dogleg_finds_the_bottom_of_rosenbrocks_valley():
    def valley(p):
        residual = np.array([10 * (p[1] - p[0] ** 2), 1 - p[0]])
        return residual, lambda: np.array([[-20 * p[0], 10], [-1, 0]])

    theta, n_iter = gauss_newton(valley, np.array([-1.2, 1]), 1e-16, 100)
    assert_allclose(theta, 1, atol=1e-6)
    assert 1 < n_iter < 100


@pytest.mark.parametrize("fix_scale", [False, True])
def test_nmfr_jacobian_matches_finite_differences(fix_scale):
    rng = np.random.default_rng(0)
    theta, rest = rng.standard_normal(18), (rng.standard_normal((3, 20)), np.array([1, -1, 1]))
    numerical = approx_fprime(theta, lambda t: residuals(t, *rest, fix_scale)[0])
    assert_allclose(residuals(theta, *rest, fix_scale)[1](), numerical, atol=1e-5)


@pytest.mark.parametrize("copies", [1, 2])
def test_nmfr_straightens_channels_when_rising_curves_suffice(copies):
    A = np.repeat(2 * np.eye(3), copies, axis=0)
    data = make_mixture(500, A=A, curves=[np.exp], random_state=0)
    model = NMFR(3, width=10, random_state=0).fit(data.X)
    F = model.transform(data.X)
    assert subspace_distance(data.S, F) < subspace_distance(data.S, data.X) / 10
    assert_allclose(F.sum(axis=1), copies, atol=0.05)
    assert_allclose(model.inverse_transform(F), data.X, atol=1e-3)


def test_nmfr_needs_the_sign_search_on_the_demo_instance():
    rising = NMFR(3, width=10, random_state=0).fit(DEMO.X)
    signed = NMFR(3, width=10, sign_search=True, random_state=0).fit(DEMO.X)
    assert signed.signs_.tolist() == [1, 1, -1]
    assert subspace_distance(DEMO.S, signed.transform(DEMO.X)) < 0.05
    assert subspace_distance(DEMO.S, rising.transform(DEMO.X)) > 0.2


def test_the_autoencoder_rebuilds_a_bent_sheet_better_than_any_plane():
    model = PlainAutoencoder(2, width=64, steps=600, random_state=0).fit(DEMO.X)
    error = np.square(model.inverse_transform(model.transform(DEMO.X)) - DEMO.X).sum(axis=1).mean()
    assert error < np.linalg.eigvalsh(np.cov(DEMO.X.T))[0] / 5


def test_nhudae_unmixes_a_linear_scene_with_pure_pixels():
    rng = np.random.default_rng(0)
    S = rng.dirichlet(np.full(3, 0.3), 500)
    estimate = NHUDAE(3, steps=800, random_state=0).fit_transform(S @ rng.random((3, 30)))
    assert_allclose(estimate.sum(axis=1), 1, atol=1e-6)
    assert source_mse(S, estimate) < 0.01


@pytest.mark.parametrize("sigma", [0.01, 0.1, 1])
def test_the_oracle_matches_the_truncated_normal_for_two_sources(sigma):
    x = np.linspace(-2 * sigma, 1 + 2 * sigma, 30)
    S = bayes_oracle(x[:, None], [[1, 0]], np.asarray, sigma, random_state=0)
    expected = truncnorm.mean(-x / sigma, (1 - x) / sigma, loc=x, scale=sigma)
    assert_allclose(S[:, 0], expected, atol=0.03 * min(sigma, 0.3))


@pytest.mark.parametrize("noise", ["after", "before"])
def test_the_oracle_matches_a_sum_over_the_prior_for_bent_channels(noise):
    data = make_mixture(20, 5, 4, snr_db=20, noise=noise, random_state=0)
    prior = np.random.default_rng(1).dirichlet(np.ones(4), 100_000)
    seen, expected = data.X, data.g(prior @ data.A.T)
    if noise == "before":
        seen, expected = invert(data.g, data.X), prior @ data.A.T
    misses = np.square(seen[:, None] - expected).sum(axis=2)
    weights = np.exp(-misses / (2 * data.noise_std**2))
    S = bayes_oracle(data.X, data.A, data.g, data.noise_std, noise=noise, random_state=0)
    assert_allclose(S, weights @ prior / weights.sum(axis=1, keepdims=True), atol=0.02)


def test_bisection_inverts_rising_and_falling_curves():
    assert_allclose(invert(DEMO.g, DEMO.X), DEMO.S @ DEMO.A.T, atol=1e-9)


def test_the_oracle_warns_when_its_model_cannot_explain_the_samples():
    with pytest.warns(RuntimeWarning, match="effective draws"):
        bayes_oracle(DEMO.X[:20] + 50, DEMO.A, DEMO.g, 0.01, random_state=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"noise_std": 0.0}, "noise_std must be a positive"),
        ({"noise": "during"}, "'after' or 'before'"),
        ({"n_draws": 500}, "power of two"),
        ({"A": DEMO.A[:2]}, "one for each row of A"),
    ],
)
def test_the_oracle_names_a_wrong_argument(change, message):
    with pytest.raises(ValueError, match=message):
        bayes_oracle(**{"X": DEMO.X, "A": DEMO.A, "g": DEMO.g, "noise_std": 0.1} | change)


@pytest.mark.parametrize(
    "model", [NMFR(3, width=3, max_iter=2), PlainAutoencoder(3, steps=2), NHUDAE(3, steps=2)]
)
class TestEachEstimator:
    def test_it_is_a_seeded_scikit_learn_transformer(self, model):
        model = clone(model).set_params(random_state=0)
        with pytest.raises(NotFittedError):
            model.inverse_transform(DEMO.X)
        F = model.fit_transform(DEMO.X.tolist())
        table = pd.DataFrame(DEMO.X, columns=["a", "b", "c"])
        named = clone(model).set_output(transform="pandas")
        found = named.fit_transform(table)
        assert_allclose(found, F, atol=1e-5)
        assert_allclose(named.inverse_transform(found), model.inverse_transform(F), atol=1e-4)
        with pytest.raises(ValueError, match="has 2 columns"):
            model.inverse_transform(F[:, :2])

    @pytest.mark.parametrize(
        ("X", "K", "message"),
        [
            (DEMO.X, 0, "whole number"),
            (DEMO.X, 4, "3 channels are too few"),
            (DEMO.X[:2], 3, "2 samples are too few"),
            (np.ones((9, 3)), 3, "constant"),
            (DEMO.X * np.nan, 3, "NaN"),
        ],
    )
    def test_bad_input_gets_a_cause_and_a_cure(self, model, X, K, message):
        with pytest.raises(ValueError, match=message):
            clone(model).set_params(n_components=K).fit(X)


def test_a_missing_device_and_a_divergence_are_explained():
    with pytest.raises(ValueError, match="not available"):
        NHUDAE(3, device="cuda:99").fit(DEMO.X)
    with pytest.raises(FloatingPointError, match="learning_rate"):
        PlainAutoencoder(2, steps=5, learning_rate=1e20).fit(DEMO.X)
