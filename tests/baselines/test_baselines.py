"""Each baseline on a problem that it ought to solve."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.stats import truncnorm

from cnae_lib.baselines.autoencoder import PlainAutoencoder
from cnae_lib.baselines.dogleg import minimise
from cnae_lib.baselines.nhudae import NHUDAE
from cnae_lib.baselines.nmfr import NMFR, residuals
from cnae_lib.baselines.oracle import invert, posterior_mean
from cnae_lib.datasets import make_demo, make_mixture
from cnae_lib.metrics import source_mse, subspace_distance

DEMO = make_demo(500, random_state=0)


def test_dogleg_finds_the_bottom_of_rosenbrocks_valley():
    def valley(p):
        residual = np.array([10 * (p[1] - p[0] ** 2), 1 - p[0]])
        return residual, lambda: np.array([[-20 * p[0], 10], [-1, 0]])

    assert_allclose(minimise(valley, np.array([-1.2, 1]), 1e-16, 100), 1, atol=1e-6)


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
    S, _ = posterior_mean(x[:, None], np.array([[1.0, 0.0]]), np.asarray, sigma, seed=0)
    expected = truncnorm.mean(-x / sigma, (1 - x) / sigma, loc=x, scale=sigma)
    assert_allclose(S[:, 0], expected, atol=0.03 * min(sigma, 0.3))


def test_the_oracle_matches_a_sum_over_the_prior_for_bent_channels():
    data = make_mixture(20, 5, 4, snr_db=20, random_state=0)
    prior = np.random.default_rng(1).dirichlet(np.ones(4), 100_000)
    misses = np.square(data.X[:, None] - data.g(prior @ data.A.T)).sum(axis=2)
    weights = np.exp(-misses / (2 * data.noise_std**2))
    S, _ = posterior_mean(data.X, data.A, data.g, data.noise_std, seed=0)
    assert_allclose(S, weights @ prior / weights.sum(axis=1, keepdims=True), atol=0.02)


def test_bisection_inverts_rising_and_falling_curves():
    assert_allclose(invert(DEMO.g, DEMO.X), DEMO.S @ DEMO.A.T, atol=1e-9)
