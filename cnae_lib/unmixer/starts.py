"""Where fits begin: curves from splines, a plane from principal axes, and corners on that plane."""

from dataclasses import replace

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from cnae_lib.demix.archetypes import archetypes
from cnae_lib.demix.mves import MVES
from cnae_lib.linearize.splines.curves import Curves, place_knots, slope_sites
from cnae_lib.linearize.splines.per_channel import fit_channels
from cnae_lib.linearize.splines.surface import leading_axes, weighted_scores
from cnae_lib.unmixer.fit import Fit
from cnae_lib.unmixer.infer import infer, precision_of
from cnae_lib.unmixer.model import Model
from cnae_lib.unmixer.problem import Problem

LOW_ORDER_KNOTS, SHARED_KNOTS = 8, 24
FEW_BANDS = 16
EXTRA_DIMENSIONS = 4  # Archetypes see so many directions off the plane, for materials that vary.
SIDE_WIDTH = 0.05  # Times 1 / samples, it is far less than their spacing.


def straight_curves(X: np.ndarray, count: int, brightness: bool) -> Curves:
    """Return the identity, on knots that span the data and, if the brightness varies, zero."""
    ends = [X.min(), X.max()] + [0] * brightness
    knots = place_knots(np.append(X.ravel()[:: 1 + X.size // 20_000], ends), count)
    return Curves(knots[None], np.ones((1, count + 1)), knots[:1])


def _extended_to_zero(curves: Curves, X: np.ndarray, rank: int) -> Curves:
    """Add two pieces that lead down to zero. No sample lies on them, so they only set offsets.

    Each curve goes on as a power of x, as nearly as lets the samples' plane pass through zero.
    """
    low, step = curves.knots[:, 0], np.diff(curves.knots[:, :2])[:, 0]
    gap = np.maximum(low, 0.01 * step)
    step = np.minimum(step, gap / 4)
    points = np.maximum(np.quantile(X, [0.02, 0.3], axis=0), gap * np.c_[[1, 1.1]])
    (x, _), (level, _), slopes = points, curves(points) - curves.starts, curves.slope(points)
    power = 1 + np.diff(np.log(slopes), axis=0)[0] / np.diff(np.log(points), axis=0)[0]
    rise = x * slopes[0] / power.clip(0.25, 4) - level
    F = curves(X) - curves.starts
    axes, centre = leading_axes(F - F.mean(axis=0), rank), F.mean(axis=0) + rise
    rise -= centre - centre @ axes.T @ axes

    knots = np.column_stack([low - gap, low - step, curves.knots])
    first, second = curves.slopes[:, :2].T
    joint = np.maximum(first + (first - second) * step / np.diff(knots)[:, 2], first / 10)

    def with_outer(slope: np.ndarray) -> Curves:
        return Curves(knots, np.column_stack([slope, slope, joint, curves.slopes[:, 1:]]), 0 * low)

    none, one = (with_outer(np.full(len(low), s))(low[None])[0] for s in (0.0, 1.0))
    return with_outer(np.maximum((rise - none) / (one - none), first / 100))


def first_curves(part: Problem, whole: Problem, family: str, brightness: bool) -> Curves:
    if family == "per_channel":
        n, M = (X := part.with_known(part.filled)).shape
        count = int(np.clip(n // 20, 3, 40 if M <= FEW_BANDS else 10))
        solved = fit_channels(X, rank := part.K - 1 + brightness, count)
        # Give each curve a typical slope of one.
        solved = solved.rescaled(solved.starts, np.median(solved.slope(X), axis=0))
        return _extended_to_zero(solved, X, rank) if brightness else solved
    if family == "shared":
        return straight_curves(whole.with_known(whole.filled), LOW_ORDER_KNOTS, brightness)
    return Curves.identity()


def plane(curves: Curves, X: np.ndarray, K: int, brightness: bool) -> Model:
    """Return a model with the Gaussian law, from the principal axes of the linearized samples."""
    if brightness:
        zero = curves(np.zeros_like(X[:1]))[0, : len(curves.knots)]
        curves = curves.rescaled(zero, np.ones(len(zero)))
    F, (n, M) = curves(X), X.shape
    R = F - (mean := F.mean(axis=0))
    change = R @ mean / (mean @ mean) if brightness else np.zeros(n)
    R -= np.outer(change, mean)
    axes = leading_axes(R, K - 1)
    scores = R @ axes.T
    edges = np.maximum(scores.std(axis=0), 1e-6)[:, None] * axes
    corners = mean + np.sqrt(K * (K + 1)) * null_space(np.ones((1, K))) @ edges
    left = np.mean((R - scores @ axes) ** 2, axis=0) * M / max(M - K + 1, 1)
    model = Model.plain(curves, corners, left + 0.3 * np.median(left) + 1e-10)
    return replace(model, brightness=max(change.std(), 0.01) * brightness)


def widened(model: Model, family: str, part: Problem, whole: Problem) -> Model:
    """Start a model on more bands, by regressing each on the factors found in those that it has."""
    narrow = whole.part(slice(len(part.X)), len(model.variance))
    factors = infer(model, narrow.with_known(narrow.X)).plane.mean
    model = replace(model, limits=part.limits)
    X, K, (low, high) = part.with_known(part.filled), part.K, part.limits
    if family == "per_channel":
        curves = first_curves(part, whole, family, bool(model.brightness))
        model = replace(model, curves=plane(curves, X, K, bool(model.brightness)).curves)
    F = model.curves(X)
    weights = np.where((low < X) & (high > X), 1, 1e-6)
    if model.noise_in_data:
        weights /= model.curves.slope(X) ** 2
    loadings = weighted_scores(F.T, factors, weights.T).T
    left = np.mean(weights * (F - factors.T @ loadings) ** 2, axis=0)
    variance = left + 0.3 * np.median(left) + 1e-10
    return replace(model, corners=loadings[:K], nuisance=loadings[K:], variance=variance)


def refined(model: Model, whole: Problem) -> Model:
    """Put a shared curve on more knots."""
    X = whole.with_known(whole.filled)
    knots = straight_curves(X, SHARED_KNOTS, bool(model.brightness)).knots
    slopes = model.curves.slope(slope_sites(knots[0])[:, None]).T
    return replace(model, curves=Curves(knots, slopes, model.curves(knots[:, :1])[0]))


def with_noise(model: Model, X: np.ndarray, in_data: bool) -> Model:
    """Put the noise of a model after its curves, or before them."""
    gain = np.mean(1 / model.curves.slope(X[:200]), axis=0)
    factor = gain ** (2 * (in_data - model.noise_in_data))
    return replace(model, noise_in_data=in_data, variance=model.variance * factor)


def simplex(plane: Fit, problem: Problem, method: str, rng: np.random.RandomState) -> Model:
    """Give a model with the Gaussian law its corners, and the Dirichlet law."""
    model, X, K = plane.model, plane.objective.view.X, problem.K
    found = model.curves(problem.known)
    if len(found) < K:
        found = _corners(plane, found, method, rng)
    return replace(model, corners=found, alpha=np.ones(K), side_width=SIDE_WIDTH / len(X))


def _corners(plane: Fit, held: np.ndarray, method: str, rng: np.random.RandomState) -> np.ndarray:
    """Return (K, M) corners by "min_volume" or "archetypes", after the `held` ones."""
    model, X, inferred = plane.model, plane.objective.view.X, plane.inferred
    K, factors = len(model.corners), inferred.plane.mean.T
    scale = np.exp(np.log(precision_of(model, model.curves.slope(X[:200]))).mean(axis=0) / 2)
    on_plane = factors[:, :K] @ model.corners
    origin = 0 * on_plane[0] if model.brightness else on_plane.mean(axis=0)
    axes = leading_axes((model.corners - origin) * scale, K - (not model.brightness))
    points = (np.vstack([on_plane, held]) - origin) * scale @ axes.T
    depth, usable = np.ones(len(points)), np.ones(len(points), dtype=bool)
    if model.brightness:
        # Project each sample through zero onto the plane normal to their mean direction.
        lengths = np.linalg.norm(points, axis=1) + 1e-300
        facing = np.mean(points / lengths[:, None], axis=0)
        facing /= np.linalg.norm(facing)
        depth, across = points @ facing, null_space(facing[None])
        usable = depth > np.maximum(0.2 * lengths, 1e-3 * np.median(lengths))
        depth = np.maximum(depth, 1e-3 * np.median(lengths))
        points = points @ across / depth[:, None]
        origin = facing @ axes / scale
        axes = across.T @ axes
    given, n = points[len(X) :], len(X)
    if method == "archetypes":
        off_plane = (model.curves(X) - factors @ model.loadings) * inferred.kept * scale
        rest_axes = leading_axes(off_plane / depth[:n, None], EXTRA_DIMENSIONS)
        rest = np.pad(off_plane @ rest_axes.T / depth[:n, None], [(0, len(held)), (0, 0)])
        trust = depth[usable] / depth[usable].mean()
        found = archetypes(np.hstack([points, rest])[usable], K, trust, rng)
        axes = np.vstack([axes, rest_axes])
    else:
        # The smallest simplex encloses every point, so leave out those that are dim or fit badly.
        spread = (inferred.misfit + X.shape[1]) / depth[:n] ** 2
        usable[:n] &= spread < 8 * np.median(spread)
        usable[n:] = True
        # Loud noise can shrink a direction of the plane to nothing, where MVES needs a volume.
        points += 1e-9 * np.ptp(points) * np.random.default_rng(0).standard_normal(points.shape)
        enclosing = MVES(K, n_init=4 if K < 8 else 1, random_state=rng)
        found = enclosing.fit(np.pad(points[usable], [(0, 0), (0, 1)])).endmembers_[:, :-1]
    taken = linear_sum_assignment(cdist(given, found[:, : K - 1]))[1]
    free = origin + np.delete(found, taken, axis=0) @ axes / scale
    if model.brightness:
        # Scale each so that the samples' brightness is about one, whatever their composition.
        amounts = on_plane * scale @ np.linalg.pinv((origin + found @ axes / scale) * scale)
        sizes = np.linalg.lstsq(amounts, np.ones(n))[0].clip(0.05 / np.median(depth))
        free /= np.delete(sizes, taken)[:, None]
    elif method == "archetypes":
        # An average stays within the samples' range. Its projection need not, and the flat end of
        # a curve would magnify the excess.
        free = free.clip(*model.curves(np.array([X.min(axis=0), X.max(axis=0)])))
    return np.vstack([held, free])
