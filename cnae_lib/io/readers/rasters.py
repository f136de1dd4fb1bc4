"""TIFF, PNG and JPEG 2000 images, through rasterio: whole cubes, or one image for each band."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cnae_lib.io.labels import BAND_NAME
from cnae_lib.io.limits import MAX_BANDS, check_shape
from cnae_lib.io.messages import blaming, counted, listed, parsing
from cnae_lib.io.metadata import QUALITY, Declared, declared_spectra
from cnae_lib.io.readers.envi_header import DATA_SUFFIX, Header, header_beside
from cnae_lib.io.spectra import Hints, Region, Spectra

if TYPE_CHECKING:
    from rasterio.io import DatasetReader

DRIVERS = {".tif": "GTiff", ".tiff": "GTiff", ".png": "PNG", ".jp2": "JP2OpenJPEG"}
_KINDS = {"GTiff": "GeoTIFF", "PNG": "PNG", "JP2OpenJPEG": "JPEG 2000"}
_PLACING = ("map info", "coordinate system string", "projection info", "geo points", "rpc info")
_NO_UNIT = re.compile(r"(?i)^(?:.*\()?([\d.]+) unknown\)?$")  # As in "Band 1 (450 Unknown)".
Source = tuple[Path, int]
"""A file and its page, counted from 1, or 0 for the whole of it."""


@contextmanager
def gdal() -> Iterator[None]:
    """Bound GDAL's cache, which is otherwise a share of the memory. Sizes are checked here."""
    import rasterio

    settings = {"RAW_CHECK_FILE_SIZE": "NO", "GDAL_MAX_BAND_COUNT": str(2 * MAX_BANDS)}
    with rasterio.Env(GDAL_CACHEMAX=2**27, **settings), warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        yield


@contextmanager
def _opened(path: Path, page: int = 0) -> Iterator["DatasetReader"]:
    import rasterio

    # Naming the driver keeps GDAL from formats that point to other files or to other hosts.
    driver = DRIVERS.get(path.suffix.lower(), "GTiff")
    with gdal():
        with parsing(f"a {_KINDS[driver]} image"):
            image = rasterio.open(f"GTIFF_DIR:{page}:{path}" if page else path, driver=driver)
        with image:
            check_shape(image.height, image.width, image.count)
            if image.dtypes[0].startswith("complex"):
                raise ValueError("Its values are complex. Save their magnitudes or real parts.")
            yield image


def _sidecar(path: Path, image: "DatasetReader", encoding: str | None) -> Header:
    """Return the ENVI header beside an image, unless it is that of another file or size."""
    if beside := header_beside(path):
        others = {p.suffix for p in path.parent.iterdir() if p.stem == beside.stem}
        with suppress(ValueError):  # Other programs write .hdr files too.
            header = Header.read(beside, encoding)
            sizes = {"lines": image.height, "samples": image.width}
            sizes["bands"] = image.count if image.count > 1 else len(image.subdatasets) or 1
            fits = all(header.whole(key, size) == size for key, size in sizes.items())
            if header.describes_tiff or (fits and not any(map(DATA_SUFFIX.fullmatch, others))):
                return header
    return Header()


def read_raster(path: Path, hints: Hints, header: Header | None = None) -> Spectra:
    """`header` is an ENVI header that describes the image, and outranks its tags."""
    with _opened(path := path.absolute()) as image:
        header = header or _sidecar(path, image, hints.encoding)
        if (pages := len(image.subdatasets)) > 1 and image.count == 1:
            described = image.tags().get("TIFFTAG_IMAGEDESCRIPTION", "")  # By ImageJ or OME.
            sizes = re.findall(r"\b(?:channels|slices|frames|Size[CZT])=\"?(\d+)", described)
            if sum(int(size) > 1 for size in sizes) > 1:
                raise ValueError("Its pages span bands and also depths or times. Save one stack.")
            layers = {f"page {n}": (path, n) for n in range(1, pages + 1)}
            return _read_layers("a TIFF with a page per band", layers, hints, header)
        kind = f"{_KINDS[image.driver]}, {image.dtypes[0]}"
        declared = header.declared(_declared(image))
        fetch = partial(_fetch, path, 0, declared)
        spectra = declared_spectra(kind, image.shape, fetch, image.block_shapes[0], declared, hints)
        spectra.georeference = _georeference(image) or envi_georeference(header)
    spectra.warnings += [f"Only the first of its {pages} pages was read."] * (pages > 1)
    return spectra


def _declared(image: "DatasetReader") -> Declared:
    """Gather the tags of the bands, and those of the whole image, under ENVI's names."""
    names: list[str] = []
    with suppress(UnicodeDecodeError):
        names = [_NO_UNIT.sub(r"\1", name or "") for name in image.descriptions]
    tags = [Header.of(image.tags(m, ns="IMAGERY") | image.tags(m)) for m in image.indexes]
    whole = Header.of(image.tags(ns="ENVI") | image.tags())

    def listing(key: str) -> list[float]:
        with suppress(ValueError):
            values = [float(band.get(key, "nan")) for band in tags]
            return whole.numbers(key, image.count) if np.isnan(values).all() else values
        return []

    wavelengths, unit = listing("wavelength"), (whole | tags[0]).get("wavelength units", "")
    if not wavelengths and (centres := listing("central wavelength um")):
        wavelengths, unit = centres, "µm"
    own = Declared(image.count, wavelengths, unit, names, listing("bbl"), image.nodata)
    return own._replace(gains=image.scales, offsets=image.offsets, alpha=_alpha(image))


def _alpha(image: "DatasetReader") -> int | None:
    """GDAL calls the fourth of four bytes alpha unasked, so that one must also look like a mask."""
    kinds = [kind.name for kind in image.colorinterp]
    if "alpha" not in kinds:
        return None
    if image.count == 4 and image.dtypes[0] == "uint8":
        with parsing("a whole image"):
            some = image.read(kinds.index("alpha") + 1, out_shape=(16, 16))
        if not np.isin(some, (0, 255)).all() and np.mean(some == 255) < np.mean(some > 0) / 2:
            return None
    return kinds.index("alpha")


def _fetch(path: Path, page: int, declared: Declared, region: Region) -> np.ndarray:
    window = tuple((side.start, side.stop) for side in region)
    with _opened(path, page) as image, parsing("a whole image"):
        stored = np.moveaxis(image.read(window=window), 0, -1)
        if declared.alpha is not None:
            hidden = stored[..., declared.alpha] == 0
        elif [flag.name for flag in image.mask_flag_enums[0]] == ["per_dataset"]:
            hidden = image.read_masks(1, window=window) == 0
        else:
            return stored
        return np.ma.array(stored, mask=np.broadcast_to(hidden[..., None], stored.shape))


def read_band_images(paths: list[Path], hints: Hints) -> Spectra:
    """Bands are named by the part of the files' names that differs, and sorted by its numbers."""
    common = os.path.commonprefix([path.stem for path in paths])  # noqa: RUF071
    common = re.sub(r"[^-_ ]*$", "", common)
    names = {path: path.stem.removeprefix(common) for path in paths}
    numbered = r"(?<![a-z])b(and)?_?\d|\dnm"
    bands = [p for p, n in names.items() if re.search(numbered, n, re.I) or BAND_NAME.fullmatch(n)]
    bands = [p for p in (bands if len(bands) > 2 else paths) if not QUALITY.search(names[p])]
    # Landsat's thermal band ST_B10 lies among the reflectances SR_B1 to SR_B7, in other units.
    family = {p: re.split(rf"{numbered}|^\D*$", names[p], flags=re.I)[0].lower() for p in bands}
    for usual, count in Counter(family.values()).most_common(1):
        if 2 * count > len(bands) and not re.search(r"\d", usual):
            bands = [p for p in bands if family[p] in (usual, "") or re.search(r"\d", family[p])]
    if len({names[path] for path in bands}) < max(len(bands), 2):
        raise ValueError(f"It holds images: {listed([p.name for p in paths], 3)}. Give one's path.")
    layers = {names[path]: (path.absolute(), 0) for path in bands}
    spectra = _read_layers("one image per band", layers, hints, Header())
    others = [path.name for path in paths if path not in bands]
    spectra.warn(f"Skipped {counted(len(others), 'image')} not named as a band: {{}}.", others)
    return spectra


def _read_layers(kind: str, layers: dict[str, Source], hints: Hints, header: Header) -> Spectra:
    parts: list[Declared] = []
    for name, (path, page) in layers.items():
        with blaming(path), _opened(path, page) as image:
            if not parts:
                shape, transform, georeference = image.shape, image.transform, _georeference(image)
            parts.append(_declared(image))
            count, tile = image.count - (parts[-1].alpha is not None), image.block_shapes[0]
            fits = image.shape == shape and (page or image.transform == transform)
        if count > 1:
            raise ValueError(f"Its image '{name}' has {count} bands. Give the path of one cube.")
        if not fits:
            raise ValueError(
                f"'{name}' has another size or place than '{next(iter(layers))}'. Resample it to "
                "the same grid, or leave it out."
            )
    wavelengths = [part.wavelengths[0] for part in parts if len(part.wavelengths)]
    declared = Declared(
        len(parts),
        wavelengths=wavelengths if len(wavelengths) == len(parts) else (),
        unit=parts[0].unit,
        names=() if page else list(layers),
        good=[next(iter(part.good), 1) for part in parts],
        gains=[part.gains[0] for part in parts],
        offsets=[part.offsets[0] for part in parts],
    )
    # Every block opens every image, so blocks are made as large as may be.
    tile = (tile[0] * max(1, 2**18 // (tile[0] * tile[1])), tile[1])
    fetch = partial(_fetch_layers, list(zip(layers.values(), parts, strict=True)))
    spectra = declared_spectra(kind, shape, fetch, tile, header.declared(declared), hints)
    spectra.georeference = georeference
    return spectra


def _fetch_layers(layers: list[tuple[Source, Declared]], region: Region) -> np.ndarray:
    planes = []
    for source, declared in layers:
        plane = _fetch(*source, declared, region)[..., 0]
        planes.append(np.ma.masked_where(np.ma.getdata(plane) == declared.fill, plane, copy=False))
    return np.ma.stack(planes).transpose(1, 2, 0)


def _georeference(image: "DatasetReader") -> dict[str, Any]:
    import rasterio

    found: dict[str, Any] = {}
    points, crs = image.gcps
    if points and image.transform.is_identity:
        found = {"gcps": points, "crs": crs or rasterio.CRS()}
    elif image.crs or not image.transform.is_identity:
        found = {"transform": image.transform, "crs": image.crs}
    if "LINE_NUM_COEFF" in image.tags(ns="RPC"):
        found["rpcs"] = image.rpcs
    return found


def envi_georeference(header: Header) -> dict[str, Any]:
    """Have GDAL interpret the fields that place an image, in the header of a one-pixel image."""
    if not (lines := [f"{key} = {header[key]}" for key in _PLACING if key in header]):
        return {}
    from rasterio.io import MemoryFile

    text = "\n".join(["ENVI", "samples = 1", "lines = 1", "bands = 1", "data type = 1", *lines, ""])
    with gdal(), MemoryFile(bytes(8), filename="pixel.img") as data:
        folder = data.name.split("/")[-2]
        with (
            MemoryFile(text.encode(), dirname=folder, filename="pixel.hdr"),
            parsing("an image with ENVI's map information"),
            data.open(driver="ENVI") as image,
        ):
            return _georeference(image)
