"""Gauss-Newton on the normal equations, with Powell's dog-leg trust region."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve

# Maps parameters to the residuals, and to a function that computes their Jacobian there.
Problem = Callable[[np.ndarray], tuple[np.ndarray, Callable[[], np.ndarray]]]


def minimise(
    problem: Problem, theta: np.ndarray, tol: float, max_iter: int
) -> tuple[np.ndarray, int]:
    """Lower the mean squared residual until it is under `tol`, stalls, or `max_iter` runs out.

    Returns the parameters, and the number of iterations begun.
    """
    radius = 1.0
    residual, jacobian = problem(theta)
    for n_iter in range(1, max_iter + 1):
        loss = residual @ residual
        if loss < tol * len(residual):
            return theta, n_iter
        J = jacobian()
        H, gradient = J.T @ J, J.T @ residual
        # Hidden units are nearly redundant, so H is singular without a little damping.
        newton = -cho_solve(cho_factor(H + 1e-7 * np.trace(H) * np.eye(len(H))), gradient)
        steepest = -gradient * (gradient @ gradient) / (gradient @ H @ gradient)
        while True:
            step = dogleg_step(steepest, newton, radius)
            trial = problem(theta + step)
            ratio = (loss - trial[0] @ trial[0]) / -(2 * gradient @ step + step @ H @ step)
            if ratio > 0.75:
                radius = max(radius, 2 * float(np.linalg.norm(step)))
            elif not ratio > 0.25:
                radius = float(np.linalg.norm(step)) / 4
            if ratio > 0:
                break
            if not radius > 1e-9:
                return theta, n_iter
        theta, (residual, jacobian) = theta + step, trial
    return theta, max_iter


def dogleg_step(steepest: np.ndarray, newton: np.ndarray, radius: float) -> np.ndarray:
    """Follow the path from 0 to `steepest` to `newton`, as far as `radius` allows.

    >>> dogleg_step(np.array([3.0, 0.0]), np.array([3.0, 8.0]), 5.0).tolist()
    [3.0, 4.0]
    """
    if np.linalg.norm(newton) <= radius:
        return newton
    if np.linalg.norm(steepest) >= radius:
        return steepest * radius / np.linalg.norm(steepest)
    leg = newton - steepest
    a, b, c = leg @ leg, steepest @ leg, steepest @ steepest - radius**2
    return steepest + (np.sqrt(b * b - a * c) - b) / a * leg
