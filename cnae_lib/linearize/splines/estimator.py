"""The constant-sum criterion, and its extension to many channels, solved directly with splines."""

import warnings
from dataclasses import KW_ONLY, dataclass

import numpy as np

from cnae_lib._base import Linearizer
from cnae_lib._validation import check_count, check_size, constant_channels
from cnae_lib.linearize import IdentifiabilityWarning
from cnae_lib.linearize.diagnostics import check_copies, noise_warning, outlier_rows
from cnae_lib.linearize.resolution import resolution_warning, unsaturated_rows
from cnae_lib.linearize.splines.curves import Curves
from cnae_lib.linearize.splines.families import LEAST_SAMPLES, choose_shared, distinct_rows, fit_any
from cnae_lib.linearize.splines.per_channel import misfit
from cnae_lib.linearize.splines.shared import thin_channels
from cnae_lib.linearize.splines.surface import leading_axes
from cnae_lib.linearize.splines.units import Units

TWO_SOURCES = (
    "With two sources, a plane cannot identify a separate curve for each channel. Use one curve "
    "for all channels, or none."
)


@dataclass(eq=False, repr=False)
class SplineLinearizer(Linearizer):
    """Undo the curve on each channel, with strictly rising splines and no training.

    A linear mixture of K sources that sum to one lies in a plane of K - 1 dimensions. This finds
    the curves that bring the data closest to such a plane. With as many channels as sources, that
    is the criterion of Lyu and Fu; with more, it needs no segments. The cost is linear in the
    numbers of samples and of channels. For noisy data, prefer :class:`~cnae_lib.Unmixer`.
    Beyond the training range each curve goes on in a line, and `inverse_transform` is exact.

    Parameters
    ----------
    n_components : int
        K, the number of sources: at least 3, or 2 if `shared`, and at most the distinct channels.
    shared : bool
        Learn one curve for all channels, which needs only a dozen samples. Its flexibility is
        chosen on held-out samples.
    random_state : int or RandomState, optional
        Accepted so that the linearizers can replace each other. The result does not depend on it.

    Attributes
    ----------
    residual_ : float
        The share of the output's variance that lies off the plane.
    ignored_channels_ : array of int
        Constant channels. They take no part, and their output is zero.
    outliers_ : array of int
        Rows that were left out because they would bias the curves: those with a saturated value
        and, unless `shared`, those far off the surface of the others.

    Warns
    -----
    IdentifiabilityWarning
        If values are saturated or coarsely rounded. With a curve on each channel, also if samples
        are few, or if noise may have made the output worse than the data.

    References
    ----------
    Q. Lyu and X. Fu (2021), Theorem 2.

    Examples
    --------
    >>> from cnae_lib.datasets import make_mixture
    >>> from cnae_lib.metrics import subspace_distance
    >>> data = make_mixture(1000, n_channels=6, random_state=0)
    >>> subspace_distance(data.S, SplineLinearizer(3).fit_transform(data.X)) < 1e-3
    True
    """

    n_components: int
    _: KW_ONLY
    shared: bool = False
    random_state: int | np.random.RandomState | None = None

    def _fit(self, X: np.ndarray) -> None:
        K = self.n_components
        check_count(K, "n_components", 2 if self.shared else 3, "" if self.shared else TWO_SOURCES)
        check_size(X, K, K + (6 if self.shared else 10))
        check_copies(X, K, self.shared)
        kept = unsaturated_rows(X, K - 1)
        self._units = Units.of(X[kept], common=self.shared)
        Z, channels = self._units.standard(X), np.flatnonzero(self._units.varying)
        if self.shared:
            shuffled = np.random.default_rng(0).permutation(distinct_rows(Z[kept]))
            check_size(shuffled, K, K + 6)
            self._curves = choose_shared(shuffled, K - 1)
        else:
            self._curves, inliers = _fit_without_outliers(Z[kept], K - 1)
            kept[np.flatnonzero(kept)[~inliers]] = False
        X_kept, F = X[kept][:, channels], self._curves(Z[kept])
        found = [resolution_warning(X_kept, F, K - 1, channels)]
        if not self.shared:
            found.append(_few_samples_warning(Z) or noise_warning(X_kept, F, K - 1))
        elif found[0]:  # Exact values would also look spoiled if the channels shared no curve.
            found = [resolution_warning(X_kept, fit_any(Z[kept], K - 1)(Z[kept]), K - 1, channels)]
        for warning in filter(None, found):
            warnings.warn(warning, stacklevel=4)
        self.outliers_ = np.flatnonzero(~kept)
        F -= F.mean(axis=0)
        axes = leading_axes(F, K - 1)
        self.residual_ = float(np.mean((F - F @ axes.T @ axes) ** 2) / np.mean(F**2))
        self.ignored_channels_ = np.flatnonzero(~self._units.varying)

    def _encode(self, X: np.ndarray) -> np.ndarray:
        F = np.zeros(X.shape)
        F[:, self._units.varying] = self._curves(self._units.standard(X))
        return F

    def _decode(self, F: np.ndarray) -> np.ndarray:
        return self._units.original(self._curves.inverse(F[:, self._units.varying]))


def _few_samples_warning(Z: np.ndarray) -> Warning | None:
    if (distinct := len(distinct_rows(thin_channels(Z, 20)))) >= LEAST_SAMPLES["per_channel"]:
        return None
    message = f"{distinct} distinct samples may be too few for a curve on each channel."
    return IdentifiabilityWarning(f"{message} Try a shared curve.")


def _fit_without_outliers(Z: np.ndarray, rank: int) -> tuple[Curves, np.ndarray]:
    """Return the curves, and which rows they were fitted to.

    Each round tests every row again, since a gross outlier can mask a smaller one, or make inliers
    look like outliers. A high-leverage value can force the curves to be linear, so that no residual
    stands out. The search starts without such rows if that halves the misfit of the others.
    """
    kept = np.ones(len(Z), dtype=bool)
    curves = fit_any(Z, rank)
    low, high = np.quantile(Z, [0.02, 0.98], axis=0)
    in_range = np.all((np.abs(Z - (low + high) / 2) <= 2 * (high - low)) | (low == high), axis=1)
    if 0.5 < in_range.mean() < 1 and not constant_channels(Z[in_range]).any():
        trimmed = fit_any(Z[in_range], rank)
        if misfit(trimmed, Z[in_range], rank) < misfit(curves, Z[in_range], rank) / 2:
            kept, curves = in_range, trimmed
    for _ in range(4):
        inliers = ~outlier_rows(curves(Z), curves.slope(Z) * Z[kept].std(axis=0), rank, kept)
        if np.array_equal(inliers, kept) or constant_channels(Z[inliers]).any():
            break
        kept, curves = inliers, fit_any(Z[inliers], rank)
    return curves, kept
