"""One curve for all channels, fitted as Box and Cox fit theirs.

The data should lie near a plane after the curve. Rewarding the log of the curve's slope stops it
from winning by squashing whatever fits badly.
"""

import numpy as np
from scipy.optimize import minimize

from cnae_lib.linearize.curves import Curves, place_knots, slope_basis, slope_sites, value_basis

# The log-slope is a polynomial of one of these degrees or, last of all, a free spline.
DEGREES = (1, 2, 3, None)
MAX_CHANNELS, MAX_VALUES, N_KNOTS = 48, 72_000, 24


def thin_channels(X: np.ndarray, most: int) -> np.ndarray:
    return X[:, np.linspace(0, X.shape[1] - 1, min(most, X.shape[1])).round().astype(int)]


def fit_shared(X: np.ndarray, rank: int, degree: int | None, through_zero: bool = False) -> Curves:
    """Fit the curve to the shuffled rows of `X`, whose plane has `rank` dimensions."""
    ends = [min(X.min(), 0 if through_zero else np.inf), X.max()]
    if X.shape[1] > (most := max(MAX_CHANNELS, 2 * rank)):
        # Keep the channels that reach furthest, or nothing would hold the curve's ends.
        furthest = X[:, [X.min(axis=0).argmin(), X.max(axis=0).argmax()]]
        X = np.hstack([thin_channels(X, most - 2), furthest])
    X = X[: max(MAX_VALUES // X.shape[1], 10 * rank)]
    knots = place_knots(np.append(X, ends), N_KNOTS)
    D, T = value_basis(X.ravel(), knots)
    at_zero = value_basis(np.zeros(1), knots)[0].toarray()[0] @ T
    E = slope_basis(X.ravel(), knots)
    sites = np.interp(slope_sites(knots), ends, [-1, 1])
    # Free log-slopes are running sums of steps, and each parameter has a loose Gaussian prior.
    shapes = (
        np.tri(len(sites))[:, 1:]
        if degree is None
        else np.polynomial.legendre.legvander(sites, degree)[:, 1:]
    )
    shapes = shapes - shapes.mean(axis=0)
    floor = 1e-14 * X.var() * X.size

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        slopes = np.exp(shapes @ theta)
        F, steepness = (D @ (T @ slopes)).reshape(X.shape), E @ slopes
        F -= at_zero @ slopes if through_zero else F.mean(axis=0)
        axes = np.linalg.eigh(F.T @ F)[1][:, -rank:]
        misses = (F - F @ axes @ axes.T).ravel()
        # Measured in the data's units at the mean log-slope, the error has a fixed floor.
        gain = np.exp(-2 * np.log(steepness).mean())
        error = gain * (misses @ misses)
        pull = gain * (misses @ D @ T - through_zero * misses.sum() * at_zero)
        pull -= error * ((1 / steepness) @ E) / X.size
        value = np.log(error + floor) / 2 + theta @ theta / (2 * X.size)
        return value, (pull * slopes) @ shapes / (error + floor) + theta / X.size

    limits = [(-3, 3) if degree is None else (-6, 6)] * shapes.shape[1]
    start = np.zeros(shapes.shape[1])
    options = {"maxiter": 150, "maxcor": 30, "ftol": 1e-7}
    theta = minimize(loss, start, jac=True, bounds=limits, options=options).x
    return Curves(knots[None], np.exp(shapes @ theta)[None], np.zeros(1))
