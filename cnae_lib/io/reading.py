"""The command's readers, for use from Python."""

import warnings
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from cnae_lib.io.corrections import open_corrected
from cnae_lib.io.spectra import Hints

_CHOICES = {
    "spectra": ("rows", "columns"),
    "band_axis": ("first", "middle", "last"),
    "decimal": ("point", "comma"),
}


@dataclass(frozen=True, kw_only=True)
class SpectralData:
    """What :func:`~cnae_lib.read_spectra` found in a file."""

    values: np.ndarray
    """(n, M) floats. NaN marks missing values, masked samples, and bands that are marked bad."""
    wavelengths: np.ndarray | None
    """(M,), in `unit`."""
    unit: str
    """Such as "nm", "µm" or "cm-1". It is empty if the file declares none."""
    names: np.ndarray | None
    """(n,) names of the samples."""
    shape: tuple[int, int] | None
    """The height and width of an image, whose pixels are in `values` row by row."""


def read_spectra(
    path: str | PathLike,
    *,
    nodata: float | None = None,
    spectra: str | None = None,
    band_axis: str | None = None,
    variable: str | None = None,
    decimal: str | None = None,
    column: int | None = None,
    labels: str | None = None,
    mask: str | PathLike | None = None,
    white: str | PathLike | None = None,
    dark: str | PathLike | None = None,
    encoding: str | None = None,
) -> SpectralData:
    """Read an image, a table or a folder of spectra into memory, as ``cnae unmix`` would.

    Each keyword is the command's option of that name, so a message that asks for
    ``--band-axis first`` is answered with ``band_axis="first"``.

    Parameters
    ----------
    path : path
        A file or a folder, in any format of the command reference.
    nodata : float, optional
        A value that marks missing data.
    spectra : "rows" or "columns", optional
        Where a table or a matrix has its spectra.
    band_axis : "first", "middle" or "last", optional
        Where a cube has its bands.
    variable : str, optional
        The array of a MATLAB, NetCDF or HDF5 file, or the sheet of a workbook.
    decimal : "point" or "comma", optional
        The decimal mark in a number such as 1.234.
    column : int, optional
        The column of values, counting from 1, in a folder's files or a table of one value per row.
    labels : str, optional
        The columns of a table that hold no values, as in "1,pH", or "none".
    mask : path, optional
        A raster that is zero at the pixels to hide.
    white, dark : path, optional
        Reference scans, which turn a raw scan into reflectance.
    encoding : str, optional
        The code page of text that is not Unicode, such as "cp1251".

    Returns
    -------
    SpectralData
        Its `values`, `wavelengths` and `names`.

    Raises
    ------
    ValueError
        If the file is faulty, or can be read in two ways. The message names the cure.

    Warns
    -----
    UserWarning
        If any numbers in the file were left out.
    """
    hints = Hints(spectra, band_axis, variable, decimal, column, labels, nodata, encoding)
    for name, choices in _CHOICES.items():
        if (value := getattr(hints, name)) not in (None, *choices):
            raise ValueError(f"{name} must be one of {choices}, not {value!r}.")
    if column is not None and column < 2:
        raise ValueError(f"column must be 2 or more, not {column}.")
    Path(path).stat()  # So that a missing file is a FileNotFoundError.
    others = (Path(other) if other else None for other in (mask, white, dark))
    found = open_corrected(Path(path), hints, *others)
    for warning in found.warnings:
        warnings.warn(f"{path}: {warning}", stacklevel=2)
    values = found.load()
    values[:, found.bad_bands] = np.nan
    return SpectralData(
        values=values,
        wavelengths=found.bands.positions if found.bands.wavelengths else None,
        unit=found.bands.unit,
        names=np.array(found.sample_names, dtype=object) if found.sample_names else None,
        shape=found.shape if found.is_image else None,
    )
