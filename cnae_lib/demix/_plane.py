"""The plane of K - 1 dimensions in which a mixture of K sources lies."""

from typing import NamedTuple

import numpy as np

from cnae_lib._validation import check_count


class Plane(NamedTuple):
    """The best fit ``X ~ origin + coordinates @ axes``, with white coordinates."""

    origin: np.ndarray
    axes: np.ndarray
    coordinates: np.ndarray


def fit_plane(X: np.ndarray, n_components: int) -> Plane:
    check_count(n_components, "n_components", 2, "One source leaves nothing to unmix.")
    n, M = X.shape
    rank = n_components - 1
    if n < n_components:
        raise ValueError(
            f"{n} samples are too few for {n_components} components. "
            "Give more samples, or lower n_components."
        )
    if n_components > M:
        raise ValueError(
            f"{M} channels are too few for {n_components} components. "
            "Give more channels, or lower n_components. Rows of X are samples."
        )
    origin = X.mean(axis=0)
    U, sigma, Vt = np.linalg.svd(X - origin, full_matrices=False)
    rounding = 10 * np.finfo(float).eps * np.sqrt(X.size) * np.abs(X).max()
    spanned = int(np.sum(sigma > rounding))
    if spanned < rank:
        raise ValueError(
            f"The samples span {spanned} dimension(s), enough for {spanned + 1} component(s) but "
            f"not {n_components}. Lower n_components, or give more varied samples."
        )
    # Tie each axis's sign to the data, so that seeded results do not depend on the LAPACK build.
    signs = np.sign(U[np.abs(U[:, :rank]).argmax(axis=0), np.arange(rank)])
    axes = (signs * sigma[:rank] / np.sqrt(n))[:, None] * Vt[:rank]
    return Plane(origin, axes, U[:, :rank] * signs * np.sqrt(n))
