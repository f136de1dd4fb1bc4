"""Refit the chosen candidate to all the data, and give it its simplex."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from cnae_lib.linearize.splines.curves import Curves
from cnae_lib.linearize.splines.families import knots_for
from cnae_lib.linearize.splines.per_channel import fit_channels
from cnae_lib.linearize.splines.surface import leading_axes, weighted_scores
from cnae_lib.unmixer import starts
from cnae_lib.unmixer.fit import ROUGH, Fit, fit
from cnae_lib.unmixer.infer import infer
from cnae_lib.unmixer.model import Model
from cnae_lib.unmixer.objective import Fixed, Objective
from cnae_lib.unmixer.problem import Problem
from cnae_lib.unmixer.request import VERTICES
from cnae_lib.unmixer.select import CHOICE_VALUES, Candidate, holds, is_white
from cnae_lib.unmixer.sides import ends_sharply, side_moments
from cnae_lib.unmixer.uncertainty import curves_settled

CURVE_VALUES = 120_000  # Curves are fitted to about so many values, for speed.
# An archetype is an average of 1% of the samples. With fewer it is one sample, noise included.
ARCHETYPE_SAMPLES = 200
# Distances from the surface, over a band's spread. Under the first, only the splines' error shows.
EXACT, LOUD = 3e-4, 0.025
TIE = 1.1  # Under the right law, the two mean squared distances differ by less than this factor.


class Refitted(NamedTuple):
    model: Model
    vertices: str
    last: Fit
    curved: Fit
    """The last fit in which the curves were free."""


def refit(chosen: Candidate, problem: Problem, rng: np.random.RandomState) -> Refitted:
    """The likelihood places the corners only if the model holds. Otherwise it fits the plane."""
    model, fits, family = chosen.fit.model, [], chosen.curve.family
    sides = holds(chosen.fit) and problem.vertices != "archetypes"
    steps = [(problem, Fixed(curves=True))]
    if family != "linear":
        values = CURVE_VALUES if holds(chosen.fit) else CHOICE_VALUES
        part = problem.within(values, len(problem.X), all_bands=family == "per_channel")
        steps = [(part, Fixed(degree=chosen.curve.degree)), *steps[: part.X.size < problem.X.size]]
    if not sides or (family != "linear" and chosen.fit.objective.fixed.curves):
        model = replace(model, alpha=None)
    for part, fixed in steps:
        if len(model.variance) != part.X.shape[1]:
            model = starts.widened(model, family, part, problem)
            model = model if fixed.curves else replace(model, alpha=None)
        if model.alpha is None:
            plane = fit(model, part.with_known(part.X), fixed, ROUGH)
            fits.append(plane)
            sides = sides and holds(plane)  # More bands can show misfit that few did not.
            model = starts.simplex(plane, part, "min_volume", rng) if sides else plane.model
            fixed = fixed._replace(curves=sides and curves_settled(plane))
        if sides:
            fits.append(_under_dirichlet(model, part, fixed._replace(endmembers=part.known)))
            model = fits[-1].model
    curved = next((f for f in reversed(fits) if not f.objective.fixed.curves), fits[-1])
    if sides:
        return Refitted(model, "min_volume", fits[-1], curved)
    # The residuals are misfit and not noise, so a band that fits closely deserves no more weight.
    even = replace(model, variance=fits[-1].structure.pooled)
    last = fit(even, problem.with_known(problem.X), Fixed(curves=True, noise=True), ROUGH)
    both = len(problem.X) >= ARCHETYPE_SAMPLES and len(problem.known) < problem.K
    methods = VERTICES[: 1 + both] if problem.vertices == "auto" else (problem.vertices,)
    options = [(*_scored(starts.simplex(last, problem, m, rng), problem.X), m) for m in methods]
    _, model, method = max(options, key=lambda option: option[0])
    return Refitted(model, method, last, curved)


def _under_dirichlet(model: Model, part: Problem, fixed: Fixed, sharp: bool = False) -> Fit:
    """The demo instance crowds at the centre but has sharp sides, so needs the second fit."""
    model = replace(model, side_width=starts.SIDE_WIDTH / len(part.X))
    found = fit(model, part.X, fixed)
    alpha = np.asarray(found.model.alpha)
    if sharp or ends_sharply(found.inferred.plane.mean[: part.K], alpha):
        found = fit(replace(model, alpha=np.minimum(alpha, 1)), part.X, fixed._replace(alpha=True))
    # Blurred sides settle about two widths too far out. Pure samples show where the corners are.
    amounts, corners, known = found.inferred.plane.mean[: part.K], found.model.corners, part.known
    purest = amounts.T[amounts.argmax(axis=1)]
    if np.abs(purest - np.eye(part.K)).max() < 3 * part.K * model.side_width:
        corners = np.vstack([corners[: len(known)], purest[len(known) :] @ corners])
    return found._replace(model=replace(found.model, corners=corners))


def _scored(model: Model, X: np.ndarray) -> tuple[float, Model]:
    """Return the samples' mean log density in a simplex's plane, and the model with its alpha.

    The law is a Dirichlet one whose sides are blurred, as they are by materials that vary.
    """
    # The brightness's law was not fitted, so it is made vague.
    model, K = replace(model, brightness=3.0 * bool(model.brightness)), len(model.corners)
    lengths = np.linalg.norm(model.corners, axis=1) if model.brightness else np.ones(K)
    A, corners = infer(model, X[:1000]).plane.mean[:K].T * lengths, model.corners / lengths[:, None]
    totals = A.sum(axis=1).clip(1e-9)
    # The density of f(x) is that of the shares, over the volume that the corners span.
    edges = corners if model.brightness else corners[1:] - corners[0]
    log_volume = np.log(np.linalg.svd(edges, compute_uv=False) + 1e-300).sum()
    log_volume += K * np.log(totals).mean()
    scores = {}
    for alpha, width in product((0.2, 0.4, 1), (0.003, 0.01, 0.02, 0.04, 0.08)):
        sides = side_moments(A / totals[:, None] / width, alpha)[0] + (alpha - 1) * np.log(width)
        logs = sides.sum(axis=1) + gammaln(K * alpha) - K * gammaln(alpha)
        scores[np.logaddexp(logs, gammaln(K) - 6).mean() - log_volume] = alpha
    return max(scores), replace(model, alpha=np.full(K, scores[max(scores)]))


def closer_curves(found: Refitted, problem: Problem) -> Curves | None:
    """Return the solver's curves, if the samples lie clearly closer to their surface.

    On few bands, a curve can gain more likelihood by making the samples follow the assumed law than
    it loses by lifting them off the plane. The solver assumes no law, but loud noise biases it.
    """
    model, (n, M), rank = found.model, problem.X.shape, problem.K - 1
    simpler = len(model.curves.knots) == 1
    if "per_channel" not in problem.families or M > starts.FEW_BANDS or all(problem.brightness):
        return None
    whole = np.all(infer(model, problem.X).kept, axis=1)
    if (simpler and is_white(found.last)) or whole.sum() < n / 4:
        return None
    curves = fit_channels(problem.with_known(problem.filled), rank, knots_for(n))
    solved = _squared_distance(curves, problem.X, whole, rank)
    fitted = _squared_distance(model.curves, problem.X, whole, model.lift.shape[1])
    margin = (2 if simpler else TIE) * (2 if solved > LOUD**2 else 1)
    return curves if fitted > margin * (solved + EXACT**2) else None


def refit_with(curves: Curves, problem: Problem, rng: np.random.RandomState) -> Refitted:
    """Hold the solver's curves, with equal relative noise, no clipping and sharp sides."""
    # Past an end that is nearly flat, the inverse curve would magnify any error without bound.
    slopes = curves.slopes.copy()
    slopes[:, [0, -1]] = slopes[:, [0, -1]].clip(np.median(slopes, axis=1, keepdims=True) / 10)
    curves = replace(curves, slopes=slopes)
    model = starts.plane(curves, problem.with_known(problem.filled), problem.K, False)
    fixed = Fixed(curves=True, noise=True)
    even = np.full_like(model.variance, model.variance.mean())
    model = Model.plain(curves, model.corners, even)
    last = fit(model, problem.with_known(problem.X), fixed, ROUGH)
    method = "min_volume" if problem.vertices == "auto" else problem.vertices
    model = starts.simplex(last, problem, method, rng)
    if method == "min_volume":
        last = _under_dirichlet(model, problem, fixed._replace(endmembers=problem.known), True)
        model = last.model
    # The curves are as uncertain as the plane alone leaves them.
    free = Objective(replace(model, alpha=None), last.objective.view, Fixed(noise=True))
    curved = last._replace(model=free.model, objective=free, end=free(free.start))
    return Refitted(model, method, last, curved)


def _squared_distance(curves: Curves, X: np.ndarray, rows: np.ndarray, rank: int) -> float:
    """Return its mean in each direction off the surface, to first order, in standardised bands."""
    F, spread = curves(X[rows]), curves(X).std(axis=0)
    weights = (spread / X.std(axis=0) / curves.slope(X[rows])) ** 2
    axes = leading_axes(F := (F - F.mean(axis=0)) / spread, rank)
    squares = weights * (F - weighted_scores(F, axes, weights) @ axes) ** 2
    return float(squares.sum(axis=1).mean() / (X.shape[1] - rank))
