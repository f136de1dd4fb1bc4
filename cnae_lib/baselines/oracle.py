"""The Bayes oracle: the posterior mean of the sources, given everything but the noise itself.

It knows the matrix, the curves, the noise level, and that sources are uniform on the simplex.
No estimator has a smaller expected squared error.
"""

from collections.abc import Callable
from math import lgamma

import numpy as np
from scipy.special import softmax
from scipy.stats import chi2, norm, qmc
from sklearn.utils import gen_batches

Bend = Callable[[np.ndarray], np.ndarray]


def posterior_mean(
    X: np.ndarray, A: np.ndarray, g: Bend, sigma: float, seed: int, draws: int = 512
) -> tuple[np.ndarray, np.ndarray]:
    """Return E[s | x] under ``x = g(A s) + noise``, and each row's effective number of draws.

    This is importance sampling. Half of the draws come from the prior, which suits loud noise,
    and half from a widened Gaussian around the sample's mode, which suits faint noise.
    """
    K = A.shape[1]
    uniform = qmc.Sobol(2 * K - 1, rng=seed).random(draws)
    prior = chi2.ppf(uniform[:, :K], 2)
    prior /= prior.sum(axis=1, keepdims=True)
    normal = norm.ppf(uniform[:, K:])

    def predict(S: np.ndarray) -> np.ndarray:
        return g((S @ A.T).reshape(-1, len(A))).reshape(*S.shape[:-1], -1) / sigma

    means, sizes = [], []
    for rows in gen_batches(len(X), 64):
        x = X[rows, None] / sigma
        nearest = prior[np.square(x - predict(prior)).sum(axis=2).argmin(axis=1)]
        mode, precision = _laplace(x, nearest[:, None], predict)
        root = np.linalg.cholesky(precision / 2)
        local = mode + _complete(normal @ np.linalg.inv(root))
        S = np.concatenate([np.broadcast_to(prior, local.shape), local], axis=1)
        inside = (S >= 0).all(axis=2)
        log_local = (
            np.linalg.slogdet(root)[1][:, None]
            - np.square((S - mode)[..., :-1] @ root).sum(axis=2) / 2
            - (K - 1) / 2 * np.log(2 * np.pi)
        )
        log_likelihood = -np.square(x - predict(S.clip(0, 1))).sum(axis=2) / 2
        # The uniform density on the simplex is (K - 1)!.
        log_weight = log_likelihood - np.logaddexp(lgamma(K), log_local)
        weight = softmax(np.where(inside, log_weight, -np.inf), axis=1)
        means.append((weight[:, None] @ S)[:, 0])
        sizes.append(1 / np.square(weight).sum(axis=1))
    return np.vstack(means), np.concatenate(sizes)


def invert(g: Bend, X: np.ndarray, reach: float = 100.0) -> np.ndarray:
    """Solve ``g(Y) = X`` by bisection, for monotone curves and ``|Y| < reach``."""
    Y = np.zeros_like(X)
    rising = np.sign(g(Y + 1) - g(Y))
    for step in reach * 0.5 ** np.arange(1, 50):
        Y += step * rising * np.sign(X - g(Y))
    return Y


def _complete(steps: np.ndarray) -> np.ndarray:
    """Append the last coordinate of steps that stay in the simplex's plane."""
    return np.concatenate([steps, -steps.sum(axis=-1, keepdims=True)], axis=-1)


def _laplace(x: np.ndarray, s: np.ndarray, predict: Bend) -> tuple[np.ndarray, np.ndarray]:
    """Climb from `s` towards each mode, with a Gaussian of the prior's moments as the prior."""
    K = s.shape[-1]
    prior_precision = K * (K + 1) * (np.eye(K - 1) + 1)
    for _ in range(5):
        value = predict(s)
        J = (predict(s + 1e-6 * _complete(np.eye(K - 1))) - value) / 1e-6
        precision = J @ J.mT + prior_precision
        pull = (x - value) @ J.mT - (s[..., :-1] - 1 / K) @ prior_precision
        s = (s + _complete(pull @ np.linalg.inv(precision))).clip(0, None)
        s /= s.sum(axis=-1, keepdims=True)
    return s, precision
