import importlib
import os
import random
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from dask.sizeof import sizeof
from distributed import LocalCluster
from pandas.testing import assert_frame_equal
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection

from cnae_book import compare, markdown_table
from cnae_book.comparison.scoring import seeded
from cnae_book.forms import dist as literal_dist
from cnae_book.forms import offset_free_dist
from cnae_book.stored import load
from cnae_lib import MVES, SplineLinearizer
from cnae_lib.datasets import make_demo, make_mixture

UNTOUCHED = FunctionTransformer()
SCORES = ["dist", "mse"]
FORMS = ["centred", "paper", "authors"]
run = partial(compare, generator=make_demo, n_samples=200, seeds=1, verbose=False)


def linear(random_state):
    S = np.random.default_rng(random_state).dirichlet([1, 1, 1], 200)
    S[:3] = np.eye(3)
    return S @ [[1, 2, 0, 1], [0, 1, 3, 1], [4, 0, 1, 2]], S


class Jitter(TransformerMixin, BaseEstimator):
    """Has no random_state, and draws from all three global generators."""

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        noise = np.random.rand(*X.shape) + torch.rand(X.shape).numpy()  # noqa: NPY002
        return X + random.random() * noise


class TestTheBooksTrials:
    @pytest.mark.parametrize(
        ("table", "setting", "form"),
        [(1, {"n": 5000}, form) for form in FORMS]
        + [(2, {"n": 10000}, form) for form in FORMS]
        + [(3, {"snr_db": 40}, form) for form in ("centred", "paper")]
        + [(4, {"snr_db": 20}, form) for form in ("centred", "paper")],
    )
    def test_untouched_data_score_as_the_stored_mves_does(self, table, setting, form):
        trials = compare({"mine": UNTOUCHED}, table, seeds=[1], form=form, verbose=False, **setting)
        rows = trials.set_index("method")
        assert rows.index.is_unique
        assert rows["dist_form"].nunique() == 1
        assert rows.loc["mine", SCORES].tolist() == pytest.approx(
            rows.loc["MVES", SCORES].tolist(), rel=1e-3
        )
        assert set(trials["seed"]) == {1}
        assert rows["stored"].tolist() == [False] + [True] * (len(rows) - 1)
        assert {"CNAE (ours)", "NMFR", "AE", "SplineLinearizer"} < set(rows.index)

    @pytest.mark.parametrize(("table", "noise"), [(3, "after"), (4, "before")])
    def test_stored_rows_that_were_scored_otherwise_are_marked_and_not_ranked(self, table, noise):
        options = {"snr_db": 40, "seeds": [1], "form": "authors", "verbose": False}
        trials = compare({"mine": UNTOUCHED}, table, **options)
        data = make_mixture(5000, 5, 4, snr_db=40, noise=noise, random_state=1)
        rows = trials.set_index("method")
        assert rows["dist"]["MVES"] == pytest.approx(literal_dist(data.S, data.X, "authors"), 1e-3)
        assert rows["dist_form"][["mine", "MVES"]].tolist() == ["authors", "authors, uncentred"]
        with pytest.warns(UserWarning, match="No dist is in bold"):
            lines = markdown_table(trials, ["dist", "mse"], bold=True).splitlines()[2:]
        _, _, dists, errors, *_ = zip(*(line.split("|") for line in lines), strict=True)
        assert ["(uncentred)" in cell for cell in dists] == [False] + [True] * (len(lines) - 1)
        assert ("**" in "".join(dists), "**" in "".join(errors)) == (False, True)

    def test_the_default_table_is_short_and_the_other_rows_can_be_named(self):
        trials = compare({"mine": UNTOUCHED}, 3, snr_db=40, seeds=2, verbose=False)

        def labels(trials, **options):
            lines = markdown_table(trials, **options).splitlines()[2:]
            return [line.split("|")[1].strip().replace("\\", "") for line in lines]

        assert labels(trials) == [
            "mine",
            "MVES (rerun)",
            "AE (rerun)",
            "NMFR (rerun)",
            "CNAE (paper, rerun)",
            "CNAE (cnae_lib default)",
            "Unmixer (cnae_lib)",
            "CNAE (printed by Lyu and Fu)",
        ]
        every = labels(trials, methods=[*trials["method"].unique(), "AE (printed)"])
        assert len(every) == trials["method"].nunique() + 1
        assert "NMFR (rerun), rescaled before MVES" in every
        assert not [label for label in every if "weighted" in label or "ours" in label]
        picked = trials[trials["method"].isin(["MVES", "Bayes oracle"])]
        assert labels(picked)[:2] == ["MVES (rerun)", "Bayes oracle (given the true model)"]

    def test_a_generator_keeps_a_setting_named_form(self):
        def powered(form, random_state):
            X, S = linear(random_state)
            return X**form, S

        trials = compare({"a": UNTOUCHED}, generator=powered, form=[1, 3], seeds=1, verbose=False)
        assert trials["form"].tolist() == [1, 3]
        assert trials["dist"][0] < 1e-6 < 0.1 < trials["dist"][1]

    @pytest.mark.parametrize("form", ["centred", "paper"])
    def test_a_zero_mean_output_gets_its_true_score(self, form):
        splines = {"splines": SplineLinearizer(3)}
        trials = compare(splines, 1, n=5000, seeds=1, form=form, verbose=False)
        theirs = load("splines").query("instance == 'demo' and n == 5000 and seed == 0")
        assert trials["dist"][0] == pytest.approx(theirs["dist"].item(), rel=0.05)
        assert trials["dist"][0] < 1e-3

    def test_a_shared_name_is_not_pooled_and_stored_rows_can_be_left_out(self):
        trial = partial(compare, {"MVES": MVES(3)}, 1, n=5000, seeds=1, verbose=False)
        rows = trial().set_index("method")
        assert rows["mse"]["MVES"] == pytest.approx(rows["mse"]["MVES (stored)"], rel=1e-3)
        assert trial(stored=False)["method"].tolist() == ["MVES"]


class TestScoring:
    @pytest.mark.parametrize("form", FORMS)
    @pytest.mark.parametrize("channels", [4, 5])
    def test_no_form_of_dist_depends_on_an_offset(self, form, channels):
        changes = {
            "none": None,
            "centred": lambda X: X - X.mean(axis=0),
            "on all rows but one": lambda X: X - X[:-1].mean(axis=0),
            "shifted": lambda X: X + 100 * np.arange(channels),
        }
        methods = {name: FunctionTransformer(change) for name, change in changes.items()}
        generator = partial(make_mixture, 300, channels, 4, snr_db=40)
        trials = compare(methods, generator=generator, seeds=1, form=form, verbose=False)
        assert np.ptp(trials["dist"]) < 1e-9
        assert 0.01 < trials["dist"][0] < 0.99

    def test_each_form_is_the_literal_one_with_the_constant_direction_granted(self):
        data = make_mixture(300, 5, 4, snr_db=40, random_state=0)
        granted = np.column_stack([data.X - data.X.mean(axis=0), np.full(300, 100)])
        found = [offset_free_dist(data.S, data.X, form) for form in FORMS]
        assert found == pytest.approx([literal_dist(data.S, granted, form) for form in FORMS])
        assert found[2] < found[1] == found[0]

    def test_copies_of_one_source_miss_the_others_in_the_authors_form(self):
        S = linear(0)[1]
        assert offset_free_dist(S, S[:, [0] * 5], "authors") == pytest.approx(1)

    def test_no_offset_or_container_changes_a_score(self):
        changes = {
            "none": None,
            "centred": lambda X: X - X.mean(axis=0),
            "shifted": lambda X: X + np.array([1e4, -3, 0]),
            "frame": pd.DataFrame,
            "sparse": csr_array,
        }
        trials = run({name: FunctionTransformer(change) for name, change in changes.items()})
        assert np.ptp(trials[SCORES].to_numpy(), axis=0).max() < 1e-6
        assert trials["dist"][0] > 0.5

    def test_k_minus_one_columns_solve_a_linear_problem(self):
        methods = {"PCA": PCA(2), "scaled": make_pipeline(StandardScaler(), PCA(2))}
        trials = compare(methods, generator=linear, seeds=1, verbose=False)
        assert trials[SCORES].max(axis=None, skipna=False) < 1e-6

    def test_abundances_are_scored_as_they_are(self):
        blurred = FunctionTransformer(lambda X: (linear(0)[1] + 1) / 4)
        methods = {"demixed": blurred, "as is": blurred}
        trials = compare(methods, generator=linear, seeds=1, abundances=["as is"], verbose=False)
        assert trials["mse"][0] < 1e-6 < 0.1 < trials["mse"][1]

    def test_an_estimator_needs_only_fit_and_transform_and_may_overwrite_its_input(self):
        class Plain:
            def fit(self, X):
                X **= 3

            def transform(self, X):
                return np.cbrt(X)

        data = linear(0)
        methods = {"plain": Plain(), "next": UNTOUCHED}
        trials = compare(methods, generator=lambda random_state: data, seeds=1, verbose=False)
        assert trials[SCORES].max(axis=None, skipna=False) < 1e-6

    def test_every_combination_of_settings_is_tried(self):
        trials = run({"a": UNTOUCHED}, n_samples=[100, 200], snr_db=(None, 0))
        assert trials["setting"][1] == "n_samples = 100, snr_db = 0"
        assert trials["n_samples"].tolist() == [100, 100, 200, 200]
        assert trials["dist"].nunique() == 4


class TestSeeds:
    def test_a_pipelines_empty_seeds_are_filled_and_a_given_one_is_kept(self):
        methods = {
            str(seed): make_pipeline(StandardScaler(), GaussianRandomProjection(2))
            for seed in (None, 3, 4)
        }
        methods["3"][-1].random_state, methods["4"][-1].random_state = 3, 4
        dist = run(methods, seeds=[3])["dist"]
        assert dist[0] == dist[1] != dist[2]
        assert methods["None"][-1].random_state is None
        assert not hasattr(methods["None"][-1], "components_")

    def test_global_generators_are_seeded_and_then_put_back(self):
        def states():
            numpy = np.random.get_state()[1:3]  # noqa: NPY002
            return random.getstate(), numpy[0].tolist(), numpy[1], torch.get_rng_state().tolist()

        before, first = states(), run({"a": Jitter()})
        assert states() == before
        Jitter().transform(np.ones((2, 2)))
        assert_frame_equal(run({"a": Jitter()})[SCORES], first[SCORES])


@pytest.mark.parametrize(
    ("change", "message", "dist"),
    [
        (lambda X: 1 / 0, "ZeroDivisionError", np.nan),
        (lambda X: None, "a row for each sample, not None", np.nan),
        (lambda X: X.T, r"not shape \(3, 200\)", np.nan),
        (lambda X: X * np.nan, "The output has 600 NaN", np.nan),
        (lambda X: X[:, :1], "3 sources need 2 output columns", 1),
        (lambda X: 0 * X + 0.1, "span 0 dimension", 1),
    ],
)
def test_a_failure_is_told_and_recorded_and_spares_the_others(change, message, dist):
    with pytest.warns(UserWarning, match=f"1 of 1 trials of 'bad' failed: .*{message}"):
        bad, good = run({"bad": FunctionTransformer(change), "good": UNTOUCHED}).itertuples()
    assert (bad.dist, bad.mse) == pytest.approx((dist, np.nan), nan_ok=True)
    assert bad.traceback.startswith("Traceback")
    assert (good.status, good.traceback) == ("ok", "")


class Renames(Jitter):
    def __init__(self, degree=1):
        self.d = degree


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({}, "Give either table"),
        ({"table": 1, "generator": linear}, "Give either table"),
        ({"table": 5}, "table must be 1, 2, 3 or 4"),
        ({"table": 1, "snr_db": 10}, "Table 1 has no setting 'snr_db'"),
        ({"table": 3, "seed": 1}, "Table 3 has no setting 'seed'"),
        ({"table": 3, "snr_db": [10, 25]}, "not 25"),
        ({"table": 1, "n": []}, "n must be a number"),
        ({"table": 1, "seeds": 0}, "seeds must be"),
        ({"table": 1, "seeds": [0.5]}, "Each seed must be"),
        ({"table": 1, "form": "uncentered"}, "form must be one of"),
        ({"table": 1, "form": ["paper"]}, "form must be one of"),
        ({"generator": linear, "form": "papr"}, "form must be one of"),
        ({"generator": lambda **anything: linear(0), "form": "papr"}, "form must be one of"),
        ({"table": 1, "jobs": 0}, "jobs must be"),
        ({"table": 1, "abundances": ["b"]}, "abundances names 'b'"),
        ({"table": 1, "estimators": [PCA()]}, "by name"),
        ({"table": 1, "estimators": {"a": PCA}}, "is a class"),
        ({"table": 1, "estimators": {"a": np.log}}, "FunctionTransformer"),
        ({"table": 1, "estimators": {"a": Renames()}}, "must store each argument"),
        ({"generator": make_demo, "snr": 10}, "unexpected keyword argument 'snr'"),
        ({"generator": make_demo, "random_state": 1}, "seeds="),
        ({"generator": make_mixture, "A": np.eye(3)}, "functools.partial"),
        ({"generator": linear(0)}, "not the data"),
        ({"generator": lambda seed: None}, "random_state"),
        ({"generator": lambda random_state: linear(0)[0]}, "or the pair"),
        ({"generator": lambda random_state: linear(0)[::-1]}, "in that order"),
        ({"generator": lambda random_state: linear(None)}, "different data for one seed"),
    ],
)
def test_a_wrong_call_is_refused_with_its_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compare(**{"estimators": {"a": UNTOUCHED}} | call)


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Write a module of the user's, and load it again. Only power 1 solves the linear problem."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def edit(power):
        (tmp_path / "my_method.py").write_text(
            "from sklearn.base import BaseEstimator\n"
            f"def bend(X): return X ** {power}\n"
            "class Mine(BaseEstimator):\n"
            "    def fit_transform(self, X, y=None): return bend(X)\n"
            "    fit = transform = fit_transform\n"
        )
        importlib.invalidate_caches()
        return importlib.reload(importlib.import_module("my_method")).Mine()

    yield edit
    sys.modules.pop("my_method", None)


def solves(model, **options):
    trials = compare({"mine": model}, generator=linear, seeds=1, verbose=False, **options)
    assert trials["status"][0] == "ok"
    return trials["dist"][0] < 1e-9


def test_a_pipelines_cache_cannot_hide_an_edit(edit, tmp_path):
    for power in (1, 2):
        model = make_pipeline(edit(power), UNTOUCHED, memory=str(tmp_path / "cache"))
        assert solves(model) == (power == 1)


def test_an_estimator_made_before_an_edit_is_pointed_out(edit):
    old = make_pipeline(edit(1), UNTOUCHED)
    edit(2)
    with pytest.warns(UserWarning, match="'mine' was made before its class"):
        solves(old)


@pytest.mark.filterwarnings("ignore:.*(unclosed|fork)")
@pytest.mark.usefixtures("warm_workers")
def test_workers_run_the_edited_code_and_give_the_serial_results(edit):
    methods = {"jitter": Jitter(), "lambda": FunctionTransformer(lambda X: X)}
    serial = run(methods, seeds=2).drop(columns="fit_seconds")
    assert_frame_equal(run(methods, seeds=2, jobs=2).drop(columns="fit_seconds"), serial)
    with LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as local:
        there = {"scheduler": local.scheduler_address}
        assert_frame_equal(run(methods, seeds=2, **there).drop(columns="fit_seconds"), serial)
        assert local.scheduler.n_tasks >= len(serial)
        assert [solves(edit(power), **there) for power in (1, 2)] == [True, False]
    with pytest.raises(RuntimeError, match="A worker died"):
        run({"fatal": FunctionTransformer(lambda X: os._exit(1))}, jobs=2)


def test_dasks_own_draws_leave_a_seeded_trial_alone():
    with seeded(0):
        sizeof(list(range(100)))  # A worker does this to each message, in another thread.
        assert random.random() == random.Random(0).random()
