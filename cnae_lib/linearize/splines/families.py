"""The families of curves, in order of flexibility, and the choice among them."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from cnae_lib.linearize.splines.curves import Curves
from cnae_lib.linearize.splines.per_channel import fit_channels
from cnae_lib.linearize.splines.shared import DEGREES, fit_shared, thin_channels
from cnae_lib.linearize.splines.surface import Surface, held_out_errors, one_standard_error_rule
from cnae_lib.linearize.warning import IdentifiabilityWarning

FAMILIES = ("linear", "shared", "per_channel")
# The fewest samples from which each family is a candidate by default.
LEAST_SAMPLES = {"linear": 0, "shared": 8, "per_channel": 100}
# Families are compared on at most this many samples and channels.
CHOICE_SAMPLES, CHOICE_CHANNELS = 2000, 100


class Choice(NamedTuple):
    family: str
    surface: Surface
    errors: dict[str, float]
    """The root mean square held-out error of each family that was tried."""


def knots_for(n: int) -> int:
    return int(np.clip(n // 20, 3, 46))


def distinct_rows(X: np.ndarray) -> np.ndarray:
    """Drop repeated rows, which would leak between the folds of a cross-validation."""
    return X[np.sort(np.unique(X, axis=0, return_index=True)[1])]


def warn_if_few(distinct: int) -> None:
    if distinct < LEAST_SAMPLES["per_channel"]:
        message = f"{distinct} distinct samples may be too few for a curve on each channel."
        warnings.warn(f"{message} Try a shared curve.", IdentifiabilityWarning, stacklevel=3)


def choose_curves(X: np.ndarray, rank: int, families: list[str], brightness: bool) -> Choice:
    """Choose the curves by cross-validation on the shuffled `X`, and fit them to all of it."""
    fitters: dict[str, Callable[[np.ndarray], Curves]] = {
        "linear": lambda X: Curves.identity(),
        **{
            f"shared {degree}": partial(fit_shared, rank=rank, degree=degree, brightness=brightness)
            for degree in DEGREES
        },
        "per_channel": lambda X: fit_channels(X, rank, knots_for(len(X))),
    }

    def fit(name: str, X: np.ndarray) -> Surface:
        return Surface.fit(fitters[name](X), X, rank, brightness)

    candidates = {name: partial(fit, name) for name in fitters if name.split()[0] in families}
    name, errors = next(iter(candidates)), {}
    if len(candidates) > 1:
        sample = thin_channels(X[:CHOICE_SAMPLES], max(CHOICE_CHANNELS, 2 * rank))
        squared = held_out_errors(candidates, sample)
        name = one_standard_error_rule(squared)
        for key in sorted(squared, key=lambda key: (key == name, -squared[key].mean())):
            errors[key.split()[0]] = float(np.sqrt(squared[key].mean()))
    tried = {family: errors[family] for family in FAMILIES if family in errors}
    return Choice(name.split()[0], fit(name, X), tried)
