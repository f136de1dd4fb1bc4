"""Samples whose coordinates fill a grid, so that their results can be mapped."""

import re
from typing import NamedTuple

import numpy as np

_ACROSS, _DOWN = "x|lon|long|longitude|easting|col|column", "y|lat|latitude|northing|row"
_HEADING = r"#?((map|pos|stage)[ _]?)?({})([ _]?(pos|position|coord))?( ?[(\[_/].{{1,8}})?"
Transform = tuple[float, float, float, float, float, float]


class Places(NamedTuple):
    shape: tuple[int, int]
    rows: np.ndarray
    columns: np.ndarray
    transform: Transform | None

    def fold(self, values: np.ndarray) -> np.ndarray:
        """Turn (n, layers) into (height, width, layers)."""
        image = np.empty((*self.shape, values.shape[1]), values.dtype)
        image[self.rows, self.columns] = values
        return image


def direction(heading: str) -> str:
    """Return "x" or "y" for the name of a coordinate.

    >>> [direction(heading) for heading in ("X (µm)", "Latitude", "x450", "X_450")]
    ['x', 'y', '', '']
    """
    for name, words in {"x": _ACROSS, "y": _DOWN}.items():
        if re.fullmatch(_HEADING.format(words), heading, re.I) and not re.search(r"\d", heading):
            return name
    return ""


def grid_among(headings: list[str], columns: list[np.ndarray]) -> tuple[Places, list[int]] | None:
    """Find the grid in the numeric labels of a table, and say which two columns hold it.

    They are headed as coordinates, or are the only two and have no headings. Then the one that
    changes more slowly gives the rows.
    """
    directions = [direction(heading) for heading in headings]
    if directions.count("x") == directions.count("y") == 1:
        pair = [directions.index("x"), directions.index("y")]
    elif headings == ["", ""]:
        pair = sorted([0, 1], key=lambda j: -np.count_nonzero(np.diff(columns[j])))
    else:
        return None
    (xs, across), (ys, down) = (_levels(columns[j]) for j in pair)
    n = len(across)
    if min(len(xs), len(ys)) < 2 or len(xs) * len(ys) != n or np.isnan([*xs, *ys]).any():
        return None
    if len(np.unique(down * len(xs) + across)) < n:
        return None
    return Places((len(ys), len(xs)), down, across, transform_of(xs, ys)), pair


def _levels(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct values, in the direction in which the file runs, and each one's rank."""
    sign = -1 if values[0] == values.max() else 1
    levels, ranks = np.unique(sign * values, return_inverse=True)
    return sign * levels, ranks


def transform_of(xs: np.ndarray, ys: np.ndarray) -> Transform | None:
    """Return the affine coefficients for pixels with these centres, if they are evenly spaced."""
    dx, dy = (float(v[-1] - v[0]) / max(len(v) - 1, 1) for v in (xs, ys))
    even = np.allclose(np.diff(xs), dx, 0.05, 0) and np.allclose(np.diff(ys), dy, 0.05, 0)
    if not (dx and dy and even):
        return None
    return dx, 0, float(xs[0]) - dx / 2, 0, dy, float(ys[0]) - dy / 2
