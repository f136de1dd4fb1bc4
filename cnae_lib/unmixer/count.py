"""How many components the data support."""

import numpy as np
from sklearn.preprocessing import normalize as unit_rows

from cnae_lib.linearize.splines.curves import Curves
from cnae_lib.linearize.splines.families import LEAST_SAMPLES, knots_for
from cnae_lib.linearize.splines.per_channel import fit_channels
from cnae_lib.linearize.splines.shared import thin_channels
from cnae_lib.linearize.splines.surface import in_data_units, leading_axes, surface_errors
from cnae_lib.unmixer import starts
from cnae_lib.unmixer.fit import QUICK, fit
from cnae_lib.unmixer.objective import Fixed

MAX_COMPONENTS = 30


def count_components(X: np.ndarray, curve: str, brightness: bool | None) -> int:
    """Estimate K. If `brightness` is None, a component that is only darkness is left out."""
    X = thin_channels(X[:1000], 64)
    K = _count(X, curve, bool(brightness))
    if brightness is None and 2 < K < X.shape[1] - 2:
        residuals = X - X @ (axes := leading_axes(X, K - 1)).T @ axes
        centred = X - X.mean(axis=0)
        others = centred - centred @ (axes := leading_axes(centred, K - 1)).T @ axes
        as_close = np.mean(residuals**2) < 1.1 * np.mean(others**2) + 1e-10
        if as_close and _whiteness(residuals, K - 1) > 0.5:
            return K - 1
    return K


def _whiteness(residuals: np.ndarray, rank: int) -> float:
    """Return about 1 if the (n, M) distances from a plane are independent Gaussian noise.

    The sum of squares of such noise hardly varies from sample to sample. Variable materials and
    outliers make it vary, which gives a value near zero.
    """
    squared_norms = np.sum(residuals**2 / (np.mean(residuals**2, axis=0) + 1e-30), axis=1)
    dof = max(residuals.shape[1] - rank, 1)
    return float(min(1, 2 * squared_norms.mean() ** 2 / (squared_norms.var() + 1e-30) / dof))


def _count(X: np.ndarray, curve: str, brightness: bool) -> int:
    """Bends look like extra components, so see how few will do once there are curves."""
    (n, M), straight = X.shape, supported_components(X, brightness)
    most = min(M - brightness, n // 2 - 1)
    if curve == "linear" or most < 2:
        return straight

    def error(curves: Curves, K: int) -> float:
        rank = K - 1 + brightness
        return surface_errors(curves, X, X, rank, brightness).mean() / max(M - rank, 1)

    def shared_curve(K: int) -> Curves:
        first = starts.straight_curves(X, starts.SHARED_KNOTS, brightness)
        start = starts.with_noise(starts.plane(first, X, K, brightness), X, in_data=True)
        return fit(start, X, Fixed(), QUICK._replace(rounds=4)).model.curves

    def options(K: int) -> list[Curves]:
        found = [shared_curve(K)] if curve != "per_channel" else []
        if K > 2 and curve != "shared" and n >= LEAST_SAMPLES["per_channel"]:
            found.append(fit_channels(X, K - 1 + brightness, knots_for(n)))
        return found

    enough = 1.5 * error(Curves.identity(), straight)
    for K in range(2, min(straight, most + 1)):
        if any(error(curves, K) < enough for curves in options(K)):
            return K
    # With few channels, bends can also hide a component.
    K = min(straight + 1, most)
    best = min(options(K), key=lambda curves: error(curves, K), default=Curves.identity())
    if error(best, K) > error(Curves.identity(), K) / 1.5:
        return straight
    F = in_data_units(best, X)(X)
    # With no channel to spare, one that its scale makes faint would be a component lost.
    return supported_components(F / F.std(axis=0) if K == M else F, brightness)


def most_countable(shape: tuple[int, ...], brightness: bool) -> int:
    """Counting needs a direction to spare, in which to see what the components leave."""
    return min(shape[1], MAX_COMPONENTS, max(shape[0] // 2, 2)) - brightness


def supported_components(F: np.ndarray, brightness: bool) -> int:
    """Count the components of the linear mixture `F`.

    The count is the least that leaves only white noise, where there are enough channels to tell.
    Otherwise, each added component cuts the error by some factor, and the count is the last whose
    factor is at least the square root of the greatest, or is over 3 while 0.1% of the error is
    left.
    """
    F = thin_channels(F[:2000], 256)
    F = unit_rows(F) if brightness else F - F.mean(axis=0)
    (n, M), power = F.shape, np.linalg.svd(F, compute_uv=False) ** 2
    ranks = np.arange(most_countable(F.shape, brightness) + brightness)
    # The noise variance that each rank implies. Below a floor, it is only the curves' error.
    left = np.cumsum(power[::-1])[::-1][ranks] / ((M - ranks) * np.maximum(n - ranks, 1))
    left = np.maximum(left, 1e-8 * left[0])
    # Marchenko and Pastur's law gives the strongest direction that such noise can have.
    white = power[ranks] < 1.5 * left * (np.sqrt(n) + np.sqrt(M)) ** 2
    white &= (ranks > 0) & (ranks <= min(n, M) - 16)
    # Brightness alone always cuts the error most, and says nothing of the count.
    cuts = -np.diff(np.log(left))[int(brightness) :]
    if not len(cuts):
        return 2
    before = ranks[int(brightness) : -1]
    large = (cuts > np.log(3)) & (left[before] > 1e-3 * left[before[0]]) & (2 * before < M - 2)
    by_gap = int(np.flatnonzero(large | (cuts >= min(cuts.max() / 2, cuts.max())))[-1]) + 2
    # Variable materials leave noise only after many small cuts, which are not components.
    if white.any() and (K := int(white.argmax()) + (not brightness)) > 1:
        return K if (cuts[: K - 1] > np.log(1.5)).all() else by_gap
    return by_gap
