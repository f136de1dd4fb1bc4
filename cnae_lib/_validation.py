"""Guards shared by the estimators. Each error names the cause and the cure."""

from collections.abc import Callable
from functools import wraps
from numbers import Integral, Real
from typing import TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from cnae_lib._channel_labels import check_labels, record_labels, recorded_labels

Fit = TypeVar("Fit", bound=Callable)


def atomic(fit: Fit) -> Fit:
    """Leave the estimator as it was if `fit` fails or is interrupted.

    `fit` must replace attributes, and never change them in place. This adds one to the `stacklevel`
    that its warnings need.
    """

    @wraps(fit)
    def guarded(self: BaseEstimator, *args: object, **kwargs: object) -> object:
        before = vars(self).copy()
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Fit, guarded)


def as_samples(X: ArrayLike, name: str = "X") -> np.ndarray:
    """Return `X` as a finite float64 matrix with one sample per row."""
    if len(shape := getattr(X, "shape", None) or np.asarray(X).shape) != 2:
        raise ValueError(
            f"{name} must have shape (samples, channels), but its shape is {shape}. "
            "Reshape your data: an image cube with cube.reshape(-1, n_channels), one sample as [x]."
        )
    array = check_array(X, dtype=np.float64, ensure_all_finite=False, input_name=name)
    if np.ma.is_masked(X) or not np.isfinite(array).all():
        missing = ~np.isfinite(array) | np.ma.getmask(X)
        row, column = np.argwhere(missing)[0]
        raise ValueError(
            f"{name} has {missing.sum()} NaN, infinite or masked value(s), the first in row {row}, "
            f"column {column}. Drop those samples or channels, or fill them in."
        )
    return array


def estimator_input(estimator: BaseEstimator, X: ArrayLike, *, fitting: bool) -> np.ndarray:
    """Check `X`, and record its channels (when fitting) or compare them with the recorded ones."""
    if not fitting:
        check_is_fitted(estimator)
    array = as_samples(X)
    validate_data(estimator, X, reset=fitting, skip_check_array=True)
    if fitting:
        record_labels(estimator, getattr(X, "columns", None))
    else:
        check_labels(X, recorded_labels(estimator))
    return array


def check_count(value: object, name: str, minimum: int, reason: str = "") -> None:
    """Require a whole number of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(
            f"{name} must be a whole number of at least {minimum}, not {value!r}. {reason}".strip()
        )


def check_choice(value: object, name: str, choices: tuple) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {choices}, not {value!r}.")


def check_positive(value: object, name: str) -> None:
    """Require a finite number above zero."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a positive number, not {value!r}.")


def constant_channels(X: np.ndarray) -> np.ndarray:
    """Mark the columns that vary by no more than rounding error."""
    low, high = X.min(axis=0), X.max(axis=0)
    return high - low <= 4 * np.finfo(float).eps * np.maximum(np.abs(low), np.abs(high))


def check_size(X: np.ndarray, K: int, least_samples: int) -> None:
    """Require enough samples, and a varying channel for each of K components."""
    if len(X) < least_samples:
        raise ValueError(
            f"{len(X)} samples are too few for {K} components. Give at least {least_samples} that "
            "differ, and thousands if you can. Rows of X are samples."
        )
    constant = constant_channels(X)
    if (varying := int((~constant).sum())) < K:
        aside = f" ({constant.sum()} more are constant)" if constant.any() else ""
        raise ValueError(
            f"{varying} channels{aside} are too few for {K} components. "
            "Give more channels, or lower n_components."
        )


def with_columns(values: ArrayLike, name: str, count: int, meaning: str) -> np.ndarray:
    """Return `values` as samples, with a column for each of `count` channels or components."""
    array = as_samples(values, name)
    if array.shape[1] != count:
        raise ValueError(f"{name} has {array.shape[1]} columns. Give all {count} {meaning}.")
    return array
