"""Samples that follow a design, or are few, and endmembers that are not theirs."""

from itertools import product

import numpy as np
import pytest

from cnae_book.experiments.kinds import saturated_spectra
from cnae_book.instruments import load_monitor, load_scanner
from cnae_lib.metrics import abundance_rmse, match_components, subspace_distance
from cnae_lib.unmixer.count import count_components
from cnae_lib.unmixer.uncertainty import side_variance
from tests.unmixer.mixtures import LINEAR, NOISE, PURE, S, unmixer


def error_and_coverage(model, X, truth):
    found, bars, _ = model.fit(X).assess(X)
    order = match_components(truth, found)
    covered = np.abs(found[:, order] - truth) < 2 * bars[:, order]
    return abundance_rmse(truth, found), covered.mean()


def display(full_scale):
    """Return a grid and ramps of three drive values with their luminance, and the lights."""
    ramp = np.linspace(0, 1, 33)[:, None]
    grid = list(product(np.linspace(0, 1, 7), repeat=3))
    drives = np.vstack([grid, *(ramp * colour for colour in [*np.eye(3), np.ones(3)])])
    drives = drives[(drives ** [2.0, 2.2, 2.4]).sum(axis=1) <= 1]
    lights = drives ** [2.0, 2.2, 2.4]
    luminance = lights @ [0.21, 0.72, 0.07] * np.random.default_rng(0).normal(1, 0.005, len(lights))
    return np.c_[100 * drives, full_scale * luminance], np.c_[lights, 1 - lights.sum(axis=1)]


@pytest.mark.parametrize("full_scale", [1, 100])
def test_a_grid_of_settings_does_not_bend_the_curves_in_any_units(full_scale):
    error, coverage = error_and_coverage(model := unmixer(4), *display(full_scale))
    assert model.endmembers_[:, :3].min() > -5
    assert error < 0.01
    assert coverage > 0.85
    assert (model.diagnostics_.curve, model.diagnostics_.concerns) == ("per_channel", [])


@pytest.mark.data
def test_a_curve_that_flattens_does_not_hide_a_component():
    assert unmixer("auto").fit(load_monitor("KOIOS K2721UG").on_simplex()[0]).n_components_ == 4


@pytest.mark.data
def test_a_measured_monitor():
    assert error_and_coverage(unmixer(4), *load_monitor("Dell U2718Q").on_simplex())[0] < 0.01


@pytest.mark.data
def test_a_scanner_gets_a_curve_for_each_channel():
    X, light = (part[::2] for part in load_scanner())
    F = unmixer(4).fit(X := X / X.std(axis=0)).linearize(X)
    assert subspace_distance(np.c_[light, 1 - light.sum(axis=1)], F) < 0.1


@pytest.mark.parametrize("repeats", [1, 5])
def test_error_bars_cover_the_sides_that_few_compositions_leave_free(repeats):
    coverages = []
    for seed in range(8):
        truth = np.random.default_rng(seed).dirichlet(np.ones(3), 200)
        truth = np.tile(truth[truth.max(axis=1) < 0.8][:26], (repeats, 1))
        model = unmixer(curve="linear", normalize=False)
        coverages.append(error_and_coverage(model, truth @ PURE + NOISE[: len(truth)], truth)[1])
    assert 0.88 < np.mean(coverages) < 0.99


def test_the_ends_of_a_line_have_their_known_posterior():
    """Each end lies beyond the outermost sample by an exponential variable of mean 1 / n."""
    first = np.linspace(0, 1, 200)
    variance = side_variance(np.c_[first, 1 - first], np.eye(2), known=0)
    assert variance.mean() == pytest.approx(2 / 200**2, rel=0.4)


def test_a_crowd_at_one_vertex_does_not_free_the_far_ends_of_its_sides():
    crowds = [np.random.default_rng(k).dirichlet(0.05 + 50 * np.eye(3)[k], 300) for k in range(3)]
    shares = np.vstack([*crowds, S])
    shares[:300, 1:] *= 1e-30
    shares /= shares.sum(axis=1, keepdims=True)
    assert side_variance(shares, S[:5], known=0).max() < 0.005**2


def test_pure_samples_fix_the_corners():
    truth = np.vstack([np.eye(3), np.random.default_rng(0).dirichlet(np.ones(3), 27)])
    model = unmixer().fit(X := truth @ PURE)
    assert abundance_rmse(truth, model.transform(X)) < 2e-4
    assert model.diagnostics_.error_bar < 0.01


def test_nuisance_that_stands_in_for_a_material_is_a_concern():
    raised = []
    for seed in range(5):
        X, truth = saturated_spectra(seed, 300)
        shifted = np.roll(X[truth.argmax(axis=0)], 1, axis=1)
        raised.append(unmixer(endmembers=shifted).fit(X).diagnostics_.raised)
    assert all(raised)
    assert any("wrong_endmembers" in codes for codes in raised)


def test_curves_that_bend_to_meet_a_foreign_endmember_are_a_concern():
    pure = np.vstack([PURE[:2], PURE.max(axis=0) + np.linspace(0.5, 3, 20)])
    model = unmixer(endmembers=pure, curve="per_channel", normalize=False).fit(LINEAR)
    assert "wrong_endmembers" in model.diagnostics_.raised


def test_endmembers_whose_error_passes_for_one_noisy_band_are_a_concern():
    model = unmixer(endmembers=PURE + np.eye(20)[3] / 2).fit(LINEAR)
    assert list(model.diagnostics_.raised) == ["wrong_endmembers"]


def test_a_drifting_baseline_casts_no_doubt_on_known_endmembers():
    X = LINEAR + np.random.default_rng(1).normal(0, 0.3, (300, 1))
    model = unmixer(endmembers=PURE).fit(X)
    assert abundance_rmse(S, model.transform(X)) < 0.005
    assert (model.diagnostics_.nuisance_directions, model.diagnostics_.concerns) == (1, [])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("M", "K", "noise"), [(6, 2, 0.003), (10, 3, 0.02)])
def test_detector_noise_on_a_flat_curve_is_not_counted_as_a_component(M, K, noise, seed):
    rng = np.random.default_rng(seed)
    X = np.exp(-3 * rng.dirichlet(np.ones(K), 200) @ rng.uniform(0.05, 2, (K, M)))
    assert count_components(rng.normal(X / X.std(), noise), "shared", False) == K
