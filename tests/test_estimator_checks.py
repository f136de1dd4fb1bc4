"""scikit-learn's conventions, and refits that fail, on every estimator."""

import pickle
import re
import sys
from copy import deepcopy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from cnae_lib import CNAE, MVES, Calibrator, PostNonlinearISA, SplineLinearizer, Unmixer
from cnae_lib.baselines import NHUDAE, NMFR, PlainAutoencoder
from cnae_lib.datasets import make_mixture

# The checks' data are no mixtures, and the estimators rightly warn of that.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ESTIMATORS = [
    CNAE(3, width=4, max_updates=1, device="cpu"),
    SplineLinearizer(3),
    MVES(2, n_init=1),
    PostNonlinearISA(1, refine=False, n_init=1),
    NMFR(2, width=3, max_iter=2),
    PlainAutoencoder(2, width=4, steps=2),
    NHUDAE(2, steps=2),
    Unmixer(2, curve="linear"),
    Calibrator(curve="linear"),
]
# Some checks ask for one component, or give data from which nothing can be unmixed. They end at
# one of these refusals, and the tests below repeat them on a mixture.
REFUSALS = re.compile(
    r"n_components must be a whole number of at least \d, not 1\."
    r"|[12] channels are too few for 3 components"
    r"|\d\d? samples are too few for"
)
DATA = make_mixture(100, 4, random_state=0)
X = pd.DataFrame(DATA.X, columns=list("abcd"))
on_each = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)


@parametrize_with_checks(ESTIMATORS)
def test_it_passes_each_check_whose_data_it_accepts(estimator, check):
    if isinstance(estimator, PlainAutoencoder) and "_invariance" in check.func.__name__:
        pytest.skip("Its tolerance is below the rounding error of float32 networks.")
    try:
        check(estimator)
    except (AssertionError, ValueError) as error:
        if not REFUSALS.match(refusal := str(error.__cause__ or error)):
            raise
        pytest.xfail(refusal)


def fit(model, X):
    return model.fit(X, DATA.S[: len(X)] if isinstance(model, Calibrator) else None)


def output(model, X):
    return (model.predict if hasattr(model, "predict") else model.transform)(X)


def seeded(estimator):
    model = clone(estimator)
    return model.set_params(random_state=0) if hasattr(model, "random_state") else model


@cache
def fitted(estimator):
    return fit(seeded(estimator), X)


@on_each
def test_a_fit_to_a_mixture_repeats_and_keeps_the_settings(estimator):
    model, expected = deepcopy(fitted(estimator)), output(fitted(estimator), X)
    assert model.get_params() == seeded(estimator).get_params()
    added = vars(model).keys() - vars(estimator).keys()
    assert all(name.startswith("_") or name.endswith("_") for name in added)
    assert_allclose(output(pickle.loads(pickle.dumps(model)), X), expected)
    assert_allclose(output(make_pipeline(model), X), expected)
    (frozen := DATA.X.copy()).setflags(write=False)
    assert fit(model, frozen) is model
    assert model.n_features_in_ == 4
    assert_allclose(output(model, frozen), expected, atol=1e-4)


@on_each
def test_a_samples_output_depends_on_no_other_sample(estimator):
    model, order = fitted(estimator), np.random.default_rng(0).permutation(len(X))
    single = isinstance(model, PlainAutoencoder | NHUDAE)  # Their networks are float32.
    state, whole = dict(vars(model)), output(model, X)
    for rows in (order, order[:1]):
        assert_allclose(output(model, X.iloc[rows]), whole[rows], atol=1e-5 if single else 1e-7)
    assert vars(model).keys() == state.keys()
    assert all(vars(model)[name] is state[name] for name in state)


@on_each
def test_unusable_input_is_refused(estimator):
    for values, message in [(DATA.X[0], "Reshape"), (X.replace(X["a"][0], np.nan), "NaN")]:
        with pytest.raises(ValueError, match=message):
            output(fitted(estimator), values)
        with pytest.raises(ValueError, match=message):
            fit(clone(estimator), values)
    with pytest.raises(ValueError, match="1 sample"):
        fit(clone(estimator), X[:1])
    with pytest.raises(ValueError, match="expecting 4 features"):
        output(fitted(estimator), DATA.X[:, :3])


def interrupt_at_the_end_of_the_fit(frame, event, value):
    """A profile function, which raises once the fit has set every attribute."""
    owner, _, name = frame.f_code.co_qualname.partition(".")
    classes = [kind for estimator in ESTIMATORS for kind in type(estimator).__mro__]
    estimators = [kind.__name__ for kind in classes if kind.__module__.startswith("cnae_lib")]
    if event == "return" and name in ("fit", "fit_transform") and owner in estimators:
        raise KeyboardInterrupt


@pytest.mark.parametrize(
    "estimator", [*ESTIMATORS, clone(ESTIMATORS[0]).set_params(warm_start=True)], ids=repr
)
def test_a_refit_that_fails_or_is_interrupted_leaves_the_model_whole(estimator):
    model = deepcopy(fitted(estimator))
    state, before = dict(vars(model)), output(model, X)
    with pytest.raises(ValueError, match=r"sample|feature"):
        fit(model, DATA.X[:1, :3])
    sys.setprofile(interrupt_at_the_end_of_the_fit)
    try:
        with pytest.raises(KeyboardInterrupt):
            fit(model, 2 * X[:60])
    finally:
        sys.setprofile(None)
    assert_array_equal(output(model, X), before)
    assert vars(model).keys() == state.keys()
    assert all(vars(model)[name] is state[name] for name in state)


@on_each
def test_a_first_fit_that_fails_leaves_the_model_unfitted(estimator):
    with pytest.raises(ValueError, match="sample"):
        fit(model := clone(estimator), X[:1])
    assert vars(model).keys() == vars(clone(estimator)).keys()
    with pytest.raises(NotFittedError):
        output(model, X)


@pytest.mark.parametrize(
    ("model", "samples", "message"),
    [
        (SplineLinearizer(3), X[:30], "too few"),
        (SplineLinearizer(3), X.clip(upper=X.quantile(0.9), axis=1), "saturated"),
        (ESTIMATORS[0], X.clip(upper=X.quantile(0.9), axis=1), "saturated"),
        (ESTIMATORS[3], np.random.default_rng(0).normal(size=(200, 3)), "Gaussian"),
    ],
)
def test_a_warning_from_a_fit_points_at_its_caller(model, samples, message):
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        seeded(model).fit(samples)
    assert any(message in str(warning.message) for warning in caught)
    assert {warning.filename for warning in caught} == {__file__}
