"""The curves' tangents and inverse from a table, for assessing many samples."""

import numpy as np

from cnae_lib._compiler import cached
from cnae_lib.linearize.splines.curves import Curves


class Table:
    """The nearest of many stored tangents is far quicker, and errs only to second order."""

    def __init__(self, curves: Curves) -> None:
        size, ends = int(np.clip(2**20 // len(curves.knots), 2**7, 2**13)), curves.knots[:, [0, -1]]
        points, levels = (np.linspace(low, high, size) for low, high in (ends.T, curves(ends.T)))
        self.by_point, self.by_level = (
            (keys[0], (size - 1) / (keys[-1] - keys[0]), np.stack(lines).T.copy())
            for keys, lines in [
                (points, curves.tangents(points)),
                (levels, curves.at_level(levels)),
            ]
        )

    def tangents(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _nearest(points, *self.by_point)

    def at_level(self, F: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _nearest(F, *self.by_level)

    def inverse(self, F: np.ndarray) -> np.ndarray:
        intercepts, slopes = self.at_level(F)
        return np.divide(F - intercepts, slopes, out=slopes)


def _nearest(
    keys: np.ndarray, first: np.ndarray, rate: np.ndarray, lines: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    intercepts, slopes = np.empty(keys.shape), np.empty(keys.shape)
    _look_up(np.require(keys, float, ["C", "W"]), first, rate, lines, intercepts, slopes)
    return intercepts, slopes


@cached
def _look_up(
    keys: np.ndarray,
    first: np.ndarray,
    rate: np.ndarray,
    lines: np.ndarray,
    intercepts: np.ndarray,
    slopes: np.ndarray,
) -> None:
    for i in range(len(keys)):
        for m in range(keys.shape[1]):
            curve = min(m, len(lines) - 1)
            place = (keys[i, m] - first[curve]) * rate[curve] + 0.5
            j = int(min(place, lines.shape[1] - 1)) if place > 0 else 0
            intercepts[i, m], slopes[i, m] = lines[curve, j, 0], lines[curve, j, 1]
