"""Whether a constant sum or a plane determines the curves, for one given mixing matrix."""

import textwrap
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import qr, svdvals
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh

from cnae_lib.theory.identifiability import as_mixing, edge_products

# Below this margin, noise at 60 dB spoils most fits of three channels, as the book measures.
POOR_MARGIN = 0.03
# Beside numbers of size one, anything smaller is taken for rounding error.
ROUNDING = 1e-9


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What :func:`~cnae_lib.theory.check_identifiability` found. Print it to have it in words."""

    constant_sum: bool
    """Whether invertible curves with a constant sum exist, and must all be straight."""
    plane: bool
    """Whether curves that keep the data in a plane of K - 1 dimensions must all be straight."""
    margin: float
    """From 0 to 1: how far `A` is from the matrices for which `plane` is false. It is 0 for
    those, and poor below 0.03."""
    shared_margin: float | None
    """For two sources: how far `A` is from the matrices for which even one curve shared by all
    channels can stay bent, from 0 to 1. It is poor below 0.03, and None if K is above 2."""
    free_channels: tuple[int, ...]
    """The channels, counted from 0, whose curves the plane leaves free."""
    lone_channels: tuple[int, ...]
    """The channels that can change while all the others are fixed. They prevent a constant sum."""
    constant_channels: tuple[int, ...]
    """The channels that are the same for every source. They take no part in the tests."""
    rank: int
    """The dimensions that the mixtures span. Below K - 1, the sources cannot be told apart."""
    shape: tuple[int, int]
    """M and K."""

    def __str__(self) -> str:
        M, K = self.shape
        lines = [f"A has {M} channel{'s' * (M != 1)} and {K} sources."]
        if self.constant_channels:
            lines.append(f"Constant, and so left out: {self._name(self.constant_channels)}.")
        if self.rank < K - 1:
            lines.append(
                f"The mixtures span {self.rank} of the {K - 1} dimensions that they need, so the "
                "sources cannot be told apart even with the right curves."
            )
        if M < K:
            lines.append("If your endmembers are the rows, pass the transpose.")
        lines += [self._about_the_sum(), self._about_the_plane()]
        if self.shared_margin == 0:
            lines.append("Even one curve shared by all channels can stay bent.")
        elif self.shared_margin is not None:
            lines.append(f"One shared curve is forced straight. {_rate(self.shared_margin)}")
        return "\n".join(textwrap.fill(line, 88, subsequent_indent="  ") for line in lines)

    def _about_the_sum(self) -> str:
        if self.constant_sum:
            return "A constant sum forces straight curves."
        most = self.rank * (self.rank + 1) // 2
        if self.rank == 0:
            reason = "no channel varies"
        elif self.lone_channels:
            reason = f"{self._name(self.lone_channels)} can change alone"
        elif self.shape[0] - len(self.constant_channels) > most:
            reason = f"one sum can determine at most {most} curve{'s' * (most != 1)}"
        else:
            reason = "the channels' bends can cancel in it"
        return f"A constant sum does not suffice: {reason}."

    def _about_the_plane(self) -> str:
        if self.plane:
            return f"A plane forces straight curves. {_rate(self.margin)}"
        free = f": it leaves {self._name(self.free_channels)} free" if self.free_channels else ""
        return f"A plane does not suffice{free}. The margin is 0."

    def _name(self, channels: tuple[int, ...]) -> str:
        if len(channels) == self.shape[0]:
            return "every channel"
        listed = ", ".join(map(str, channels[:10]))
        more = f" and {len(channels) - 10} more" if len(channels) > 10 else ""
        return f"channel{'s' * (len(channels) > 1)} {listed}{more} (counted from 0)"


def check_identifiability(A: ArrayLike) -> Verdict:
    r"""Test whether a constant sum or a plane determines the curves in ``x = g(A s)``.

    :class:`~cnae_lib.CNAE` with one segment gives the corrected channels a constant sum, and
    :class:`~cnae_lib.SplineLinearizer` and :class:`~cnae_lib.Unmixer` put them in a plane of K - 1
    dimensions. If `A` fails both tests, the shape of the simplex may still determine the curves.

    Centre each row of `A` and scale it to unit length. Let :math:`\rho_{mn}` be the product of
    rows m and n, and let :math:`P` project onto the normals of the plane that the columns span.
    The margin is the lesser of two numbers. One is

    .. math:: \min_{\|\iota\| = 1} \Big( \sum_{m,n} \iota_m \iota_n P_{mn} \rho_{mn}^2 \Big)^{1/2},

    the least curvature off the plane that bends :math:`\iota` of the channels can cause. The
    other is the ratio of the simplex's shortest axis to its longest, in the same units, since a
    bend can take the place of a source that is nearly a mixture of the others. The margin does
    not change if a channel is scaled or shifted, or if channels or sources are reordered. It
    knows nothing of noise, so a faint channel counts as much as a strong one.

    Parameters
    ----------
    A : (M, K) array
        The mixing matrix: one row for each channel, and one column for each source. An
        estimator's `endmembers_` are rows, and so need a transpose.

    Returns
    -------
    verdict : :class:`~cnae_lib.theory.verdict.Verdict`
        Print it, or read `constant_sum`, `plane`, `free_channels` and `margin`.

    References
    ----------
    The test of the sum rests on Theorems 2 and 3 of Lyu and Fu (2021). The book's chapter on our
    own theorems proves each test.

    Examples
    --------
    >>> print(check_identifiability([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 2, 4]]))
    A has 4 channels and 3 sources.
    A constant sum does not suffice: one sum can determine at most 3 curves.
    A plane forces straight curves. The margin is 0.42; under 0.03 would be poor.
    """
    matrix = as_mixing(A)
    M, K = matrix.shape
    rows = matrix / np.abs(matrix).max(axis=1, keepdims=True).clip(np.finfo(float).tiny)
    varying = np.ptp(rows, axis=1) > 1e-14
    rows, basis = _unit_rows(rows[varying])
    rank = basis.shape[1]
    block_rank, block_size = _blocks(basis)
    # A plane with a dimension to spare can absorb a bend in any channel.
    free = (block_rank < 2) | (rank < K - 1)
    lone = block_size == 1
    plane = bool(rank > 0 and not free.any())
    return Verdict(
        constant_sum=bool(rank > 0 and not lone.any() and _bends_cannot_cancel(rows)),
        plane=plane,
        margin=_margin(rows, basis) if plane else 0.0,
        shared_margin=_shared_margin(matrix[varying]) if K == 2 else None,
        free_channels=tuple(np.flatnonzero(varying)[free].tolist()),
        lone_channels=tuple(np.flatnonzero(varying)[lone].tolist()),
        constant_channels=tuple(np.flatnonzero(~varying).tolist()),
        rank=rank,
        shape=(M, K),
    )


def _unit_rows(A: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each channel's direction within the simplex, and orthonormal axes of the plane."""
    centred = A - A.mean(axis=1, keepdims=True)
    centred -= centred.mean(axis=1, keepdims=True)  # What rounding left of a large offset.
    centred /= np.linalg.norm(centred, axis=1, keepdims=True)
    basis, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    kept = sizes > ROUNDING * sizes.max(initial=0)
    return basis[:, kept] * sizes[kept], basis[:, kept]


def _blocks(basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each channel, the rank of its block and the number of channels in it.

    Every channel is a combination of a few independent ones, and shares a block with those that
    it needs. This finds the blocks without forming the M x M projector that defines them.
    """
    if basis.size == 0:
        return np.zeros(0, int), np.zeros(0, int)
    pivots = qr(basis.T, mode="r", pivoting=True)[1][: basis.shape[1]]
    needs = np.abs(basis @ np.linalg.inv(basis[pivots])) > ROUNDING
    _, block_of_pivot = connected_components(needs.T @ needs)
    block = block_of_pivot[needs.argmax(axis=1)]
    return np.bincount(block_of_pivot)[block], np.bincount(block)[block]


def _bends_cannot_cancel(rows: np.ndarray) -> bool:
    M, rank = rows.shape
    return rank * (rank + 1) // 2 >= M and svdvals(edge_products(rows))[-1] > ROUNDING


def _margin(rows: np.ndarray, basis: np.ndarray) -> float:
    """Return the least curvature that the plane cannot hide, or the simplex's axis ratio."""
    M, rank = rows.shape
    if rank**3 < M:  # The same eigenvalues, from a smaller matrix.
        factor = np.einsum("mi,mj,mk->mijk", rows, rows, basis).reshape(M, -1)
        hidden = factor.T @ factor
    else:
        hidden = (rows @ rows.T) ** 2 * (basis @ basis.T)
    start = np.random.default_rng(0).standard_normal(len(hidden))
    (most,) = eigsh(hidden, k=1, which="LA", v0=start, tol=1e-12, return_eigenvectors=False)
    return float(min(np.sqrt(max(1 - most, np.finfo(float).eps)), 1 / np.linalg.cond(rows)))


def _shared_margin(A: np.ndarray) -> float:
    """Return how far the rows of a two-column `A` are from one line, or from equal contrast."""
    if len(A) < 3:
        return 0.0
    A = A / np.abs(A).max()
    long, short = svdvals(A - A.mean(axis=0))
    contrast = np.abs(A[:, 0] - A[:, 1])
    margin = min(short / max(long, ROUNDING), contrast.std() / np.sqrt(np.mean(contrast**2)))
    return float(margin) if margin > ROUNDING else 0.0


def _rate(margin: float) -> str:
    if margin >= POOR_MARGIN:
        return f"The margin is {margin:.2g}; under {POOR_MARGIN} would be poor."
    return f"But the margin is only {margin:.1g}, so a little noise can hide a large bend."
