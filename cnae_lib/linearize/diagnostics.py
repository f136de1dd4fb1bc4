"""Whether a linearizer may have made noisy data worse, judged without the true sources.

Sizes here are in the units of dist, the sine of the angle between two estimates of the sources'
subspace. The constants were chosen on random instances other than those of the `warned` experiment,
which measures how often the verdict is wrong.
"""

import warnings

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.linalg import eigh
from scipy.stats import rankdata
from sklearn.utils.extmath import randomized_svd

from cnae_lib._validation import constant_channels
from cnae_lib.linearize import IdentifiabilityWarning

NEGLIGIBLE = 0.025  # A smaller change in dist is not worth a warning.
# `subspace_uncertainty` is conservative. Below the first value a fit is close to the truth. Above
# the second it is unreliable, however far it moved the data.
UNCERTAINTY_RANGE = 0.15, 0.6
# The uncertainty covers perturbations of this many standard errors, and those that add this share
# to the noise variance: noise on the inputs biases the curves at any sample size.
STANDARD_ERRORS, BIAS_SHARE = 7, 0.09
MAX_REVERSAL = 0.25  # A fall by this share of its standard deviation makes a curve non-monotone.
DEGREE = 5  # Of the polynomial perturbations.
MAX_CHANNELS = 24  # The uncertainty is computed on this many, evenly spaced, or twice the rank.


def _plane(F: np.ndarray, rank: int) -> tuple[np.ndarray, float]:
    """Return orthonormal scores, and the largest singular value off the plane over the least in."""
    centred = F - F.mean(axis=0)
    centred /= max(centred.max(), -centred.min()) or 1
    U, singular_values, _ = randomized_svd(centred, rank + 1, random_state=0)
    return U[:, :rank], singular_values[rank] / max(singular_values[rank - 1], 1e-300)


def _distance(scores: np.ndarray, others: np.ndarray) -> float:
    return float(np.linalg.norm(scores - others @ (others.T @ scores), 2))


def subspace_changed(X: np.ndarray, F: np.ndarray, rank: int) -> bool:
    """Say whether the output `F` leads to other sources than the data `X` do."""
    return _distance(_plane(F, rank)[0], _plane(X, rank)[0]) >= NEGLIGIBLE


def listed(items: np.ndarray, kind: str = "channel") -> str:
    more = f" and {len(items) - 10} more" if len(items) > 10 else ""
    return f"{kind}(s) {', '.join(map(str, items[:10]))}{more}"


def check_copies(X: np.ndarray, K: int, shared: bool = False) -> None:
    """Require K channels that are not copies. Under a curve of its own, only their order counts."""
    distinct: dict[int, np.ndarray] = {}
    for m in (varying := np.flatnonzero(~constant_channels(X))):
        values = X[:, m] if shared else rankdata(X[:, m])
        deviations = np.abs(values - np.median(values))
        deviations /= np.median(deviations) or deviations.max()
        if all(np.abs(deviations - other).mean() > 1e-5 for other in distinct.values()):
            distinct[int(m)] = deviations
        if K in (2, len(distinct)):  # With two components, all channels are copies.
            return
    copies = listed(np.setdiff1d(varying, list(distinct)))
    warnings.warn(f"Copies of other channels do not count: {copies}.", IdentifiabilityWarning, 5)
    raise ValueError(
        f"{len(distinct)} channels that are not copies of each other are too few for {K} "
        "components. Give more channels, or lower n_components."
    )


def noise_warning(X: np.ndarray, F: np.ndarray, rank: int, advice: str = "") -> Warning | None:
    """Warn if noise could account for the change from the data `X` to the output `F`.

    Both are (n, M) with no constant column. `advice` says how to avoid magnifying noise.
    """
    (raw, before), (fitted, after) = _plane(X, rank), _plane(F, rank)
    change = _distance(fitted, raw)
    if change < NEGLIGIBLE:
        return None
    if after > max(before + NEGLIGIBLE, change / 2):
        reason = (
            "The output is less linear than the raw data: the singular-value ratio of residual to "
            f"signal rose from {before:.2f} to {after:.2f}. {advice}"
        )
    elif (uncertainty := subspace_uncertainty(F, rank)) > np.clip(change, *UNCERTAINTY_RANGE):
        reason = (
            f"The curves changed the signal subspace by {change:.2f} (on a scale of 0 to 1), and "
            f"noise alone could change it by {min(uncertainty, 1):.2f}."
        )
    else:
        return None
    return IdentifiabilityWarning(
        f"Noise obscures the curves, so the fit may be worse than the raw data. {reason.strip()} "
        "Compare with a linear method, or use less noisy data or more varied channels."
    )


def subspace_uncertainty(F: np.ndarray, rank: int) -> float:
    """Return the error in the subspace of `F` that noise in the fitted curves could cause.

    Perturb each channel by a polynomial, with coefficients t. To second order this adds t'Ht to
    the residual variance, and moves the whitened scores by sqrt(t'Wt). So each generalised
    eigenvalue of (W, H) is a squared displacement per unit of residual variance. Sampling error
    contributes noise_variance / n along each eigenvector, and bias a share of the noise variance
    along the least determined one.
    """
    n, M = F.shape
    F = F[:, np.linspace(0, M - 1, min(M, max(MAX_CHANNELS, 2 * rank))).round().astype(int)]
    F = (F - F.mean(axis=0)) / np.ptp(F, axis=0).max()
    std = np.maximum(F.std(axis=0), 1e-100)
    Z = F / std
    variances, axes = np.linalg.eigh(Z.T @ Z / n)
    normals, noise_variance = axes[:, :-rank], max(variances[:-rank].mean(), 0)
    variances, output_axes = np.linalg.eigh(F.T @ F / n)
    whitener = std[:, None] * output_axes[:, -rank:] / np.sqrt(variances[-rank:].clip(1e-30))

    unit = 2 * (Z - Z.min(axis=0)) / np.maximum(np.ptp(Z, axis=0), 1e-100) - 1
    polynomials = np.hstack([np.linalg.qr(legvander(u, DEGREE)).Q[:, 2:] for u in unit.T])
    # Project out terms linear in the scores, which change neither the residual nor the subspace.
    scores = np.linalg.qr(Z @ axes[:, -rank:]).Q
    polynomials -= scores @ (scores.T @ polynomials)
    covariance, ones = polynomials.T @ polynomials, np.ones((DEGREE - 1, DEGREE - 1))
    H = np.kron(normals @ normals.T, ones) * covariance + 1e-12 * np.eye(len(covariance))
    eigenvalues = eigh(np.kron(whitener @ whitener.T, ones) * covariance, H, eigvals_only=True)
    sampling, bias = STANDARD_ERRORS**2 * eigenvalues.sum() / n, BIAS_SHARE * eigenvalues[-1]
    return float(np.sqrt(noise_variance * (sampling + bias)))


def outlier_rows(
    F: np.ndarray, slopes: np.ndarray, rank: int, inliers: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """Mark the samples that lie far off the surface of the `inliers`.

    `slopes` holds the derivative of each value of `F` by the standardised data, and converts each
    distance to those units. Far is ten times the 95th percentile, which is twenty standard
    deviations of Gaussian noise or more, and at least 0.05 of a channel's standard deviation.
    """
    std = np.maximum(F[inliers].std(axis=0), 1e-100)
    residuals = F - F[inliers].mean(axis=0)
    residuals /= std
    axes = randomized_svd(residuals[inliers], rank, random_state=0)[2]
    residuals -= residuals @ axes.T @ axes
    squares = np.einsum("nm,nm->n", residuals, residuals)
    residuals *= slopes
    residuals /= std
    distances = squares / (np.sqrt(np.einsum("nm,nm->n", residuals, residuals)) + 1e-100)
    return distances > max(10 * np.quantile(distances[inliers], 0.95), 0.05)


def nonmonotone_rows(X: np.ndarray, F: np.ndarray) -> np.ndarray:
    """Mark the samples in the tails of a channel at which its curve is not monotone.

    An unconstrained curve can overfit an isolated outlier and map it onto the surface, where
    `outlier_rows` misses it. Its input is then extreme, but its output is not.
    """
    tail = max(1, len(X) // 100)
    by_channel = np.ascontiguousarray(X.T)  # Only the ends matter, so no channel is fully sorted.
    order = np.argpartition(by_channel, tail).T[: tail + 1]
    order = np.vstack([order, np.argpartition(by_channel, -tail - 1).T[-tail - 1 :]])
    ordered = np.take_along_axis(F, order, axis=0)
    ordered *= np.sign(ordered[-tail - 1] - ordered[tail]) / np.maximum(F.std(axis=0), 1e-100)
    below = ordered[:tail] - ordered[tail] > MAX_REVERSAL
    above = ordered[-tail - 1] - ordered[-tail:] > MAX_REVERSAL
    return np.isin(np.arange(len(X)), [*order[:tail][below], *order[-tail:][above]])
