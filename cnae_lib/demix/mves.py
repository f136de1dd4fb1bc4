"""The minimum-volume enclosing simplex (Chan, Chi, Huang and Ma, 2009)."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy.linalg import polar
from scipy.spatial import ConvexHull
from sklearn.utils import check_random_state

from cnae_lib._base import Demixer
from cnae_lib._validation import check_count, constant_channels
from cnae_lib.demix._fcls import fcls
from cnae_lib.demix._plane import fit_plane
from cnae_lib.demix._shrink import lift, shrink_around
from cnae_lib.demix._vca import find_corners


@dataclass(eq=False, repr=False)
class MVES(Demixer):
    """Unmix a linear mixture by finding the smallest simplex that encloses it.

    The samples are projected onto their best plane of K - 1 dimensions. The corners of the
    smallest enclosing simplex are the endmembers, and each sample's position in it gives its
    abundances. No sample needs to be pure, but samples must reach the simplex's sides. Every
    sample is enclosed, so noise and outliers inflate the simplex. `transform` gives abundances that
    are nonnegative and sum to one, so a new sample outside counts as the nearest point inside.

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

    n_components: int
    _: KW_ONLY
    n_init: int = 8
    random_state: int | np.random.RandomState | None = None

    def _fit(self, X: np.ndarray) -> None:
        check_count(self.n_init, "n_init", 1)
        plane = fit_plane(X, self.n_components)
        rng = check_random_state(self.random_state)
        Y = _outermost(plane.coordinates)
        starts = [Y[find_corners(Y, rng)]]
        starts += [_regular_simplex(self.n_components, rng) for _ in range(self.n_init - 1)]
        simplices = [shrink_around(Y, corners) for corners in starts]
        best = min(simplices, key=lambda corners: np.linalg.slogdet(lift(corners))[1])
        # Starts that agree differ in the order of their corners; sorting makes the order stable.
        self.endmembers_ = plane.origin + best[np.argsort(best[:, 0])] @ plane.axes
        self.ignored_channels_ = np.flatnonzero(constant_channels(X))
        self._n_features_out = self.n_components

    def _encode(self, X: np.ndarray) -> np.ndarray:
        return fcls(X, self.endmembers_)

    def _decode(self, S: np.ndarray) -> np.ndarray:
        return S @ self.endmembers_


def _outermost(Y: np.ndarray) -> np.ndarray:
    """Keep the convex hull's vertices. Past five dimensions they cost more than they save."""
    if Y.shape[1] == 1:
        return Y[[Y.argmin(), Y.argmax()]]
    return Y[np.sort(ConvexHull(Y).vertices)] if Y.shape[1] <= 5 else Y


def _regular_simplex(K: int, rng: np.random.RandomState) -> np.ndarray:
    corners = rng.standard_normal((K, K - 1))
    return polar(corners - corners.mean(axis=0))[0]
