"""The minimum-volume enclosing simplex (Chan, Chi, Huang and Ma, 2009)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import null_space
from scipy.spatial import ConvexHull
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from cnae_lib._validation import as_samples, check_count, constant_channels, estimator_input
from cnae_lib.demix._fcls import fcls
from cnae_lib.demix._plane import fit_plane
from cnae_lib.demix._vca import find_corners


class MVES(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Unmix a linear mixture by finding the smallest simplex that encloses it.

    The samples are projected onto their best plane of K - 1 dimensions. The corners of the
    smallest enclosing simplex are the endmembers, and each sample's position in it gives its
    abundances. No sample needs to be pure, but samples must reach the simplex's sides. Every
    sample is enclosed, so noise and outliers inflate the simplex.

    The criterion is that of Chan et al. Their solver moves one side at a time and can stall; this
    one moves all sides together, by Newton steps on a logarithmic barrier.

    Parameters
    ----------
    n_components : int
        K, the number of sources: at least 2, and at most the number of channels.
    n_init : int
        Number of starts. The problem has local minima, and the smallest simplex is kept.
    random_state : int or RandomState, optional
        Seeds the starts.

    Attributes
    ----------
    endmembers_ : (K, M) array
        The corners, in the units of `X`.
    ignored_channels_ : array of int
        Constant channels, which play no part.

    Examples
    --------
    >>> from cnae_lib.metrics import source_mse
    >>> S = np.random.default_rng(0).dirichlet([1, 1, 1], 2000)
    >>> X = S @ [[1, 2, 0], [0, 1, 3], [4, 0, 1]]
    >>> source_mse(S, MVES(n_components=3, random_state=0).fit_transform(X)) < 1e-4
    True
    """

    def __init__(
        self,
        n_components: int,
        *,
        n_init: int = 8,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_init = n_init
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Find the simplex around the rows of the (n, M) array `X`."""
        samples = estimator_input(self, X, fitting=True)
        check_count(self.n_init, "n_init", 1)
        plane = fit_plane(samples, self.n_components)
        rng = check_random_state(self.random_state)
        Y = _outermost(plane.coordinates)
        starts = [Y[find_corners(Y, rng)]]
        starts += [_regular_simplex(self.n_components, rng) for _ in range(self.n_init - 1)]
        simplices = [_shrink_around(Y, corners) for corners in starts]
        best = min(simplices, key=lambda corners: np.linalg.slogdet(_lift(corners))[1])
        # Starts that agree differ in the order of their corners; sorting makes the order stable.
        self.endmembers_ = plane.origin + best[np.argsort(best[:, 0])] @ plane.axes
        self.ignored_channels_ = np.flatnonzero(constant_channels(samples))
        self._n_features_out = self.n_components
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return (n, K) abundances. Outside the simplex, they are those of its nearest point."""
        check_is_fitted(self, "endmembers_")
        return fcls(estimator_input(self, X, fitting=False), self.endmembers_)

    def inverse_transform(self, S: ArrayLike) -> np.ndarray:
        """Mix the endmembers in the proportions of the (n, K) array `S`."""
        check_is_fitted(self, "endmembers_")
        abundances = as_samples(S, "S")
        if abundances.shape[1] != len(self.endmembers_):
            raise ValueError(
                f"S has {abundances.shape[1]} columns. Give one for each of the "
                f"{len(self.endmembers_)} components."
            )
        return abundances @ self.endmembers_


def _lift(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points, np.ones(len(points))])


def _outermost(Y: np.ndarray) -> np.ndarray:
    """Keep the convex hull's vertices. Past five dimensions they cost more than they save."""
    if Y.shape[1] == 1:
        return Y[[Y.argmin(), Y.argmax()]]
    return Y[np.sort(ConvexHull(Y).vertices)] if Y.shape[1] <= 5 else Y


def _regular_simplex(K: int, rng: np.random.RandomState) -> np.ndarray:
    corners = rng.standard_normal((K, K - 1))
    U, _, Vt = np.linalg.svd(corners - corners.mean(axis=0), full_matrices=False)
    return U @ Vt


def _shrink_around(Y: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Return the corners of a locally smallest simplex around `Y`, from a (K, K - 1) guess."""
    K = len(corners)
    lifted = _lift(Y)
    Q = np.linalg.inv(_lift(corners))  # Abundances are lifted @ Q, and the volume is 1 / |det Q|.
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
    basis = np.kron(eye, null_space(np.ones((1, K))))
    gradient = basis.T @ (-eye - barrier * S.T @ (1 / S)).ravel()
    hessian = np.einsum("jm,kl->jklm", eye, eye)
    for k in range(K):
        ratios = S / S[:, [k]]
        hessian[:, k, :, k] += barrier * ratios.T @ ratios
    # The volume term is not convex: treat negative curvature as positive, to keep descending.
    curvatures, directions = np.linalg.eigh(basis.T @ hessian.reshape(K * K, -1) @ basis)
    newton = -directions @ (directions.T @ gradient / np.maximum(np.abs(curvatures), 1e-6))
    gain = -gradient @ newton
    if gain < 1e-6 * barrier * n:
        return None
    D = (basis @ newton).reshape(K, K)
    change = S @ D / S
    longest = min(1.0, 0.95 / max(-change.min(), 1e-12))
    for length in longest * 0.5 ** np.arange(30):
        sign, log_det = np.linalg.slogdet(eye + length * D)
        if sign > 0 and log_det + barrier * np.log1p(length * change).sum() > 1e-4 * length * gain:
            return length * D
    return None
