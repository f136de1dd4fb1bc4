"""ENVI images and spectral libraries: plain binary values, laid out as their header says."""

import gzip
import re
from functools import partial
from math import prod
from pathlib import Path

import numpy as np

from cnae_lib.io.limits import check_shape
from cnae_lib.io.messages import listed, parsing
from cnae_lib.io.metadata import Declared, declared_spectra
from cnae_lib.io.readers import rasters, signatures
from cnae_lib.io.readers.envi_header import DATA_SUFFIX, Header, header_beside
from cnae_lib.io.spectra import Hints, Region, Spectra

_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
# The order in which each interleave stores lines, samples and bands.
_ORDERS = {"BSQ": (2, 0, 1), "BIL": (0, 2, 1), "BIP": (0, 1, 2)}


class Layout:
    """Where the values lie in the data file. `margins` are the bytes before and after each line."""

    def __init__(self, header: Header, is_library: bool) -> None:
        height, width, M = (header.whole(key) for key in ("lines", "samples", "bands"))
        # Each line of a library is a spectrum.
        self.shape = (height, 1, width) if is_library else (height, width, M)
        check_shape(*self.shape)
        self.interleave = "BIP" if is_library or M == 1 else header.get("interleave", "").upper()
        if self.interleave not in _ORDERS:
            raise ValueError("The header's interleave is not bsq, bil or bip. Mend that line.")
        if (code := header.whole("data type")) not in _TYPES:
            raise ValueError(f"Its data type, {code}, is complex or unknown. Save real numbers.")
        self.dtype = np.dtype((">" if header.whole("byte order", 0) else "<") + _TYPES[code])
        self.margins = [int(n) for n in header.numbers("major frame offsets", 2)] or [0, 0]
        in_bands = any(self.margins) and self.interleave == "BSQ"
        if in_bands or any(header.numbers("minor frame offsets", 2)):
            raise ValueError("It has frame offsets within its lines or bands. Save it without any.")
        self.offset = header.whole("header offset", 0)
        self.line_bytes = prod(self.shape[1:]) * self.dtype.itemsize + sum(self.margins)

    def cube(self, stored: np.ndarray) -> np.ndarray:
        """View the bytes of whole lines as (lines, samples, bands)."""
        lines, order = stored.reshape(-1, self.line_bytes), _ORDERS[self.interleave]
        values = lines[:, self.margins[0] : self.line_bytes - self.margins[1]].view(self.dtype)
        shape = (len(lines), *self.shape[1:])
        return values.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))


def read_envi(path: Path, hints: Hints) -> Spectra:
    is_header = path.suffix.lower() == ".hdr"
    header = Header.read(path if is_header else header_beside(path) or path, hints.encoding)
    data = _data_file(path, header) if is_header else path
    if signatures.start_of(data).startswith(signatures.TIFF):
        return rasters.read_raster(data, hints, header)
    is_library = "spectral library" in header.get("file type", "").lower()
    layout = Layout(header, is_library)
    height, width, M = layout.shape
    declared = header.declared(Declared(M))
    expected, actual = layout.offset + height * layout.line_bytes, data.stat().st_size
    if compressed := header.whole("file compression", 0):
        with parsing("a whole gzip file"), gzip.open(data) as file:
            content = np.frombuffer(file.read(expected + 1), "u1")
        actual = len(content)
    sizes = f"The header calls for {expected} bytes, and {data.name} has {actual}."
    if actual < expected:
        raise ValueError(f"{sizes} Copy the file again, or mend the header.")
    kind = "an ENVI spectral library" if is_library else f"ENVI {layout.interleave}"
    kind, fetch = f"{kind}, {layout.dtype.name}", partial(_fetch, data.absolute(), layout)
    cube = layout.cube(content[layout.offset : expected]) if compressed else fetch
    spectra = declared_spectra(kind, (height, width), cube, (1, width), declared, hints)
    spectra.warnings += [f"{sizes} Check the header's sizes and data type."] * (actual > expected)
    if is_library:
        names = header.texts("spectra names")
        if len(names) not in (0, height):
            raise ValueError(
                f"The header names {len(names)} spectra, and has {height}. Take any commas out of "
                "the names."
            )
        spectra.is_image, spectra.sample_names = False, names or None
    else:
        spectra.georeference = rasters.envi_georeference(header)
    return spectra


def _fetch(path: Path, layout: Layout, region: Region) -> np.ndarray:
    """Touch only the bytes of this region, which is whole lines or a part of one."""
    (height, width, M), (rows, columns) = layout.shape, region
    size = (rows.stop - rows.start, columns.stop - columns.start)
    if layout.interleave != "BSQ":
        start = layout.offset + rows.start * layout.line_bytes
        lines = np.memmap(path, "u1", "r", start, (size[0] * layout.line_bytes,))
        return layout.cube(lines)[:, columns]
    planes = np.empty((M, *size), layout.dtype)
    with path.open("rb") as file:
        for m, plane in enumerate(planes):
            first = (m * height + rows.start) * width + columns.start
            file.seek(layout.offset + first * layout.dtype.itemsize)
            if file.readinto(plane) < plane.nbytes:
                raise ValueError("It was cut short while it was being read. Run again.")
    return np.moveaxis(planes, 0, -1)


def _data_file(path: Path, header: Header) -> Path:
    if (bare := path.with_suffix("")).is_file():
        return bare
    stem = bare.name.lower()
    siblings = [p for p in path.parent.iterdir() if p.stem.lower() == stem and p.is_file()]
    siblings = [p for p in siblings if p.suffix.lower() != ".hdr"]
    suffixes = re.compile(r"\.tiff?", re.I) if header.describes_tiff else DATA_SUFFIX
    usual = [sibling for sibling in siblings if suffixes.fullmatch(sibling.suffix)]
    if len(found := usual or siblings) == 1:
        if not path.samefile(header_beside(found[0]) or path):
            raise ValueError(f"{found[0].name} has a second header. Remove the one that is stale.")
        return found[0]
    if found:
        names = listed(sorted(sibling.name for sibling in found))
        raise ValueError(f"It could describe any of {names}. Give the data file's path.")
    raise ValueError(f"Its data file is missing. Put {bare.name} or {bare.name}.img beside it.")
