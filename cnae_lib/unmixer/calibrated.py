"""Calibrate an Unmixer: by a Calibrator or, with too few standards, by weighing a blind fit."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from cnae_lib._validation import constant_channels
from cnae_lib.calibration.concerns import about_samples, about_standards
from cnae_lib.calibration.estimator import Calibrator
from cnae_lib.calibration.fitted import Calibration
from cnae_lib.calibration.standards import (
    TRACE,
    Standards,
    called,
    label_of,
    records,
    shares_of,
    whole_of,
    worth_measuring,
)
from cnae_lib.calibration.uncertainty import Errors
from cnae_lib.linearize.splines.units import Units
from cnae_lib.unmixer import weights
from cnae_lib.unmixer.blind import unmix
from cnae_lib.unmixer.diagnostics import Diagnostics
from cnae_lib.unmixer.infer import assess
from cnae_lib.unmixer.model import Model
from cnae_lib.unmixer.problem import sample_of
from cnae_lib.unmixer.request import Request
from cnae_lib.unmixer.wording import refusal

MOST_OTHERS = 2000
Calibrated = tuple[Units, Model, Diagnostics, Calibration]


def calibrate(
    X: np.ndarray, given: pd.DataFrame, request: Request, most: int, rng: np.random.RandomState
) -> Calibrated:
    if not (whole := whole_of(given)) and len(request.known):
        raise ValueError("Endmembers have no known amounts. Give them as standards instead.")
    # Known endmembers are pure standards.
    pure = pd.DataFrame(whole * np.eye(given.shape[1]), columns=given.columns).iloc[request.columns]
    table = pd.concat([given, pure.rename(lambda _: "an endmember")])
    values, known = np.vstack([X, request.known]), table.notna().any(axis=1).to_numpy()
    blind_only = request.curve == "per_channel" and request.normalize
    if whole and (blind_only or not _can_validate(shares_of(table[known]))):
        parts = _weighed(sample_of(X, most, rng), values[known], table[known], request, rng)
    else:
        normalize = "auto" if request.normalize is None else request.normalize
        with warnings.catch_warnings(action="ignore"):
            parts = adopted(Calibrator(curve=request.curve, normalize=normalize).fit(values, table))
    units, model, found, calibration = parts
    others = np.sort(rng.permutation(np.flatnonzero(~known))[:MOST_OTHERS])
    n, raised = int(known.sum()), found.raised
    everyone = values[np.append(np.flatnonzero(known), others)]
    estimates, bars, _, novelty = assess_calibrated(calibration, model, units, everyone)
    familiar = np.flatnonzero(novelty[n:] <= 1)
    for fields in (raised[code] for code in raised.keys() & {"few_standards", "rough_error"}):
        offered = calibration.units.shares(estimates[n:][familiar])
        picks = worth_measuring(calibration.compositions, offered, fields["names"].count(";") + 1)
        at_hand = ", ".join(label_of(given.index, row) for row in others[familiar[picks]])
        fields["names"] += f"; or find the compositions of your samples {at_hand}" * bool(picks)
    found = replace(
        found,
        error_bar=float(np.sqrt(np.mean(bars**2))),
        purity=np.sort(estimates, axis=0)[-3:].mean(axis=0).tolist(),
        standards=found.standards[: n - len(pure)],
        raised=raised | {c.code: c.fields for c in about_samples(novelty[n:], given.index[others])},
    )
    return units, model, found, calibration


def _can_validate(S: np.ndarray) -> bool:
    if len(S) < S.shape[1] or not (varying := ~constant_channels(S.round(12))).any():
        return False
    return ((standards := Standards.of(S[:, varying])).mixed & standards.folds).sum() > 1


def adopted(calibrator: Calibrator, X: np.ndarray | None = None) -> Calibrated:
    """A Calibrator of format 1 holds no endmembers, so they are fitted to the samples X."""
    calibration, fill, standards = calibrator._fitted, calibrator._constants, calibrator._standards
    if X is not None and not calibration.response:
        calibration, fill = calibration.described(X, calibration.assess(X)[0]), X[0]
    response = calibration.response
    assert response
    varying, K = np.isin(np.arange(len(fill)), calibration.channels), len(calibration.units.offset)
    model = replace(
        Model.plain(response.curves, response.corners, response.noise**2),
        weights=response.weights,
        alpha=np.ones(len(response.weights)),
        brightness=3.0 * bool(response.brightness),
        level=0.0,
    )
    curve = "per_channel" if response.vote else "linear" if model.curves.straight else "shared"
    found = Diagnostics(
        n_components=K,
        supported_components=K,
        curve=curve,
        vertices="standards",
        normalized=bool(response.brightness),
        shares_of="standards" if calibration.units.fractions else "amounts",
        calibration_error=calibrator.calibration_error_,
        component_errors=calibrator.component_errors_,
        standards=standards,
        raised={concern.code: concern.fields for concern in calibrator.concerns_},
        **dict.fromkeys(("conditioning", "disagreement", "error_bar", "outside", "outliers"), 0),
        held_out_errors={},
        purity=[],
    )
    return Units(varying, np.where(varying, 0, fill), np.ones(len(fill))), model, found, calibration


def _weighed(
    X: np.ndarray,
    values: np.ndarray,
    table: pd.DataFrame,
    request: Request,
    rng: np.random.RandomState,
) -> Calibrated:
    """Fit X blind, with the pure standards as its endmembers. The mixtures give the weights."""
    S, K, names = shares_of(table), table.shape[1], called(table)
    if K == 2 and request.curve == "per_channel":
        raise refusal("two_sources")
    pure = dict(zip(request.columns, request.known, strict=True))
    for k in np.flatnonzero(S.max(axis=0) > 1 - TRACE).tolist():
        pure.setdefault(k, values[S[:, k] > 1 - TRACE].mean(axis=0))
    known = np.array(list(pure.values())).reshape(-1, X.shape[1])
    units, model, found = unmix(X, request._replace(K=K, known=known), rng)
    if len(model.corners) < K:
        raise ValueError(f"The samples vary too little to separate the {K} columns of fractions.")
    A = assess(model, units.standard(values)).abundances
    order, alike = weights.identify(A, S, {k: place for place, k in enumerate(pure)})
    model = model.reordered(order)
    model = replace(model, weights=model.weights * weights.weigh(A[:, order], S)[0], level=0.0)
    errors = Errors.of(np.full(K, found.error_bar**2), Standards.of(S).mixed.sum(), S, fitted=False)
    calibration = Calibration(S, np.zeros(0, dtype=int), errors)
    raised = about_standards(S, S * np.nan, [], calibration.units, names)
    raised |= {"exchangeable": {"names": ", ".join(names[k] for k in alike)}} if alike else {}
    fitted = assess_calibrated(calibration, model, units, values)[0]
    standards = records(table.index, S, fitted, S * np.nan)
    found = replace(found, shares_of="standards", standards=standards, raised=raised | found.raised)
    return units, model, found, calibration


def assess_calibrated(
    calibration: Calibration, model: Model, units: Units, X: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return the abundances, the error bars, the residuals in standard units, and the novelty."""
    if response := calibration.response:
        S, bars, novelty = calibration.assess(X)
        return S, bars, response.residuals(units.standard(X), calibration.units.shares(S)), novelty
    A, errors, residuals, novelty = assess(model, units.standard(X))
    S, bars, novelty = calibration.assess(X, A, errors**2, novelty * (not calibration.domain))
    return S, bars, residuals, novelty
