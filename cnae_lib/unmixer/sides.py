"""A Gaussian at one side of the simplex: the density ``u^(alpha - 1) N(u; t, 1)`` for u > 0."""

from functools import cache, lru_cache

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import expit, logsumexp, softmax

ASYMPTOTIC = 1e3  # Past this many standard deviations, the moments follow their limiting forms.
LEAST_ALPHA, MOST_ALPHA = 0.2, 2000.0
_GRID = np.linspace(-1, 1, 121) * np.arcsinh(ASYMPTOTIC)


def ends_sharply(amounts: np.ndarray, alpha: np.ndarray) -> bool:
    """Whether the (K, n) amounts stop at an edge, where an alpha over 1 has them fade away.

    Samples that crowd at the centre raise alpha, which then pushes the sides out past any edge.
    This is a likelihood-ratio test of a Dirichlet tail against a uniform one.
    """
    nearest = np.sort(amounts, axis=1)[:, : min(50, amounts.shape[1] // 10)]
    if nearest.shape[1] < 10 or not (clear := (alpha > 1) & (nearest[:, 0] > 0)).any():
        return False
    places, alpha = nearest[clear] / nearest[clear, -1:], alpha[clear]
    fading = np.log(alpha) + (alpha - 1) * np.log(places).mean(axis=1)
    return bool(-np.log(1 - places[:, 0] + 1e-12).sum() > fading.sum())


def side_moments(t: np.ndarray, alpha: float) -> tuple[np.ndarray, ...]:
    """Return the density's log mass, its mean and variance, and the mean of log u."""
    place = np.arcsinh(np.fmin(np.fmax(t, -ASYMPTOTIC), ASYMPTOTIC)) - _GRID[0]
    step = _GRID[1] - _GRID[0]
    piece = np.minimum(place / step, len(_GRID) - 2).astype(np.intp)
    (a, b, c, d), x = _cubics(float(alpha)).take(piece, axis=-1), place - step * piece
    log_mass, shift, log_variance, mean_log = ((a * x + b) * x + c) * x + d
    # Far inside, u is about t. Far outside, it is a gamma variable with rate |t|.
    beyond = np.sign(t) * np.log(np.maximum(np.abs(t) / ASYMPTOTIC, 1))
    log_mass = log_mass + (alpha - (t > 0)) * beyond - _smooth_square(t)
    fade = np.exp(-2 * np.maximum(beyond, 0))
    return (
        log_mass,
        np.exp(np.arcsinh(t / 2) + fade * shift),
        np.exp(fade * log_variance),
        mean_log + beyond,
    )


def _smooth_square(t: np.ndarray) -> np.ndarray:
    """Return about ``min(t, 0)^2 / 2``, which the table leaves out so as to stay smooth."""
    return t**2 * expit(-2 * t) / 2


@lru_cache(maxsize=256)
def _cubics(alpha: float) -> np.ndarray:
    """Return (4 powers, 4 moments, pieces): the moments as a cubic spline in arcsinh(t)."""
    return _tables()(np.log(alpha))


@cache
def _tables() -> CubicSpline:
    logs = np.linspace(np.log(LEAST_ALPHA), np.log(MOST_ALPHA), 75)
    values = np.array([_integrate(alpha) for alpha in np.exp(logs)])
    return CubicSpline(logs, CubicSpline(_GRID, values, axis=1).c.transpose(2, 0, 3, 1))


def _integrate(alpha: float) -> np.ndarray:
    """Integrate over log u, on nodes that crowd around each peak."""
    t, nodes = np.sinh(_GRID)[:, None], np.linspace(-7, 3.2, 100)
    peak = 2 * alpha / (np.sqrt(t**2 + 4 * alpha) - t)
    width = 1 / np.sqrt(peak**2 + alpha)
    log_u = np.log(peak) + width * np.sinh(nodes)
    u = np.exp(log_u)
    weights = np.log(width * np.cosh(nodes) * (nodes[1] - nodes[0]) / np.sqrt(2 * np.pi))
    terms = weights + alpha * log_u - (u - t) ** 2 / 2 + _smooth_square(t)
    p = softmax(terms, axis=1)
    mean = np.vecdot(p, u)
    variance = np.vecdot(p, (u - mean[:, None]) ** 2)
    shift = np.log(mean) - np.arcsinh(t[:, 0] / 2)  # The mean is t far inside, and 1 / |t| outside.
    columns = [logsumexp(terms, axis=1), shift, np.log(variance), np.vecdot(p, log_u)]
    return np.column_stack(columns)
