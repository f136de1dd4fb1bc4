"""Known compositions put the abundances on their scale."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from cnae_lib import Calibrator, Unmixer
from cnae_lib.linearize import IdentifiabilityWarning
from tests.unmixer.mixtures import BENT, LINEAR, PURE, S, unmixer

WEIGHED = S * [1, 3, 0.5] / (S @ [1, 3, 0.5])[:, None]
MIXED = np.argsort(-S.min(axis=1))[:60:6]
NAMES = ["clay", "salt", "sand"]


def only(rows, truth=WEIGHED):
    return np.where(np.isin(np.arange(len(truth)), rows)[:, None], truth, np.nan)


def rmse(found, truth=WEIGHED):
    return np.sqrt(np.mean((found - truth) ** 2))


def concerns(model):
    return {concern.code: concern for concern in model.diagnostics_.concerns}


def linear():
    return unmixer(curve="linear", normalize=False)


@pytest.fixture(scope="module")
def calibrated():
    table = pd.DataFrame(100 * only(range(8)), columns=NAMES)
    return unmixer("auto").fit(BENT, fractions=table)


@pytest.mark.filterwarnings("ignore:Samples unlike")
def test_a_few_mixtures_give_the_planted_proportions_in_the_order_of_the_columns(calibrated):
    found, bars, _ = calibrated.assess(BENT)
    assert rmse(S) > 0.1 > 0.01 > rmse(found)
    assert np.mean(np.abs(found - WEIGHED) < 2 * bars) > 0.85
    assert 0 < calibrated.diagnostics_.calibration_error < 0.01
    assert list(calibrated.get_feature_names_out()) == NAMES
    assert concerns(calibrated).keys() <= {"strange"}
    assert np.mean(calibrated.novelty(BENT) > 1) < 0.05


@pytest.mark.filterwarnings("ignore:Samples unlike")
def test_the_calibration_is_saved_and_flags_a_foreign_sample(calibrated, tmp_path):
    calibrated.save(tmp_path / "model.npz")
    again = Unmixer.load(tmp_path / "model.npz")
    assert_allclose(again.assess(BENT)[:2], calibrated.assess(BENT)[:2])
    assert_allclose(again.novelty(BENT), calibrated.novelty(BENT))
    assert again.diagnostics_ == calibrated.diagnostics_
    assert list(again.get_feature_names_out()) == NAMES
    with pytest.warns(UserWarning, match="unlike the calibration standards: 1, such as row 2"):
        again.transform(np.vstack([BENT[:2], BENT[2, ::-1]]))


def test_one_mixture_and_the_pure_spectra_fix_the_weights_and_ask_for_more():
    model = linear().set_params(endmembers=PURE).fit(LINEAR, fractions=only(MIXED[:1]))
    assert rmse(model.transform(LINEAR)) < 0.01
    assert model.diagnostics_.calibration_error is None
    assert concerns(model)["few_standards"].fields["names"].count("row") == 2


def test_one_mixture_alone_cannot_say_which_component_is_which():
    assert "exchangeable" in concerns(linear().fit(LINEAR, fractions=only(MIXED[:1])))


def test_pure_samples_alone_cannot_fix_the_weights():
    X, truth = np.vstack([PURE, LINEAR]), np.vstack([np.eye(3), WEIGHED])
    with pytest.warns(IdentifiabilityWarning, match="calibration is incomplete"):
        model = linear().fit(X, fractions=only(range(3), truth))
    assert rmse(model.transform(LINEAR), S) < 0.01
    assert "same basis as the standards" not in str(model.diagnostics_)


def test_standards_alone_carry_over_to_samples_whose_baselines_drift():
    drift = np.random.default_rng(1).normal(0, 0.3, (300, 2)) @ [np.ones(20), np.arange(20) / 20]
    X = LINEAR + drift
    model = linear().fit(X[:12], fractions=WEIGHED[:12])
    assert rmse(model.transform(X)) < 0.02


def test_a_mislabelled_standard_is_named_and_does_no_harm():
    given = only(range(10))
    given[4] = np.roll(given[4], 1)
    X = pd.DataFrame(LINEAR, [f"jar {n}" for n in range(300)])
    model = linear().fit(X, fractions=pd.DataFrame(given, X.index).dropna()[::-1])
    assert concerns(model)["odd_standard"].fields["names"] == "jar 4"
    assert rmse(model.transform(X)) < 0.01


def test_repeats_are_left_out_together():
    """If a repeat could vouch for its twin, wrong compositions would seem well predicted."""
    rng = np.random.default_rng(0)
    X = rng.normal(np.repeat(rng.random((6, 20)), 3, axis=0), 1e-4)
    model = linear().fit(X, fractions=np.repeat(S[:6], 3, axis=0))
    assert model.diagnostics_.calibration_error > 0.1
    assert "imprecise" in concerns(model)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([0.5, 0.2, 0.1], "row 1 adds up to 0.8, and not to 1"),
        ([0.5, 0.5, np.nan], "row 1 lacks a component"),
        ([1.2, -0.2, 0], "row 1 has a negative fraction"),
    ],
)
def test_a_faulty_composition_is_named(row, message):
    given = only(range(5))
    given[1] = row
    with pytest.raises(ValueError, match=message):
        unmixer().fit(LINEAR, fractions=given)


def test_fractions_must_match_the_samples_and_the_components():
    for K, given, message in [
        (3, S[:5], "Give 300 rows"),
        (3, only([]), "No composition"),
        (4, S, "4"),
    ]:
        with pytest.raises(ValueError, match=message):
            unmixer(K).fit(LINEAR, fractions=given)


def test_an_unknown_weight_widens_the_bars_to_cover_the_error():
    X, truth = np.vstack([PURE, LINEAR]), np.vstack([np.eye(3), WEIGHED])
    with pytest.warns(IdentifiabilityWarning, match="calibration is incomplete"):
        model = linear().fit(X, fractions=only(range(3), truth))
    found, bars, _ = model.assess(LINEAR)
    assert rmse(found) > 0.1
    assert np.mean(np.abs(found - WEIGHED) < 2 * bars) > 0.9
    assert model.error_bars(PURE).max() < 0.01


def test_the_regression_predicts_where_the_blind_model_fails_and_is_the_calibrator(tmp_path):
    X = LINEAR * np.random.default_rng(0).lognormal(0, 0.2, (300, 1)) + LINEAR[::-1, :1] * S[:, :1]
    unmixer().fit(X, fractions=only(range(14))).save(tmp_path / "model.npz")
    model, alone = Unmixer.load(tmp_path / "model.npz"), Calibrator().fit(X[:14], WEIGHED[:14])
    familiar = X[alone.novelty(X) < 1]
    assert model.diagnostics_.vertices == "standards"
    assert_allclose(model.transform(familiar), alone.predict(familiar), atol=1e-9)
    assert_allclose(model.error_bars(familiar), alone.error_bars(familiar), atol=1e-9)
    assert_allclose(model.novelty(X), alone.novelty(X), atol=1e-9)


def test_foreign_samples_in_the_fit_do_not_hide_themselves():
    X = BENT.copy()
    X[-30:] += 0.05 * np.sin(np.arange(20))
    model = unmixer().fit(X, fractions=only(range(10)))
    assert (model.novelty(X[-30:]) > 1).mean() > 0.9 > 0.05 > (model.novelty(X[:-30]) > 1).mean()
    assert concerns(model)["strange"].fields["count"] >= 27


def test_a_clone_of_a_loaded_model_knows_which_endmember_is_which(tmp_path):
    pure, table = pd.DataFrame(PURE, NAMES)[::-1], pd.DataFrame(only(MIXED[:1]), columns=NAMES)
    linear().set_params(endmembers=pure).fit(LINEAR, fractions=table).save(tmp_path / "model.npz")
    again = clone(Unmixer.load(tmp_path / "model.npz")).fit(LINEAR, fractions=table)
    assert rmse(again.transform(LINEAR)) < 0.01


def test_fractions_given_as_y_are_not_ignored_in_silence():
    with pytest.warns(UserWarning, match=r"fit\(X, fractions=y\)"):
        model = linear().fit(LINEAR, only(range(8)))
    for labels in (S.argmax(axis=1), np.eye(3)[S.argmax(axis=1)], 5 * S):
        assert_allclose(linear().fit(LINEAR, labels).endmembers_, model.endmembers_)
