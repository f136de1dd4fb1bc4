"""The families of curves, in order of flexibility, and the choice of a shared curve's degree."""

import numpy as np

from cnae_lib.linearize.splines.curves import Curves
from cnae_lib.linearize.splines.per_channel import fit_channels
from cnae_lib.linearize.splines.shared import DEGREES, fit_shared, thin_channels
from cnae_lib.linearize.splines.surface import in_data_units, surface_errors

FAMILIES = ("linear", "shared", "per_channel")
# The fewest samples from which each family is a candidate by default.
LEAST_SAMPLES = {"linear": 0, "shared": 8, "per_channel": 100}
# Degrees are compared on at most this many samples and channels.
CHOICE_SAMPLES, CHOICE_CHANNELS = 2000, 100


def knots_for(n: int) -> int:
    return int(np.clip(n // 20, 3, 46))


def distinct_rows(X: np.ndarray) -> np.ndarray:
    """Drop repeated rows, which would leak between the folds of a cross-validation."""
    return X[np.sort(np.unique(X, axis=0, return_index=True)[1])]


def fit_any(X: np.ndarray, rank: int) -> Curves:
    """Fit the most flexible family that a plane of `rank` dimensions identifies."""
    return fit_channels(X, rank, knots_for(len(X))) if rank > 1 else fit_shared(X, rank, None)


def choose_shared(X: np.ndarray, rank: int) -> Curves:
    """Choose a shared curve's degree by cross-validation on the shuffled `X`, and fit all of it."""
    sample = thin_channels(X[:CHOICE_SAMPLES], max(CHOICE_CHANNELS, 2 * rank))
    errors = {degree: _held_out_errors(sample, rank, degree) for degree in DEGREES}
    best = min(errors.values(), key=np.mean)
    # The one-standard-error rule. In standard units, errors of 1e-20 are rounding.
    threshold = best.mean() + best.std(ddof=1) / np.sqrt(len(best)) + 1e-20
    degree = next(degree for degree in DEGREES if errors[degree].mean() <= threshold)
    return in_data_units(fit_shared(X, rank, degree), X)


def _held_out_errors(X: np.ndarray, rank: int, degree: int | None) -> np.ndarray:
    """Hold out every fourth row of the shuffled `X`: in turn, until 200 rows have been tested."""
    fold, errors = np.arange(len(X)) % 4, []
    for k in range(min(4, -(-800 // len(X)), len(X))):
        train, test = X[fold != k], X[fold == k]
        errors.append(surface_errors(fit_shared(train, rank, degree), train, test, rank))
    return np.concatenate(errors)
