"""Open a user's file or folder. What a file says that it is comes before what it is called.

Each reader imports its format's library when it is called.
"""

from collections.abc import Callable
from pathlib import Path

from cnae_lib.io.messages import blaming
from cnae_lib.io.readers import announced, signatures
from cnae_lib.io.readers.arrays import read_matlab, read_npy
from cnae_lib.io.readers.block import Parsed, Rows
from cnae_lib.io.readers.envi import read_envi
from cnae_lib.io.readers.envi_header import header_beside
from cnae_lib.io.readers.folders import read_folder
from cnae_lib.io.readers.hdf import read_hdf
from cnae_lib.io.readers.rasters import DRIVERS, read_raster
from cnae_lib.io.readers.tables import read_table
from cnae_lib.io.readers.text import read_rows
from cnae_lib.io.readers.workbooks import parse_sheet, read_workbook
from cnae_lib.io.spectra import Hints, Spectra

Reader = Callable[[Path, Hints], Spectra]
_BY_START: dict[tuple[bytes, ...], Reader] = {
    (b"\x89HDF\r\n", b"CDF\1", b"CDF\2"): read_hdf,
    (b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT"): read_matlab,
    (b"\x93NUMPY",): read_npy,
    signatures.TIFF: read_raster,
}
_BY_SUFFIX: dict[str, Reader] = {
    ".hdr": read_envi,
    ".mat": read_matlab,
    ".npy": read_npy,
    **dict.fromkeys(DRIVERS, read_raster),
    **dict.fromkeys([".nc", ".nc4", ".h5", ".he5", ".hdf5"], read_hdf),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".ods"], read_workbook),
}


def open_spectra(path: Path, hints: Hints) -> Spectra:
    with blaming(path):
        spectra = _reader(path)(path, hints)
    spectra.path, spectra.encoding = path, hints.encoding
    return spectra


def is_table(path: Path) -> bool:
    return _reader(path) in (read_table, read_workbook)


def hides_errors(path: Path) -> bool:
    """Whether cells such as #DIV/0! read as empty."""
    return _reader(path) is read_workbook and path.suffix.lower() in (".xls", ".xlsb")


def open_table(path: Path, hints: Hints, parse: Callable[[Rows], Parsed]) -> Parsed:
    """Parse the rows of a text file, or those of a workbook's only sheet of numbers."""
    if not is_table(path):
        raise ValueError("It is not a table. Give a CSV file or a workbook.")
    is_text = _reader(path) is read_table
    return parse(read_rows(path, hints)) if is_text else parse_sheet(path, hints, parse)


def _reader(path: Path) -> Reader:
    suffix, size = path.suffix.lower(), path.stat().st_size
    if path.is_dir():
        return read_folder
    if not path.is_file():
        raise ValueError("It is a pipe or a device. Save the data to a file, and give that.")
    if not size:
        raise ValueError("It is empty. Export it again.")
    start = signatures.start_of(path)
    for signs, reader in _BY_START.items():
        if start.startswith(signs):
            return reader
    if announced.format_of(start):
        return announced.read_announced
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if suffix == ".xls" and start.startswith((b"\xd0\xcf", b"PK")):  # Some are text, so named.
        return read_workbook
    if suffix not in (".csv", ".tsv", ".txt", ".zip") and header_beside(path):
        return read_envi
    if refusal := signatures.unread(path, start):
        raise ValueError(refusal)
    return read_table
