"""Strictly rising cubic splines, with an exact inverse.

A curve is set by its knots and by the B-spline coefficients of its derivative, called slopes here.
Positive slopes make it rise, and equal slopes make it straight. Past its knots it goes straight on.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.interpolate import BSpline, PPoly
from scipy.sparse import csr_array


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
        if self.straight:
            return self.starts + (X - self.knots[:, 0]) * self.slopes[:, 0]
        inside, places = self._places(X)
        values = self._polynomials[0](places).T
        if (beyond := inside != X).any():
            values[beyond] += ((X - inside) * self._end_slopes(inside < X))[beyond]
        return values

    def slope(self, X: np.ndarray) -> np.ndarray:
        if self.straight:
            return np.broadcast_to(self.slopes[:, 0], X.shape)
        return self._polynomials[1](self._places(X)[1]).T

    def tangents(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the intercepts and the slopes. Straight curves give one row for all points."""
        points = points[:1] if self.straight else points
        return self(points) - (slopes := self.slope(points)) * points, slopes

    def inverse(self, F: np.ndarray) -> np.ndarray:
        if self.straight:
            return self.knots[:, 0] + (F - self.starts) / self.slopes[:, 0]
        knots, levels = self.knots, self(self.knots.T).T
        inside = F.clip(levels[:, 0], levels[:, -1])
        piece = (
            np.searchsorted(
                _in_a_row(levels[:, :-1].T, levels).ravel(), _in_a_row(inside, levels), "right"
            ).T
            - 1
        )
        piece += piece // (knots.shape[1] - 1)
        a, b, c, d = self._polynomials[0].c.take(piece, axis=1)
        low, high, target = np.zeros(F.shape), np.diff(self._polynomials[0].x)[piece], inside - d
        t, least = (
            high * target / np.maximum(np.diff(levels.ravel())[piece], 1e-300),
            1e-14 * np.abs(levels).max(axis=1),
        )
        for _ in range(60):  # Newton's method, with bisection when it leaves the bracket.
            residual = ((a * t + b) * t + c) * t - target
            if not (np.abs(residual) > least).any():
                break
            low, high = np.where(residual < 0, t, low), np.where(residual > 0, t, high)
            newton = t - residual / ((3 * a * t + 2 * b) * t + c)
            t = np.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
        return (
            knots.take(piece)
            + t * np.ptp(knots, axis=1)
            + (F - inside) / self._end_slopes(inside < F)
        )

    def _end_slopes(self, upper: np.ndarray) -> np.ndarray:
        return np.where(upper, self.slopes[:, -1], self.slopes[:, 0])

    def _places(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inside = X.clip(self.knots[:, 0], self.knots[:, -1])
        return inside, _in_a_row(inside, self.knots)

    @cached_property
    def _polynomials(self) -> tuple[PPoly, PPoly]:
        """The values and the slopes of all curves, with their knots laid `_in_a_row`."""
        breaks, span = _in_a_row(self.knots.T, self.knots), np.ptp(self.knots, axis=1)[:, None]
        widths = np.diff(breaks)
        before, after = np.pad(widths, [(0, 0), (1, 0)]), np.pad(widths, [(0, 0), (0, 1)])
        at_knots = (self.slopes[:, :-1] * after + self.slopes[:, 1:] * before) / (before + after)
        left, middle, right = at_knots[:, :-1], self.slopes[:, 1:-1], at_knots[:, 1:]
        rises = np.pad(span * widths * (left + middle + right) / 3, [(0, 0), (1, 0)])
        bends = [(left - 2 * middle + right) / widths**2, 2 * (middle - left) / widths]
        slopes = np.vstack([np.pad(bends, [(0, 0), (0, 0), (0, 1)]), [at_knots]])
        values = [
            *slopes * span / [[[3]], [[2]], [[1]]],
            self.starts[:, None] + rises.cumsum(axis=1),
        ]
        x = np.append(breaks, 2 * len(breaks))
        return PPoly(np.reshape(values, (4, -1)), x), PPoly(slopes.reshape(3, -1), x)


def _in_a_row(X: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Transpose `X`, and map the range of row m of `ends` onto [2m, 2m + 1]."""
    return (X.T - ends[:, :1]) / (ends[:, -1:] - ends[:, :1]) + 2 * np.c_[: len(ends)]
