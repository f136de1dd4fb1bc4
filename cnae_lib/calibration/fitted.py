"""A whole calibration: how it is fitted to the standards, applied and stored."""

from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils import gen_batches

from cnae_lib._validation import constant_channels
from cnae_lib.calibration.ensemble import (
    Ensemble,
    Form,
    ensemble_of,
    odd_standards,
    on_simplex,
    vote,
)
from cnae_lib.calibration.forms import FILTERS, FINE_TILTS, brightness_of, curves_for, filtered
from cnae_lib.calibration.standards import Standards, leverage
from cnae_lib.calibration.uncertainty import Domain, Errors
from cnae_lib.unmixer.wording import refusal

VALIDATED, FITTED = 100, 1000  # At most so many standards take part in each step.
ASSUMED_ERROR = 0.05  # If no standard can be left out.
MOST_LEVERAGE = 25.0  # A composition with more lies far outside the standards' range.
MOST_BELOW_ZERO = 5.0  # In error bars. Clipping such a share to zero would hide a misfit.
# What a saved file calls each part of a calibration, and that part's fields in their order.
_STORED = {
    "errors": ("variance", "absorbed", "weights"),
    "domain": ("curve", "scale", "centre", "axes", "usual", "limit"),
    "ensemble": ("curves", "slopes", "intercepts", "votes", "brightness"),
}


class Calibration(NamedTuple):
    compositions: np.ndarray
    channels: np.ndarray
    """Those that vary among the standards."""
    errors: Errors
    domain: Domain | None = None
    ensemble: Ensemble | None = None
    """Without one, `assess` takes the compositions and variances of a `blind` fit."""

    def assess(self, X: np.ndarray, *blind: np.ndarray) -> list[np.ndarray]:
        """Return the compositions, the error bars and the novelty."""
        parts, C = [], self.compositions
        for rows in gen_batches(len(X), max(16, 2**18 // max(X.shape[1], 256))):
            x = X[rows].take(self.channels, axis=1)
            raw, least = self.ensemble.predict(x) if self.ensemble else (a[rows] for a in blind)
            levers = leverage(C, S := on_simplex(raw)) * bool(self.ensemble)
            novelty, growth = np.sqrt(levers / MOST_LEVERAGE), 1 + levers
            if self.domain:
                distance = self.domain.distance(x, S, C)
                novelty = np.maximum(novelty, self.domain.novelty(distance))
                growth *= self.domain.variance_inflation(distance)
            bars = self.errors.bars(S, growth, least)
            below_zero = (-raw / (MOST_BELOW_ZERO * bars + 1e-9)).max(axis=1)
            parts.append((S, bars, np.maximum(novelty, below_zero)))
        return [np.concatenate(part) for part in zip(*parts, strict=True)]

    def arrays(self) -> dict[str, np.ndarray]:
        parts: list[Any] = [self.errors, self.domain, self.ensemble]
        named = {
            f"{name}.{key}": array
            for name, part in zip(_STORED, parts, strict=True)
            if part
            for key, array in zip(_STORED[name], part, strict=True)
        }
        return named | {"compositions": self.compositions, "channels": self.channels}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], M: int) -> Self:
        parts: list[Any] = [
            kind(*(arrays[f"{name}.{key}"] for key in keys))
            if f"{name}.{keys[0]}" in arrays
            else None
            for kind, (name, keys) in zip((Errors, Domain, Ensemble), _STORED.items(), strict=True)
        ]
        whole = cls(C := arrays["compositions"], arrays["channels"], *parts)
        if not np.isfinite(np.column_stack(whole.assess(np.zeros((len(C), M)), C, C))).all():
            raise ValueError("It does not hold a valid model.")
        return whole


def calibrate(
    X: np.ndarray, S: np.ndarray, curve: str, normalize: bool | str | None
) -> tuple[Calibration, np.ndarray, np.ndarray]:
    """Also return the standards as predicted when left out, or NaN, and a mask of the odd ones."""
    X = X[:, channels := np.flatnonzero(~constant_channels(X))]
    (n, M), K, curves = X.shape, S.shape[1], slice(1 if curve == "linear" else None)
    filters = FILTERS if 3 * (3 + K) <= M else FILTERS[:1]
    forms = [
        Form(h, name, brightness)
        for h, name, brightness in product(curves_for(X)[curves], filters, (False, True))
        if normalize in ("auto", None, brightness)
        and (not brightness or brightness_of(filtered(h(X), name, M)) is not None)
    ]
    if not forms:
        raise refusal("centred")
    # Every composition's first standard comes before any composition's second.
    which = pd.Series(Standards.of(S).which).sample(frac=1, random_state=0)
    order = which.groupby(which).cumcount().sort_values(kind="stable").index.to_numpy()
    rows, odd, left_out = order[:VALIDATED], np.zeros(n, dtype=bool), np.full(S.shape, np.nan)
    votes, found = vote(forms, X[rows], S[rows])
    leading = [forms[i] for i in np.argsort(-votes.reshape(len(forms), -1).sum(axis=1))[:4]]
    odd[rows] = odd_standards(leading, X[rows], S[rows], found)
    if odd.any():
        rows = rows[~odd[rows]]
        votes, found = vote(forms, X[rows], S[rows])
    left_out[rows], standards, kept = found, Standards.of(S[rows]), order[~odd[order]][:FITTED]
    C, importance = standards.compositions, standards.importance
    variance = np.full(K, ASSUMED_ERROR**2)
    if importance.any():
        variance = np.average(standards.squares(found) * importance[:, None], 0, importance**2)
    errors = Errors.of(variance, standards.folds.sum(), C, fitted=True)
    ensemble = ensemble_of(forms, votes, X[kept], S[kept])
    domain = Domain.validated(curves_for(X, FINE_TILTS)[curves], X[rows], S[rows])
    return Calibration(C, channels, errors, domain, ensemble), left_out, odd
