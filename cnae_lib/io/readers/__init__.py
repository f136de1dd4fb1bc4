"""Open a user's file or folder. What a file says that it is comes before what it is called.

Each reader imports its format's library when it is called.
"""

from collections.abc import Callable
from pathlib import Path

from cnae_lib.io.messages import blaming
from cnae_lib.io.readers import announced, signatures
from cnae_lib.io.readers.arrays import read_matlab, read_npy
from cnae_lib.io.readers.envi import read_envi
from cnae_lib.io.readers.envi_header import header_beside
from cnae_lib.io.readers.folders import read_folder
from cnae_lib.io.readers.hdf import read_hdf
from cnae_lib.io.readers.rasters import DRIVERS, read_raster
from cnae_lib.io.readers.tables import read_table
from cnae_lib.io.readers.workbooks import is_workbook
from cnae_lib.io.spectra import Hints, Spectra

Reader = Callable[[Path, Hints], Spectra]
_FORMATS: list[tuple[Reader, bytes | tuple[bytes, ...], list[str]]] = [
    (read_hdf, (b"\x89HDF\r\n", b"CDF\1", b"CDF\2"), [".nc", ".nc4", ".h5", ".he5", ".hdf5"]),
    (read_matlab, (b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT"), [".mat"]),
    (read_npy, b"\x93NUMPY", [".npy"]),
    (read_raster, signatures.TIFF, list(DRIVERS)),
    (read_envi, (), [".hdr"]),
]


def open_spectra(path: Path, hints: Hints) -> Spectra:
    with blaming(path):
        spectra = _reader(path)(path, hints)
    spectra.path, spectra.encoding = path, hints.encoding
    return spectra


def is_table(path: Path) -> bool:
    return _reader(path) is read_table


def _reader(path: Path) -> Reader:
    suffix, size = path.suffix.lower(), path.stat().st_size
    if path.is_dir():
        return read_folder
    if not path.is_file():
        raise ValueError("It is a pipe or a device. Save the data to a file, and give that.")
    if not size:
        raise ValueError("It is empty. Export it again.")
    start = signatures.start_of(path)
    readers = [reader for reader, signs, _ in _FORMATS if start.startswith(signs)]
    readers += [announced.read_announced] if announced.format_of(start) else []
    readers += [reader for reader, _, suffixes in _FORMATS if suffix in suffixes]
    if readers or is_workbook(path):
        return readers[0] if readers else read_table
    if suffix not in (".csv", ".tsv", ".txt", ".zip") and header_beside(path):
        return read_envi
    if refusal := signatures.unread(path, start):
        raise ValueError(refusal)
    return read_table
