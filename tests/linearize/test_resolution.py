"""Saturated, rounded and copied channels, and settings that only look saturated or rounded."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import zscore

from cnae_lib import CNAE, SplineLinearizer
from cnae_lib.datasets import make_demo, make_mixture
from cnae_lib.linearize import IdentifiabilityWarning
from cnae_lib.metrics import subspace_distance

DEMO = make_demo(1000, random_state=3)
each = pytest.mark.parametrize("linearizer", [SplineLinearizer, CNAE])


def monitor(n, levels, seed):
    """Return three drive values, often 0 or 100, beside a noisy luminance, and the true shares."""
    rng = np.random.default_rng(seed)
    drives = (rng.uniform(-0.15, 1.1, (n, 3)).clip(0, 1) * (levels - 1)).round() / (levels - 1)
    lights = drives ** [2.2, 2.4, 2.6]
    X = np.column_stack([100 * drives, rng.normal(lights @ [21, 72, 7], 0.1)])
    return X, np.column_stack([lights, 1 - lights.sum(axis=1)])


@each
@pytest.mark.parametrize(("channels", "named"), [([0, 1, 2], "0, 1, 2"), ([1], "1")])
def test_saturated_rows_are_left_out_and_the_rest_come_back(linearizer, channels, named):
    X = DEMO.X.copy()
    X[:, channels] = np.minimum(X, np.quantile(X, 0.9, axis=0))[:, channels]
    whole = (X == DEMO.X).all(axis=1)
    with pytest.warns(IdentifiabilityWarning, match=rf"saturated in channel\(s\) {named}, so"):
        model = linearizer(3, random_state=0).fit(X)
    assert subspace_distance(DEMO.S[whole], model.transform(X[whole])) < 0.005
    if linearizer is SplineLinearizer:
        assert_array_equal(model.outliers_, np.flatnonzero(~whole))


@pytest.mark.parametrize("seed", range(12))
def test_a_shared_curve_of_two_sources_leaves_out_one_detectors_limit(seed):
    rng = np.random.default_rng(seed)
    S = rng.dirichlet([1, 1], 300)
    X = np.sqrt(S @ rng.uniform(0, 2, (2, 8)))
    whole = (np.quantile(X, 0.95) > X).all(axis=1)
    with pytest.warns(IdentifiabilityWarning, match="saturated"):
        F = SplineLinearizer(2, shared=True).fit_transform(X.clip(max=np.quantile(X, 0.95)))
    assert subspace_distance(S[whole], F[whole]) < 1e-4


@each
def test_saturation_under_noise_is_named(linearizer):
    X = make_mixture(1000, 12, snr_db=50, random_state=0).X
    with pytest.warns(IdentifiabilityWarning) as caught:
        linearizer(3, random_state=0).fit(np.minimum(X, np.quantile(X, 0.85, axis=0)))
    assert "Values are saturated" in str(caught[0].message)


@each
def test_a_coarse_channel_is_named_by_its_place_in_the_data(linearizer):
    X = np.insert(DEMO.X, 0, 7.0, axis=1)
    X[:, 2] = (10 * X[:, 2] / np.ptp(X[:, 2])).round()
    with pytest.warns(IdentifiabilityWarning) as caught:
        linearizer(3, random_state=0).fit(X)
    assert "Values are coarsely rounded in channel(s) 2." in str(caught[0].message)


@each
def test_fine_rounding_is_silent(linearizer):
    X = (1023 * DEMO.X / np.ptp(DEMO.X, axis=0)).round()
    assert subspace_distance(DEMO.S, linearizer(3, random_state=0).fit_transform(X)) < 0.02


@each
@pytest.mark.parametrize("levels", [21, 256])
def test_settings_at_their_ends_and_on_a_grid_are_kept_in_silence(linearizer, levels):
    X, S = monitor(800, levels, seed=0)
    model = linearizer(4, random_state=0).fit(X)
    assert subspace_distance(S, zscore(model.transform(X))) < 0.02
    assert not len(getattr(model, "outliers_", []))


def test_settings_are_not_blamed_where_the_channels_share_no_curve():
    assert not len(SplineLinearizer(4, shared=True).fit(monitor(300, 256, seed=0)[0]).outliers_)


@pytest.mark.parametrize("seed", range(3))
def test_cnae_starts_from_curves_that_are_flat_at_a_pile(seed):
    X, S = monitor(400, 256, seed)
    model = CNAE(4, random_state=0).fit(X)
    assert model.history_["misfit"][0] < 1e-4
    assert subspace_distance(S, zscore(model.transform(X))) < 0.03


@each
@pytest.mark.parametrize("copy", [lambda x: x, lambda x: 5 - 1000 * x, lambda x: np.exp(x / 9)])
def test_a_copied_channel_does_not_count(linearizer, copy):
    X = np.column_stack([DEMO.X[:, :2], copy(DEMO.X[:, 1])])
    with (
        pytest.warns(IdentifiabilityWarning, match=r"do not count: channel\(s\) 2"),
        pytest.raises(ValueError, match="2 channels that are not copies"),
    ):
        linearizer(3).fit(X)


def test_a_spare_copy_does_no_harm():
    F = SplineLinearizer(3).fit_transform(DEMO.X[:, [0, 1, 1, 2]])
    assert subspace_distance(DEMO.S, F) < 1e-3


@each
def test_two_sources_are_refused_as_three(linearizer):
    """Every channel is then a monotone function of any other."""
    with pytest.warns(IdentifiabilityWarning), pytest.raises(ValueError, match="lower n_comp"):
        linearizer(3).fit(make_mixture(500, 5, 2, random_state=0).X)
