"""What other files say about an input: a mask, and scans of white and of darkness."""

import re
from pathlib import Path

import numpy as np

from cnae_lib.io.messages import Refusal, blaming
from cnae_lib.io.readers import open_spectra
from cnae_lib.io.spectra import Hints, Spectra

_REFERENCE = re.compile(r"(?<![a-z])(white|dark)([ _-]?(ref|reference|current))?(?![a-z])", re.I)
_OUTLINES = re.compile(r"\.((geo)?json|shp|gpkg|km[lz]|gml|roi)", re.I)


def open_corrected(
    path: Path, hints: Hints, mask: Path | None, white: Path | None, dark: Path | None
) -> Spectra:
    spectra = open_spectra(path, hints)
    if white or dark:
        _calibrate(spectra, hints, white, dark)
    elif spectra.is_image and not _REFERENCE.search(path.name):
        scans = [p.name for p in path.parent.iterdir() if p.suffix == path.suffix]
        cure = "If it is a raw scan, give --white and --dark to turn it into reflectance."
        spectra.warn(f"Beside it lie {{}}. {cure}", sorted(filter(_REFERENCE.search, scans)))
    if mask:
        _mask(spectra, mask)
    return spectra


def _calibrate(spectra: Spectra, hints: Hints, white: Path | None, dark: Path | None) -> None:
    """Subtract the dark scan, and divide by the white one less the dark one."""
    zero = _reference(dark, spectra, hints) if dark else np.zeros(spectra.bands.size)
    span = _reference(white, spectra, hints) - zero if white else np.ones(spectra.bands.size)
    if np.mean(span > 0) < 0.5:
        raise Refusal(f"{white}: It is no brighter than the dark scan. Check --white and --dark.")
    whole = (*spectra.shape, spectra.bands.size)
    zero, span = (np.broadcast_to(a, whole) for a in (zero, np.where(span > 0, span, np.nan)))
    spectra.then(_reflectance, zero, span)
    spectra.notes += [f"subtracted {dark}"] * bool(dark) + [f"divided by {white}"] * bool(white)


def _reflectance(zero: np.ndarray, span: np.ndarray, X: np.ndarray) -> np.ndarray:
    return ((X.reshape(zero.shape) - zero) / span).reshape(X.shape)


def _reference(path: Path, spectra: Spectra, hints: Hints) -> np.ndarray:
    """Return a value for each pixel, for each column of a line scanner, or for each band alone."""
    hints = hints._replace(labels=None, samples=frozenset(), n_bands=spectra.bands.size)
    scan = open_spectra(path, hints)
    if scan.bands.difference(spectra.bands) and not scan.bands.reversed().difference(spectra.bands):
        scan.reverse_bands()
    with blaming(path):
        if difference := scan.bands.difference(spectra.bands):
            raise ValueError(f"Its bands are not the input's: {difference}. Give its own scan.")
        cube = scan.load().reshape(*scan.shape, -1)
        images = scan.is_image and spectra.is_image
        if images and scan.shape == spectra.shape:
            return cube
        if images and scan.shape[1] not in (1, spectra.shape[1]):
            raise ValueError(
                f"It has {scan.shape[1]:,} columns, and the input has {spectra.shape[1]:,}. Give "
                "a scan of the same width, or one spectrum."
            )
    return np.ma.masked_invalid(cube).mean(axis=0 if images else (0, 1)).filled(np.nan)


def _mask(spectra: Spectra, path: Path) -> None:
    """Hide the pixels where the mask is zero or missing."""
    if _OUTLINES.fullmatch(path.suffix):
        raise Refusal(f"{path}: It holds outlines, and a mask is a raster. Rasterize it first.")
    mask = open_spectra(path, Hints(spectra="rows"))
    with blaming(path):
        if not (shape := spectra.map_shape):
            raise ValueError("A mask needs an image, and the input is a table. Leave out --mask.")
        size = mask.shape if mask.is_image else (mask.n_samples, mask.bands.size)
        if size != shape:
            raise ValueError(
                "It has {} x {} pixels, and the input has {} x {}. ".format(*size, *shape)
                + "Resample it to the input's grid."
            )
        grids = [s.georeference.get("transform", ()) for s in (spectra, mask)]
        if all(grids):
            ours, theirs = np.array(grids).reshape(2, 3, 3)
            corners = np.array([[0, 0, 1], [shape[1], shape[0], 1]]).T
            if not np.allclose(np.linalg.solve(ours, theirs @ corners), corners, 0, 0.5):
                raise ValueError("It covers a different area from the input. Resample it to match.")
        shown = np.nan_to_num(mask.load()) != 0
        if mask.is_image and (shown != shown[:, :1]).any():
            raise ValueError("Its bands hide different pixels. Give a mask with one band.")
        if not shown.any():
            raise ValueError("It is zero everywhere. Mark the pixels to keep with another value.")
    hidden = ~(shown[:, 0].reshape(shape) if mask.is_image else shown)
    if spectra.places:
        hidden = hidden[spectra.places.rows, spectra.places.columns, None]
    spectra.then(_hide, hidden)
    spectra.notes.append(f"{path} hides {hidden.sum():,} of them")


def _hide(hidden: np.ndarray, X: np.ndarray) -> np.ndarray:
    X[hidden.ravel()] = np.nan
    return X
