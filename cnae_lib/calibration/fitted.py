"""A whole calibration: how it is fitted to the standards, applied and stored."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils import gen_batches

from cnae_lib._validation import constant_channels
from cnae_lib.calibration import ensemble as regressions
from cnae_lib.calibration.ensemble import Ensemble, Form, odd_standards, validation_errors
from cnae_lib.calibration.forms import FINE_TILTS, Curve, curves_for
from cnae_lib.calibration.response import Response, extended, fit_response
from cnae_lib.calibration.scale import Scale
from cnae_lib.calibration.standards import Standards, leverage
from cnae_lib.calibration.uncertainty import Domain, Errors
from cnae_lib.unmixer.wording import refusal

VALIDATED, FITTED = 100, 1000  # At most so many standards take part in each step.
READINGS, CHANNELS = 1000, 16  # At most so many are fitted together, for a curve on each channel.
LEAST_READINGS = 200
MOST_LEVERAGE = 25.0  # A composition with more lies far outside the standards' range.
MOST_BELOW_ZERO = 5.0  # In error bars. Clipping such a share to zero would hide a misfit.
# What a saved file calls each part of a calibration, and that part's fields in their order.
_STORED = {
    "errors": (Errors, "variance absorbed weights"),
    "domain": (Domain, "curve scale centre axes usual limit"),
    "ensemble": (Ensemble, "curves slopes intercepts votes brightness"),
    "scale": (Scale, "gain offset floor"),
    "response": (Response, "knots slopes starts corners weights noise brightness vote"),
}


class Calibration(NamedTuple):
    compositions: np.ndarray
    channels: np.ndarray
    """Those that vary among the standards."""
    errors: Errors
    domain: Domain | None = None
    ensemble: Ensemble | None = None
    """Without one, `assess` takes the compositions and variances of a `blind` fit."""
    scale: Scale | None = None
    response: Response | None = None

    @property
    def units(self) -> Scale:
        K = self.compositions.shape[1]
        return self.scale or Scale(np.eye(K), np.zeros(K), np.zeros(K))

    def predict(self, x: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the unclipped shares, their least variance, and the response's novelty."""
        assert self.ensemble
        found = (*self.ensemble.predict(x, self.units.closed), np.zeros(len(x)))
        if not (self.response and (vote := self.response.vote)):
            return found
        pairs = zip(found, self.response.predict(x), strict=True)
        return tuple(a + vote * (b - a) for a, b in pairs)

    def assess(self, X: np.ndarray, *blind: np.ndarray) -> list[np.ndarray]:
        """Return the amounts, the error bars and the novelty."""
        parts, C, scale = [], self.compositions, self.units
        regressed = 1 - self.response.vote if self.response else 1
        trusted = regressed if len(self.channels) <= CHANNELS else 1  # Q needs many channels.
        for rows in gen_batches(len(X), max(16, 2**18 // max(X.shape[1], 256))):
            x = X[rows].take(self.channels, axis=1)
            raw, least, novelty = self.predict(x) if self.ensemble else (a[rows] for a in blind)
            levers = leverage(C, S := scale.feasible(raw), regressed) * bool(self.ensemble)
            growth = 1 + levers
            if self.domain:
                distance = self.domain.distance(x, S, C)
                novelty = np.maximum(novelty, trusted * self.domain.novelty(distance))
                growth *= self.domain.variance_inflation(distance) ** trusted
            bars = self.errors.bars(S, growth, least * (1 + (1 - regressed) * levers[:, None]))
            below_zero = ((scale.floor - raw) / (MOST_BELOW_ZERO * bars + 1e-15)).max(axis=1)
            novelty = np.max([novelty, np.sqrt(levers / MOST_LEVERAGE), below_zero], axis=0)
            parts.append((scale.amounts(S), bars @ scale.gain, novelty))
        return [np.concatenate(part) for part in zip(*parts, strict=True)]

    def arrays(self) -> dict[str, np.ndarray]:
        named = {
            f"{name}.{key}": array
            for name, (_, keys) in _STORED.items()
            if (part := getattr(self, name))
            for key, array in zip(keys.split(), part, strict=True)
        }
        return named | {"compositions": self.compositions, "channels": self.channels}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], M: int) -> Self:
        parts: dict[str, Any] = {
            name: kind(*(arrays[f"{name}.{key}"] for key in keys.split()))
            for name, (kind, keys) in _STORED.items()
            if any(key.startswith(f"{name}.") for key in arrays)
        }
        whole = cls(C := arrays["compositions"], arrays["channels"], **parts)
        found = whole.assess(X := np.zeros((len(C), M)), C, C, C[:, 0])
        found += [whole.response.residuals(X[:, whole.channels], C)] if whole.response else []
        if not np.isfinite(np.column_stack(found)).all():
            raise ValueError("It does not hold a valid model.")
        return whole

    def described(self, X: np.ndarray, S: np.ndarray) -> Self:
        """If the regression predicts alone, fit the response that rebuilds these samples."""
        assert self.domain
        assert self.ensemble
        brightness = bool(self.ensemble.votes @ self.ensemble.brightness > 0.5)
        h, x = Curve(*self.domain.curve), X[:, self.channels]
        return self._replace(response=self.response or Response.shared(h, x, S, brightness))


def calibrate(
    samples: np.ndarray, y: np.ndarray, curve: str, normalize: bool | str
) -> tuple[Calibration, np.ndarray, np.ndarray]:
    """Also return the standards' shares as predicted when left out, or NaN, and the odd ones."""
    known = ~np.isnan(y[:, 0])
    S = (scale := Scale.of(y[known])).shares(y[known])
    if not len(channels := np.flatnonzero(~constant_channels(samples[known]))):
        raise refusal("no_span", n=len(S), K=y.shape[1])
    X, curves = samples[known][:, channels], slice(1 if curve == "linear" else None)
    (n, M), K, forms = X.shape, S.shape[1], regressions.forms_for(X, S, curves, normalize)
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(~known))[:READINGS]
    readings = _within_reach(X, samples[chosen][:, channels])
    forced = curve == "per_channel"
    bent = normalize in ("auto", False) and min(M + 1, CHANNELS - 4) >= K
    if forced and not bent:
        raise refusal("no_response", K=min(M, CHANNELS - 5))
    # Without many readings, the standards can fix the curves of only a few channels.
    bent &= forced or (curve == "auto" and (M <= CHANNELS or len(readings) >= LEAST_READINGS))

    def fit(forms: list[Form], rows: np.ndarray) -> tuple[Calibration, np.ndarray, np.ndarray]:
        standards = Standards.of(S[judged := rows[:VALIDATED]])
        votes, found = regressions.vote(forms, X[judged], S[judged], scale.closed)
        ensemble, response = regressions.ensemble_of(forms, votes, X[rows], S[rows]), None
        if bent:
            response, found = _weighed(X[judged], S[judged], readings, scale, found, forced)
        regressed = 1 - response.vote if response else 1
        errors = Errors.validated(standards, found := scale.feasible(found), regressed)
        parts = (errors, None, ensemble, scale, response)
        return Calibration(standards.compositions, channels, *parts), found, votes

    def refit(out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        without, again, _ = fit(leading, order[:VALIDATED][~out])
        return scale.feasible(without.predict(X[order[:VALIDATED][out]])[0]), again

    # Every composition's first standard comes before any composition's second.
    which = pd.Series(Standards.of(S).which).sample(frac=1, random_state=0)
    order = which.groupby(which).cumcount().sort_values(kind="stable").index.to_numpy()[:FITTED]
    (whole, found, votes), odd = fit(forms, order), np.zeros(n, dtype=bool)
    bent &= bool(whole.response)
    leading = [forms[i] for i in np.argsort(-votes.reshape(len(forms), -1).sum(axis=1))[:4]]
    odd[order[:VALIDATED]] = odd_standards(refit, S[order[:VALIDATED]], found)
    if odd.any():
        whole, found, _ = fit(forms, order := order[~odd[order]])
    left_out, rows = np.full(S.shape, np.nan), order[:VALIDATED]
    left_out[rows] = found
    domain = Domain.validated(curves_for(X, FINE_TILTS)[curves], X[rows], S[rows])
    return whole._replace(domain=domain).described(samples[known][rows], S[rows]), left_out, odd


def _within_reach(X: np.ndarray, readings: np.ndarray) -> np.ndarray:
    """Drop gross outliers, which would stretch the range that each curve's knots must cover."""
    bulk = np.vstack([X, np.quantile(np.vstack([X, readings]), [0.1, 0.9], axis=0)])
    return readings[(np.abs(readings - bulk.mean(axis=0)) < 2 * np.ptp(bulk, axis=0)).all(axis=1)]


def _weighed(
    X: np.ndarray, S: np.ndarray, others: np.ndarray, scale: Scale, found: np.ndarray, forced: bool
) -> tuple[Response | None, np.ndarray]:
    """Weigh a curve on each channel against the regression, which left-out standards `found`."""
    few = np.unique(np.linspace(0, X.shape[1] - 1, CHANNELS).round().astype(int))
    readings = others[: 8 * READINGS // max(len(few), 8)]
    response, again = fit_response(X[:, few], S, readings[:, few], scale.closed)
    standards, both = Standards.of(S), np.array([scale.feasible(again), scale.feasible(found)])
    ours, theirs = validation_errors(standards, both).sum(axis=1) * [1, standards.optimism] + 1e-12
    vote = 0.5 + np.log2(theirs / ours) if len(standards.folds) else float(len(readings) > len(X))
    if vote < 0.5 and not forced:
        return None, found
    if len(few) < X.shape[1]:
        shares, _, novelty = response.predict(readings[:, few])
        kept = np.flatnonzero(novelty < 1)[:200]
        response = extended(response, np.vstack([X, readings[kept]]), np.vstack([S, shares[kept]]))
    vote = np.clip(vote, forced, 1)
    return response._replace(vote=vote), found + vote * (again - found)
