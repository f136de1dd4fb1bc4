"""Archetypal analysis (Cutler and Breiman, 1994), with archetypes that outliers cannot capture."""

import numpy as np
from scipy.optimize import linear_sum_assignment, nnls
from scipy.spatial.distance import cdist

from cnae_lib.demix._fcls import fcls
from cnae_lib.demix._vca import find_corners

# Each archetype is an average of at least this share of the samples.
SHARE = 0.01
NEAR = 1.03
N_STARTS = 5  # With eight components or more, one start costs as much as these do with three.


def archetypes(Y: np.ndarray, K: int, trust: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """Return the K corners that best rebuild the rows of `Y`, each weighted by its `trust`.

    The loss is the sum of distances to the simplex, not of their squares, so that far points pull
    no harder than near ones.
    """
    centre, scale = Y.mean(axis=0), np.sqrt(Y.var(axis=0).sum())
    Y = (Y - centre) / scale
    fits = []
    for start in range(N_STARTS if K < 8 else 1):
        # One start sees all samples, to find rare corners. The others rarely see an outlier.
        few = (
            Y[rng.choice(len(Y), 30 * K, p=trust / trust.sum())] if start and len(Y) > 30 * K else Y
        )
        white = np.linalg.svd(few - few.mean(axis=0), full_matrices=False).U[:, : K - 1]
        fits.append(_alternate(Y, trust, few[find_corners(white, rng)]))
    # Starts that end with nearly the same loss can still differ, so their mean is taken.
    least, best = min(fits, key=lambda fit: fit[0])
    near = [_recentre(Y, _recentre(Y, _recentre(Y, c))) for loss, c in fits if loss <= NEAR * least]
    matched = [corners[linear_sum_assignment(cdist(best, corners))[1]] for corners in near]
    return centre + scale * np.mean(matched, axis=0)


def _recentre(Y: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Move each corner that has a cluster of nearly pure samples to the cluster's densest part.

    A material that varies makes such a cluster. Its far edge is the material at its least typical.
    """
    moved = corners.copy()
    for k, s in enumerate(fcls(Y, corners).T):
        cluster = Y[s >= 0.8]
        if len(cluster) > max(30, np.sum((s >= 0.6) & (s < 0.8)) / 2):
            moved[k] = cluster.mean(axis=0)
            for _ in range(10):
                nearest = np.argsort(np.square(cluster - moved[k]).sum(axis=1))
                moved[k] = cluster[nearest[: len(cluster) // 2]].mean(axis=0)
    return moved


def _alternate(Y: np.ndarray, trust: np.ndarray, corners: np.ndarray) -> tuple[float, np.ndarray]:
    group, best = max(1, int(SHARE * len(Y))), (np.inf, corners.copy())
    atoms = [_extreme(Y, corner, group)[None] for corner in corners]
    for sweep in range(60):
        if np.linalg.cond(corners[1:] - corners[0]) > 1e6:
            break
        S = fcls(Y, corners)
        residuals = Y - S @ corners
        distances = np.linalg.norm(residuals, axis=1)
        if sweep:  # The first corners are single samples, and serve only if no others will.
            if trust @ distances >= (1 - 3e-4) * best[0]:
                break
            best = trust @ distances, corners.copy()
        # Points inside can follow a corner at no cost, so only those outside get weight.
        weights = trust * (distances > 1e-9) / np.maximum(distances, 0.01)
        for k, s in enumerate(S.T):
            target = corners[k] + (weights * s) @ residuals / ((weights * s) @ s + 1e-9)
            moved, atoms[k] = _nearest_average(Y, target, atoms[k], group)
            residuals -= np.outer(s, moved - corners[k])
            corners[k] = moved
    return best


def _extreme(Y: np.ndarray, direction: np.ndarray, group: int) -> np.ndarray:
    return Y[np.argpartition(Y @ direction, -group)[-group:]].mean(axis=0)


def _nearest_average(
    Y: np.ndarray, target: np.ndarray, atoms: np.ndarray, group: int
) -> tuple[np.ndarray, np.ndarray]:
    """Project `target` onto the convex hull of all means of `group` samples.

    This is the fully corrective Frank-Wolfe method. `atoms` are such means, kept for the next call.
    """
    for _ in range(50):
        weights = nnls(
            np.vstack([(atoms - target).T, np.ones(len(atoms))]), np.eye(len(target) + 1)[-1]
        )[0]
        nearest, atoms = weights @ atoms / weights.sum(), atoms[weights > 0]
        further = _extreme(Y, target - nearest, group)
        if (further - nearest) @ (target - nearest) < 1e-10:
            break
        atoms = np.vstack([atoms, further])
    return nearest, atoms
