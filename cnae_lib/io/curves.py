"""Spectra that each come with their own wavelengths, made into one table."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cnae_lib.io.bands import Bands, resampled
from cnae_lib.io.messages import Refusal, listed, shortened
from cnae_lib.io.spectra import Hints, Spectra, decode, table_spectra


class Curve(NamedTuple):
    name: str
    bands: Bands
    values: np.ndarray
    file: Path | None = None
    """Its own file, if it is one of a folder's."""
    y_unit: str = ""

    @classmethod
    def of(cls, name: str, wavelengths: np.ndarray, values: np.ndarray, unit: str = "") -> "Curve":
        """Rows with no wavelength are padding, below a spectrum that is shorter than others."""
        known = np.isfinite(wavelengths)
        if not known.any() or np.isfinite(values[~known]).any():
            raise ValueError(f"'{shortened(name)}' has values with no wavelength. Add those.")
        return cls(name, Bands(int(known.sum()), wavelengths[known].tolist(), unit), values[known])

    @property
    def source(self) -> str:
        return self.file.name if self.file else self.name


def check_one_run(x: np.ndarray) -> None:
    """Refuse wavelengths that jump back by half their range, far more than detectors overlap."""
    steps = np.diff(x := x[np.isfinite(x)])
    if not steps.size or max(np.mean(steps > 0), np.mean(steps < 0)) < 0.7:
        return
    runs = 1 + np.sum(steps * np.sign(np.median(steps)) < -np.ptp(x) / 2)
    if runs > 1 and (len(set(x)) < len(x) or len(x) > 20 * runs):
        raise ValueError(
            f"Its wavelengths start over, so it holds {runs} spectra in blocks. Give each its own "
            "file or column."
        )


def stacked(kind: str, curves: list[Curve], hints: Hints) -> Spectra:
    """Most of the spectra decide which way the bands run, and which spectrum is the odd one."""
    if len(units := {c.y_unit: f"{c.y_unit} in {c.source}" for c in curves if c.y_unit}) > 1:
        raise ValueError(f"Its spectra have YUNITS {listed([*units.values()])}. Convert to one.")
    bare = [curve.source for curve in curves if not curve.bands.wavelengths]
    if 0 < len(bare) < len(curves):
        raise ValueError(
            f"Its spectra have wavelengths and values, but there is one column alone in "
            f"{listed(bare, 3)}. Export that again, or leave it out."
        )
    falling = [bool(c.bands.positions[0] > c.bands.positions[-1]) for c in curves]
    usual = 2 * sum(falling) > len(curves)
    curves = [
        c if falls == usual else c._replace(bands=c.bands.reversed(), values=c.values[::-1])
        for c, falls in zip(curves, falling, strict=True)
    ]
    keys = [(c.bands.size, c.bands.unit, *(c.bands.wavelengths or [])[:1]) for c in curves]
    model = curves[keys.index(Counter(keys).most_common(1)[0][0])]
    names = [curve.name for curve in curves]
    for curve in curves:
        if curve.bands != model.bands and (difference := curve.bands.difference(model.bands)):
            if bare or not ((onto := hints.onto) and onto.wavelengths):
                odd = f"{curve.file}: Its bands" if curve.file else f"The bands of '{curve.name}'"
                raise (Refusal if curve.file else ValueError)(
                    f"{odd} differ from those of {model.source}: {difference}. Resample the "
                    "spectra to one set of wavelengths, or leave that one out."
                )
            rows = [resampled(decode(c.values[None], hints.nodata), c.bands, onto) for c in curves]
            spectra = table_spectra(kind, np.vstack(rows), onto, names, hints)
            spectra.notes.append("each interpolated from its own wavelengths")
            return spectra
    return table_spectra(kind, np.array([c.values for c in curves]), model.bands, names, hints)
