"""The curves' tangents and inverse from a table, for assessing many samples."""

import numpy as np

from cnae_lib.linearize.splines.curves import Curves


class Table:
    """The nearest of many stored tangents is far quicker, and errs only to second order."""

    def __init__(self, curves: Curves) -> None:
        self.size = int(np.clip(2**20 // len(curves.knots), 2**7, 2**13))
        ends = curves.knots[:, [0, -1]].T
        points, levels = (np.linspace(low, high, self.size) for low, high in (ends, curves(ends)))
        self.by_point, self.by_level = (
            (keys[0], (self.size - 1) / (keys[-1] - keys[0]), *(a.T.ravel() for a in lines))
            for keys, lines in [
                (points, curves.tangents(points)),
                (levels, curves.tangents(curves.inverse(levels))),
            ]
        )

    def tangents(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._look_up(points, *self.by_point)

    def at_level(self, F: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._look_up(F, *self.by_level)

    def inverse(self, F: np.ndarray) -> np.ndarray:
        intercepts, slopes = self.at_level(F)
        return np.divide(F - intercepts, slopes, out=slopes)

    def _look_up(
        self, keys: np.ndarray, first: np.ndarray, rate: np.ndarray, *lines: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        place = keys * rate
        place += 0.5 - rate * first
        index = place.clip(0, self.size - 1, out=place).astype(np.intp)
        if len(rate) > 1:
            index += self.size * np.arange(len(rate))
        return lines[0].take(index, mode="clip"), lines[1].take(index, mode="clip")
