import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import subspace_angles

from cnae_lib.metrics import match_components, source_mse, subspace_distance

seeds = st.integers(0, 2**32 - 1)
S = np.random.default_rng(0).dirichlet(np.ones(3), 200)


@given(seeds, st.integers(2, 6), st.integers(0, 4), st.floats(-9, 9))
def test_any_affine_image_is_at_distance_zero(seed, K, extra, exponent):
    rng = np.random.default_rng(seed)
    sources = rng.dirichlet(np.ones(K), 50)
    F = 10**exponent * (sources @ rng.standard_normal((K, K + extra)) + rng.standard_normal())
    assert subspace_distance(sources, F) < 1e-8
    assert subspace_distance(sources, F, center=False) < 1e-8


def test_distance_agrees_with_scipy():
    F = np.exp(3 * S)
    expected = np.sin(subspace_angles(S, F).max())
    assert subspace_distance(S, F, center=False) == pytest.approx(expected)


def test_only_the_leading_directions_count():
    loud = 100 * np.random.default_rng(1).standard_normal((200, 1))
    assert subspace_distance(S, np.hstack([S, loud])) > 0.9
    assert subspace_distance(S, np.hstack([S, 1e-8 * loud])) < 1e-5


@pytest.mark.parametrize("F", [S[:, :1], S[:, [0, 0, 0]], np.zeros((200, 3))])
def test_a_lost_direction_scores_one(F):
    assert subspace_distance(S, F) == pytest.approx(1)


def test_mse_has_its_closed_form():
    turned = [[np.cos(0.3), 0], [np.sin(0.3), 1]]
    assert source_mse(np.eye(2), turned) == pytest.approx(1 - np.cos(0.3))
    assert source_mse(np.eye(2), [[1, 0], [0, 0]]) == pytest.approx(0.5)


@given(st.permutations([0, 1, 2]))
def test_order_and_scale_of_sources_do_not_matter(order):
    shuffled = S[:, order] * [2, 0.1, 30]
    assert source_mse(S, shuffled) < 1e-20
    assert np.array(order)[match_components(S, shuffled)].tolist() == [0, 1, 2]


@pytest.mark.parametrize("metric", [subspace_distance, source_mse])
def test_bad_arrays_are_refused(metric):
    with pytest.raises(ValueError, match="one row per sample"):
        metric(S, S.T)
    with pytest.raises(ValueError, match="NaN"):
        metric(S, S * np.nan)
