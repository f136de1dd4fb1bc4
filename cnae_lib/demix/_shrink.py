"""Shrink a simplex around points, by Newton steps on a logarithmic barrier."""

import numpy as np


def lift(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points, np.ones(len(points))])


def shrink_around(Y: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Return the corners of a locally smallest simplex around `Y`, from a (K, K - 1) guess."""
    K = len(corners)
    lifted = lift(Y)
    Q = np.linalg.inv(lift(corners))  # Abundances are lifted @ Q, and the volume is 1 / |det Q|.
    margin = 0.05 / K - (lifted @ Q).min(axis=0)
    Q = (Q + np.outer(np.eye(K)[-1], margin)) / (1 + margin.sum())
    for barrier in 10.0 ** -np.arange(9) / len(Y):
        for _ in range(50):
            step = _newton_step(lifted @ Q, barrier)
            if step is None:
                break
            Q = Q + Q @ step
    return np.linalg.inv(Q)[:, :-1]


def _newton_step(S: np.ndarray, barrier: float) -> np.ndarray | None:
    """Return a D that lowers ``-log det(I + D) - barrier * sum(log(S + S D))``, if there is one.

    Rows of D sum to zero, so the abundances `S` keep summing to one.
    """
    n, K = S.shape
    eye = np.eye(K)
    gradient = -eye - barrier * S.T @ (1 / S)
    # The Hessian maps D to its transpose, plus ``blocks[k] @ D[:, k]`` in each column k.
    blocks = np.array([barrier * (ratios.T @ ratios) for ratios in (S / s[:, None] for s in S.T)])
    D = _conjugate_gradients(blocks, gradient)
    gain = -np.vdot(gradient, D)
    if gain < 1e-6 * barrier * n:
        return None
    change = S @ D / S
    longest = min(1.0, 0.95 / max(-change.min(), 1e-12))
    for length in longest * 0.5 ** np.arange(30):
        sign, log_det = np.linalg.slogdet(eye + length * D)
        if sign > 0 and log_det + barrier * np.log1p(length * change).sum() > 1e-4 * length * gain:
            return length * D
    return None


def _conjugate_gradients(blocks: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """Solve for the Newton step, or stop at negative curvature: the volume term is not convex.

    The preconditioner has the identity in place of the transpose, which uncouples the columns.
    """
    inverses = np.linalg.inv(blocks + np.eye(len(blocks)))
    total = inverses.sum(axis=0)

    def by_column(matrices: np.ndarray, D: np.ndarray) -> np.ndarray:
        return np.einsum("kjl,lk->jk", matrices, D)

    def balanced(R: np.ndarray) -> np.ndarray:
        """Take off the multipliers that make the rows of a step sum to zero."""
        return R - np.linalg.solve(total, by_column(inverses, R).sum(axis=1))[:, None]

    D, residual = np.zeros_like(gradient), balanced(-gradient)
    direction = by_column(inverses, residual)
    first = size = np.vdot(residual, direction)
    for _ in range(50):
        response = direction.T + by_column(blocks, direction)
        if (curvature := np.vdot(direction, response)) <= 0:
            D += direction
            break
        D += size / curvature * direction
        residual = balanced(residual - size / curvature * response)
        eased, last = by_column(inverses, residual), size
        if (size := np.vdot(residual, eased)) < 1e-6 * first:
            break
        direction = eased + size / last * direction
    return D - D.mean(axis=1, keepdims=True)
