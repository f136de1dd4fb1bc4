"""The one place where what a file declares becomes bands, bad bands and a scale."""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from cnae_lib.io.bands import Bands, unit_in
from cnae_lib.io.labels import bands_named
from cnae_lib.io.spectra import Cube, Hints, Spectra, Tile, blocks_of, decode

# Layers of flags that Landsat, Sentinel-2, MODIS and Planet ship beside their bands.
QUALITY = re.compile(
    r"(?<![a-z])(b?qa|qc|quality|scl|[fc]*mask|msk|udm|clouds?|flags?|aot|wvp)(?![a-z])", re.I
)
Numbers = Sequence[float] | np.ndarray


class Declared(NamedTuple):
    """What a file says of its layers. Each list is empty, or has an item for every layer."""

    size: int
    wavelengths: Numbers = ()
    unit: str = ""
    names: Sequence[str] = ()
    good: Numbers = ()
    """Zero marks a bad band."""
    fill: float | None = None
    gains: Numbers = ()
    offsets: Numbers = ()
    divisor: float = 1.0
    alpha: int | None = None
    """The layer that is a mask."""

    def bands(self, kept: list[int]) -> Bands:
        wavelengths = [float(self.wavelengths[m]) for m in kept] if len(self.wavelengths) else []
        if np.isfinite(wavelengths).all() and any(wavelengths):
            unit = "" if self.unit.lower() == "unknown" else unit_in(self.unit) or self.unit
            return Bands(len(kept), wavelengths, unit)
        return bands_named([self.names[m] for m in kept] if self.names else [], len(kept))


def declared_spectra(
    kind: str, shape: tuple[int, int], cube: Cube, tile: Tile, declared: Declared, hints: Hints
) -> Spectra:
    """Describe an image that is stored in tiles of this height and width."""
    size, fill, divisor = declared.size, declared.fill, declared.divisor or 1.0
    flags = [m for m, name in enumerate(declared.names) if QUALITY.search(name)]
    flags = flags if 2 * len(flags) < size else []
    kept = sorted(set(range(size)) - {*flags, declared.alpha})
    if hints.n_bands == size and not hints.onto:  # The model was fitted to every layer.
        kept, flags = list(range(size)), []
    gains, offsets, good = (
        np.array(values if len(values) else [default] * size, dtype=float)[kept]
        for values, default in [(declared.gains, 1), (declared.offsets, 0), (declared.good, 1)]
    )
    choose = [partial(np.ma.take, indices=kept, axis=-1)] * (len(kept) < size)
    scale = {"gain": gains / divisor, "offset": offsets / divisor}
    decoding = partial(decode, nodata=hints.nodata, fill=fill, **scale)
    blocks = blocks_of(cube, (*shape, size), tile, *choose, decoding)
    spectra = Spectra(kind, shape, declared.bands(kept), blocks, is_image=True)
    spectra.bad_bands[:] = good == 0
    spectra.notes += [f"nodata is {fill:g}"] if fill is not None and np.isfinite(fill) else []
    spectra.notes += [f"divided by {divisor:g}"] * (divisor != 1)
    spectra.notes += ["gains and offsets applied"] * bool((gains != 1).any() or offsets.any())
    spectra.notes += ["its alpha band is the mask"] * (declared.alpha is not None)
    spectra.warn(
        "Left out {} as quality flags, which were not applied. To hide the pixels that they mark, "
        "give --mask.",
        [declared.names[m] for m in flags],
    )
    return spectra
