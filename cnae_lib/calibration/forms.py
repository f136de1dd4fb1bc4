"""Ways to prepare spectra for the regression: a curve, a filter and a brightness."""

from typing import NamedTuple

import numpy as np
from scipy.signal import fftconvolve

IDENTITY, LOGARITHM, ALBEDO, EXPONENTIAL = range(4)
TILTS = (1.5, -3, 4)  # How much an exponential's log-slope rises over the range of the data.
FINE_TILTS = (-4, -2, -1, 0.3, 0.6, 0.9, 1.3, 1.8, 2.6, 4)
FILTERS = ("none", "baseline", "derivative")


class Curve(NamedTuple):
    kind: int = IDENTITY
    rate: float = 0.0
    zero: float = 0.0
    """The value of x at which an exponential is zero, or the offset of a logarithm."""

    def __call__(self, X: np.ndarray) -> np.ndarray:
        if self.kind == LOGARITHM:
            return np.log(np.maximum(F := X + self.zero, self.zero / 10, out=F), out=F)
        if self.kind == ALBEDO:  # Hapke's, for reflectance.
            R = X.clip(0)
            return 1 - ((np.sqrt(1 + 3 * R) - 2 * R) / (1 + 4 * R)) ** 2
        if self.kind == EXPONENTIAL:
            F = np.minimum(F := (X - self.zero) * self.rate, 100, out=F)
            return (np.exp(F, out=F) - 1) * (1 / self.rate)
        return X


def curves_for(X: np.ndarray, tilts: tuple[float, ...] = TILTS) -> list[Curve]:
    """Return the identity, the textbook transforms that the range of X allows, and exponentials."""
    low, high, span = X.min(), X.max(), np.ptp(X)
    antilogs = [rate for rate in np.log([2, np.e, 10]) if max(TILTS) < rate * span < 20]
    zero = np.clip(0, low - 2 * span, high + 2 * span)
    curves = [Curve(EXPONENTIAL, rate, zero) for rate in [*antilogs, *np.divide(tilts, span)]]
    curves += [Curve(LOGARITHM, zero=X.mean() / 100)] * bool(low >= 0)
    return [Curve(), *curves, *[Curve(ALBEDO)] * bool(low >= 0 and high < 1.1)]


def filtered(F: np.ndarray, name: str, M: int, transpose: bool = False) -> np.ndarray:
    """Remove a quadratic baseline from rows of M bands, or take their Savitzky-Golay derivative."""
    if name == "baseline":
        basis = np.linalg.qr(np.vander(np.linspace(-1, 1, M), 3))[0]
        return F - F @ basis @ basis.T
    if name == "derivative":
        ramp = np.linspace(1, -1, max(5, M // 50 | 1))[None]
        return fftconvolve(F, *((-ramp, "full") if transpose else (ramp, "valid")), axes=1)
    return F


def brightness_of(F: np.ndarray) -> np.ndarray | None:
    """Return v for which ``F @ v`` is each row's brightness, or None if that is not positive.

    A first estimate is the sum of the bands. The second is weighted towards the steady ones.
    """
    mean = F.mean(axis=0)
    if (F @ np.sign(mean)).min() <= 0:
        return None
    variance = np.var(F / (F @ np.sign(mean))[:, None], axis=0)
    v = mean / (variance + np.median(variance) + 1e-30)
    return v / (mean @ v) if (F @ v).min() > 0 else None
