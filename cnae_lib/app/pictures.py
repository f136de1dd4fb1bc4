"""The report's pictures, each as an address that holds its own data.

Maps are plain images, which the page titles and marks. Charts are drawn by `figures`.
"""

import warnings
from base64 import b64encode
from collections.abc import Iterator, Sequence
from io import BytesIO
from math import ceil
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import imsave

from cnae_lib.app import figures
from cnae_lib.app.labelled import Labelled
from cnae_lib.app.preview import MOST_PIXELS_ACROSS, Preview, Spot
from cnae_lib.app.style import STYLE
from cnae_lib.app.transform import colour_bands
from cnae_lib.app.verdict import Run
from cnae_lib.io.messages import shortened
from cnae_lib.io.spectra import Spectra

MOST_BARS = 1000
RING_SPACING = 15  # The least distance between rings of residuals, in percent of the map's width.


class Chart(NamedTuple):
    image: str
    caption: str


class Map(NamedTuple):
    image: str
    aspect: float
    marks: list[tuple[int, float, float]]
    """Each mark's number, and its place across and down in percent."""


class Drawn(NamedTuple):
    charts: dict[str, list[Chart]]
    """By the section that they go in."""
    maps: dict[str | int, Map]
    """The scene, the residuals, and each component by its index. A table has none."""
    scale: str = ""
    colours: Sequence[str] = ()
    top_residual: float = 0.0


def draw(run: Run, preview: Preview) -> Drawn:
    spectra, model = run.spectra, run.model
    names = [shortened(name, 22) for name in model.components]
    # The browser draws the text, so its fonts supply the glyphs that matplotlib's lack.
    style: Any = STYLE | {"svg.fonttype": "none", "svg.hashsalt": "cnae", "text.usetex": False}
    with mpl.rc_context(style), warnings.catch_warnings(action="ignore"):
        residuals = preview.complete("residuals").ravel()
        histogram = Chart(
            _embedded(figures.residuals(residuals, model.usual_residual)),
            "Histogram of the samples' residuals.",
        )
        charts = {
            "abundances": [] if spectra.map_shape else list(_abundances(preview, names)),
            "model": list(_model(model, run.sample, names)),
            "residuals": [histogram],
            "standards": list(_standards(model, names)),
            "validation": list(_validation(run, names)),
        }
        if not (spectra.map_shape and residuals.size):
            return Drawn(charts, {})
        top = float(np.quantile(residuals, 0.99)) or 1.0
        bands, each = model.bands, np.arange(model.bands.size)
        colours = [bands.describe(each == m) for m in colour_bands(model)]
        scale = _png(np.linspace(0, 1, 64)[None])
        return Drawn(charts, _maps(spectra, preview, top), scale, colours, top)


def _maps(spectra: Spectra, preview: Preview, top: float) -> dict[str | int, Map]:
    places, (height, width) = spectra.places, spectra.map_shape or spectra.shape

    def image(values: np.ndarray, spots: dict[int, Spot | None]) -> Map:
        if places:
            step = ceil(max(height, width) / MOST_PIXELS_ACROSS)
            values = places.fold(values[:, 0])[::step, ::step]
        marks = []
        for number, spot in spots.items():
            if spot:
                row = places.rows[spot.row] if places else spot.row
                column = places.columns[spot.row] if places else spot.column
                marks.append((number, 100 * (column + 0.5) / width, 100 * (row + 0.5) / height))
        pixels = values[..., 0] if values.shape[2] == 1 else values
        return Map(_png(pixels), float(np.clip(width / height, 0.4, 8)), marks)

    layers, purest = preview.layers, dict(enumerate(preview.purest, 1))
    low, high = np.quantile(preview.complete("picture"), [0.02, 0.98], axis=0)
    maps: dict[str | int, Map] = {
        "scene": image((layers["picture"] - low) / np.where(high > low, high - low, 1), purest),
        "residuals": image(layers["residuals"] / top, dict(enumerate(preview.worst, 1))),
    }
    # The worst samples are often neighbours, and their rings would cover the patch.
    _, aspect, marks = maps["residuals"]
    marks[:] = [
        (number, x, y)
        for n, (number, x, y) in enumerate(marks)
        if all(np.hypot(x - u, (y - v) / aspect) > RING_SPACING for _, u, v in marks[:n])
    ]
    for number, spot in purest.items():
        maps[number - 1] = image(layers["abundances"][..., [number - 1]], {number: spot})
    return maps


def _png(values: np.ndarray) -> str:
    """Show one layer or three colours from 0 to 1, with grey where they are missing."""
    shown = np.nan_to_num(values).clip(0, 1)
    colours = shown if values.ndim == 3 else mpl.colormaps["viridis"](shown)[..., :3]
    colours[np.isnan(np.atleast_3d(values)[..., 0])] = 0.85
    # PDF viewers smooth an image as they enlarge it, so each pixel is repeated here.
    times, file = max(1, 400 // max(values.shape[:2])), BytesIO()
    pixels = (255 * colours).astype("u1").repeat(times, 0).repeat(times, 1)
    imsave(file, pixels, format="png", origin="upper")
    return f"data:image/png;base64,{b64encode(file.getvalue()).decode()}"


def _embedded(figure: Figure) -> str:
    image = BytesIO()
    figure.savefig(image, format="svg", dpi=200, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"


def _abundances(preview: Preview, names: list[str]) -> Iterator[Chart]:
    S = preview.layers["abundances"][:, 0]
    if len(names) == 3:
        yield Chart(
            _embedded(figures.ternary(preview.complete("abundances"), names)),
            "Ternary diagram of the abundances. Each dot is a sample, and each corner is pure.",
        )
    if len(names) != 3 or len(S) <= MOST_BARS:
        thinning = ceil(len(S) / MOST_BARS)
        yield Chart(
            _embedded(figures.stacked(S[::thinning], names, preview.step * thinning)),
            "The abundances of each sample as a stacked bar, in the order of the input file.",
        )


def _standards(model: Labelled, names: list[str]) -> Iterator[Chart]:
    if standards := model.standards:
        known = np.array([standard["known"] for standard in standards])
        found = np.array([standard["left_out"] or standard["fitted"] for standard in standards])
        tested = np.array([standard["left_out"] is not None for standard in standards])
        yield Chart(
            _embedded(figures.against_known(known, found, tested, names)),
            "Each mark is one component of one standard. Filled marks are cross-validated "
            "predictions. Hollow marks were used in their own fit, so they are optimistic.",
        )


def _validation(run: Run, names: list[str]) -> Iterator[Chart]:
    if checked := run.validation:
        tested = np.ones(len(checked.true), dtype=bool)
        yield Chart(
            _embedded(figures.against_known(checked.true, checked.predicted, tested, names)),
            "Predicted against true fractions. Each mark is one material of one validation sample.",
        )


def _model(model: Labelled, sample: np.ndarray, names: list[str]) -> Iterator[Chart]:
    unmixer, bands, used = model.unmixer, model.bands, model.used
    pure = np.where(used, unmixer.endmembers_, np.nan)
    found = unmixer.diagnostics_
    rescaled = found.shares_of == "unit_length" or (found.normalized and found.vertices != "known")
    labels = [
        shortened(bands.axis_label),
        "value, " + ("rescaled" if rescaled else "in the input's units"),
    ]
    yield Chart(
        _embedded(figures.endmembers(bands.positions, pure, names, *labels)),
        "The endmembers (pure component spectra)."
        + " Brightness varies, so each is rescaled, here and in endmembers.csv. Compare only "
        "their shapes: a dark material appears brighter than it is." * rescaled,
    )
    # A regression on standards averages many curves, and no single one stands for it.
    if (curve := found.curve) == "linear" or found.vertices == "standards":
        return
    seen = np.vstack([sample.min(axis=0), sample.max(axis=0), unmixer.endmembers_])
    x = np.linspace(seen.min(axis=0), seen.max(axis=0), 100)
    shown = np.flatnonzero(used)[np.unique(np.linspace(0, used.sum() - 1, 6).round().astype(int))]
    labels = [bands.describe(np.arange(bands.size) == m) for m in shown]
    yield Chart(
        _embedded(figures.curves(x[:, shown], unmixer.linearize(x)[:, shown], labels)),
        f"The fitted response, from linear mixture to measured value, in {len(shown)} bands."
        + " The bands share one curve, and each covers its own part of it." * (curve == "shared"),
    )
