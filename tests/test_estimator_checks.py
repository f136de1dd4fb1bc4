"""scikit-learn's own checks of its conventions, on every estimator."""

import pytest
from sklearn.base import is_regressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from cnae_lib import CNAE, MVES, Calibrator, PostNonlinearISA, SplineLinearizer, Unmixer
from cnae_lib.baselines import NHUDAE, NMFR, PlainAutoencoder
from cnae_lib.isa import estimator as isa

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
THREE_SOURCES = dict.fromkeys(
    [
        "check_estimators_fit_returns_self",
        "check_estimators_overwrite_params",
        "check_fit_check_is_fitted",
        "check_fit_idempotent",
        "check_n_features_in",
        "check_readonly_memmap_input",
    ],
    "It fits two channels, and a curve on each needs three.",
) | {"check_estimators_nan_inf": "It fits 10 samples, and three sources need 13."}
SINGLE_PRECISION = dict.fromkeys(
    ["check_methods_sample_order_invariance", "check_methods_subset_invariance"],
    "Its tolerance is below the rounding error of float32 networks, so it passes only by chance.",
)
EXPECTED = {
    CNAE: THREE_SOURCES,
    SplineLinearizer: THREE_SOURCES,
    PostNonlinearISA: dict.fromkeys(
        [
            "check_estimators_dtypes",
            "check_estimators_nan_inf",
            "check_n_features_in_after_fitting",
        ],
        "It fits fewer than the five samples a channel that ISA needs.",
    ),
    PlainAutoencoder: SINGLE_PRECISION,
    NHUDAE: SINGLE_PRECISION,
    Calibrator: {
        "check_regressor_data_not_an_array": "Its targets exceed 100, so they are no percentages.",
        "check_regressor_multioutput": "Its targets are negative, so they are no compositions.",
    },
}


def expected_failures(estimator):
    wording = {"check_fit2d_1feature": "The refusal says 'channels', and it looks for 'feature'."}
    return EXPECTED.get(type(estimator), {}) | ({} if is_regressor(estimator) else wording)


def keep_several_components(self, name, value):
    if (name, type(value)) != ("n_components", int) or value != 1:
        object.__setattr__(self, name, value)


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_it_follows_the_conventions(estimator, check, monkeypatch):
    # Some checks set n_components to 1, which leaves nothing to unmix, and most give fewer samples
    # than PostNonlinearISA accepts. They would end at those refusals, and test nothing else.
    monkeypatch.setattr(type(estimator), "__setattr__", keep_several_components)
    monkeypatch.setattr(isa, "MIN_SAMPLES", 10)
    check(estimator)
