"""The steps from samples to a checked model, when no composition is known."""

from dataclasses import replace

import numpy as np

from cnae_lib.linearize.splines.surface import leading_axes
from cnae_lib.linearize.splines.units import Units
from cnae_lib.unmixer.checks import diagnose
from cnae_lib.unmixer.diagnostics import Diagnostics
from cnae_lib.unmixer.infer import infer, standard_residuals
from cnae_lib.unmixer.model import Model
from cnae_lib.unmixer.pose import pose
from cnae_lib.unmixer.refit import closer_curves, refit, refit_with
from cnae_lib.unmixer.request import Request
from cnae_lib.unmixer.select import Choice, select
from cnae_lib.unmixer.uncertainty import parameter_variance

STEADY = 0.01  # A brightness with less spread fixes the corners' scale.

Result = tuple[Units, Model, Diagnostics]


def unmix(X: np.ndarray, request: Request, rng: np.random.RandomState) -> Result:
    """Fit the distinct, shuffled rows of `X`."""
    units, problem, K, outliers = pose(X, request)
    found = refit((choice := select(problem, rng)).rivals[0], problem, rng)
    misfit = found.last.structure.strongest
    if curves := closer_curves(found, problem):
        found, choice = refit_with(curves, problem, rng), Choice([], [], choice.held_out)
        # Together, the curves are taken to have absorbed as much smooth misfit as they left.
        misfit = found.last.structure.smooth / len(curves.knots)
    model, known = replace(found.model, variance_inflation=1 + misfit), len(problem.known)
    amounts = infer(model, problem.X[:2000]).plane.mean[: problem.K]
    # Known spectra, or a steady brightness, set the scale of the shares unless the user did.
    if unit_length := bool(request.normalize or (not known and amounts.sum(axis=0).std() > STEADY)):
        weights = np.linalg.norm(model.corners, axis=1)
        model = replace(model, weights=weights, level=float(np.median(np.abs(weights @ amounts))))
    variance = parameter_variance(model, problem.X, known, found.last, found.curved, unit_length)
    model = replace(model, parameter_variance=variance)
    # Sorting by mean value makes the order independent of the seed.
    means = model.mix(np.eye(problem.K))[known:].mean(axis=1)
    model = model.reordered(np.append(np.arange(known), known + means.argsort()))
    if request.variants:
        model = _with_variants(model, problem.X, [units.standard(v) for v in request.variants])
    checked = diagnose(model, choice, found, problem, units, K, outliers)
    # If the other samples do not supply all the components, the remote ones are a rare material.
    if outliers and known < K and checked.supported_components < K:
        return unmix(X, request._replace(drop_outliers=False), rng)
    return units, model, checked


def _with_variants(model: Model, X: np.ndarray, variants: list[np.ndarray]) -> Model:
    """Treat the ways in which the spectra of one component differ as nuisance."""
    parts = [model.curves(spectra) for spectra in variants]
    changes = np.vstack([(F - F.mean(axis=0)) / np.sqrt(len(F) - 1) for F in parts])
    room = min(len(changes) - len(parts), 10, (X.shape[1] - len(model.loadings)) // 2)
    if room < 1:
        return model
    axes = leading_axes(changes, room)
    # A component's variation shows in a sample in proportion to its abundance.
    sizes = np.linalg.norm(changes @ axes.T, axis=0) / np.sqrt(len(model.corners))
    model = replace(
        model, nuisance=np.vstack([model.nuisance, sizes[:, None] * axes]), variance_inflation=1.0
    )
    for _ in range(3):
        residuals = standard_residuals(model, X[:1000], infer(model, X[:1000]))[0]
        ratio = np.mean(residuals**2) / (1 - model.lift.shape[1] / X.shape[1])
        model = replace(model, variance=model.variance * min(ratio, 1) + 1e-11)
    return model
