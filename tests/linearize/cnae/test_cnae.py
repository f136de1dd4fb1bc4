from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

from cnae_lib import CNAE, MVES
from cnae_lib.datasets import make_demo, make_mixture
from cnae_lib.linearize import PRESETS, IdentifiabilityWarning, Recipe
from cnae_lib.linearize.cnae.checks import check_channels
from cnae_lib.linearize.cnae.measures import measure, trace
from cnae_lib.metrics import source_mse, subspace_distance

unchecked = pytest.mark.filterwarnings("ignore::UserWarning")

DEMO = make_demo(1000, random_state=0)
QUICK = Recipe(epochs=3)


def quick(K=3, **options):
    return CNAE(K, **{"preset": QUICK, "device": "cpu", "random_state": 0} | options)


@pytest.fixture(scope="module")
def fitted():
    return CNAE(3, device="cpu", random_state=0).fit(DEMO.X)


class TestRecovery:
    def test_planted_sources_come_back_through_a_pipeline(self):
        pipeline = make_pipeline(quick(), MVES(3, random_state=0))
        S = pipeline.fit_transform(DEMO.X)
        assert source_mse(DEMO.S, S) < 1e-3
        assert_allclose(pipeline.inverse_transform(S), DEMO.X, atol=0.05)

    def test_new_samples_are_linearized_and_meet_the_constraint(self, fitted):
        fresh = make_demo(500, random_state=1)
        F = fitted.transform(fresh.X)
        assert subspace_distance(fresh.S, F) < 0.02
        assert np.median(np.abs(F.sum(axis=1) - 1)) < 1e-3

    def test_slopes_are_proportional_to_tau(self, fitted):
        Y, F = DEMO.S @ DEMO.A.T, fitted.transform(DEMO.X)
        slopes = [np.polyfit(y, f, 1)[0] for y, f in zip(Y.T, F.T, strict=True)]
        ratios = slopes / np.linalg.solve(DEMO.A.T, np.ones(3))
        assert_allclose(ratios, ratios[0], rtol=0.01)

    @pytest.mark.parametrize(("M", "K", "count"), [(4, 3, 2), (7, 3, 3), (5, 4, 1), (7, 4, 2)])
    def test_more_channels_than_sources(self, M, K, count):
        data = make_mixture(1000, M, K, random_state=0)
        model = quick(K).fit(data.X)
        assert len(model.segments_) == count
        assert subspace_distance(data.S, model.transform(data.X)) < 0.01

    def test_unequal_segments_and_the_first_copy(self):
        data = make_mixture(1000, 7, 4, random_state=0)
        F = quick(4, segments=[[6, 0, 1, 2], [2, 3, 4, 5, 6]]).fit_transform(data.X)
        assert_allclose(F[:, [6, 0, 1, 2]].sum(axis=1), 1, atol=0.01)
        assert subspace_distance(data.S, F) < 0.01

    def test_linear_data_stay_linear(self):
        assert subspace_distance(DEMO.S, quick().fit_transform(DEMO.S @ DEMO.A.T)) < 1e-6

    @unchecked
    @pytest.mark.parametrize(
        "options",
        [
            {"epochs": 25},
            {"optimizer": "adam", "epochs": 50, "batch_size": 250, "learning_rate": 3e-3},
        ],
    )
    def test_the_multiplier_method_alone_removes_the_curves(self, options):
        recipe = Recipe(start="spread", width=16, max_updates=6, patience=None, **options)
        model = quick(preset=recipe).fit(DEMO.X)
        assert model.residual_ < model.history_["residual"][0] / 100
        assert subspace_distance(DEMO.S, model.transform(DEMO.X)) < 0.15

    @unchecked
    @pytest.mark.parametrize(
        "options",
        [{"activation": a} for a in ("relu", "sigmoid", "softplus")]
        + [{"depth": 2}, {"dtype": "float32"}]
        + [{"optimizer": "adam", "batch_size": 250, "learning_rate": 3e-3}],
    )
    def test_other_settings_also_train(self, options):
        recipe = Recipe(start="spread", width=16, epochs=40, max_updates=10, patience=None)
        model, seen = quick(preset=replace(recipe, **options)), []
        model.fit(DEMO.X, callback=lambda now, _: seen.append(now.transform(DEMO.X)))
        before, after = (subspace_distance(DEMO.S, F) for F in (seen[0], seen[-1]))
        assert after < 0.2 < 0.4 < before

    @unchecked
    @pytest.mark.parametrize(
        "options",
        [{"activation": a} for a in ("relu", "sigmoid", "softplus")]
        + [{"depth": 2}, {"preset": replace(QUICK, dtype="float32")}],
    )
    def test_the_solved_start_suits_other_networks(self, options):
        F = quick(**options).fit(DEMO.X, callback=lambda now, update: True).transform(DEMO.X)
        assert subspace_distance(DEMO.S, F) < 0.1

    @unchecked
    def test_an_outlier_does_not_take_the_units_from_the_other_samples(self):
        model = quick(preset=replace(QUICK, max_updates=1))
        X = np.vstack([DEMO.X, [30, -30, 60]])
        units = model.fit(X)._fitted.model.encoder.requires_grad_(False)
        centres = (-units.biases[0] / units.weights[0]).squeeze(2).numpy().T
        outside = np.abs(centres) > np.abs(scale(X)[:-1]).max(axis=0)
        assert outside.sum(axis=0).max() <= 1

    def test_rescaling_gives_each_channel_the_spread_of_the_data(self, reference):
        X = np.column_stack([DEMO.X * [1, 1e3, 1e-3], np.ones(1000)])
        model = quick(rescale=True).fit(X)
        F = model.transform(X)
        assert_allclose(F.std(axis=0), X.std(axis=0))
        assert_allclose(scale(F[:, :3]), scale(reference), atol=2e-3)
        assert_allclose(scale(model.inverse_transform(F)), scale(X), atol=0.05)
        assert_allclose(model.transform(X[:2]), F[:2])

    def test_curves_stay_monotone_far_outside_the_data(self, fitted):
        grid = np.linspace(-50, 50, 400)[:, None] * np.ones(3)
        for curve in (fitted.transform(grid), fitted.inverse_transform(grid)):
            assert_array_equal(np.abs(np.sign(np.diff(curve, axis=0)).sum(axis=0)), 399)


@pytest.fixture(scope="module")
def reference():
    return quick().fit_transform(DEMO.X)


class TestInvariance:
    @settings(max_examples=6)
    @given(st.lists(st.floats(-200, 200), min_size=3, max_size=3), st.floats(-1e3, 1e3))
    def test_units_of_each_channel(self, reference, exponents, offset):
        X = (DEMO.X + offset) * 10 ** np.array(exponents)
        assert_allclose(quick().fit_transform(X), reference, atol=2e-3)

    @settings(max_examples=4)
    @given(st.permutations([0, 1, 2]), st.integers(0, 2**32 - 1))
    def test_order_of_channels_and_samples(self, reference, channels, seed):
        rows = np.random.default_rng(seed).permutation(1000)
        F = quick(random_state=seed).fit_transform(DEMO.X[rows][:, channels]) - 1 / 3
        expected = reference[rows][:, channels] - 1 / 3
        assert_allclose(F * np.sign(np.vdot(F, expected)), expected, atol=2e-3)

    def test_constant_channels_are_set_aside_and_named(self, reference):
        X = np.insert(DEMO.X, [0, 2], [0.1, 0.0], axis=1)
        model = quick().fit(X)
        F = model.transform(X)
        assert model.ignored_channels_.tolist() == [0, 3]
        assert model.checks_.index.tolist() == [1, 2, 4]
        assert_allclose(F, np.insert(reference, [0, 2], 0, axis=1), atol=2e-3)
        assert_array_equal(model.inverse_transform(F)[:, [0, 3]], X[:, [0, 3]])


class TestInterface:
    def test_a_seed_repeats_and_leaves_global_state_alone(self):
        state, X = torch.get_rng_state(), DEMO.X.copy()
        assert_array_equal(quick().fit_transform(X), clone(quick()).fit(X).transform(X))
        assert torch.equal(state, torch.get_rng_state())
        assert_array_equal(X, DEMO.X)

    def test_data_frames_keep_their_names(self):
        table = pd.DataFrame(DEMO.X, columns=["a", "b", "c"])
        model = quick().set_output(transform="pandas")
        assert model.fit_transform(table).columns.tolist() == ["a", "b", "c"]
        with pytest.raises(ValueError, match="same order"):
            model.transform(table[["b", "a", "c"]])

    @unchecked
    def test_arguments_replace_the_presets_settings(self):
        model = quick(preset="paper", width=4, rho=2, rho_growth=1.5, max_updates=2).fit(DEMO.X)
        assert model.recipe_ == replace(
            PRESETS["paper"], width=4, rho=2, rho_growth=1.5, max_updates=2
        )
        assert model.history_["rho"].tolist() == [2, 2, 3]

    @pytest.mark.parametrize(("verbose", "shown"), [(True, True), (False, False), (None, False)])
    def test_progress_bar(self, capsys, verbose, shown):
        quick(verbose=verbose).fit(DEMO.X)
        assert ("residual=" in capsys.readouterr().err) == shown

    def test_the_inverse_needs_every_channel(self, fitted):
        with pytest.raises(ValueError, match="all 3 channels"):
            fitted.inverse_transform(DEMO.X[:, :2])

    @pytest.mark.parametrize(
        ("X", "options", "message"),
        [
            (np.insert(DEMO.X, 7, np.nan, axis=0), {}, "NaN.*row 7.*Drop"),
            (np.insert(DEMO.X, 7, np.inf, axis=0), {}, "infinite.*row 7"),
            (np.ma.masked_greater(DEMO.X, 4), {}, "masked"),
            (DEMO.X.reshape(10, 100, 3), {}, "an image cube with"),
            (DEMO.X[:8], {}, "8 samples are too few.*at least 13"),
            (DEMO.X, {"K": 2}, "at least 3.*MVES"),
            (DEMO.X, {"K": 3.5}, "whole number"),
            (DEMO.X, {"K": 4}, "3 channels are too few.*lower n_components"),
            (DEMO.X * [1, 1, 0], {}, "1 more are constant"),
            (DEMO.X, {"device": "cuda:99"}, "not available.*device='cpu'"),
            (DEMO.X, {"device": "gpu"}, "not available"),
            (DEMO.X, {"preset": "best"}, "authors_demo"),
            (DEMO.X, {"activation": "step"}, "activation must be one of"),
            (DEMO.X, {"width": 0}, "width"),
            (DEMO.X, {"rho": float("nan")}, "rho must be a positive"),
            (DEMO.X, {"rho_growth": 0.5}, "rho_growth"),
        ],
    )
    def test_bad_input_gets_a_cause_and_a_cure(self, X, options, message):
        with pytest.raises(ValueError, match=message):
            quick(**options).fit(X)

    def test_overflow_is_explained(self):
        with pytest.raises(FloatingPointError, match="standardises"):
            quick(preset="paper").fit(DEMO.X * 1e30)


class TestSelfChecks:
    def test_a_good_fit_passes_proposition_1_on_every_channel(self, fitted):
        rebuilt = fitted.inverse_transform(fitted.transform(DEMO.X))
        expected = np.mean((rebuilt - DEMO.X) ** 2, axis=0) / DEMO.X.var(axis=0)
        assert_allclose(fitted.checks_["reconstruction"], expected, rtol=1e-3)
        assert fitted.checks_["invertible"].all()
        assert expected.max() < 1e-3

    @pytest.mark.parametrize("snr_db", [20, 40])
    def test_a_noise_floor_is_reported_without_a_warning(self, snr_db):
        X = make_demo(1500, snr_db=snr_db, random_state=0).X
        model = CNAE(3, random_state=0).fit(X)
        F = model.transform(X)
        assert model.stop_reason_ == "floor"
        assert model.residual_ == pytest.approx(F.sum(axis=1).var() / F.var(axis=0).sum())
        assert 1 < model.residual_ * 10 ** (snr_db / 10) < 30

    @unchecked
    def test_stopping_early_warns(self):
        with pytest.warns(ConvergenceWarning, match="still improving.*max_updates"):
            quick(preset=Recipe(start="spread", max_updates=1)).fit(DEMO.X)

    @unchecked
    def test_meeting_the_tolerance_by_shrinking_warns(self):
        recipe = replace(PRESETS["paper"], width=8, optimizer="lbfgs", rho=1e6, dtype="float64")
        with pytest.warns(ConvergenceWarning, match="by shrinking"):
            quick(preset=recipe).fit(DEMO.X)

    def test_a_folded_curve_fails_its_own_check(self, fitted):
        model, x = (
            deepcopy(fitted._fitted.model).requires_grad_(False),
            torch.tensor(scale(DEMO.X).T),
        )
        # Taking away the first encoder's median slope makes it fall at half of the samples.
        model.encoder.slope[0] -= (trace(model, x).slope / model.scale()[1])[0].median()
        table = check_channels(model, x, *measure(model, x), fitted._fitted.layout)
        assert table["invertible"].tolist() == [False, True, True]
        assert table["reversed"][0] == pytest.approx(0.5, abs=0.01)

    @unchecked
    @pytest.mark.parametrize(
        ("X", "options", "message"),
        [
            (make_mixture(500, 4, 3, random_state=0).X, {"segments": None}, "Theorem 3"),
            (DEMO.X[:60], {}, "60 distinct samples"),
            (np.tile(DEMO.X[:60], (10, 1)), {}, "60 distinct samples"),
            (make_mixture(500, 4, 3, random_state=0).X, {"K": 4}, "fewer than 4 components"),
            (np.random.default_rng(0).normal(DEMO.X[:, [0, 0, 2]], 1e-3), {}, "nearly identical"),
            (np.random.default_rng(0).random((2000, 3)), {}, "mostly noise"),
        ],
    )
    def test_data_that_cannot_pin_the_curves_down_warn(self, X, options, message):
        with pytest.warns(IdentifiabilityWarning, match=message):
            quick(**options).fit(X)

    @unchecked
    def test_sparse_and_two_valued_channels_give_finite_output(self):
        X = np.column_stack(
            [DEMO.X, np.arange(1000) == 5, DEMO.S[:, 0] > 0.3, DEMO.X[:, 0].round()]
        )
        model = quick().fit(X)
        assert np.isfinite(model.inverse_transform(model.transform(X + 0.1))).all()
