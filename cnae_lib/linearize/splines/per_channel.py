"""A curve for each channel, chosen so that the transformed data have a given rank.

A few *pivot* channels, chosen by QR with column pivoting, are solved together. Every other channel
is then fitted to the pivots' scores on its own, so the cost is linear in the number of channels.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import block_diag, qr
from scipy.optimize import nnls
from scipy.sparse import csr_array, hstack

from cnae_lib._validation import constant_channels
from cnae_lib.linearize.splines.curves import Curves, place_knots, value_basis
from cnae_lib.linearize.splines.surface import leading_axes, weighted_scores

# Weights of the roughness penalty, from almost linear curves to almost unpenalised ones.
SMOOTHING = 10.0 ** -np.arange(-1, 13)
EXTRA_PIVOTS = 7
MIN_SLOPE = 1e-4  # As a share of the slope that a straight curve would have.


def fit_channels(X: np.ndarray, rank: int, n_knots: int) -> Curves:
    """Return curves of unit variance, whose values on `X` lie as nearly in a plane as they can."""
    varying = ~constant_channels(X)
    # A channel that varies in the whole data may be constant in a part. Its curve stays straight.
    knots = X[0, :, None] + np.linspace(0, 1, n_knots)
    slopes, starts = np.ones((X.shape[1], n_knots + 1)), np.zeros(X.shape[1])
    if varying.sum() > rank:
        solved = _solve(X[:, varying], rank, n_knots)
        knots[varying] = solved.knots
        slopes[varying] = solved.slopes
        starts[varying] = solved.starts
    return Curves(knots, slopes, starts)


def _solve(X: np.ndarray, rank: int, n_knots: int) -> Curves:
    mean, std = X.mean(axis=0), X.std(axis=0)
    Z = (X - mean) / std
    knots = np.array([place_knots(z, n_knots) for z in Z.T])
    pivots = _choose_pivots(Z, rank)
    straight = np.ones((len(pivots), n_knots + 1))
    path = [(np.inf, straight), *_regularization_path(Z[:, pivots], knots[pivots], rank)]
    curves = [Curves(knots[pivots], slopes, np.zeros(len(pivots))) for _, slopes in path]
    misfits = np.array([misfit(f, Z[:, pivots], rank) for f in curves])
    # Take the smoothest curves whose misfit is within 1% of the least.
    best = np.argmax(misfits <= 1.01 * misfits.min() + 1e-20)

    slopes = np.ones((X.shape[1], n_knots + 1))
    slopes[pivots] = path[best][1]
    if best > 0 and len(pivots) < X.shape[1]:
        F = curves[best](Z[:, pivots])
        F -= F.mean(axis=0)
        scores = np.linalg.qr(F @ leading_axes(F, rank).T).Q
        for m in np.setdiff1d(range(X.shape[1]), pivots):
            slopes[m] = _fit_to_scores(Z[:, m], knots[m], scores, path[best][0])
    raw = Curves(knots * std[:, None] + mean[:, None], slopes, np.zeros(X.shape[1]))
    F = raw(X)
    return raw.rescaled(F.mean(axis=0), F.std(axis=0))


def _choose_pivots(Z: np.ndarray, rank: int) -> np.ndarray:
    """Pick `rank` channels at a time by pivoted QR of the loadings, until there are enough."""
    wanted, remaining = rank + EXTRA_PIVOTS, np.arange(Z.shape[1])
    if len(remaining) <= wanted:
        return remaining
    loadings = leading_axes(Z, rank)
    chosen: list[int] = []
    while len(chosen) < wanted:
        order = remaining[qr(loadings[:, remaining], mode="r", pivoting=True)[1]]
        chosen, remaining = [*chosen, *order[:rank]], order[rank:]
    return np.sort(chosen[:wanted])


def _covariance(D: csr_array, T: np.ndarray) -> np.ndarray:
    """Return C, with which two channels' curves have covariance ``slopes_m @ C_mn @ slopes_n``."""
    mean = D.mean(axis=0)
    return T.T @ ((D.T @ D).toarray() / D.shape[0] - np.outer(mean, mean)) @ T


def _roughness(size: int) -> np.ndarray:
    steps = np.diff(np.eye(size), axis=0)
    return steps.T @ steps


def _regularization_path(
    Z: np.ndarray, knots: np.ndarray, rank: int
) -> Iterator[tuple[float, np.ndarray]]:
    """Yield the slopes at each penalty weight, each solution starting from the last."""
    L, size = len(knots), knots.shape[1] + 1
    designs, maps = zip(*map(value_basis, Z.T, knots), strict=True)
    C = _covariance(hstack(designs, format="csr"), block_diag(*maps))
    within = C.reshape(L, size, L, size)[range(L), :, range(L)]
    slopes = np.ones((L, size))
    for smoothing in SMOOTHING:
        penalty = smoothing * _roughness(size)
        for _ in range(10):
            solved = gauss_newton_step(C, block_diag(*slopes).T, rank, np.kron(np.eye(L), penalty))
            before = slopes
            slopes = np.array(
                [_monotone(*pair, penalty) for pair in zip(solved, within, strict=True)]
            )
            if np.einsum("mi,mij,mj", slopes - before, within, slopes - before) < 1e-6:
                break
        yield smoothing, slopes


def gauss_newton_step(C: np.ndarray, W: np.ndarray, rank: int, penalty: np.ndarray) -> np.ndarray:
    """Return better slopes. Column m of `W` holds channel m's present ones, and zeros elsewhere."""
    L, size = W.shape[1], len(W) // W.shape[1]
    variances, axes = np.linalg.eigh(W.T @ C @ W)
    normals = axes[:, :-rank]
    scores = C @ W @ axes[:, -rank:] / np.sqrt(np.maximum(variances[-rank:], 1e-12))
    # Count the variance that lies off the plane, and that no tilt of the plane could absorb.
    H = np.kron(normals @ normals.T, np.ones((size, size))) * (C - scores @ scores.T) + penalty
    # Hold each channel's variance at one, to first order.
    E = C @ W * np.kron(np.eye(L), np.ones((size, 1)))
    system = np.block([[H + 1e-15 * np.eye(len(H)), E], [E.T, np.zeros((L, L))]])
    return np.linalg.solve(system, np.repeat([0.0, 1.0], [len(H), L]))[:-L].reshape(L, size)


def _fit_to_scores(
    z: np.ndarray, knots: np.ndarray, scores: np.ndarray, smoothing: float
) -> np.ndarray:
    """Return the slopes of the curve of `z` that the orthonormal `scores` explain best."""
    D, T = value_basis(z, knots)
    within = _covariance(D, T)
    cross = scores.T @ D @ T
    penalty = smoothing * _roughness(len(within))
    unexplained = within - cross.T @ cross / len(z) + penalty + 1e-13 * np.eye(len(within))
    slopes = np.ones(len(within))
    for _ in range(3):
        slopes = _monotone(np.linalg.solve(unexplained, within @ slopes), within, penalty)
    return slopes


def _monotone(slopes: np.ndarray, within: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    """Return the nearest strictly rising curve, with unit variance."""
    slopes = slopes / np.sqrt(slopes @ within @ slopes)
    if slopes.min() < MIN_SLOPE:
        root = np.linalg.cholesky(within + penalty + 1e-10 * np.eye(len(within))).T
        slopes = MIN_SLOPE + nnls(root, root @ (slopes - MIN_SLOPE), maxiter=100 * len(within))[0]
    return slopes / np.sqrt(slopes @ within @ slopes)


def misfit(curves: Curves, Z: np.ndarray, rank: int) -> float:
    """Return the mean squared distance from the plane, to first order in the units of `Z`."""
    F, weights = curves(Z), curves.slope(Z) ** -2.0
    F -= F.mean(axis=0)
    axes = np.linalg.eigh(F.T @ F)[1][:, -rank:].T
    return float(np.mean(weights * (F - weighted_scores(F, axes, weights) @ axes) ** 2))
