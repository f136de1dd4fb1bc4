"""Tell bands from samples: by their labels if there are any, and otherwise by the values."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cnae_lib.io.bands import UNIT, Bands, unit_in
from cnae_lib.io.messages import Ambiguous
from cnae_lib.io.spectra import Hints

WAVELENGTH = rf"wave\w*|wl|wvl|wn|lambda|λ|raman[ _]?shift|freq\w*|{UNIT}"
_BAND = r"b|band|ch|chan|channel|r|w|x"
_COLOUR = r"coastal|blue|green|yellow|red|red[ _-]?edge|re|v?nir|swir|[mt]ir|pan|cirrus"
BAND_NAME = re.compile(rf"({_COLOUR})[ _-]?\d*", re.I)
_KNOWN_PREFIX = re.compile(rf"{WAVELENGTH}|{_BAND}|", re.I)
# The "A" is that of Sentinel-2's band B8A. A longer number is an ID, such as a gene's.
_LABEL = re.compile(
    rf"((?:[^\W\d]\D*?)??)[ _.]*(\d{{1,5}}(?:[.,]\d+)?)A?[ _(]*({UNIT}|)\)?(_[a-z_]+)?", re.I
)
# A product's own names for its bands, such as sur_refl_b04. They could as well name samples.
_PRODUCT_PREFIX = re.compile(r"(\w+_)?(b|band)", re.I)
# Programs number their variables so, whether those are channels or samples.
_VARIABLE = re.compile(r"(v|var|variable|f|feat|feature|layer|lyr|gene|probe)[ _.]?\d+", re.I)
# Any other prefix marks the bands only if this many labels share it. It could as well name
# samples, as in "grains 45 µm", so it says nothing of which way a table runs.
_MANY = 10


class Labels(NamedTuple):
    is_band: np.ndarray
    bands: Bands
    strength: int
    """How surely they name bands: 3 for Landsat's "SR_B4", 2 for wavelengths, 1 for "B4", or 0."""


def read_labels(texts: Sequence[str], numbers: np.ndarray | None = None) -> Labels:
    """Find the pattern that most labels follow. `numbers` has those that are plain numbers.

    >>> found = read_labels(["depth", "400 nm", "410.5 nm"])
    >>> found.is_band.tolist(), found.bands.wavelengths, found.bands.unit
    ([False, True, True], [400.0, 410.5], 'nm')
    """
    values = np.full(len(texts), np.nan) if numbers is None else numbers.copy()
    patterns = [("", "", "") if np.isfinite(v) else None for v in values]
    for m in np.flatnonzero(~np.isfinite(values)).tolist():
        if match := _LABEL.fullmatch(texts[m]):
            patterns[m] = (match[1].lower(), match[3], match[4] or "")
            values[m] = float(match[2].replace(",", "."))
    for (prefix, unit, suffix), count in Counter(filter(None, patterns)).most_common(1):
        is_band = np.array([pattern == (prefix, unit, suffix) for pattern in patterns])
        values = values[is_band]
        known = bool(_KNOWN_PREFIX.fullmatch(prefix)) and not suffix
        if (
            2 * count > len(texts)
            and (known or count >= _MANY or _PRODUCT_PREFIX.fullmatch(prefix))
            and ((known and (unit or prefix)) or monotone(values))
        ):
            numbered = not (values % 1).any() and values.min() < 50 if prefix else counting(values)
            if unit or not numbered:
                bands = Bands(count, values.tolist(), unit_in(unit) or unit_in(prefix))
                return Labels(is_band, bands, known * (2 - bool(prefix)))
            is_band |= [bool(prefix and BAND_NAME.fullmatch(text)) for text in texts]
            names = np.array(texts)[is_band].tolist() if prefix else None
            bands = Bands(int(is_band.sum()), names=names)
            return Labels(is_band, bands, 3 if prefix == "sr_b" else int(known and bool(prefix)))
    is_band = np.array([bool(BAND_NAME.fullmatch(text)) for text in texts], dtype=bool)
    names = np.array(texts)[is_band].tolist()
    # Visible colours alone could name dyes.
    if 2 * len(names) > len(texts) and any(re.search("ir", name, re.I) for name in names):
        return Labels(is_band, Bands(len(names), names=names), 0)
    return Labels(np.ones(len(texts), dtype=bool), Bands(len(texts), names=list(texts)), 0)


def bands_named(names: list[str], size: int) -> Bands:
    """Every one of these is a band, whether or not its name follows the pattern."""
    if len(names) != size or not all(names):
        return Bands(size)
    stated = [re.search(rf"(\d+(?:\.\d+)?)[ _]*({UNIT})(?![a-z])", name, re.I) for name in names]
    found = [(float(match[1]), unit_in(match[2])) for match in stated if match]
    if len(set(found)) == size and len({unit for _, unit in found}) == 1:
        return Bands(size, [wavelength for wavelength, _ in found], found[0][1])
    labels = read_labels(names)
    return labels.bands if labels.is_band.all() else Bands(size, names=names)


def like_bands(names: list[str]) -> bool:
    """Whether most are colours, or a product's names such as SR_B4."""
    alike = [BAND_NAME.fullmatch(n) or re.match(r"(\w+_)?b(and)?[ _]?\d", n, re.I) for n in names]
    return 2 * sum(map(bool, alike)) > len(names)


def name_samples(names: list[str], values: np.ndarray) -> bool:
    """Names of rows do, unless channels are often so named and the rows are not smooth spectra."""
    alike = like_bands(names) or 2 * sum(map(bool, map(_VARIABLE.fullmatch, names))) > len(names)
    return not alike or _roughness(values.T) < min(0.25, _roughness(values))


def counting(values: np.ndarray) -> bool:
    return len(values) > 1 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def monotone(values: np.ndarray) -> np.ndarray:
    """Along the last axis. A few steps may go back, as they do where two detectors overlap."""
    steps = np.diff(values)
    return np.maximum((steps > 0).sum(axis=-1), (steps < 0).sum(axis=-1)) >= 0.9 * steps.shape[-1]


def is_axis(line: np.ndarray, others: np.ndarray) -> bool:
    """Whether a row of numbers is wavelengths or a count, and not one more of the rows `others`."""
    known = np.isfinite(line)
    line, others = line[known], others[:: 1 + len(others) // 200, known]
    if len(line) < 2 or not monotone(line):
        return False
    if not (seen := others[np.isfinite(others)]).size:
        return True
    low, high = np.quantile(seen, [0.01, 0.99])
    beyond = np.median(np.maximum(low - line, line - high))
    if beyond > high - low or (counting(line) and (len(line) > 3 or (seen % 1).any())):
        return True
    if len(line) < 6:
        return False
    if _even(line) and _even(others).mean() < 0.05:
        return True
    return bool(monotone(others).mean() < 0.05 and (beyond > 0 or line.min() >= 100))


def _even(values: np.ndarray) -> np.ndarray:
    """Whether each step is like the next, as a spectrometer's are."""
    steps = np.diff(values)
    return (np.abs(np.diff(steps)) < 0.05 * np.abs(steps[..., 1:])).mean(axis=-1) > 0.7


def could_be_axis(line: np.ndarray, others: np.ndarray) -> bool:
    """Whether a row of numbers never turns back, unlike nearly all the rows `others`."""
    steps = np.diff(line)
    steady = len(line) >= 8 and ((steps > 0).all() or (steps < 0).all())
    return bool(steady and len(others) >= 5 and monotone(others[:200]).mean() < 0.05)


def spectra_in_rows(values: np.ndarray, hints: Hints, rows_usual: bool = False) -> bool:
    """Orient a matrix that has no telling labels, or ask.

    The long side holds the samples if it is four times the other, unless the values run smoothly
    along it, as a spectrum's do. With `rows_usual`, any excess of rows will do.
    """
    n, m = values.shape
    if hints.spectra:
        return hints.spectra == "rows"
    tall = np.array(values[:500, :500], dtype=float).transpose((0, 1) if n > m else (1, 0))
    lopsided = max(n, m) >= 4 * min(n, m) or (rows_usual and n > m)
    unordered = _roughness(tall) >= min(0.5, _roughness(tall.T))
    if lopsided and unordered and hints.n_bands not in (n, m):
        return n > m
    return by_band_count(values, hints)


def by_band_count(values: np.ndarray, hints: Hints) -> bool:
    """Whether the rows, and not the columns, have as many values as the bands that are expected."""
    if values.shape.count(hints.n_bands or 0) != 1:
        cause = "It could hold {:,} spectra in rows or {:,} in columns.".format(*values.shape)
        raise Ambiguous(cause, "--spectra rows or --spectra columns")
    return values.shape[1] == hints.n_bands


def are_ids(found: Labels, values: np.ndarray, headed: bool) -> bool:
    """Whether the labels are names or IDs such as genes', one for each row of `values`.

    IDs say nothing of the values' order. Numbers must also be whole, and be `headed` as IDs, count
    up after an unknown prefix, or lie at irregular steps and outnumber a satellite's bands.
    """
    x, names = found.bands.positions, found.bands.names
    if names and not (found.strength or like_bands(names)):
        genes = found.is_band.all() or re.match("gene|probe|protein", names[0], re.I)
        return bool(genes) or (not _VARIABLE.fullmatch(names[0]) and in_no_order(values))
    if not found.bands.wavelengths or found.bands.unit or (x % 1).any() or len(x) < 10:
        return False
    steps = np.abs(np.diff(x))
    irregular = np.mean(np.abs(np.diff(steps)) > np.maximum(1, steps[1:] / 4)) > 0.4
    prefixed = not found.strength and (irregular or steps.min() == 1)
    return bool(headed or prefixed or (irregular and len(x) > 24)) and in_no_order(values)


def in_no_order(values: np.ndarray) -> bool:
    return _roughness(values) > 0.6


def signs_of_samples(numbers: np.ndarray, values: np.ndarray, band_names: bool) -> int:
    """Count the signs that rising `numbers`, one per row, identify samples and not wavelengths."""
    along, across = _roughness(values), _roughness(values.T)
    if along <= np.clip(across, 0.05, 0.5):  # The rows follow each other as bands would.
        return 0
    numbers = numbers[np.isfinite(numbers)]
    steps = np.abs(np.diff(numbers))
    serial = not (numbers % 1).any() and (steps.min() <= 1 or len(set(numbers)) < len(steps))
    if along <= 0.5:  # Neighbouring pixels are alike, but so are a few broad bands.
        return 2 * int(serial and band_names)
    return int(serial) + int(band_names) + int(across < 0.25)


def _roughness(values: np.ndarray) -> float:
    """Return about one if the rows are in no order, and near zero if each is like the next."""
    values = values[:500, :500]
    values = values[:, np.isfinite(values).any(axis=0)]
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) < 2:
        return 1.0
    # Ranks, so that a few fill values do not count.
    ranks = np.unique(values, return_inverse=True)[1].reshape(values.shape).astype(float)
    return float(np.mean(np.diff(ranks, axis=0) ** 2) / (2 * ranks.var(axis=0).mean() or 1))
