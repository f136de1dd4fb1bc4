"""Scores against known sources. Rows are samples throughout."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import orth
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

__all__ = [
    "abundance_rmse",
    "amari_index",
    "global_matrix",
    "match_components",
    "si_sdr",
    "source_mse",
    "subspace_distance",
]


def subspace_distance(S: ArrayLike, F: ArrayLike, *, center: bool = True) -> float:
    """Measure how far `F` is from a linear mixture of `S`: 0 is exact, 1 is unrelated.

    This is the sine of the largest principal angle between the column space of `S` and the
    leading directions of `F`. Directions that `F` lacks count as missed.

    Parameters
    ----------
    S : (n, K) array
        True sources, with rows that sum to one.
    F : (n, M) array
        Linearized data.
    center : bool
        True compares the top K - 1 directions of the centred matrices, and so ignores offsets.
        False is the form of Lyu and Fu: the top K directions, uncentred.

    Returns
    -------
    float
        The distance, from 0 to 1.

    References
    ----------
    Lyu and Fu (2021), "Identifiability-Guaranteed Simplex-Structured Post-Nonlinear Mixture
    Learning via Autoencoder", Table 1.

    Examples
    --------
    >>> S = np.random.default_rng(0).dirichlet([1, 1, 1], 100)
    >>> round(subspace_distance(S, 5 * S + 2), 9)
    0.0
    """
    sources, features = _paired(S, F)
    rank = sources.shape[1] - center
    if center:
        sources, features = sources - sources.mean(axis=0), features - features.mean(axis=0)
    truth, estimate = (orth(matrix, rcond=1e-13)[:, :rank] for matrix in (sources, features))
    if truth.shape[1] < rank:
        raise ValueError(f"S spans {truth.shape[1]} directions, not {rank}. Give more samples.")
    return min(1.0, float(np.linalg.norm(truth - estimate @ (estimate.T @ truth), 2)))


def source_mse(S: ArrayLike, S_hat: ArrayLike) -> float:
    """Measure the error of estimated sources, whatever their order and scale.

    Each source is scaled to unit norm over the samples. The score is the mean squared distance
    between true and estimated sources, under the best one-to-one matching.

    Parameters
    ----------
    S : (n, K) array
        True sources.
    S_hat : (n, K) array
        Estimated sources, in any order.

    Returns
    -------
    float
        The error: 0 is exact, and 2 is the worst for nonnegative sources.

    References
    ----------
    Lyu and Fu (2021), "Identifiability-Guaranteed Simplex-Structured Post-Nonlinear Mixture
    Learning via Autoencoder", Table 2.

    Examples
    --------
    >>> source_mse([[1, 0], [0, 1]], [[0, 3], [2, 0]])
    0.0
    """
    cost = _matching_cost(S, S_hat)
    return float(cost[linear_sum_assignment(cost)].mean())


def abundance_rmse(S: ArrayLike, S_hat: ArrayLike) -> float:
    """Measure the error of estimated abundances, whatever their order.

    Unlike :func:`source_mse` this rescales nothing, so it is the typical error of a proportion.

    Parameters
    ----------
    S : (n, K) array
        True sources.
    S_hat : (n, K) array
        Estimated sources, in any order.

    Returns
    -------
    float
        The root mean square error over all entries, under the best one-to-one matching.

    Examples
    --------
    >>> abundance_rmse([[1, 0], [0.5, 0.5]], [[0.25, 0.75], [0.25, 0.75]])
    0.25
    """
    truth, estimate = _same_shape(S, S_hat)
    cost = cdist(truth.T, estimate.T, "sqeuclidean")
    return float(np.sqrt(cost[linear_sum_assignment(cost)].sum() / truth.size))


def match_components(S: ArrayLike, S_hat: ArrayLike) -> np.ndarray:
    """Pair each true source with an estimated one, by the matching of :func:`source_mse`.

    Parameters
    ----------
    S : (n, K) array
        True sources.
    S_hat : (n, K) array
        Estimated sources, in any order.

    Returns
    -------
    order : (K,) array of int
        ``S_hat[:, order]`` lines up with `S`.

    Examples
    --------
    >>> match_components([[1, 0], [0, 1]], [[0, 3], [2, 0]]).tolist()
    [1, 0]
    """
    return linear_sum_assignment(_matching_cost(S, S_hat))[1]


def global_matrix(S: ArrayLike, S_hat: ArrayLike) -> np.ndarray:
    """Find the linear map from true to estimated sources, by least squares.

    Parameters
    ----------
    S : (n, D) array
        True sources.
    S_hat : (n, E) array
        Estimated sources.

    Returns
    -------
    G : (E, D) array
        The matrix for which ``S @ G.T`` is nearest to `S_hat`, once both are centred.

    Examples
    --------
    >>> S = np.random.default_rng(0).random((50, 2))
    >>> np.allclose(global_matrix(S, 3 * S[:, ::-1] + 1), [[0, 3], [3, 0]])
    True
    """
    truth, estimate = (array - array.mean(axis=0) for array in _paired(S, S_hat))
    return np.linalg.lstsq(truth.T @ truth, truth.T @ estimate)[0].T


def amari_index(G: ArrayLike, subspace_dim: int | list[int]) -> float:
    """Measure how far `G` is from a block permutation: 0 is exact, 1 is the worst.

    This is Eq. (8) of Szabó et al. Each block counts by the sum of its absolute values, so the
    true and the estimated groups should have comparable scales.

    Parameters
    ----------
    G : (D, D) array
        The map from true to estimated sources, usually from :func:`global_matrix`.
    subspace_dim : int or list of int
        d, the side of a block, or the size of each group. Rows and columns share that order.

    Returns
    -------
    float
        The index, from 0 to 1. The paper prints it as a percentage.

    References
    ----------
    Szabó, Póczos, Szirtes and Lőrincz (2007), "Post Nonlinear Independent Subspace Analysis", Eq.
    (8).

    Examples
    --------
    >>> amari_index([[0, 2], [-3, 0]], 1), amari_index(np.ones((4, 4)), 2)
    (0.0, 1.0)
    """
    matrix, sizes = np.abs(np.atleast_2d(np.asarray(G, dtype=float))), np.asarray(subspace_dim)
    if sizes.ndim == 0:
        sizes = sizes.repeat(len(matrix) // max(sizes.item(), 1))
    if (M := len(sizes)) < 2 or sizes.min() < 1 or matrix.shape != (sizes.sum(), sizes.sum()):
        raise ValueError(
            f"G has shape {matrix.shape}. Give a square matrix that holds at least two blocks of "
            f"side subspace_dim={subspace_dim} each way, with nothing left over."
        )
    members = np.repeat(np.eye(M), sizes, axis=1)
    g = members @ matrix @ members.T
    if not (np.isfinite(g).all() and g.any(axis=0).all() and g.any(axis=1).all()):
        raise ValueError("G is not finite, or loses a whole group. Check the estimated sources.")
    excess = sum((g.sum(axis) / g.max(axis) - 1).sum() for axis in (0, 1))
    return float(excess / (2 * M * (M - 1)))


def si_sdr(S: ArrayLike, S_hat: ArrayLike) -> np.ndarray:
    """Measure each source's scale-invariant signal-to-distortion ratio, in dB. Higher is better.

    Parameters
    ----------
    S, S_hat : (n, K) array
        True and estimated sources, whose order, sign, scale and offset do not matter.

    Returns
    -------
    (K,) array
        For each column of `S`, its power in the matching estimate over the power of the rest.

    References
    ----------
    Le Roux, Wisdom, Erdogan and Hershey (2019), "SDR - Half-Baked or Well Done?".
    """
    truth, estimate = (_unit_columns(a - a.mean(axis=0)) for a in _same_shape(S, S_hat))
    shares = np.minimum((truth.T @ estimate) ** 2, 1)
    matched = shares[linear_sum_assignment(shares, maximize=True)]
    with np.errstate(divide="ignore"):
        return 10 * np.log10(matched / (1 - matched))


def _matching_cost(S: ArrayLike, S_hat: ArrayLike) -> np.ndarray:
    truth, estimate = _same_shape(S, S_hat)
    return cdist(_unit_columns(truth).T, _unit_columns(estimate).T, "sqeuclidean")


def _same_shape(S: ArrayLike, S_hat: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    truth, estimate = _paired(S, S_hat)
    if truth.shape != estimate.shape:
        raise ValueError(f"Both arrays need K columns, not {truth.shape} and {estimate.shape}.")
    return truth, estimate


def _paired(first: ArrayLike, second: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    a, b = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    if a.ndim != 2 or b.ndim != 2 or len(a) != len(b):
        raise ValueError(
            f"Both arrays need one row per sample, but their shapes are {a.shape} and {b.shape}."
        )
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        raise ValueError("The arrays hold NaN or infinite values. Drop those samples from both.")
    return a, b


def _unit_columns(matrix: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(matrix, axis=0)
    return matrix / np.where(norms > 0, norms, 1)
