"""On noisy or spoiled data, each linearizer does no harm or says that it may have."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from cnae_lib import CNAE, SplineLinearizer
from cnae_lib.datasets import make_demo, make_mixture
from cnae_lib.linearize import IdentifiabilityWarning
from cnae_lib.linearize.diagnostics import subspace_uncertainty
from cnae_lib.metrics import subspace_distance

S = np.random.default_rng(0).dirichlet(np.ones(3), 1000)
ALIKE = np.array([[0.60, 0.80, 0.35], [0.25, 0.60, 0.30], [0.45, 0.72, 0.40]])
NOISE = 0.002 * np.random.default_rng(1).standard_normal((1000, 3))
BOTH = [CNAE(3, device="cpu", random_state=0), SplineLinearizer(3)]


@pytest.mark.parametrize("model", BOTH)
def test_a_fit_that_alike_channels_lead_astray_warns(model):
    X = np.tanh(1.2 * S @ ALIKE) + NOISE
    with pytest.warns(IdentifiabilityWarning, match="Noise obscures the curves"):
        F = model.fit_transform(X)
    assert subspace_distance(S, F) > subspace_distance(S, X) + 0.02


@pytest.mark.parametrize("model", BOTH)
def test_a_noisy_fit_that_helps_is_silent(model):
    data = make_demo(1000, snr_db=50, random_state=0)
    assert subspace_distance(data.S, model.fit_transform(data.X)) < 0.1


def test_the_uncertainty_follows_the_noise_and_the_likeness_of_the_channels():
    unlike = subspace_uncertainty(S + NOISE, 2)
    assert subspace_uncertainty(S + NOISE / 10, 2) == pytest.approx(unlike / 10, rel=0.02)
    assert subspace_uncertainty(S @ ALIKE + NOISE, 2) > 10 * unlike
    assert subspace_uncertainty(S @ ALIKE, 2) < 1e-4
    assert subspace_uncertainty(5 - 1e9 * (S + NOISE)[:, ::-1], 2) == pytest.approx(unlike)


def spoiled(size):
    data = make_mixture(1000, random_state=0)
    data.X[7, 0] += size * data.X[:, 0].std()
    return data.X, data.S, np.arange(1000) != 7


@pytest.mark.parametrize("size", [0.5, 2, 10, 1000])
def test_splines_leave_an_outlier_out(size):
    X, S, others = spoiled(size)
    model = SplineLinearizer(3).fit(X)
    assert subspace_distance(S[others], model.transform(X[others])) < 1e-3
    assert 7 in model.outliers_


def test_splines_keep_every_row_of_ordinary_noise():
    model = SplineLinearizer(3).fit(make_mixture(1000, 6, snr_db=50, random_state=0).X)
    assert_allclose(model.outliers_, [])


def test_cnae_names_an_outlier():
    with pytest.warns(IdentifiabilityWarning, match=r"distorted by row\(s\) 7,"):
        BOTH[0].fit(spoiled(2)[0])
