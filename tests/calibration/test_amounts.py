"""Amounts in any unit, and curves that are learnt from readings of unknown composition."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cnae_book.sensors import KINDS, make_log, true_model
from cnae_lib import Calibrator, Unmixer

LOG = make_log("metal oxide", 50, n=400)
TOP, GIVEN = LOG.amounts.max(axis=0), LOG.known(9)
PURE = np.random.default_rng(0).random((3, 30))


def error(found, log=LOG):
    return np.sqrt(np.mean(((found - log.amounts) / log.amounts.max(axis=0)) ** 2))


def spectra(y, noise):
    return np.random.default_rng(1).normal(y @ PURE[: y.shape[1]], noise)


@pytest.fixture(scope="module")
def model():
    return Calibrator().fit(LOG.X, GIVEN)


@pytest.mark.parametrize("kind", KINDS)
def test_readings_bring_an_array_near_the_true_model(kind):
    log = make_log(kind, 51, analytes=2, sensors=7, n=400)
    model = Calibrator().fit(log.X, log.known(7))
    found = model.predict(log.X)
    assert error(found, log) < 2 * error(true_model(log), log)
    assert np.mean(np.abs(found - log.amounts) <= 2 * model.error_bars(log.X)) > 0.85


@pytest.mark.filterwarnings("ignore:Samples unlike")  # Eight random standards leave corners bare.
def test_settings_with_no_noise_teach_their_curves_through_one_measurement():
    """As on a monitor, three gridded channels each see one source, and a fourth sees them all."""
    drives = np.random.default_rng(0).integers(0, 17, (400, 3)) / 16
    lights = drives ** [2.0, 2.2, 2.6]
    X = np.c_[drives, lights @ [0.2, 0.7, 0.1]]
    found = Calibrator().fit(X, np.where(np.c_[:400] < 8, lights, np.nan)).predict(X)
    assert np.sqrt(np.mean((found - lights) ** 2)) < 0.005


def test_a_wide_array_gets_a_curve_on_every_channel():
    log = make_log("assorted", 52, sensors=40, n=300)
    model = Unmixer().fit(log.X, fractions=log.known(10))
    assert error(model.transform(log.X), log) < 2 * error(true_model(log), log)
    misses = (model.inverse_transform(log.amounts) - log.response(log.amounts)) / log.noise
    assert np.sqrt(np.mean(misses**2, axis=0)).max() < 1


@pytest.mark.parametrize("factor", [1000, [1e-9, 1, 1e7]])
def test_another_unit_changes_only_the_unit(model, factor):
    other = Calibrator().fit(LOG.X, GIVEN * factor)
    assert_allclose(other.predict(LOG.X) / factor, model.predict(LOG.X), atol=1e-4)
    assert_allclose(other.error_bars(LOG.X) / factor, model.error_bars(LOG.X), rtol=1e-5)
    assert_allclose(other.novelty(LOG.X), model.novelty(LOG.X), rtol=1e-5)


@pytest.mark.parametrize(("low", "high"), [(0, 0.9), (0, 90), (83, 90), (-5, 5)])
def test_one_column_is_neither_capped_nor_taken_for_a_share(low, high):
    part = np.append(np.linspace(0, 1, 9), [0.33, 1.3])
    X, y = spectra(np.c_[part, np.ones(11)], 1e-4), low + (high - low) * part
    assert_allclose(Calibrator().fit(X[:9], y[:9]).predict(X[9:]), y[9:], atol=(high - low) / 200)


@pytest.mark.parametrize("top", [9e-3, 1e-6])
def test_a_trace_among_major_shares_is_measured_as_closely_as_they_are(top):
    major, trace = np.random.default_rng(0).uniform([0.2, 0], [0.6, top], (40, 2)).T
    X = spectra(S := np.c_[major, 1 - major - trace, trace], top / 500)
    found = Unmixer().fit(X, fractions=np.where(np.c_[:40] < 12, S, np.nan)).transform(X)
    assert_allclose(found[:, 2], trace, atol=top / 50)


@pytest.mark.parametrize(("total", "binder"), [(100, 0), (95, 5), (7, 3)])
def test_a_constant_column_is_carried_through_and_named(total, binder):
    S = np.random.default_rng(0).dirichlet([1, 1, 1], 30)
    X, y = spectra(S, 1e-4), pd.DataFrame(total * S, columns=list("abc")).assign(binder=binder)
    with pytest.warns(UserWarning, match="same amount of binder"):
        model = Calibrator().fit(X[:20], y[:20].round(3))
    assert_allclose(model.predict(X[20:]), y[20:], atol=total / 200)


def test_a_blank_tells_amounts_from_shares_with_one_faulty_row():
    y = 100 * np.vstack([np.eye(3), np.random.default_rng(0).dirichlet([1, 1, 1], 6), [[0, 0, 0]]])
    X = spectra(y / 100, 1e-4)
    assert_allclose(Calibrator().fit(X, y).predict(X[:4] / 2), y[:4] / 2, atol=0.5)
    y[-1] = [20, 30, 40]
    with pytest.raises(ValueError, match="row 9 adds up to 90, and not to 100"):
        Calibrator().fit(X, y)


def test_foreign_readings_and_glitches_are_flagged_and_spoil_nothing(model):
    X, spoiled = LOG.X.copy(), np.arange(400) % 8 == 7
    spoiled[:9] = False
    X[spoiled, ::3] += 0.4 * X.std(axis=0)[::3] * [1, -1, 1]
    X[15, 2], X[23, 5] = -999, -99
    robust = Calibrator().fit(X, GIVEN)
    assert_array_equal(robust.novelty(X) > 1, spoiled)
    assert error(robust.predict(LOG.X)) < 1.2 * error(model.predict(LOG.X))
    with pytest.warns(UserWarning, match="such as row 15, row 23"):
        robust.predict(X)


def test_readings_that_have_all_drifted_do_not_vouch_for_themselves():
    X = LOG.X + (np.c_[:400] >= 9) * LOG.X.std(axis=0) * np.resize([0.5, -0.5], 8)
    assert "drifted" in Unmixer().fit(X, fractions=GIVEN).diagnostics_.raised


def test_a_mistyped_amount_is_named_and_left_out():
    given = LOG.known(10)
    given[6, 0] += 0.6 * TOP[0]
    with pytest.warns(UserWarning, match="disagrees with the others: row 6"):
        model = Calibrator().fit(LOG.X, given)
    assert error(model.predict(LOG.X)) < 2 * error(true_model(LOG))


def test_separate_curves_are_refused_where_they_cannot_be_fitted():
    with pytest.raises(ValueError, match="at most 2 amounts"):
        Calibrator(curve="per_channel").fit(LOG.X[:, :2], GIVEN)
    with pytest.raises(ValueError, match="no known amounts"):
        Unmixer(endmembers=LOG.X[1:4]).fit(LOG.X, fractions=GIVEN)


def test_unmixer_gives_the_same_numbers_and_describes_the_same_model(model, tmp_path):
    Unmixer().fit(LOG.X, fractions=GIVEN).save(tmp_path / "unmixer.npz")
    model.save(tmp_path / "calibrator.npz")
    unmixer = Unmixer.load(tmp_path / "unmixer.npz")
    found, bars, residuals = unmixer.assess(LOG.X)
    for calibrator in (model, Calibrator.load(tmp_path / "calibrator.npz")):
        assert_allclose(found, calibrator.predict(LOG.X), atol=1e-9)
        assert_allclose(bars, calibrator.error_bars(LOG.X))
        assert calibrator.component_errors_ == unmixer.diagnostics_.component_errors
    rebuilt = unmixer.inverse_transform(found)
    assert_allclose(residuals, np.sqrt(np.mean((rebuilt - LOG.X) ** 2, axis=1)))
    alone = LOG.response(np.diag(np.nanmax(GIVEN, axis=0)))
    assert (np.abs(unmixer.endmembers_ - alone) < 0.02 * np.ptp(LOG.X, axis=0)).all()


@pytest.mark.parametrize("name", ["response.corners", "response.slopes", "scale.gain"])
def test_a_damaged_response_or_scale_is_refused(tmp_path, model, name):
    model.save(path := tmp_path / "model.npz")
    with np.load(path) as archive:
        arrays = dict(archive)
    np.savez(path, **arrays | {name: arrays[name] * np.nan})
    with pytest.raises(ValueError, match="is damaged"):
        Calibrator.load(path)


def test_the_only_standard_rich_in_a_material_is_not_taken_for_an_outlier():
    rng = np.random.default_rng(4)
    S, pure = rng.dirichlet(np.full(3, 0.5), 300), rng.uniform(0.1, 1.5, (3, 20))
    X = np.tanh(S @ pure) + 0.002 * rng.standard_normal((300, 20))
    y = S * [1, 3, 0.5] / (S @ [1, 3, 0.5])[:, None]
    assert np.sum(y[:8, 2] > 0.2) == 1
    with warnings.catch_warnings(action="ignore"):
        model = Calibrator().fit(X[:8], y[:8])
        assert np.sqrt(np.mean((model.predict(X) - y) ** 2)) < 0.01
    assert not model.concerns_


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_noise_on_a_blank_gives_no_negative_amount():
    rng = np.random.default_rng(0)
    y, response = np.vstack([np.zeros(2), rng.uniform(0, 50, (11, 2))]), rng.random((2, 30))
    found = Calibrator().fit(rng.normal(y @ response), y).predict(rng.normal(size=(100, 30)))
    assert found.min() == 0
    assert 0 < found.max() < 3
