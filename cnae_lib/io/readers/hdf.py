"""NetCDF and HDF5 files, read block by block, with the attributes of the CF conventions."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from charset_normalizer import from_bytes

from cnae_lib.io.bands import unit_in
from cnae_lib.io.messages import listed, parsing
from cnae_lib.io.metadata import Declared, declared_spectra
from cnae_lib.io.places import direction, transform_of
from cnae_lib.io.readers import axes, signatures
from cnae_lib.io.readers.text import UNICODE, WESTERN
from cnae_lib.io.spectra import Hints, Region, Spectra

_KIND = "a NetCDF or HDF5 file"
_GOOD = re.compile(r"(^|/)(good_wavelengths|bbl)$")
_PRISMA = re.compile(r"(VNIR|SWIR)_Cube$")
# What NetCDF stores where nothing was written, unless a variable has a _FillValue of its own.
_UNWRITTEN = {"i2": -32767, "u2": 65535, "i4": -2147483647, "u4": 4294967295, "f4": 15 * 2.0**119}
_UNWRITTEN["f8"] = _UNWRITTEN["f4"]


class Variable:
    """An array on disk, less any leading axes of length one, such as a single time."""

    def __init__(self, data: Any, attributes: dict[str, Any], dimensions: list[str]) -> None:  # noqa: ANN401
        self._data, self.attributes, self.dtype = data, attributes, data.dtype
        self._skip = max(0, len(data.shape) - 3) * (prod(data.shape[:-3]) == 1)
        self.shape, self.dimensions = data.shape[self._skip :], dimensions[self._skip :]
        self.ndim, self.size = len(self.shape), prod(self.shape)
        self.chunks = (getattr(data, "chunks", None) or ())[self._skip :]

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        """Return the values before any scaling, with NaN for those that are missing or invalid."""
        import xarray

        # Limits are of stored values. Floats beside packed integers may not be, and are ignored.
        packed = self.number("add_offset") or any(self.numbers("scale_factor", "Scale_Factor") != 1)
        kind, kinds = self.dtype.str[1:], "iu" + (self.dtype.kind if packed else "f")
        low = [*self.numbers("valid_min", "valid_range", kinds=kinds).tolist(), -np.inf][0]
        high = [np.inf, *self.numbers("valid_max", "valid_range", kinds=kinds).tolist()][-1]
        signs = self.text("_Unsigned").lower() or "true" * (kind == "i1" and 127 < high < 256)
        marks: dict[str, Any] = {"_Unsigned": signs} if signs else {}
        if any(self.dimensions) and not signs and kind in _UNWRITTEN:
            marks["_FillValue"] = self.dtype.type(_UNWRITTEN[kind])
        for key in ("_FillValue", "missing_value"):
            marks |= {key: given.squeeze()[()]} if (given := self.numbers(key)).size else {}
        with parsing(_KIND), warnings.catch_warnings(action="ignore"):
            stored = np.array(self._data[(0,) * self._skip + index], kind)
            coded = xarray.Dataset({"v": (list(map(str, range(stored.ndim))), stored, marks)})
            values = xarray.decode_cf(coded)["v"].to_numpy()
        if high < 0 and (signs == "true" or "u" in kind):
            high += 256**self.dtype.itemsize
        invalid = (values < low) | (values > high)
        return np.where(invalid, np.nan, values) if low <= high and invalid.any() else values

    def scaled(self) -> np.ndarray:
        gain, offset = self.number("scale_factor") or 1, self.number("add_offset") or 0
        return self[()].ravel().astype(float) * gain + offset

    def numbers(self, *keys: str, kinds: str = "iuf") -> np.ndarray:
        """Return the first of these attributes that holds numbers."""
        found = (np.ravel(self.attributes[key]) for key in keys if key in self.attributes)
        return next((values for values in found if values.dtype.kind in kinds), np.empty(0))

    def number(self, *keys: str) -> float | None:
        return float(values[0]) if (values := self.numbers(*keys)).size == 1 else None

    def per_band(self, key: str, size: int, default: float) -> np.ndarray:
        """Return an attribute that has one number for all the bands, or one for each."""
        values = np.ravel(self.attributes.get(key, default))
        if values.dtype.kind not in "iuf" or values.size not in (1, size):
            raise ValueError(f"Its {key} is not one number, or one for each band. Mend that.")
        return np.broadcast_to(values, size)

    def text(self, *keys: str) -> str:
        value = next((np.ravel(self.attributes[k])[0] for k in keys if k in self.attributes), "")
        if isinstance(value, bytes):
            value = from_bytes(value, cp_isolation=UNICODE + WESTERN, threshold=np.inf).best()
        return str(value)


@contextmanager
def _opened(path: Path) -> Iterator[dict[str, Variable]]:
    """Yield the numeric variables by their paths. Lists among the attributes count as variables."""
    if signatures.start_of(path).startswith(b"CDF"):
        from scipy.io import netcdf_file

        with parsing(_KIND):
            file = netcdf_file(path)
        # It warns on closing while its arrays are in reach, though only copies of them leave here.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning), file:
            yield {
                name: Variable(v.data, v._attributes, list(v.dimensions))
                for name, v in file.variables.items()
            }
        return
    import h5py

    found: dict[str, Variable] = {}

    def visit(name: str, item: Any) -> None:  # noqa: ANN401
        for key in item.attrs:
            if axes.names_wavelengths(key) or key.startswith(("List_Cw", "L2Scale")):
                found[f"{name}/{key}"] = Variable(np.asarray(item.attrs[key]), {}, [])
        is_array = isinstance(item, h5py.Dataset) and item.shape is not None
        if is_array and b"not a netCDF variable" not in np.bytes_(item.attrs.get("NAME", b"")):
            names = [d[0].name.lstrip("/") if len(d) else d.label for d in item.dims]
            found[name] = Variable(item, item.attrs, names)

    with parsing(_KIND):
        file = h5py.File(path, locking=False)
    with file:
        with parsing(_KIND):
            visit("", file)
            file.visititems(visit)
        yield found


def read_hdf(path: Path, hints: Hints) -> Spectra:
    with _opened(path) as variables:
        arrays = {name: v for name, v in variables.items() if v.dtype.kind in "iuf" and v.size}
        cubes = [name for name, array in arrays.items() if array.ndim > 2]
        if not (cubes or hints.spectra):
            _refuse_separate_bands(arrays)
        alone = len(cubes) == 1 and not hints.variable
        name = cubes[0] if alone else axes.chosen_variable(arrays, hints)
        array, scale = arrays[name], _wavelengths(name, arrays)
        hints = hints._replace(n_bands=arrays[scale].size) if scale else hints
        axis = _band_axis(name, array, scale, hints)
        M, sides = array.shape[axis], [a for a in range(array.ndim) if a != axis]
        if [direction(array.dimensions[a]) for a in sides if array.dimensions] == ["x", "y"]:
            sides.reverse()
        height, width = [*(array.shape[a] for a in sides), 1, 1][:2]
        tile = [*(array.chunks[a] for a in sides), 1, 1] if array.chunks else [1, width]
        declared = Declared(
            M,
            good=next((v[()] for k, v in arrays.items() if _GOOD.search(k) and v.size == M), ()),
            fill=array.number("_FillValue", "missing_value", "Data_Ignore_Value"),
            gains=[gain or 1 for gain in array.per_band("scale_factor", M, 1)],
            offsets=array.per_band("add_offset", M, 0),
            divisor=array.number("Scale_Factor") or 1,  # NEON's, by which values are divided.
        )
        if scale and arrays[scale].size == M:
            unit = arrays[scale].text("units", "Units") or unit_in(scale)
            declared = declared._replace(wavelengths=arrays[scale].scaled(), unit=unit)
        if prisma := _PRISMA.search(name):
            declared = _prisma(declared, prisma[1].title(), arrays)
        kind = f"NetCDF or HDF5 variable {name}, {axes.layout(array, axis)}"
        fetch = partial(_fetch, path.absolute(), name, [*sides, axis])
        spectra = declared_spectra(kind, (height, width), fetch, tile, declared, hints)
        spectra.is_image = array.ndim == 3
        if spectra.is_image and array.dimensions:
            spectra.georeference = _georeference(array, sides, variables)
            if array.text("grid_mapping") and not spectra.georeference.get("crs"):
                spectra.warnings.append("Its grid_mapping is unusable, so results have no CRS.")
    return spectra


def _prisma(declared: Declared, detector: str, arrays: dict[str, Variable]) -> Declared:
    """Level 2 spreads 16 bits between two limits. Its dead bands lie at wavelength 0."""
    keys = [f"/L2Scale{detector}{end}" for end in ("Min", "Max")]
    if not all(key in arrays for key in keys):
        raise ValueError("It is a PRISMA cube with no Level 2 scale. Convert it to ENVI first.")
    low, high = (np.repeat(arrays[key].scaled(), declared.size) for key in keys)
    good = np.greater(declared.wavelengths, 0)
    return declared._replace(gains=(high - low) / 65535, offsets=low, good=good, unit="nm")


def _refuse_separate_bands(arrays: dict[str, Variable]) -> None:
    """Maps such as Rrs_412, Rrs_443 and Rrs_490 would each pass for a table of spectra."""
    maps = {k: re.sub(r"\d+", "#", k) for k, v in arrays.items() if v.ndim == 2}
    for pattern, count in Counter(maps.values()).most_common(1):
        if count > 2 and not any(map(partial(_wavelengths, arrays=arrays), maps)):
            raise ValueError(
                f"It holds {listed([k for k in maps if maps[k] == pattern], 3)}. If each is one "
                "band, export them as a GeoTIFF. If each is a table, give --variable and --spectra."
            )


def _wavelengths(name: str, arrays: dict[str, Variable]) -> str | None:
    """Return the list of wavelengths that fits the array and lies nearest to it in the file."""
    array = arrays[name]
    if prisma := _PRISMA.search(name):
        return key if (key := f"/List_Cw_{prisma[1].title()}") in arrays else None
    lists = [k for k, v in arrays.items() if v.size in array.shape and v.size in v.shape]
    named = [k for k in lists if axes.names_wavelengths(k)]
    units = {k: unit_in(arrays[k].text("units")) for k in lists if k in array.dimensions}
    named += [k for k, unit in units.items() if unit not in ("", "cm", "m")]
    bands = [k for k in lists if k in array.dimensions and re.search("bands?$", k, re.I)]
    named = named or [k for k in bands if (x := arrays[k].scaled()).min() >= 50 or (x % 1).any()]
    named = [k for k in named if not direction(k)]
    return max(named, key=lambda k: k.startswith(name.rpartition("/")[0]), default=None)


def _band_axis(name: str, array: Variable, scale: str | None, hints: Hints) -> int:
    named = [
        axis
        for axis, dimension in enumerate(array.dimensions)
        if dimension == scale or re.search(r"band|wave|wvl|channel", dimension, re.I)
    ]
    named = named or [1] * bool(_PRISMA.search(name))  # As PRISMA stores every cube.
    if len(named) == 1 and array.ndim <= 3 and not (hints.band_axis or hints.spectra):
        return named[0]
    return axes.band_axis(array, hints, rows_usual=True)


def _georeference(array: Variable, sides: list[int], variables: dict[str, Variable]) -> dict:
    down, across = (array.dimensions[a] for a in sides)
    if (direction(across), direction(down)) != ("x", "y") or {down, across} - set(variables):
        return {}
    if not (transform := transform_of(variables[across].scaled(), variables[down].scaled())):
        return {}
    from pyproj import CRS
    from rasterio import Affine

    mapping = variables.get(array.text("grid_mapping"))
    crs: CRS | str = mapping.text("crs_wkt", "spatial_ref") if mapping else ""
    if mapping and not crs and re.match("m|deg|$", variables[across].text("units")):
        numbers = {k: mapping.numbers(k).squeeze().tolist() for k in mapping.attributes}
        with suppress(RuntimeError, KeyError):  # An unknown projection, or a missing parameter.
            crs = CRS.from_cf({k: mapping.text(k) if v == [] else v for k, v in numbers.items()})
    return {"transform": Affine(*transform), "crs": crs or None}


def _fetch(path: Path, name: str, order: list[int], region: Region) -> np.ndarray:
    """`order` lists the axes of the rows, the columns and the bands, as far as there are any."""
    parts = dict(zip(order[:-1], region, strict=False))
    with _opened(path) as variables:
        stored = variables[name][tuple(parts.get(a, slice(None)) for a in sorted(order))]
    return axes.as_cube(stored.transpose(order), -1)
