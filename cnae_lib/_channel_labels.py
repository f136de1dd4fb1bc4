"""The labels of a DataFrame's columns, which may be numbers such as wavelengths.

scikit-learn records and compares labels only if they are text.
"""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator


def recorded_labels(estimator: BaseEstimator) -> Any:  # noqa: ANN401
    """Return the names or the numbers that labelled the columns of the fit, or None."""
    return getattr(estimator, "feature_names_in_", getattr(estimator, "_numeric_labels", None))


def record_labels(estimator: BaseEstimator, labels: Any) -> None:  # noqa: ANN401
    """Keep names where scikit-learn does, and numbers apart from them."""
    labels = [] if labels is None else list(labels)
    estimator._numeric_labels = None
    if labels and all(isinstance(label, str) for label in labels):
        estimator.feature_names_in_ = np.array(labels, dtype=object)
    elif labels and all(isinstance(label, Real) for label in labels):
        estimator._numeric_labels = [float(label) for label in labels]


def check_labels(X: object, labels: Any) -> None:  # noqa: ANN401
    """Refuse columns that are not those of the fit, in its order."""
    if not isinstance(X, pd.DataFrame) or labels is None:
        return
    given, wanted = _keys(X.columns), _keys(labels)
    if _comparable(given, wanted) and not given.equals(wanted):
        m = int(np.argmax(given != wanted))
        raise ValueError(
            f"X has the column {X.columns[m]} where the data of the fit had {labels[m]}. Give the "
            "same columns in the same order, or an array to match them by position."
        )


def by_label(endmembers: Any, labels: Any) -> Any:  # noqa: ANN401
    """Put a DataFrame's columns in the order of the data's `labels`."""
    if not isinstance(endmembers, pd.DataFrame) or labels is None:
        return endmembers
    given, wanted = _keys(endmembers.columns), _keys(labels)
    if given.equals(wanted) or not _comparable(given, wanted):
        return endmembers
    cure = "Give every column of X once, or an array to match them by position."
    for m in np.flatnonzero(~wanted.isin(given))[:1]:
        raise ValueError(f"endmembers has no column {labels[m]!r}. {cure}")
    if _are_positions(given) or _are_positions(wanted):
        raise ValueError(
            "X and endmembers number their columns in different orders, so they could be matched "
            "by label or by position. Give endmembers[X.columns] for the first, or "
            "endmembers.to_numpy() for the second."
        )
    if given[given.isin(wanted)].has_duplicates:
        raise ValueError(f"Columns of endmembers share a label. {cure}")
    return endmembers.iloc[:, given.get_indexer_for(wanted)]


def _keys(labels: Iterable) -> pd.Index:
    """400, 400.0 and "400" are one label, as are a number and its single-precision copy."""

    def key(label: Any) -> float | str:  # noqa: ANN401
        try:
            number = float(label)
        except (TypeError, ValueError):
            return str(label)
        return number if number.is_integer() else float(np.float32(number))

    return pd.Index([key(label) for label in labels])


def _are_positions(keys: pd.Index) -> bool:
    """pandas numbers columns from 0 if it is given no labels."""
    return keys.equals(pd.RangeIndex(len(keys)))


def _comparable(first: pd.Index, second: pd.Index) -> bool:
    """Whether both label the channels in one way: by numbers, or by names of which some agree."""
    if _are_positions(first) or _are_positions(second):
        return set(first) == set(second)
    return bool(first.dtype == second.dtype == float or first.isin(second).any())
