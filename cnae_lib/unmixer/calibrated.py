"""Calibrate an Unmixer: by the regression, or by weighing a blind fit where that does better."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

from cnae_lib.calibration import fitted
from cnae_lib.calibration.concerns import about_samples, about_standards, measured_error
from cnae_lib.calibration.forms import Curve
from cnae_lib.calibration.regression import signal_shares
from cnae_lib.calibration.standards import (
    TRACE,
    Standards,
    called,
    label_of,
    shares_of,
    spans,
    worth_measuring,
)
from cnae_lib.calibration.uncertainty import Errors
from cnae_lib.linearize.splines.curves import Curves, place_knots, slope_sites
from cnae_lib.linearize.splines.units import Units
from cnae_lib.unmixer import weights
from cnae_lib.unmixer.blind import Result, unmix
from cnae_lib.unmixer.infer import assess
from cnae_lib.unmixer.model import Model
from cnae_lib.unmixer.problem import sample_of
from cnae_lib.unmixer.request import Request

MOST_OTHERS = 2000


def calibrate(
    X: np.ndarray, given: pd.DataFrame, request: Request, most: int, rng: np.random.RandomState
) -> tuple[Result, fitted.Calibration]:
    shares, K, names = shares_of(given.to_numpy(), given.index), given.shape[1], called(given)
    if request.K not in (0, K):
        raise ValueError(f"n_components is {request.K}, but fractions has {K} columns.")
    rows = np.flatnonzero(is_known := ~np.isnan(shares[:, 0]))
    others = np.sort(rng.permutation(np.flatnonzero(~is_known))[:MOST_OTHERS])
    # Known endmembers are pure standards, and pure standards are known endmembers.
    values = np.vstack([X[rows], request.known])
    S = np.vstack([shares[rows], np.eye(K)[request.columns]])
    pure = dict(zip(request.columns, request.known, strict=True))
    for k in np.flatnonzero(S.max(axis=0) > 1 - TRACE).tolist():
        pure.setdefault(k, values[S[:, k] > 1 - TRACE].mean(axis=0))
    known = np.array(list(pure.values())).reshape(-1, X.shape[1])
    units, model, found = unmix(sample_of(X, most, rng), request._replace(K=K, known=known), rng)
    if len(model.corners) < K:
        raise ValueError(f"The samples vary too little to separate the {K} columns of fractions.")

    regression, odd, standards = None, np.zeros(len(S), dtype=bool), Standards.of(S)
    if spans(S) and (standards.mixed & standards.folds).any():
        regression, predicted, odd = fitted.calibrate(values, S, request.curve, request.normalize)
    sound, left_out = S[~odd], np.full(S.shape, np.nan)
    A = assess(model, Z := units.standard(values[~odd])).abundances
    order, alike = weights.identify(A, sound, {k: place for place, k in enumerate(pure)})
    model, left_out[~odd] = model.reordered(order), weights.left_out(A[:, order], sound)
    model = replace(model, weights=model.weights * weights.weigh(A[:, order], sound)[0])
    error, count = measured_error(S, left_out)
    errors = Errors.of(np.full(K, (error or found.error_bar) ** 2), count, sound, fitted=False)
    calibration = fitted.Calibration(sound, np.zeros(0, dtype=int), errors)
    if regression:
        calibration = regression._replace(errors=errors, ensemble=None)
        # Leaving a mixture out tests only the weights, so the blind fit's own doubts count too.
        doubted = alike or found.raised.keys() & {"structure", "unidentified_curve"}
        better = (measured_error(S, predicted)[0] or 1) < max(error or 0, found.error_bar)
        if request.curve != "per_channel" and (doubted or better):
            calibration, left_out, alike = regression, predicted, []
            model = _forward_model(regression, units, Z, sound, request)
            curve, lit = "linear" if model.curves.straight else "shared", bool(model.brightness)
            found = replace(found, vertices="standards", curve=curve, normalized=lit)

    everyone, error = np.vstack([values, X[others]]), measured_error(S, left_out)[0]
    estimates, bars, _, novelty = assess_calibrated(calibration, model, units, everyone)
    labels = [label_of(given.index, row) for row in rows] + ["an endmember"] * len(request.known)
    raised = about_standards(S, left_out, odd, labels, names)
    familiar = np.flatnonzero(novelty[len(S) :] <= 1)
    for fields in (raised[code] for code in raised.keys() & {"few_standards", "rough_error"}):
        picks = worth_measuring(S, estimates[len(S) :][familiar], fields["names"].count(";") + 1)
        at_hand = ", ".join(label_of(given.index, row) for row in others[familiar[picks]])
        fields["names"] += f"; or find the compositions of your samples {at_hand}" * bool(picks)
    if alike:
        raised["exchangeable"] = {"names": ", ".join(names[k] for k in alike)}
    raised |= {c.code: c.fields for c in about_samples(novelty[len(S) :], given.index[others])}
    found = replace(
        found,
        shares_of="standards",
        calibration_error=error,
        error_bar=float(np.sqrt(np.mean(bars**2))),
        purity=np.sort(estimates, axis=0)[-3:].mean(axis=0).tolist(),
        standards=[
            {"sample": labels[i], "known": S[i].tolist(), "fitted": estimates[i].tolist()}
            | {"left_out": None if np.isnan(left_out[i, 0]) else left_out[i].tolist()}
            for i in range(len(rows))
        ],
        # A measured error already includes the blind fit's faults.
        raised=raised | (found.raised if error is None else {}),
    )
    return (units, replace(model, level=0.0), found), calibration


def assess_calibrated(
    calibration: fitted.Calibration, model: Model, units: Units, X: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return the abundances, the error bars, the residuals in standard units, and the novelty."""
    blind = assess(model, units.standard(X))
    S, bars, novelty = calibration.assess(X, blind.abundances, blind.error_bars**2)
    return S, bars, blind.residuals, novelty if calibration.domain else blind.novelty


def _forward_model(
    regression: fitted.Calibration, units: Units, Z: np.ndarray, S: np.ndarray, request: Request
) -> Model:
    """Fit endmembers to the standards, for showing them and for rebuilding samples."""
    assert regression.domain
    assert regression.ensemble
    h, shift, scale = Curve(*regression.domain.curve), *(u[units.varying][0] for u in units[1:])
    sites = slope_sites(knots := place_knots(Z, 24))[None] * scale + shift
    slopes = (h(sites + 1e-6 * scale) - h(sites)) / 1e-6 if h.kind else np.full_like(sites, scale)
    curves = Curves(knots[None], slopes.clip(1e-100), h(sites[:, 0]))
    curves = curves.rescaled(np.zeros(1), slopes.mean(axis=1))
    F, lit = curves(Z), bool(regression.ensemble.votes @ regression.ensemble.brightness > 0.5)
    F = F / np.abs(F @ np.linalg.pinv(F.mean(axis=0)[None])).clip(1e-3) if lit else F

    def residuals(logs: np.ndarray) -> np.ndarray:
        A = signal_shares(S, np.exp(logs))
        return np.append(np.std(F - A @ np.linalg.lstsq(A, F)[0], axis=1), weights.PRIOR * logs)

    w = np.exp(least_squares(residuals, np.zeros(S.shape[1])).x)
    corners = np.linalg.lstsq(A := signal_shares(S, w), F)[0]
    variance = np.full(Z.shape[1], np.var(F - A @ corners) + 1e-10)
    corners[request.columns] = curves(units.standard(request.known))
    model = Model.plain(curves, corners, variance)
    return replace(model, weights=w, alpha=np.ones(len(w)), brightness=3.0 * lit)
