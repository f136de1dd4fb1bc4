"""Saturated and rounded values, each of which stands for a range of true values."""

import warnings

import numpy as np
from sklearn.utils.extmath import randomized_svd

from cnae_lib._validation import constant_channels
from cnae_lib.linearize import IdentifiabilityWarning
from cnae_lib.linearize.diagnostics import listed

TOLERATED = 0.05  # The error that such values may cause without a warning, in the units of dist.


def clipping_limits(X: np.ndarray) -> np.ndarray:
    """Return (2, M) limits: the extreme values at which samples pile up, or else infinities.

    A pile holds at least 5 values, and three times as many as the next two levels together, so that
    the steps of a digitiser do not count.
    """
    limits = np.empty((2, X.shape[1]))
    for side, sign in enumerate((-1, 1)):
        ordered = np.sort(sign * X, axis=0)[::-1]
        level = np.cumsum(np.diff(ordered, axis=0, prepend=ordered[:1]) != 0, axis=0)
        pile, near = (level == 0).sum(axis=0), ((level == 1) | (level == 2)).sum(axis=0)
        piled = (pile >= np.maximum(5, 3 * near)) & (level[-1] > 2)
        limit = np.where(piled, ordered[0], np.inf)
        # One detector clips all of its bands at one value, even those that seldom reach it.
        if np.sum(limit == ordered[0].max()) > 1:
            limit = np.minimum(limit, ordered[0].max())
        limits[side] = sign * limit
    return limits


def unsaturated_rows(X: np.ndarray, rank: int) -> np.ndarray:
    """Mark the rows to fit, and warn if any are left out.

    A pile need not be saturation: a setting is often exactly 0 or 100. So piled rows are left out
    only if they contradict splines fitted to the others: by much, or so as to double their misfit.
    """
    piled, everything = _piled(X), np.ones(len(X), dtype=bool)
    kept = piled.sum(axis=1) == 0
    if not 50 <= kept.sum() < len(X) or (constant_channels(X[kept]) > constant_channels(X)).any():
        return everything
    from cnae_lib.linearize.splines import families, per_channel, units  # These load Numba.

    Z = units.Units.of(X, common=rank == 1).standard(X)
    whole, trimmed = families.fit_any(Z, rank), families.fit_any(Z[kept], rank)
    before, after = (per_channel.misfit(curves, Z[kept], rank) for curves in (whole, trimmed))
    errors, share = _errors(Z, trimmed(Z), rank)
    biased = share > 0.1 and 2 * after + 1e-12 < before and after < errors.sum() ** 2
    if not (biased or (share > 1 and errors.sum() > 2 * TOLERATED)):
        return everything
    message = (
        f"Values are saturated in {listed(np.flatnonzero(piled.any(axis=0)))}, so the fit left out "
        f"{np.sum(~kept)} rows. Their output is unreliable: drop them, or use Unmixer."
    )
    warnings.warn(message, IdentifiabilityWarning, stacklevel=5)
    return kept


def resolution_warning(X: np.ndarray, F: np.ndarray, rank: int, ids: np.ndarray) -> Warning | None:
    """Warn if saturation or rounding spoils the output `F`, whose channels have these `ids`."""
    (errors, share), piled = _errors(X, F, rank), _piled(X).any(axis=0)
    # Channels saturate together, so their errors add. Rounding errors are independent.
    if share < 1 / 4 or errors[piled].sum() + np.linalg.norm(errors[~piled]) < TOLERATED:
        return None
    return IdentifiabilityWarning(
        f"Values are {'saturated or ' * bool(piled.any())}coarsely rounded in "
        f"{listed(ids[errors > errors.max() / 10])}. No curve can restore what is lost, so the "
        "output is unreliable. Record them over a wider range, or in finer steps."
    )


def _piled(X: np.ndarray) -> np.ndarray:
    low, high = clipping_limits(X)
    return ((low >= X) | (high <= X)) & ~constant_channels(X)


def _errors(X: np.ndarray, F: np.ndarray, rank: int) -> tuple[np.ndarray, float]:
    """Return the error in dist from each channel's repeated values, and its share of that expected.

    A repeated value may stand for one step or, at an end, for the range of the next equally many
    samples. If it is exact instead, the other channels predict it well, and the share is small.
    """
    Z = (F - F.mean(axis=0)) / np.maximum(F.std(axis=0), 1e-100)
    _, spread, axes = randomized_svd(Z, rank, random_state=0)
    misses = (Z - Z @ axes.T @ axes) / np.maximum(1 - np.sum(axes**2, axis=0), 1e-12)
    variances = np.zeros((2, X.shape[1]))
    for m, order in enumerate(np.argsort(X.T)):
        z, counts = Z[order, m], np.unique(X[:, m], return_counts=True)[1]
        widths = np.gradient(z[counts.cumsum() - 1])
        widths[[0, -1]] = z[[0, -1]] - z.take([2 * counts[0], len(z) - 2 * counts[-1]], mode="clip")
        uniform = np.repeat((counts > counts.min()) * widths**2 / 12, counts)
        variances[:, m] = uniform.sum(), np.minimum(misses[order, m] ** 2, 4 * uniform).sum()
    expected, observed = variances * np.sum((axes.T / np.maximum(spread, 1e-12)) ** 2, axis=1)
    return np.sqrt(observed), observed.sum() / (expected.sum() + 1e-300)
