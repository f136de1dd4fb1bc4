from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from cnae_lib.demix.archetypes import archetypes
from cnae_lib.linearize.splines.curves import Curves
from cnae_lib.unmixer.fit import log_densities
from cnae_lib.unmixer.model import Model
from cnae_lib.unmixer.posterior import gaussian, with_sides
from cnae_lib.unmixer.sides import side_moments
from cnae_lib.unmixer.table import Table


def linear_model(corners, variance, alpha):
    model = Model.plain(Curves.identity(), corners, np.full(corners.shape[1], variance))
    return replace(model, alpha=np.array(alpha, float))


def posterior(model, Y):
    found = with_sides(model, gaussian(model, Y, 1 / model.variance[None]))
    return found.mean.T, found.covariance.diagonal()


@pytest.mark.parametrize("alpha", [0.3, 1, 4])
@pytest.mark.parametrize("t", [-4, 0, 1.5, 6])
def test_side_moments_match_quadrature(alpha, t):
    mass, first, second = (
        quad(lambda u, p=p: u**p * norm.pdf(u, t), 0, 20, weight="alg", wvar=(alpha - 1, 0))[0]
        for p in range(3)
    )
    expected = [np.log(mass), first / mass, second / mass - (first / mass) ** 2]
    assert_allclose(
        np.ravel(side_moments(np.array([t], float), alpha)[:3]), expected, rtol=1e-4, atol=1e-4
    )


@pytest.mark.parametrize("alpha", [[1, 1, 1], [0.5, 1, 3]])
@pytest.mark.parametrize("sigma", [0.1, 1])
def test_the_posterior_matches_a_sum_over_the_prior(alpha, sigma):
    rng = np.random.default_rng(0)
    corners, prior = rng.standard_normal((3, 4)), rng.dirichlet(alpha, 100_000)
    Y = rng.normal(prior[:10] @ corners, sigma)
    likelihood = norm.logpdf(Y[:, None], prior @ corners, sigma).sum(axis=2)
    weights = softmax(likelihood, axis=1)
    model = linear_model(corners, sigma**2, alpha)
    mean, variance = posterior(model, Y)
    spread = np.sqrt(weights @ prior**2 - (weights @ prior) ** 2)
    assert np.abs((mean - weights @ prior) / spread).max() < 0.2
    assert_allclose(np.sqrt(variance), spread, rtol=0.2)
    assert_allclose(log_densities(model, Y), logsumexp(likelihood, axis=1) - np.log(1e5), atol=0.15)


@pytest.mark.parametrize("brightness", [0, 0.2])
def test_each_of_many_samples_gets_the_posterior_of_its_own_weights(brightness):
    rng = np.random.default_rng(0)
    model = linear_model(rng.standard_normal((4, 9)), 1, [0.5, 1, 2, 1])
    model = replace(model, brightness=brightness, nuisance=rng.standard_normal((2, 9)))
    Z, W = rng.standard_normal((71, 9)), rng.uniform(0, 30, (71, 9))
    (centre, prior), lift, loadings = model.gaussian_law, model.lift, model.loadings
    plane = gaussian(model, Z, W)
    found = with_sides(model, plane)
    for i, (z, w) in enumerate(zip(Z, W, strict=True)):
        inner = np.linalg.inv(lift.T @ (prior + loadings * w @ loadings.T) @ lift)
        covariance = lift @ inner @ lift.T
        mean = centre + covariance @ loadings @ (w * (z - centre @ loadings))
        assert_allclose(plane.mean[:, i], mean, atol=1e-10)
        assert_allclose(plane.covariance[..., i], covariance, atol=1e-10)
        assert_allclose(plane.log_det[i], np.linalg.slogdet(2 * np.pi * inner)[1])
        for batched, alone in zip(found.of([i]), with_sides(model, plane.of([i])), strict=True):
            assert_allclose(batched, alone, rtol=1e-7, atol=1e-10)


def test_the_density_with_brightness_and_nuisance_matches_a_sum_over_the_prior():
    rng, alpha = np.random.default_rng(0), np.array([1, 1.5, 2])
    model = linear_model(rng.standard_normal((3, 5)), 0.5**2, alpha)
    model = replace(model, brightness=0.2, nuisance=0.3 * rng.standard_normal((1, 5)))
    grid = np.linspace(0.001, 3, 3000)
    law = grid ** (alpha.sum() - 1) * norm.pdf(grid, 1, 0.2)
    amounts = rng.choice(grid, (100_000, 1), p=law / law.sum()) * rng.dirichlet(alpha, 100_000)
    exact = np.column_stack([amounts, rng.standard_normal(100_000)]) @ model.loadings
    Y = rng.normal(exact[:10], 0.5)
    likelihood = norm.logpdf(Y[:, None], exact, 0.5).sum(axis=2)
    assert_allclose(log_densities(model, Y), logsumexp(likelihood, axis=1) - np.log(1e5), atol=0.1)


@pytest.mark.parametrize("variance", [1e-14, 1e-6, 1e-2])
def test_far_samples_land_on_the_nearest_point(variance):
    Y = np.array([[50.0, 0, 0], [0.5, 0.5, -30], [0.2, 0.3, 0.5]])
    mean, variances = posterior(linear_model(np.eye(3), variance, np.ones(3)), Y)
    assert_allclose(mean, [[1, 0, 0], [0.5, 0.5, 0], Y[2]], atol=0.02)
    assert (variances >= 0).all()


def test_archetypes_find_the_centres_of_variable_materials():
    rng = np.random.default_rng(0)
    Y = rng.normal(rng.dirichlet(np.full(3, 0.1), 2000), 0.04)
    corners = archetypes(Y, 3, np.ones(2000), np.random.RandomState(0))
    assert_allclose(corners[np.argsort(corners.argmax(axis=1))], np.eye(3), atol=0.03)


def test_a_band_that_outweighs_all_others_leaves_the_posterior_finite():
    model = Model.plain(
        Curves.identity(), np.array([[1.0, 0, 0], [1, 1, 0], [0, 0, 1]]), np.ones(3)
    )
    found = gaussian(model, np.array([[0.5, 0.2, 0.5]]), np.array([[1e30, 1, 1]]))
    assert np.isfinite(found.covariance).all()
    assert np.isclose(found.mean[:2].sum(), 0.5, atol=0.02)


@pytest.mark.parametrize("count", [1, 5])
def test_the_table_matches_the_curves_within_and_beyond_their_knots(count):
    rng = np.random.default_rng(0)
    knots = np.sort(rng.uniform(-1, 1, (count, 7)))
    curves, X = (
        Curves(knots, rng.uniform(0.5, 2, (count, 8)), knots[:, 0]),
        rng.normal(size=(99, 5)),
    )
    table, F = Table(curves, 5), curves(X)
    for intercepts, slopes in (table.tangents(X), table.at_level(F)):
        assert_allclose(intercepts + slopes * X, F, atol=1e-6)
    assert_allclose(table.inverse(F), X, atol=1e-6)
    assert np.isnan(table.inverse(np.nan * F)).all()
