"""Blind fits to measured mixtures, whose misfit is far from white noise."""

import numpy as np
import pytest

from cnae_book.datasets import load_cell_lines
from cnae_lib import Unmixer
from cnae_lib.datasets.real import load_clay, load_tissue
from cnae_lib.metrics import abundance_rmse

pytestmark = pytest.mark.data


def fitted(X, S, seed=0, **settings):
    model = Unmixer(3, random_state=seed, **settings).fit(X)
    return abundance_rmse(S, model.transform(X)), [c.code for c in model.diagnostics_.concerns]


def test_a_few_very_large_leads_do_not_count_against_a_brightness():
    X, S = load_tissue()
    assert fitted(X[:, ::7], S, seed=1)[0] < 0.05


def test_the_tissues_on_a_linear_scale_get_no_false_curve():
    X, S = load_tissue()
    assert fitted(2**X, S, seed=2)[0] < 0.05


def test_bands_that_can_be_fitted_exactly_do_not_hide_the_misfit():
    X, S = load_clay()
    error, codes = fitted(X[:, ::10], S, normalize=False)
    assert error < 0.135
    assert "structure" in codes


def test_a_third_of_the_powders_shows_the_misfit_too():
    X, S = load_clay()
    rows = np.random.default_rng(2).random(len(X)) < 0.35
    assert "structure" in fitted(X[rows, ::5], S[rows], seed=2)[1]


def test_samples_that_fit_badly_do_not_stretch_the_simplex():
    X, S = load_clay()
    assert fitted(-np.log(X[:, ::10]), S, curve="linear")[0] < 0.17


def test_a_candidate_that_stops_holding_once_it_has_sides_is_refitted_and_warns():
    assert "structure" in fitted(*load_cell_lines(), seed=2, normalize=False)[1]
