"""The original solver for MVES, which moves one side of the simplex at a time.

It follows the description of Chan, Chi, Huang and Ma (2009), "A convex analysis-based
minimum-volume enclosing simplex algorithm for hyperspectral unmixing". `cnae_lib.MVES` solves the
same problem, but moves all sides at once.

With z a sample's K - 1 principal coordinates, its first K - 1 abundances are H z + g, and the last
completes their sum to one. The simplex's volume is proportional to 1 / |det H|.
"""

import numpy as np
from scipy.optimize import linprog
from scipy.spatial import ConvexHull

from cnae_lib.demix._plane import fit_plane


def cyclic_mves(X: np.ndarray, K: int, seed: int, tol: float = 1e-8) -> np.ndarray:
    """Return the (K, M) corners at which a cycle over the sides raises |det H| by under `tol`."""
    plane = fit_plane(X, K)
    hull = plane.coordinates[ConvexHull(plane.coordinates).vertices]
    Z = np.column_stack([hull, np.ones(len(hull))])
    # A row of `sides` is a row of H, and then its g. The start is a large random simplex.
    rng = np.random.default_rng(seed)
    H = rng.standard_normal((K - 1, K - 1))
    H /= K * K * np.abs(hull @ H.T).max()
    sides = np.column_stack([H, np.full(K - 1, 1 / K)])
    before = 0.0
    while (size := abs(np.linalg.det(sides[:, :-1]))) > (1 + tol) * before:
        before = size
        for k in range(K - 1):
            sides[k] = best_side(sides, k, Z, rng.choice([-1, 1]))
    corners = np.linalg.solve(sides[:, :-1], np.eye(K - 1, K) - sides[:, -1:]).T
    return plane.origin + corners @ plane.axes


def best_side(sides: np.ndarray, k: int, Z: np.ndarray, sign: int) -> np.ndarray:
    """Return the row k that maximises |det H|, and keeps abundance k and the last one nonnegative.

    The determinant is linear in one row, so each `sign` of it gives a linear program. Both find the
    same simplex, with those two abundances swapped. The original compares them, so that rounding
    decides. We draw the sign, which gives the same result on every processor.
    """
    cofactors = np.append(np.linalg.inv(sides[:, :-1])[:, k], 0)  # Up to the factor det H.
    remainder = 1 - Z @ np.delete(sides, k, axis=0).sum(axis=0)
    A_ub, b_ub = np.vstack([-Z, Z]), np.append(np.zeros(len(Z)), remainder)
    return linprog(sign * cofactors, A_ub, b_ub, bounds=(None, None)).x
