"""MATLAB and NumPy files."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from cnae_lib.io.labels import counting, is_axis, monotone
from cnae_lib.io.limits import MAX_MATLAB_VALUES, check_limit
from cnae_lib.io.messages import parsing
from cnae_lib.io.metadata import Declared, declared_spectra
from cnae_lib.io.readers.axes import as_cube, band_axis, chosen_variable, layout, names_wavelengths
from cnae_lib.io.spectra import Hints, Region, Spectra


def read_npy(path: Path, hints: Hints) -> Spectra:
    with parsing("a .npy file of numbers"):
        array = np.lib.format.open_memmap(path, "r")
    axis = band_axis(array, hints, rows_usual=True)
    kind, fetch = f"NumPy array, {layout(array, axis)}", partial(_fetch, path.absolute(), axis)
    return _spectra(kind, as_cube(array, axis), array.ndim == 3, [], hints, fetch)


def _fetch(path: Path, axis: int, inner: tuple[slice, ...], region: Region) -> np.ndarray:
    """Map the file anew, so that the pages of earlier blocks are let go."""
    return as_cube(np.lib.format.open_memmap(path, "r"), axis)[inner][region]


def _spectra(
    kind: str, cube: np.ndarray, is_image: bool, scales: list, hints: Hints, fetch: Callable | None
) -> Spectra:
    """A matrix may begin with a count of its samples, and with its wavelengths."""
    top = left = 0
    if cube.shape[1] == 1 and min(len(cube), cube.shape[2]) >= 6:
        X = np.array(cube[:200, 0], dtype=float)
        left = int(counting(X[1:, 0]) or counting(X[:, 0]))
        top = int(np.isfinite(X[0, left:]).all() and is_axis(X[0, left:], X[1:, left:]))
    height, width, M = cube[inner := np.s_[top:, :, left:]].shape
    declared = Declared(M, next((x for x in scales if len(x) == M), X[0, left:] if top else ()))
    by_columns = fetch and is_image and cube.strides[0] < cube.strides[1]
    tile, source = (height, 1) if by_columns else (1, width), fetch and partial(fetch, inner)
    spectra = declared_spectra(kind, (height, width), source or cube[inner], tile, declared, hints)
    spectra.is_image = is_image
    spectra.notes += ["took the first spectrum for the wavelengths"] * top
    spectra.notes += ["left out the first band, which counts the samples"] * left
    if scales and not spectra.bands.wavelengths:
        spectra.warnings.append(
            f"Its {len(scales[0]):,} wavelengths do not match its {M:,} bands, and were ignored."
        )
    return spectra


def read_matlab(path: Path, hints: Hints) -> Spectra:
    from pymatreader import read_mat, whosmat

    shapes = {}
    with suppress(Exception):  # It fails on strings and function handles, which `read_mat` skips.
        shapes = {name: shape for name, shape, _ in whosmat(path)}
    size = sum(prod(map(int, shape)) for shape in shapes.values())
    check_limit(size, MAX_MATLAB_VALUES, "values", "Save the cube as ENVI, GeoTIFF or .npy.")
    with parsing("a MATLAB file"), warnings.catch_warnings(action="ignore"):
        arrays = dict(_numeric(read_mat(path)))
    name = chosen_variable(arrays, hints)
    array = arrays[name]
    if len(shape := shapes.get(name, ())) == 3:
        array = array.reshape(shape)  # pymatreader drops axes of length one.

    vectors = [v.astype(float) for k, v in arrays.items() if names_wavelengths(k) and v.ndim == 1]
    scales = [values for values in vectors if np.isfinite(values).all() and monotone(values)]
    named = [arrays[key] for key in ("nRow", "nCol") if key in arrays]
    sides = [int(np.nan_to_num(side)) for side in named if side.ndim == 0]
    if is_scene := array.ndim == 2 and len(sides) == 2 and prod(sides) in array.shape:
        hints = hints._replace(n_bands=array.size // prod(sides))
    elif len(scales) == 1:
        hints = hints._replace(n_bands=len(scales[0]))
    axis = band_axis(array, hints, rows_usual=False)
    cube, how = as_cube(array, axis), layout(array, axis)
    if is_scene := is_scene and len(cube) == prod(sides):
        cube, how = cube.reshape(*sides, -1, order="F"), f"{how}, folded by nRow and nCol"
    kind = f"MATLAB variable {name}, {how}"
    return _spectra(kind, cube, is_scene or array.ndim == 3, scales, hints, None)


def _numeric(content: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """Yield the numeric variables, and those inside structures under dotted names."""
    for name, value in content.items():
        if isinstance(value, dict):
            yield from _numeric(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray | np.number | int | float):
            array = np.asarray(value)
            if array.dtype.kind in "iufc" and array.size and not name.startswith("__"):
                yield prefix + name, array
