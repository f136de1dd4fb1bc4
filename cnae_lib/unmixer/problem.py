"""The samples that a blind fit sees."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from cnae_lib.linearize.splines.families import distinct_rows


class Problem(NamedTuple):
    """Shuffled samples in standard units, and what the user has settled."""

    X: np.ndarray
    filled: np.ndarray
    """X with its gross spikes replaced, for the starts."""
    limits: np.ndarray
    known: np.ndarray
    K: int
    families: tuple[str, ...]
    brightness: tuple[bool, ...]
    vertices: str

    def with_known(self, X: np.ndarray) -> np.ndarray:
        return np.vstack([self.known, X])

    def part(self, rows: np.ndarray | slice, n_bands: int | None = None) -> "Problem":
        """Keep these rows, and so many evenly spaced bands."""
        bands = np.linspace(0, (M := self.X.shape[1]) - 1, n_bands or M).round().astype(int)
        parts = (self.X[rows], self.filled[rows], self.limits, self.known)
        X, filled, limits, known = (part.take(bands, axis=1) for part in parts)
        return self._replace(X=X, filled=filled, limits=limits, known=known)

    def within(self, values: int, most_rows: int, all_bands: bool = False) -> "Problem":
        """Keep about so many values: fewer samples first, and then fewer bands."""
        n, M = self.X.shape
        rows = min(n, most_rows, max(values // M, 300 + 20 * self.K))
        return self.part(slice(rows), M if all_bands else min(M, max(values // rows, 4 * self.K)))

    def split(self) -> tuple["Problem", "Problem"]:
        """Hold out a quarter of the samples, but none of the K that lie farthest apart.

        To predict one of those would be to extrapolate, which favours a straight curve.
        """
        centred = self.filled - self.filled.mean(axis=0)
        lifted = np.column_stack([centred, np.full(n := len(centred), np.linalg.norm(centred))])
        others = np.delete(np.arange(n), qr(lifted.T, mode="r", pivoting=True)[1][: self.K])
        held_out = np.isin(np.arange(n), others[len(others) - n // 4 :])
        return self.part(~held_out), self.part(held_out)


def sample_of(X: np.ndarray, most: int, rng: np.random.RandomState) -> np.ndarray:
    """Return up to `most` distinct rows in random order, sorting no more of them than it takes."""
    order, count = rng.permutation(len(X)), most
    while len(rows := distinct_rows(X[order[:count]])) < most and count < len(X):
        count *= 4
    return rows[:most]


def one_sided(X: np.ndarray) -> bool:
    """Whether most samples lie on one side of zero, as they do if zero means darkness."""
    rays = X / (np.linalg.norm(X, axis=1, keepdims=True) + 1e-300)
    mean = rays.mean(axis=0)
    return bool(np.mean(rays @ mean > 0.2 * np.linalg.norm(mean)) >= 0.7)
