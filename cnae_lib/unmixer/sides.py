"""A Gaussian at one side of the simplex: the density ``u^(alpha - 1) N(u; t, 1)`` for u > 0."""

from functools import cache, lru_cache

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import expit, logsumexp, softmax

from cnae_lib._compiler import cached, inlined

ASYMPTOTIC = 1e3  # Past this many standard deviations, the moments follow their limiting forms.
LEAST_ALPHA, MOST_ALPHA = 0.2, 2000.0
_GRID = np.linspace(-1, 1, 121) * np.arcsinh(ASYMPTOTIC)
_FIRST, _STEP = _GRID[0], _GRID[1] - _GRID[0]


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


def side_moments(t: np.ndarray, alpha: float) -> np.ndarray:
    """Return the density's log mass, its mean and variance, and the mean of log u: (4, ...)."""
    found = np.empty((4, t.size))
    _fill(np.require(t, float, ["C", "W"]).ravel(), float(alpha), cubics(float(alpha)), found)
    return found.reshape(4, *t.shape)


@cached
def _fill(t: np.ndarray, alpha: float, table: np.ndarray, found: np.ndarray) -> None:
    for i in range(len(t)):
        found[0, i], found[1, i], found[2, i], found[3, i] = moments(t[i], alpha, table)


@inlined
def moments(t: float, alpha: float, table: np.ndarray) -> tuple[float, float, float, float]:
    """`side_moments` at one t, from the `cubics` of alpha."""
    size = abs(t) if abs(t) < ASYMPTOTIC else ASYMPTOTIC
    place = np.copysign(np.log(size + np.sqrt(size**2 + 1)), t) - _FIRST
    piece = min(int(place / _STEP), len(table) - 1)
    c, x = table[piece], place - _STEP * piece
    log_mass, shift = _cubic(c[0], x), _cubic(c[1], x)
    log_variance, mean_log = _cubic(c[2], x), _cubic(c[3], x)
    # Far inside, u is about t. Far outside, it is a gamma variable with rate |t|.
    if size == ASYMPTOTIC:
        beyond, fade = np.copysign(np.log(abs(t) / size), t), (size / t) ** 2 if t > 0 else 1.0
        log_mass, mean_log = log_mass + (alpha - (t > 0)) * beyond, mean_log + beyond
        shift, log_variance = fade * shift, fade * log_variance
    mean = abs(t) / 2 + np.sqrt(t**2 / 4 + 1)
    mean = mean if t > 0 else 1 / mean
    log_mass -= t**2 / (1 + np.exp(2 * t)) / 2
    return log_mass, mean * np.exp(shift), np.exp(log_variance), mean_log


@inlined
def _cubic(c: np.ndarray, x: float) -> float:
    return ((c[0] * x + c[1]) * x + c[2]) * x + c[3]


@lru_cache(maxsize=256)
def cubics(alpha: float) -> np.ndarray:
    """Return (pieces, 4 moments, 4 powers): the moments as a cubic spline in arcsinh(t)."""
    return np.ascontiguousarray(_tables()(np.log(alpha)))


@cache
def _tables() -> CubicSpline:
    logs = np.linspace(np.log(LEAST_ALPHA), np.log(MOST_ALPHA), 75)
    values = np.array([_integrate(alpha) for alpha in np.exp(logs)])
    return CubicSpline(logs, CubicSpline(_GRID, values, axis=1).c.transpose(2, 1, 3, 0))


def _integrate(alpha: float) -> np.ndarray:
    """Integrate over log u, on nodes that crowd around each peak."""
    t, nodes = np.sinh(_GRID)[:, None], np.linspace(-7, 3.2, 100)
    peak = 2 * alpha / (np.sqrt(t**2 + 4 * alpha) - t)
    width = 1 / np.sqrt(peak**2 + alpha)
    log_u = np.log(peak) + width * np.sinh(nodes)
    u = np.exp(log_u)
    weights = np.log(width * np.cosh(nodes) * (nodes[1] - nodes[0]) / np.sqrt(2 * np.pi))
    # The table leaves out about -min(t, 0)^2 / 2 of the log mass, so as to stay smooth.
    terms = weights + alpha * log_u - (u - t) ** 2 / 2 + t**2 * expit(-2 * t) / 2
    p = softmax(terms, axis=1)
    mean = np.vecdot(p, u)
    variance = np.vecdot(p, (u - mean[:, None]) ** 2)
    shift = np.log(mean) - np.arcsinh(t[:, 0] / 2)  # The mean is t far inside, and 1 / |t| outside.
    columns = [logsumexp(terms, axis=1), shift, np.log(variance), np.vecdot(p, log_u)]
    return np.column_stack(columns)
