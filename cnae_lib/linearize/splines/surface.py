"""The manifold on which a mixture lies, and the distance of samples from it."""

import numpy as np
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from cnae_lib.linearize.splines.curves import Curves


def leading_axes(F: np.ndarray, rank: int) -> np.ndarray:
    """Return the top right singular vectors of `F` as rows, at a cost linear in its size."""
    return randomized_svd(F, rank, n_iter=3, power_iteration_normalizer="QR", random_state=0)[2]


def weighted_scores(F: np.ndarray, axes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Regress each row of `F` on the rows of `axes`, by least squares with that row's weights."""
    products = (axes.T[:, :, None] * axes.T[:, None]).reshape(axes.shape[1], -1)
    normal = (weights @ products).reshape(len(F), len(axes), -1)
    # A small ridge, since weights of very different sizes make the normal equations singular.
    normal += 1e-14 * normal.trace(axis1=1, axis2=2)[:, None, None] * np.eye(len(axes))
    return np.linalg.solve(normal, ((weights * F) @ axes.T)[..., None])[..., 0]


def in_data_units(curves: Curves, X: np.ndarray) -> Curves:
    """Pass the curves through zero, and scale them so that errors keep about their size in `X`."""
    typical = np.mean(curves.slope(X) ** -2.0, axis=0) ** -0.5
    typical = typical if len(curves.knots) > 1 else typical.mean(keepdims=True)
    return curves.rescaled(curves(np.zeros_like(X[:1]))[0, : len(typical)], typical)


def surface_errors(
    curves: Curves, train: np.ndarray, X: np.ndarray, rank: int, brightness: bool = False
) -> np.ndarray:
    """Return each row's mean squared distance from the surface of `train`, in the units of `X`.

    With a brightness for each sample, the plane passes through zero and errors are relative.
    """
    F = (curves := in_data_units(curves, train))(train)
    origin = 0 if brightness else F.mean(axis=0)
    axes = leading_axes(normalize(F) if brightness else F - origin, rank)
    scores, smallest = (curves(X) - origin) @ axes.T, np.full(len(X), np.inf)
    for _ in range(1 if curves.straight else 3):  # Gauss-Newton steps along the surface.
        nearest = curves.inverse(origin + scores @ axes)
        smallest = np.minimum(smallest, np.mean((X - nearest) ** 2, axis=1))
        slopes = curves.slope(nearest)
        scores = scores + weighted_scores((X - nearest) * slopes, axes, slopes**-2.0)
    return smallest / (np.mean(X**2, axis=1) + 1e-6 if brightness else 1)
