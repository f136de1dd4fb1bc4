"""Formats that are known by their first bytes or their names, and are not read."""

import re
from pathlib import Path

TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# Each format's name, its suffixes, how it starts, and what to do.
_UNREAD = [
    ("an ASD", "asd", rb"ASD|as[2-9d]", "Export it as ASCII from ViewSpec Pro"),
    ("a Bruker OPUS", "", rb"\n\n\xfe\xfe", "Save it from OPUS as JCAMP-DX or a data point table"),
    ("a Thermo OMNIC SPA", "spa spg", rb"Spectral (Data|Exte)", "Save it as CSV or JCAMP-DX"),
    ("a Renishaw WDF", "wdf", rb"WDF1", "Save it as text from WiRE"),
    ("an SPC", "spc", None, "Export it as JCAMP-DX or as text"),
    ("a PerkinElmer", "sp fsm", rb"PEPE", "Export it as CSV or JCAMP-DX"),
    ("a WITec", "wip wid", rb"WIT_", "Export the spectra as a table of text"),
    ("a Horiba LabSpec", "l6s l6m ngs ngc", None, "Save it as text"),
    ("a Princeton Instruments SPE", "spe", None, "Export it as CSV or TIFF"),
    ("a JASCO", "jws", None, "Export it as JCAMP-DX or CSV"),
    ("an HDF4", "hdf", rb"\x0e\x03\x13\x01", "Convert it to GeoTIFF or NetCDF"),
    ("a JPEG", "jpg jpeg", rb"\xff\xd8\xff", "Give the original bands, as TIFF or PNG"),
    ("a NumPy .npz", "npz", None, "Save the one array with numpy.save"),
]


def start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2048)


def ascii_of(start: bytes) -> str:
    return re.sub(rb"[^\t-~]", b"", start).decode()


def unread(path: Path, start: bytes) -> str:
    """Say which binary format this is, and what to export. Text is read whatever its name."""
    if path.suffix.lower() in (".zip", ".gz", ".tar", ".7z"):
        return "It is an archive. Unpack it, and give the file inside."
    if not re.search(rb"[\0-\6]", start) or start.startswith((b"\xff\xfe", b"\xfe\xff")):
        return ""
    for name, suffixes, sign, cure in _UNREAD:
        if path.suffix.lower()[1:] in suffixes.split() or (sign and re.match(sign, start)):
            return f"It is {name} file, which is binary and is not read. {cure}."
    return ""
