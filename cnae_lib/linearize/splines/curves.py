"""Strictly rising cubic splines, with an exact inverse.

A curve is set by its knots and by the B-spline coefficients of its derivative, called slopes here.
Positive slopes make it rise, and equal slopes make it straight. Past its knots it goes straight on.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.interpolate import BSpline
from scipy.sparse import csr_array

from cnae_lib._compiler import cached, inlined


def place_knots(values: np.ndarray, count: int) -> np.ndarray:
    """Return `count` knots over the range of `values`, halfway between even and by quantile."""
    ordered = np.unique(values)
    steps = np.diff(ordered)
    for _ in range(3):  # Knots in a gap between samples would be unidentified.
        steps = np.minimum(steps / steps.sum(), 1 / (8 * count))
    path = np.append(0, np.cumsum(steps / steps.sum() + 1 / len(steps)))
    knots = np.interp(np.linspace(0, path[-1], count), path, ordered)
    # Values that differ by rounding alone would give knots that coincide.
    return knots + 1e-6 * (np.linspace(ordered[0], ordered[-1], count) - knots)


def slope_sites(knots: np.ndarray) -> np.ndarray:
    """Return the place that each slope governs. There is one more slope than there are knots."""
    return np.concatenate([knots[:1], (knots[1:] + knots[:-1]) / 2, knots[-1:]])


def value_basis(x: np.ndarray, knots: np.ndarray) -> tuple[csr_array, np.ndarray]:
    """Return a sparse D and a small T with ``f(x) = D @ T @ slopes``, for `x` within the knots."""
    t = np.pad(knots, 3, mode="edge")
    widths = (t[4:-1] - t[1:-4]) / 3
    return _design(x, t, 3), np.tri(len(widths) + 1, len(widths), -1) * widths


def slope_basis(x: np.ndarray, knots: np.ndarray) -> csr_array:
    """Return the sparse D with ``f'(x) = D @ slopes``."""
    return _design(x, np.pad(knots, 2, mode="edge"), 2)


def _design(x: np.ndarray, t: np.ndarray, degree: int) -> csr_array:
    # With extrapolation on, SciPy skips a slow check of the range that clipping has made needless.
    return BSpline.design_matrix(x.clip(t[0], t[-1]), t, degree, extrapolate=True)


@dataclass(frozen=True)
class Curves:
    """One curve for each column of the data, or a single one for all columns."""

    knots: np.ndarray
    """(curves, knots)"""
    slopes: np.ndarray
    """(curves, knots + 1)"""
    starts: np.ndarray
    """(curves,): each curve's value at its first knot."""

    @classmethod
    def identity(cls) -> Self:
        return cls(np.array([[0.0, 1.0]]), np.ones((1, 3)), np.zeros(1))

    @property
    def straight(self) -> bool:
        return bool((self.slopes == self.slopes[:, :1]).all())

    def rescaled(self, shift: np.ndarray, scale: np.ndarray) -> "Curves":
        """Return the curves ``(f - shift) / scale``."""
        return Curves(self.knots, self.slopes / scale[:, None], (self.starts - shift) / scale)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return self._apply(_evaluate, X)[0]

    def slope(self, X: np.ndarray) -> np.ndarray:
        return self._apply(_evaluate, X)[1]

    def tangents(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the intercepts and the slopes. Straight curves give one row for all points."""
        points = points[:1] if self.straight else points
        values, slopes = self._apply(_evaluate, points)
        return values - slopes * points, slopes

    def inverse(self, F: np.ndarray) -> np.ndarray:
        if self.straight:
            return self.knots[:, 0] + (F - self.starts) / self.slopes[:, 0]
        return self._apply(_invert, F)[0]

    def at_level(self, F: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the intercepts and the slopes of the tangents where the curves reach F."""
        points, slopes = self._apply(_invert, F)
        return F - slopes * points, slopes

    def _apply(self, kernel: Callable, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shape = np.broadcast_shapes(X.shape, self.starts.shape)
        X = np.require(X if X.shape == shape else np.broadcast_to(X, shape), float, ["C", "W"])
        kernel(self._pieces, X, found := np.empty(shape), slopes := np.empty(shape))
        return found, slopes

    @cached_property
    def _pieces(self) -> np.ndarray:
        """(curves, 5, knots): each knot, and the Taylor coefficients of the cubic that follows."""
        widths = np.diff(self.knots)
        before, after = np.pad(widths, [(0, 0), (1, 0)]), np.pad(widths, [(0, 0), (0, 1)])
        at_knots = (self.slopes[:, :-1] * after + self.slopes[:, 1:] * before) / (before + after)
        left, middle, right = at_knots[:, :-1], self.slopes[:, 1:-1], at_knots[:, 1:]
        rises = np.column_stack([self.starts, widths * (left + middle + right) / 3])
        bends = [(middle - left) / widths, (left - 2 * middle + right) / (3 * widths**2)]
        padded = np.pad(bends, [(0, 0), (0, 0), (0, 1)])
        parts = [self.knots, rises.cumsum(axis=1), at_knots, *padded]
        return np.ascontiguousarray(np.stack(parts, axis=1))


@inlined
def _search(ends: np.ndarray, x: float) -> int:
    """Return the interval between rising `ends` that holds x. A count beats a binary search."""
    count = 0
    for j in range(len(ends) - 2):
        count += ends[j + 1] <= x
    return count


@inlined
def _cubic(curve: np.ndarray, j: int, t: float) -> tuple[float, float]:
    """Return the value and the slope at a distance t past knot j."""
    a, b, c, d = curve[1, j], curve[2, j], curve[3, j], curve[4, j]
    return a + t * (b + t * (c + t * d)), b + t * (2 * c + 3 * t * d)


@cached
def _evaluate(pieces: np.ndarray, X: np.ndarray, F: np.ndarray, slopes: np.ndarray) -> None:
    for i in range(len(X)):
        for m in range(X.shape[1]):
            curve = pieces[min(m, len(pieces) - 1)]
            inside = min(max(X[i, m], curve[0, 0]), curve[0, -1])
            j = _search(curve[0], inside)
            value, slope = _cubic(curve, j, inside - curve[0, j])
            F[i, m], slopes[i, m] = value + slope * (X[i, m] - inside), slope


@cached
def _invert(pieces: np.ndarray, F: np.ndarray, X: np.ndarray, slopes: np.ndarray) -> None:
    """Newton's method, with bisection when it leaves the bracket."""
    for i in range(len(F)):
        for m in range(F.shape[1]):
            curve = pieces[min(m, len(pieces) - 1)]
            knots, levels = curve[0], curve[1]
            inside = min(max(F[i, m], levels[0]), levels[-1])
            j = _search(levels, inside)
            low, high = 0.0, knots[j + 1] - knots[j]
            t = high * (inside - levels[j]) / max(levels[j + 1] - levels[j], 1e-300)
            for _ in range(3):  # These steps need no branch, and leave few values unconverged.
                value, slope = _cubic(curve, j, t)
                t = min(max(t - (value - inside) / slope, low), high)
            for _ in range(60):
                value, slope = _cubic(curve, j, t)
                if not abs(value - inside) > 1e-14 * max(-levels[0], levels[-1]):
                    break
                low, high = (t, high) if value < inside else (low, t)
                newton = t - (value - inside) / slope
                t = newton if low <= newton <= high else (low + high) / 2
            X[i, m], slopes[i, m] = knots[j] + t + (F[i, m] - inside) / slope, slope
