"""Fit many regressions, and average them by their errors on left-out standards."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import stats

from cnae_lib.calibration.forms import FILTERS, Curve, brightness_of, curves_for, filtered
from cnae_lib.calibration.regression import band_precisions, regress
from cnae_lib.calibration.standards import Standards, spread_of
from cnae_lib.unmixer.wording import refusal

MEMBERS, POWER = 96, -4  # So many have a vote, in proportion to their error to this power.
ENOUGH_MIXTURES = 3  # With fewer, the error on left-out ones says little.
# A standard is odd if it misses by this part of the range, and sound ones would this rarely.
LEAST_ODD, CHANCE = 0.05, 0.01


class Form(NamedTuple):
    curve: Curve
    filter: str
    brightness: bool


class Ensemble(NamedTuple):
    """Member j's composition is proportional to ``curves[j](x) @ slopes[j] + intercepts[j]``."""

    curves: np.ndarray
    slopes: np.ndarray
    intercepts: np.ndarray
    votes: np.ndarray
    brightness: np.ndarray

    def predict(self, X: np.ndarray, closed: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the shares, which may be negative, and their variance among the members."""
        found = np.empty((*self.intercepts.shape, len(X)))
        for curve in np.unique(self.curves, axis=0):
            same = (self.curves == curve).all(axis=1)
            scores = np.hstack(self.slopes[same]).T @ Curve(*curve)(X).T
            found[same] = scores.reshape(-1, *found.shape[1:]) + self.intercepts[same, :, None]
        mean = _average(self.votes, found := _shares(found, closed, axis=1), closed)
        return mean.T, np.tensordot(self.votes, (found - mean) ** 2, 1).T


def forms_for(X: np.ndarray, S: np.ndarray, curves: slice, normalize: bool | str) -> list[Form]:
    filters = FILTERS if 3 * (3 + S.shape[1]) <= X.shape[1] else FILTERS[:1]
    forms = [
        Form(h, name, brightness)
        for h, name, brightness in product(curves_for(X)[curves], filters, (False, True))
        if normalize in ("auto", brightness)
        and (not brightness or brightness_of(filtered(h(X), name, X.shape[1])) is not None)
    ]
    if not forms:
        raise refusal("centred")
    return forms


def on_simplex(S: np.ndarray) -> np.ndarray:
    return (S := S.clip(1e-12)) / S.sum(axis=-1, keepdims=True)


def _shares(amounts: np.ndarray, closed: bool, axis: int = -1) -> np.ndarray:
    """Negative shares are kept, within bounds, so that members' errors cancel in the average."""
    if closed:
        return (amounts / (amounts.clip(0).sum(axis, keepdims=True) + 1e-100)).clip(-0.5)
    totals, sizes = (part.sum(axis, keepdims=True) for part in (amounts, np.abs(amounts)))
    return amounts / np.maximum(totals, sizes / 1e3 + 1e-100)


def _average(votes: np.ndarray, found: np.ndarray, closed: bool) -> np.ndarray:
    """Amounts have no bounds, so a few members' extrapolations are winsorised, in place."""
    for _ in range(0 if closed else 3):
        reach = 3 * np.tensordot(votes, np.abs(found - (mean := np.tensordot(votes, found, 1))), 1)
        found.clip(mean - reach, mean + reach, out=found)
    return np.tensordot(votes, found, 1)


def _regressions(forms: list[Form], X: np.ndarray, S: np.ndarray, used: np.ndarray) -> Iterator:
    """Regress in each form, with even noise and then with each band's own."""
    for form in forms:
        F = filtered(form.curve(X), form.filter, X.shape[1])
        v = brightness_of(F) if form.brightness else None
        F = F if v is None else F / (F @ v)[:, None]
        F = F - (centre := F.mean(axis=0))
        for W in (np.ones((1, F.shape[1])), band_precisions(F, S, used)):
            yield form, F, W, centre, v, *regress(F, W, Standards.of(S), used)


def _left_out(forms: list[Form], X: np.ndarray, S: np.ndarray, closed: bool) -> np.ndarray:
    """Predict each standard without its fold, by each member: (members, n, K), or NaN."""
    standards, found = Standards.of(S), []
    out = standards.folds[:, standards.which] if len(standards.folds) else np.zeros((1, len(S))) > 0
    for _, F, W, _, _, D, d in _regressions(forms, X, S, 1.0 - out):
        found.append(np.full((*D.shape[:2], *S.shape), np.nan))
        for f, rows in enumerate(out):
            found[-1][:, :, rows] = F[rows] * W[f % len(W)] @ F.T @ D[:, :, f] + d[:, :, f]
    return _shares(np.reshape(found, (-1, *S.shape)), closed)


def validation_errors(standards: Standards, found: np.ndarray) -> np.ndarray:
    """Return each composition's error. One of high leverage is extrapolated, so it counts less."""
    C, errors = standards.compositions, np.sqrt(standards.squares(found).mean(axis=-1))
    return errors * (1.01 - np.vecdot(C, np.linalg.pinv(C).T)) * standards.folds.any(axis=0)


def vote(forms: list[Form], X: np.ndarray, S: np.ndarray, closed: bool) -> tuple[np.ndarray, ...]:
    """Return the members' votes, and each standard as predicted by a vote without its fold."""
    found, standards = _left_out(forms, X, S, closed), Standards.of(S)
    errors = validation_errors(standards, found)

    def votes(errors: np.ndarray) -> np.ndarray:
        shares = (errors.sum(axis=1) + 1e-9) ** POWER
        shares[np.argsort(-shares, kind="stable")[MEMBERS:]] = 0
        return shares / shares.sum()

    predicted = np.full(found.shape[1:], np.nan)
    for fold in standards.folds:
        rows = fold[standards.which]
        predicted[rows] = _average(votes(errors * ~fold), found[:, rows], closed)
    return votes(errors), predicted


def ensemble_of(forms: list[Form], votes: np.ndarray, X: np.ndarray, S: np.ndarray) -> Ensemble:
    """Fit the members that have a vote to all standards. The greatest vote comes first."""
    members, parts = [], votes.reshape(len(forms), 2, 2, -1)
    chosen = parts.any(axis=(1, 2, 3))
    fits = _regressions([forms[i] for i in np.flatnonzero(chosen)], X, S, np.ones((1, len(S))))
    for (form, F, W, centre, v, D, d), part in zip(
        fits, parts[chosen].reshape(-1, *parts.shape[2:]), strict=True
    ):
        for j in zip(*np.nonzero(part), strict=True):
            B = (F * W).T @ D[j][0]
            b = d[j][0, 0] - centre @ B
            B, b = (B, b) if v is None else (B + np.outer(v, b), 0 * b)
            B = filtered(B.T, form.filter, X.shape[1], transpose=True).T
            members.append((form.curve, B, b, part[j], v is not None))
    return Ensemble(*map(np.array, zip(*sorted(members, key=lambda m: -m[3]), strict=True)))


def odd_standards(refit: Callable, S: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Mark the standards of at most one mixture, if the others agree that its label is wrong.

    `refit` takes a mask of standards to omit. It predicts those, and the others when left out.
    """
    standards, odd, least = Standards.of(S), np.zeros(len(S), dtype=bool), np.inf
    errors = np.nan_to_num(np.sqrt(np.mean(((found - S) / spread_of(S)) ** 2, axis=1)))
    worst = [errors[standards.which == c].max() * mixed for c, mixed in enumerate(standards.mixed)]
    for c in np.argsort(worst)[::-1][: min(3, np.sum(np.greater(worst, LEAST_ODD)))]:
        out = (standards.which == c) & (errors > worst[c] / 2)
        rest = Standards.of(S[~out])
        if np.sum((judged := rest.folds.any(axis=0)) & rest.mixed) <= ENOUGH_MIXTURES:
            continue
        predicted, again = refit(out)
        error = rest.squares(again)[judged].mean()
        own_error = np.mean(((predicted - S[out]) / spread_of(S)) ** 2)
        leverage = np.sum(np.linalg.lstsq(rest.compositions.T, predicted.mean(axis=0))[0] ** 2)
        # Far from the others, noise grows with the distance, and a curve's error with its square.
        growth = 1 + leverage + leverage**2
        d = min(S.shape[1] - 1, 2)  # Errors seldom spread over more directions.
        usual = error * growth * stats.f.isf(CHANCE / len(worst), d, d * judged.sum() - d)
        if own_error > max(usual, LEAST_ODD**2) and error < least:
            odd, least = out, error
    return odd
