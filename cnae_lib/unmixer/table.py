"""The curves' tangents and inverse from a table, for assessing many samples."""

import numpy as np

from cnae_lib._compiler import cached
from cnae_lib.linearize.splines.curves import Curves


class Table:
    """The nearest of many stored tangents is far quicker, and errs only to second order."""

    def __init__(self, curves: Curves, M: int) -> None:
        size, ends = int(np.clip(2**20 // len(curves.knots), 2**7, 2**13)), curves.knots[:, [0, -1]]
        points, levels = (np.linspace(low, high, size) for low, high in (ends.T, curves(ends.T)))
        self.by_point = _tabulated(points, curves.tangents(points), M)
        self.by_level = _tabulated(levels, curves.at_level(levels), M)

    def tangents(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _nearest(points, *self.by_point)

    def at_level(self, F: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _nearest(F, *self.by_level)

    def inverse(self, F: np.ndarray) -> np.ndarray:
        intercepts, slopes = self.at_level(F)
        return np.divide(np.subtract(F, intercepts, out=intercepts), slopes, out=slopes)


def _tabulated(keys: np.ndarray, tangents: tuple, M: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the tangents as rows, and each band's linear map from keys to its range of rows."""
    last, low = len(keys) - 1, len(keys) * np.arange(keys.shape[1])
    rate = last / (keys[-1] - keys[0])
    maps = np.array([rate, low + 0.5 - rate * keys[0], low, low + last]) * np.ones(M)
    return np.stack(tangents).T.reshape(-1, 2).copy(), maps


def _nearest(keys: np.ndarray, rows: np.ndarray, maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    found, index = np.empty((2, *keys.shape)), np.empty(keys.shape[1], np.uint32)
    _look_up(np.require(keys, float, ["C", "W"]), rows, maps, index, found)
    return found[0], found[1]


@cached
def _look_up(
    keys: np.ndarray, rows: np.ndarray, maps: np.ndarray, index: np.ndarray, found: np.ndarray
) -> None:
    rate, offset, low, high = maps[0], maps[1], maps[2], maps[3]
    for i in range(len(keys)):
        for m in range(len(index)):  # Apart from the loop below, this one is vectorised.
            place = keys[i, m] * rate[m] + offset[m]
            place = place if place > low[m] else low[m]  # NaN also gets a valid row.
            index[m] = np.int32(place if place < high[m] else high[m])
        for m in range(len(index)):
            found[0, i, m], found[1, i, m] = rows[index[m], 0], rows[index[m], 1]
