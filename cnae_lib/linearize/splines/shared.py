"""One curve for all channels, fitted by maximum likelihood as a Box-Cox transformation is.

The transformed data should lie near a plane. The log-Jacobian term stops the curve from lowering
the error by compressing the values that fit badly. That is the likelihood if noise is added before
the distortion. A detector adds its noise after, which `Unmixer` allows for.
"""

import numpy as np
from scipy.optimize import Bounds, minimize

from cnae_lib.linearize.splines.curves import (
    Curves,
    place_knots,
    slope_basis,
    slope_sites,
    value_basis,
)

# The log-slope is a polynomial of one of these degrees or, last of all, a free spline.
DEGREES = (1, 2, 3, None)
MAX_CHANNELS, MAX_VALUES, N_KNOTS = 48, 72_000, 24
# No parameter may go beyond this, so that slopes cannot overflow.
LIMIT = 8.0


def thin_channels(X: np.ndarray, most: int) -> np.ndarray:
    return X[:, np.linspace(0, X.shape[1] - 1, min(most, X.shape[1])).round().astype(int)]


def fit_shared(X: np.ndarray, rank: int, degree: int | None) -> Curves:
    """Fit the curve to the shuffled rows of `X`, whose plane has `rank` dimensions."""
    ends = [X.min(), X.max()]
    if X.shape[1] > (most := max(MAX_CHANNELS, 2 * rank)):
        # Keep the channels with the extreme values, which determine the curve's ends.
        extreme = X[:, [X.min(axis=0).argmin(), X.max(axis=0).argmax()]]
        X = np.hstack([thin_channels(X, most - 2), extreme])
    X = X[: max(MAX_VALUES // X.shape[1], 10 * rank)]
    knots = place_knots(np.append(X, ends), N_KNOTS)
    D, T = value_basis(X.ravel(), knots)
    E = slope_basis(X.ravel(), knots)
    sites = np.interp(slope_sites(knots), ends, [-1, 1])
    # Free log-slopes are running sums of steps, and each parameter has a weak Gaussian prior.
    if degree is None:
        design = np.tri(len(sites))[:, 1:]
    else:
        design = np.polynomial.legendre.legvander(sites, degree)[:, 1:]
    design = design - design.mean(axis=0)
    floor = 1e-14 * X.var() * X.size

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        slopes = np.exp(design @ theta)
        F, derivative = (D @ (T @ slopes)).reshape(X.shape), E @ slopes
        F -= F.mean(axis=0)
        axes = np.linalg.eigh(F.T @ F)[1][:, -rank:]
        residuals = (F - F @ axes @ axes.T).ravel()
        # Measured in the data's units at the mean log-slope, the error has a fixed floor.
        jacobian_factor = np.exp(-2 * np.log(derivative).mean())
        error = jacobian_factor * (residuals @ residuals)
        gradient = jacobian_factor * (residuals @ D @ T)
        gradient -= error * ((1 / derivative) @ E) / X.size
        value = np.log(error + floor) / 2 + theta @ theta / (2 * X.size)
        return value, (gradient * slopes) @ design / (error + floor) + theta / X.size

    start, options = np.zeros(design.shape[1]), {"maxcor": 50, "ftol": 1e-9, "gtol": 1e-6}
    bounds = Bounds(-LIMIT, LIMIT)
    theta = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return Curves(knots[None], np.exp(design @ theta)[None], np.zeros(1))
