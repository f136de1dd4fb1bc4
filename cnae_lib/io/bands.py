"""The bands of a file, and whether they are those of another."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cnae_lib.io.messages import listed, shortened

# Two wavelengths are the same if they differ by less than this share of the usual step.
TOLERANCE = 0.02
_SPELLINGS = {
    "nm": r"nm|nanomet(?:er|re)s?",
    "µm": r"[µμu]m|micromet(?:er|re)s?|microns?",
    "cm-1": r"cm\^?\(?[-\u2212]1|cm⁻¹|1/cm",
}
UNIT = "|".join(_SPELLINGS.values())
_NANOMETRES = {"nm": 1.0, "µm": 1e3, "mm": 1e6, "cm": 1e7, "m": 1e9, "Å": 0.1}
# Tried in turn. The short ones count only if they are the whole text.
_UNITS = {unit: rf"(?<![a-z])({words})(?![a-z])" for unit, words in _SPELLINGS.items()} | {
    "mm": "^(mm|millimet(er|re)s?)$",
    "cm": "^(cm|centimet(er|re)s?)$",
    "m": r"^(m|met(er|re)s?|wave\w* ?[(\[]m[)\]])$",
    "Å": "^(å|angstroms?)$",
}


def unit_in(text: str) -> str:
    """Return the unit that a heading or a header's field declares, in one spelling.

    >>> [unit_in(text) for text in ("Wavelength [Microns]", "rel. 1/cm", "Wavenumber", "sum")]
    ['µm', 'cm-1', 'cm-1', '']
    """
    found = (unit for unit, pattern in _UNITS.items() if re.search(pattern, text, re.I))
    return next(found, "cm-1" if "wavenumber" in text.lower() else "")


class Bands(NamedTuple):
    size: int
    wavelengths: list[float] | None = None
    unit: str = ""
    names: list[str] | None = None

    @property
    def positions(self) -> np.ndarray:
        """The wavelengths, or else band numbers from one."""
        return np.array(self.wavelengths) if self.wavelengths else np.arange(1, self.size + 1)

    @property
    def axis_label(self) -> str:
        if not self.wavelengths:
            return "band"
        return f"wavelength ({self.unit})" if self.unit else "wavelength"

    def reversed(self) -> "Bands":
        return self._replace(
            wavelengths=self.wavelengths and self.wavelengths[::-1],
            names=self.names and self.names[::-1],
        )

    def span(self) -> str:
        return f"{self.positions.min():g} to {self.positions.max():g} {self.unit}".strip()

    def in_unit(self, unit: str) -> "Bands":
        """Convert the wavelengths, if both units are declared.

        >>> Bands(2, [0.4, 2.5], "µm").in_unit("cm-1").wavelengths
        [25000.0, 4000.0]
        """
        old, new = unit_in(self.unit), unit_in(unit)
        if not (self.wavelengths and old and new) or old == new:
            return self
        with np.errstate(divide="ignore"):
            nm = 1e7 / self.positions if old == "cm-1" else self.positions * _NANOMETRES[old]
            converted = 1e7 / nm if new == "cm-1" else nm / _NANOMETRES[new]
        return self._replace(wavelengths=[float(f"{w:.12g}") for w in converted], unit=new)

    def outside(self, ranges: Sequence[Sequence[float]]) -> np.ndarray:
        """Mark the bands that lie in none of the ranges."""
        if not self.wavelengths:
            raise ValueError("It has no wavelengths. Add them, or leave out --range.")
        inside = [(min(r) <= self.positions) & (self.positions <= max(r)) for r in ranges]
        if not np.any(inside, axis=1).all():
            raise ValueError(f"Its bands run from {self.span()}. Give each --range within that.")
        return ~np.any(inside, axis=0)

    def describe(self, chosen: np.ndarray) -> str:
        """Name the bands of a mask, in runs.

        >>> Bands(5).describe(np.array([True, True, True, False, True]))
        'band 1 to 3, 5'
        """
        labels = [f"{position:g}" for position in self.positions]
        if self.names and not self.wavelengths:
            labels = [shortened(name, 16) for name in self.names]
        edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
        runs = listed([labels[a] + f" to {labels[b - 1]}" * int(b - a > 1) for a, b in edges], 12)
        return f"{runs} {self.unit}".strip() if self.wavelengths or self.names else f"band {runs}"

    @property
    def tolerances(self) -> np.ndarray:
        """For each band. Where the steps are wider than usual, so is the rounding."""
        x, ranks = np.unique(self.positions, return_inverse=True)
        if not (steps := np.diff(x)).size:
            return np.zeros(self.size)
        own = np.minimum(np.r_[steps[0], steps], np.r_[steps, steps[-1]])
        return TOLERANCE * np.maximum(own, np.median(steps))[ranks]

    def difference(self, other: "Bands") -> str:
        """Say how these bands first differ from `other`, as far as both are labelled."""
        if self.size != other.size:
            return f"{self.size:,} bands against {other.size:,}"
        if self.wavelengths and other.wavelengths:
            ours, theirs = self.in_unit(other.unit).positions, other.positions
            for m in np.flatnonzero(np.abs(ours - theirs) > other.tolerances).tolist():
                return f"band {m + 1} is at {ours[m]:g} against {theirs[m]:g}"
        elif self.names and other.names:
            for m, (name, rival) in enumerate(zip(self.names, other.names, strict=True)):
                if name.casefold() != rival.casefold():
                    return f"band {m + 1} is '{shortened(name)}' against '{shortened(rival)}'"
        return ""


def resampled(values: np.ndarray, source: Bands, target: Bands) -> np.ndarray:
    """Interpolate (n, M) spectra linearly, with NaN past their ends and in their gaps.

    A gap is a step of over three times the steps on both sides of it.
    """
    source = source.in_unit(target.unit)
    x, first = np.unique(source.positions, return_index=True)
    wanted, steps = target.positions, np.diff(x)
    beside = np.maximum(np.r_[0, steps][:-1], np.r_[steps, 0][1:])
    bridged = np.r_[False, (steps <= 3 * beside) | (len(x) == 2), False]
    nearest = np.interp(wanted, x, np.arange(len(x))).round().astype(int)
    between = np.array([np.interp(wanted, x, spectrum[first]) for spectrum in values])
    between[:, ~bridged[np.searchsorted(x, wanted)]] = np.nan
    close = np.abs(x[nearest] - wanted) <= source.tolerances[first[nearest]]
    return np.where(np.isnan(between) & close, values[:, first[nearest]], between)
