"""Fully constrained least squares, by an active-set method run on all samples at once."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import gen_batches

from cnae_lib._validation import as_samples, with_columns


def fcls(X: ArrayLike, endmembers: ArrayLike) -> np.ndarray:
    """Find abundances from known endmembers, by fully constrained least squares.

    For each sample x this minimises ``|x - s @ endmembers|`` exactly, over s >= 0 with
    ``sum(s) = 1``.

    Parameters
    ----------
    X : (n, M) array
        The samples, one per row.
    endmembers : (K, M) array
        One pure spectrum per row. None may be an affine combination of the others.

    Returns
    -------
    (n, K) array
        Abundances: nonnegative, with rows that sum to one.

    Examples
    --------
    >>> fcls([[0.25, 0.0], [2.0, 1.0]], endmembers=[[0, 0], [1, 0]]).round(6).tolist()
    [[0.75, 0.25], [0.0, 1.0]]
    """
    E = as_samples(endmembers, "endmembers")
    K, M = E.shape
    samples = with_columns(X, "X", M, "channels, the same channels as in each row of endmembers")
    if K > 1 and np.linalg.matrix_rank(E[1:] - E[0]) < K - 1:
        raise ValueError(
            "An endmember is a combination of the others, so abundances are not unique. Drop it."
        )
    origin = E.mean(axis=0)
    scale = np.abs(E - origin).max() or 1.0
    E = (E - origin) / scale
    H, B = E @ E.T, (samples @ E.T - origin @ E.T) / scale
    return np.vstack(
        [_active_set(H, B[rows]) for rows in gen_batches(len(B), max(1, 2**18 // K**2))]
    )


def _active_set(H: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Minimise ``s H s / 2 - b s`` over the simplex for each row b of `B`."""
    S = np.full(B.shape, 1 / len(H))
    free = np.ones(B.shape, dtype=bool)
    todo, starting = np.arange(len(B)), np.ones(len(B), dtype=bool)
    tolerance = 1e-12 * (H.max() + np.abs(B).max(axis=1))
    for _ in range(20 * len(H)):
        target, slack = _solve_on_faces(H, B[todo], free[todo])
        # Walk towards the face's optimum until an abundance reaches zero.
        reach = np.divide(S[todo], S[todo] - target, out=np.ones_like(target), where=target < 0)
        blocked = (target < 0).any(axis=1)
        S[todo] = np.maximum(S[todo] + reach.min(axis=1, keepdims=True) * (target - S[todo]), 0)
        blocker = np.where(target < 0, reach, np.inf).argmin(axis=1)
        free[todo[blocked], blocker[blocked]] = False
        # Until a feasible face is found, all negative abundances are dropped at once, for speed.
        starting[todo] &= blocked
        free[todo] &= ~(starting[todo, None] & (target < 0))
        # At the optimum of a face, release the zero that most wants to grow.
        release = ~blocked & (slack.min(axis=1) < -tolerance[todo])
        free[todo[release], slack[release].argmin(axis=1)] = True
        todo = todo[blocked | release]
        if not todo.size:
            S[~free] = 0
            return S / S.sum(axis=1, keepdims=True)
    raise ValueError("The endmembers are too nearly dependent to separate. Drop a similar one.")


def _solve_on_faces(
    H: np.ndarray, B: np.ndarray, free: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the optimum with the other abundances held at zero, and their multipliers."""
    n, K = B.shape
    right = np.column_stack([B * free, np.ones(n)])
    if n > 2**K:  # Samples outnumber faces, so solve each face once.
        faces = np.arange(2**K)[1:, None] >> np.arange(K) & 1 > 0
        which = free @ 2 ** np.arange(K) - 1
        solution = np.einsum("nij,nj->ni", np.linalg.inv(_systems(H, faces))[which], right)
    else:
        solution = np.linalg.solve(_systems(H, free), right[..., None])[..., 0]
    S = solution[:, :K] * free
    return S, np.where(free, 0, S @ H - B + solution[:, K:])


def _systems(H: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Return the matrix of each face's optimality conditions."""
    n, K = free.shape
    system = np.zeros((n, K + 1, K + 1))
    system[:, :K, :K] = np.where(free[:, :, None] & free[:, None, :], H, np.eye(K))
    system[:, :K, K] = system[:, K, :K] = free
    return system
