"""The one record that describes a mixture. Data are in standard units throughout.

A sample x has amounts a of K components, and J nuisance factors u. With its curves undone,

    f(x) = a @ corners + u @ nuisance + noise.

The shares ``a / sum(a)`` follow a Dirichlet law, and u is standard Gaussian. The sum of the amounts
is the sample's brightness, which is either one or varies about one.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cnae_lib.linearize.splines.curves import Curves


@dataclass(frozen=True, kw_only=True)
class Model:
    curves: Curves
    corners: np.ndarray
    """(K, M)"""
    nuisance: np.ndarray
    """(J, M): directions in which samples vary whatever their composition."""
    variance: np.ndarray
    """(M,): each band's noise."""
    noise_in_data: bool = False
    """Whether that noise is added to x, as a detector's is, or to f(x)."""
    alpha: np.ndarray | None = None
    """(K,): the Dirichlet law. None puts a Gaussian in its place, so that only the plane counts."""
    side_width: float = 0.0
    """The width of the simplex's sides, which keeps the likelihood smooth on exact data."""
    brightness: float = 0.0
    """The spread of the brightness, or zero if it does not vary."""
    limits: np.ndarray
    """(2, M): the values at which each band is clipped, or infinities."""
    weights: np.ndarray
    """(K,): the abundances that are reported are ``a * weights``, divided by their sum."""
    level: float = 1.0
    """The value of that sum at which endmembers are shown. If zero, their brightness is one."""
    variance_inflation: float = 1.0
    """The factor on the noise's variance in error bars, for misfit that bands have in common."""
    parameter_variance: np.ndarray
    """(K + 1, K): errors in this record add ``[1, s ** 2] @ this`` to the variance of s."""

    @classmethod
    def plain(cls, curves: Curves, corners: np.ndarray, variance: np.ndarray) -> "Model":
        """Return a model with no nuisance, brightness, clipping or error in its parameters."""
        K, M = corners.shape
        return cls(
            curves=curves,
            corners=corners,
            nuisance=np.zeros((0, M)),
            variance=variance,
            limits=np.outer([-np.inf, np.inf], np.ones(M)),
            weights=np.ones(K),
            parameter_variance=np.zeros((K + 1, K)),
        )

    @cached_property
    def loadings(self) -> np.ndarray:
        """(K + J, M): what the factors, a and then u, multiply."""
        return np.vstack([self.corners, self.nuisance])

    @cached_property
    def lift(self) -> np.ndarray:
        """(K + J, d): the directions in which the factors can move. A fixed sum takes one away."""
        K, lift = len(self.corners), np.eye(len(self.corners) + len(self.nuisance))
        if self.brightness:
            return lift
        lift[K - 1, :K] = -1
        return np.delete(lift, K - 1, axis=1)

    @cached_property
    def gaussian_law(self) -> tuple[np.ndarray, np.ndarray]:
        """The factors' mean and precision, in a Gaussian with the simplex's own covariance."""
        K, J = len(self.corners), len(self.nuisance)
        precision = np.diag(np.repeat([K * (K + 1.0), 1], [K, J]))
        if self.brightness:
            precision[:K, :K] += self.brightness**-2
        return np.repeat([1 / K, 0], [K, J]), precision

    @cached_property
    def normal_terms(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The loadings, their products in pairs (i >= j) and the prior's precision, along `lift`.

        If the sum is fixed, the last amount keeps its place, as a factor that loads on no band.
        """
        K, lift = len(self.corners), self.lift
        lift = lift if self.brightness else np.insert(lift, K - 1, 0, axis=1)
        edges, (i, j) = lift.T @ self.loadings, np.tril_indices(len(lift))
        prior = lift.T @ self.gaussian_law[1] @ lift + np.diag(~lift.any(axis=0))
        return edges, edges[i] * edges[j], prior

    @property
    def freedom(self) -> int:
        """The number of directions in which a sample can miss the plane, and at least one."""
        return max(self.corners.shape[1] - self.lift.shape[1], 1)

    def reordered(self, order: np.ndarray) -> "Model":
        return replace(
            self,
            corners=self.corners[order],
            alpha=None if self.alpha is None else self.alpha[order],
            weights=self.weights[order],
            parameter_variance=self.parameter_variance[np.append(0, order + 1)][:, order],
        )

    def shares(self, amounts: np.ndarray) -> np.ndarray:
        """Turn (n, K) amounts into abundances."""
        weighted = amounts.clip(1e-100) * self.weights
        return weighted / weighted.sum(axis=1, keepdims=True)

    def mix(self, S: np.ndarray) -> np.ndarray:
        """Return the samples that the (n, K) abundances would give, with no noise."""
        amounts = S / self.weights
        if self.brightness and self.level:
            amounts *= self.level
        else:
            total = amounts.sum(axis=1, keepdims=True)
            amounts *= np.divide(S.sum(axis=1, keepdims=True), total, where=total != 0, out=total)
        return self.curves.inverse(amounts @ self.corners)
