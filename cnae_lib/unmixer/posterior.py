"""The posterior of a sample's factors, given values Z that are linear in them.

With a Gaussian law the posterior is Gaussian. The Dirichlet law cuts that down to the simplex,
which expectation propagation approximates (Minka, 2001): each side is replaced by a Gaussian term
in one amount, refitted in turn to give the mean and variance that the true side would give.
Samples run along the last axis, so that each step is one operation on all of them.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from cnae_lib.unmixer.model import Model
from cnae_lib.unmixer.sides import side_moments

SWEEPS = 3


class Posterior(NamedTuple):
    mean: np.ndarray
    """(K + J, n)"""
    covariance: np.ndarray
    """(K + J, K + J, n)"""
    log_det: np.ndarray
    """(n,): of 2 pi times the covariance, in the directions in which the factors can move."""
    precision: np.ndarray
    """(K, n): each side's term is ``exp(pull * a - precision * a ** 2 / 2)``."""
    pull: np.ndarray
    """(K, n)"""

    def of(self, samples: np.ndarray) -> "Posterior":
        return Posterior(*(part[..., samples] for part in self))

    def put(self, samples: np.ndarray, other: "Posterior") -> None:
        for part, values in zip(self, other, strict=True):
            part[..., samples] = values


def gaussian_law(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Return the factors' mean and precision, in a Gaussian with the simplex's own covariance."""
    K, J = len(model.corners), len(model.nuisance)
    precision = np.diag(np.repeat([K * (K + 1.0), 1], [K, J]))
    if model.brightness:
        precision[:K, :K] += model.brightness**-2
    return np.repeat([1 / K, 0], [K, J]), precision


def gaussian(model: Model, Z: np.ndarray, W: np.ndarray) -> Posterior:
    """Return the posterior under the Gaussian law. `W`, (n or 1, M), is the noise's precision."""
    (n, M), K, lift, loadings = Z.shape, len(model.corners), model.lift, model.loadings
    (centre, prior), edges, d = gaussian_law(model), lift.T @ loadings, lift.shape[1]
    precision = ((edges[:, None] * edges).reshape(-1, M) @ W.T).reshape(d, d, -1)
    inner, log_det = _inverse(precision + (lift.T @ prior @ lift)[..., None])
    pulls = Z - centre @ loadings
    pulls *= W
    mean = centre[:, None] + lift @ (inner * (edges @ pulls.T)).sum(axis=1)
    covariance = np.empty((len(lift), len(lift), n))
    covariance[:] = lift @ np.tensordot(lift, inner, 1)
    log_det = np.full(n, d * np.log(2 * np.pi)) - log_det
    return Posterior(
        mean, covariance, log_det, np.full((K, n), K * (K + 1.0)), np.full((K, n), K + 1.0)
    )


def _inverse(A: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Invert (d, d, n) positive definite matrices in place, and give their log determinants."""
    log_det = np.zeros(A.shape[-1])
    # If one band outweighs the rest by more than the precision, a pivot would round to zero.
    np.einsum("kkn->kn", A)[:] *= 1 + 1e-14
    for k in range(len(A)):
        pivot = A[k, k].copy()
        row = A[k] / pivot
        A -= A[k][:, None] * row
        A[k] = A[:, k] = row
        A[k, k] = -1 / pivot
        log_det += np.log(pivot)
    return -A, log_det


def with_sides(model: Model, start: Posterior) -> Posterior:
    """Exchange the Gaussian law for the Dirichlet one, if the model has it."""
    if model.alpha is None:
        return start
    mean, covariance, log_det, precision, pull = (part.copy() for part in start)
    for k in list(range(len(model.alpha))) * SWEEPS:
        v = covariance[k, k].copy()
        centre, rest = _without_side(mean[k], v, precision[k], pull[k])
        width = np.sqrt(rest + model.side_width**2)
        _, shift, shrink, _ = side_moments(centre / width, model.alpha[k])
        share = rest / width**2
        # A term that widened the Gaussian could leave the others with no finite variance.
        new_v = share * (model.side_width**2 + rest * np.minimum(shrink, 1))
        new_mean = centre * (model.side_width / width) ** 2 + share * width * shift
        precision[k], pull[k] = 1 / new_v - 1 / rest, new_mean / new_v - centre / rest
        gain = covariance[k] / v
        mean += gain * (new_mean - mean[k])
        covariance += gain[:, None] * (gain * (new_v - v))
        covariance[k] = covariance[:, k] = gain * new_v  # Exact, where the sum above cancels.
        log_det += np.log(new_v / v)
    return Posterior(mean, covariance, log_det, precision, pull)


def _without_side(
    mean: np.ndarray, variance: np.ndarray, precision: np.ndarray, pull: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return an amount's mean and variance with its own side's term removed."""
    rest = 1 / np.maximum(1 / variance - precision, 1e-12 / variance)
    return rest * (mean / variance - pull), rest


def log_prior_mass(model: Model, found: Posterior) -> tuple[np.ndarray, np.ndarray]:
    """Return each sample's log density less the noise's at the mean, and the means of log a."""
    K, J = len(model.corners), len(model.nuisance)
    if model.alpha is None:
        (centre, prior), lift = gaussian_law(model), model.lift
        steps, scale = found.mean - centre[:, None], lift.T @ prior @ lift / (2 * np.pi)
        mass = found.log_det + np.linalg.slogdet(scale)[1] - np.sum(steps * (prior @ steps), axis=0)
        return mass / 2, np.zeros((K, len(mass)))
    alpha, amounts, v = model.alpha, found.mean[:K], np.einsum("kkn->kn", found.covariance)[:K]
    centre, rest = _without_side(amounts, v, found.precision, found.pull)
    width = np.sqrt(rest + model.side_width**2)
    sides, _, _, mean_log = np.stack(list(map(side_moments, centre / width, alpha)), axis=1)
    sides += (alpha[:, None] - 1) * np.log(width) - gammaln(alpha)[:, None]
    sides += ((amounts - centre) ** 2 / rest + np.log(rest / v)) / 2
    mass = gammaln(alpha.sum()) + sides.sum(axis=0)
    mass += (found.log_det - np.sum(found.mean[K:] ** 2, axis=0) - J * np.log(2 * np.pi)) / 2
    if model.brightness:
        mass -= ((amounts.sum(axis=0) - 1) / model.brightness) ** 2 / 2 + brightness_law(model)[0]
    return mass, mean_log + np.log(width)


def brightness_law(model: Model) -> tuple[float, float, float]:
    """Return the log mass of the brightness's law, and its means of (b - 1)^2 and of log b.

    Its density is ``b^(sum(alpha) - 1) exp(-(b - 1)^2 / 2 spread^2)``. The power cancels the
    Jacobian from shares to amounts, so that each side of the cone keeps a term of its own.
    """
    spread = model.brightness
    if model.alpha is None:
        return 0.0, 1 / (spread**-2 + len(model.corners) + 1), 0.0
    total = model.alpha.sum()
    mass, mean, variance, mean_log = np.ravel(side_moments(np.array([1 / spread]), total))
    return (
        mass + total * np.log(spread) + np.log(2 * np.pi) / 2,
        (spread * mean - 1) ** 2 + spread**2 * variance,
        mean_log + np.log(spread),
    )
