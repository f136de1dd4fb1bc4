"""The minimum-volume enclosing simplex (Chan, Chi, Huang and Ma, 2009)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from cnae_lib._validation import as_samples, atomic, check_count, constant_channels, estimator_input
from cnae_lib.demix._fcls import fcls
from cnae_lib.demix._plane import fit_plane
from cnae_lib.demix._shrink import lift, shrink_around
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

    References
    ----------
    Chan, Chi, Huang and Ma (2009), "A Convex Analysis-Based Minimum-Volume Enclosing Simplex
    Algorithm for Hyperspectral Unmixing", IEEE Transactions on Signal Processing 57(11).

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

    @atomic
    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Find the simplex around the samples.

        Parameters
        ----------
        X : (n, M) array
            The samples, one per row.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        samples = estimator_input(self, X, fitting=True)
        check_count(self.n_init, "n_init", 1)
        plane = fit_plane(samples, self.n_components)
        rng = check_random_state(self.random_state)
        Y = _outermost(plane.coordinates)
        starts = [Y[find_corners(Y, rng)]]
        starts += [_regular_simplex(self.n_components, rng) for _ in range(self.n_init - 1)]
        simplices = [shrink_around(Y, corners) for corners in starts]
        best = min(simplices, key=lambda corners: np.linalg.slogdet(lift(corners))[1])
        # Starts that agree differ in the order of their corners; sorting makes the order stable.
        self.endmembers_ = plane.origin + best[np.argsort(best[:, 0])] @ plane.axes
        self.ignored_channels_ = np.flatnonzero(constant_channels(samples))
        self._n_features_out = self.n_components
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Unmix samples. One outside the simplex counts as the nearest point inside.

        Parameters
        ----------
        X : (n, M) array
            Samples, on the channels given to :meth:`fit`.

        Returns
        -------
        (n, K) array
            Abundances: nonnegative, with rows that sum to one.
        """
        check_is_fitted(self, "endmembers_")
        return fcls(estimator_input(self, X, fitting=False), self.endmembers_)

    def inverse_transform(self, S: ArrayLike) -> np.ndarray:
        """Mix the endmembers.

        Parameters
        ----------
        S : (n, K) array
            Abundances.

        Returns
        -------
        (n, M) array
            Samples, in the units of the training data.
        """
        check_is_fitted(self, "endmembers_")
        abundances = as_samples(S, "S")
        if abundances.shape[1] != len(self.endmembers_):
            raise ValueError(
                f"S has {abundances.shape[1]} columns. Give one for each of the "
                f"{len(self.endmembers_)} components."
            )
        return abundances @ self.endmembers_


def _outermost(Y: np.ndarray) -> np.ndarray:
    """Keep the convex hull's vertices. Past five dimensions they cost more than they save."""
    if Y.shape[1] == 1:
        return Y[[Y.argmin(), Y.argmax()]]
    return Y[np.sort(ConvexHull(Y).vertices)] if Y.shape[1] <= 5 else Y


def _regular_simplex(K: int, rng: np.random.RandomState) -> np.ndarray:
    corners = rng.standard_normal((K, K - 1))
    U, _, Vt = np.linalg.svd(corners - corners.mean(axis=0), full_matrices=False)
    return U @ Vt
