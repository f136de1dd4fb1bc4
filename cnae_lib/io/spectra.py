"""An opened input: what is known about it, and blocks that load its values on demand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cnae_lib.io.bands import Bands
from cnae_lib.io.limits import check_shape
from cnae_lib.io.messages import listed
from cnae_lib.io.places import Places

BLOCK_VALUES = 2**20
# The mark for a deleted value in the USGS spectral library, and in all that is copied from it.
USGS_FILL = -1.23e34
Region = tuple[slice, slice]
Tile = Sequence[int]
Cube = np.ndarray | Callable[[Region], np.ndarray]
"""The (height, width, layers) values as stored, or a function that reads a region of them."""


class Hints(NamedTuple):
    """The options that settle how a file is read."""

    spectra: str | None = None
    band_axis: str | None = None
    variable: str | None = None
    decimal: str | None = None
    column: int | None = None
    labels: str | None = None
    nodata: float | None = None
    encoding: str | None = None
    channels: frozenset[str] = frozenset()
    """Another file's names for the channels, from `keys_of`. They settle how a table runs."""
    samples: frozenset[str] = frozenset()
    """The same for the samples."""
    n_bands: int | None = None
    """How many bands are expected, as when a model is applied."""
    onto: Bands | None = None
    """The bands to which spectra on several grids are interpolated. Without it they are refused."""


def decode(
    stored: np.ndarray,
    nodata: float | None,
    fill: float | None = None,
    gain: np.ndarray | float = 1.0,
    offset: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Turn a (..., M) array, which may be masked, into new (n, M) floats with NaN for missing.

    It masks first, and then scales. `fill` is the file's own mark. `nodata` is the user's, which
    may be a stored or a scaled value, and may be rounded.

    Single precision is kept unless it is scaled, and so is the order in memory of bands that are
    stored apart. Either conversion would cost more than the reading.
    """
    scaled, M = bool(np.any(gain != 1) or np.any(offset)), stored.shape[-1]
    dtype: Any = np.float32 if stored.dtype.str[1:] == "f4" and not scaled else np.float64
    with np.errstate(over="ignore", invalid="ignore"):
        if abs(stored.strides[-1]) == stored.itemsize:
            X = np.array(stored, dtype, order="C").reshape(-1, M)
        else:
            X = np.array(np.moveaxis(stored, -1, 0), dtype, order="C").reshape(M, -1).T
        if np.ma.is_masked(stored):
            X[np.ma.getmaskarray(stored).reshape(X.shape)] = np.nan
        low, high = np.fmin.reduce(X, axis=None), np.fmax.reduce(X, axis=None)
        if low < -1e34 or high == np.inf:
            X[np.isinf(X) | (np.abs(X / USGS_FILL - 1) < 1e-4)] = np.nan
        mark = stored.dtype.type(fill) if fill and stored.dtype.kind == "f" else fill
        if mark is not None and low <= mark <= high:
            X[np.equal(X, mark)] = np.nan
        _mask(X, nodata)
        if scaled:
            X *= gain
            X += offset
            _mask(X, nodata)
    return X


def _mask(X: np.ndarray, nodata: float | None) -> None:
    if nodata is not None:
        X[filled(X, nodata)[:, None] | (np.abs(X - nodata) <= 1e-5 * abs(nodata))] = np.nan


def filled(X: np.ndarray, value: float) -> np.ndarray:
    """Mark the samples that are near `value` in every band, as a resampled border is."""
    return (np.abs(X - value) <= 1e-3 * abs(value)).all(axis=1)


class Block(NamedTuple):
    """A rectangle of samples. It can be sent to a worker, which then reads the file itself."""

    region: Region
    fetch: Callable[[], np.ndarray]
    steps: list[Callable[[np.ndarray], np.ndarray]]
    """The decoding, and then any corrections."""

    def load(self) -> np.ndarray:
        X = self.fetch()
        for step in self.steps:
            X = step(X)
        return X


@dataclass
class Spectra:
    kind: str
    """The format and the layout, in words."""
    shape: tuple[int, int]
    """An image's height and width. A table has a width of one."""
    bands: Bands
    blocks: list[Block]
    is_image: bool = False
    sample_names: list[str] | None = None
    classes: list[str] | None = None
    """The column of a table that is headed "class"."""
    places: Places | None = None
    """Where the samples of a table lie, if they fill a grid."""
    georeference: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What was skipped or converted."""
    warnings: list[str] = field(default_factory=list)
    path: Path = Path()
    encoding: str | None = None
    """The user's, which holds for the files that go with this one too."""

    def __post_init__(self) -> None:
        self.bad_bands = np.zeros(self.bands.size, dtype=bool)

    @property
    def n_samples(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def map_shape(self) -> tuple[int, int] | None:
        return self.shape if self.is_image else self.places.shape if self.places else None

    def load(self) -> np.ndarray:
        """Return all the values, as (n, M). An image's pixels come row by row."""
        if len(self.blocks) == 1:  # A block's values are new, and need no second copy.
            return np.ascontiguousarray(self.blocks[0].load(), float)
        values = np.empty((self.n_samples, self.bands.size))
        for block in self.blocks:
            values[self.places_in(block.region)] = block.load()
        return values

    def load_some(self, places: np.ndarray) -> np.ndarray:
        """Return these rows of what `load` gives, reading only the blocks that hold them."""
        values = np.empty((len(places), self.bands.size))
        for block in self.blocks:
            held = self.places_in(block.region)
            if (wanted := np.isin(places, held)).any():
                values[wanted] = block.load()[np.searchsorted(held, places[wanted])]
        return values

    def places_in(self, region: Region) -> np.ndarray:
        rows, columns = np.ogrid[region]
        return (rows * self.shape[1] + columns).ravel()

    def name_of(self, place: int) -> str:
        if self.is_image:
            return "row {}, column {}".format(*divmod(place, self.shape[1]))
        return self.sample_names[place] if self.sample_names else f"no. {place + 1}"

    def note(self, sentence: str, items: Sequence[str]) -> None:
        """List the items, if there are any, in place of the braces in `sentence`."""
        self.notes += [sentence.format(listed(items))] if items else []

    def warn(self, sentence: str, items: Sequence[str]) -> None:
        self.warnings += [sentence.format(listed(items))] if items else []

    def then(self, step: Callable[..., np.ndarray], *maps: np.ndarray) -> None:
        """Add a step to the loading. It takes a block's part of each map, and then its values."""
        for block in self.blocks:
            block.steps.append(partial(step, *(values[block.region] for values in maps)))

    def reverse_bands(self) -> None:
        self.bands, self.bad_bands = self.bands.reversed(), self.bad_bands[::-1]
        self.then(np.fliplr)
        self.notes.append("bands reversed")


def blocks_of(cube: Cube, shape: tuple[int, ...], tile: Tile, *steps: Callable) -> list[Block]:
    """Cut an image into blocks of bounded size that follow the tiles in which it is stored.

    A block holds a whole tile, up to 32 times the usual size, so that none is unpacked often.
    """
    height, width, bands = shape
    check_shape(height, width, bands)
    pixels = max(1, BLOCK_VALUES // bands)
    pixels = min(max(pixels, tile[0] * tile[1]), 32 * pixels)
    across = min(width, pixels, max(1, pixels // (tile[0] * tile[1])) * tile[1])
    down = pixels // across
    down -= down % tile[0] if down > tile[0] else 0
    blocks = []
    for top, left in product(range(0, height, down), range(0, width, across)):
        region = slice(top, min(top + down, height)), slice(left, min(left + across, width))
        fetch = partial(cube, region) if callable(cube) else partial(np.asarray, cube[region])
        blocks.append(Block(region, fetch, [*steps]))
    return blocks


def table_spectra(
    kind: str, values: np.ndarray, bands: Bands, names: list[str] | None, hints: Hints
) -> Spectra:
    cube = values[:, None]
    blocks = blocks_of(cube, cube.shape, (1, 1), partial(decode, nodata=hints.nodata))
    return Spectra(kind, (len(values), 1), bands, blocks, False, names)
