import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import beta, kstest

from cnae_lib.datasets import make_demo, make_mixture


def test_demo_follows_the_printed_formulas():
    data = make_demo(50, random_state=0)
    y1, y2, y3 = data.A @ data.S.T
    expected = [5 / (1 + np.exp(-y1)) + 0.3 * y1, -3 * np.tanh(y2) - 0.2 * y2, 0.4 * np.exp(y3)]
    assert_allclose(data.X.T, expected, atol=1e-12)
    assert_allclose(np.linalg.solve(data.A.T, np.ones(3)), [-0.85, 0.84, 1.17], atol=0.005)
    assert_allclose(data.S.sum(axis=1), 1)


def test_every_curve_is_strictly_monotone_and_they_repeat_in_turn():
    curves = make_mixture(1, 7, 3).g(np.tile(np.linspace(-12, 12, 500)[:, None], 7))
    assert (np.diff(curves, axis=0) * [1, -1, 1, -1, 1, 1, -1] > 0).all()
    assert_array_equal(curves[:, 5:], curves[:, :2])


def test_random_sources_are_uniform_on_the_simplex():
    S = make_mixture(4000, 5, 4, random_state=0).S
    assert kstest(S[:, 0], beta(1, 3).cdf).pvalue > 0.01


@pytest.mark.parametrize("noise", ["after", "before"])
def test_noise_has_the_requested_power_in_the_requested_place(noise):
    settings = {"curves": [np.exp], "random_state": 0}
    clean, noisy = (make_mixture(20000, snr_db=db, noise=noise, **settings) for db in (None, 20))
    view = np.log if noise == "before" else np.asarray
    added = view(noisy.X) - view(clean.X)
    assert np.sum(view(clean.X) ** 2) / np.sum(added**2) == pytest.approx(100, rel=0.03)
    assert_allclose(added.std(axis=0), added.std(), rtol=0.03)


def test_a_given_matrix_sets_the_shapes():
    data = make_mixture(10, A=np.ones((6, 4)))
    assert (data.X.shape, data.S.shape) == ((10, 6), (10, 4))


@pytest.mark.parametrize("settings", [{"n_samples": 0}, {"noise": "during"}, {"curves": []}])
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        make_mixture(**settings)
