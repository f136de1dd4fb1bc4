"""Figures of the Moffett Field scene. `stored` maps each method to the arrays of one trial."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from cnae_book.experiments.moffett import CURVE_BANDS, LAKE_ROWS, MATERIALS, greenness
from cnae_book.figures.style import SOURCE_COLORS, method_color, top_legend
from cnae_lib.app.style import BLACK, GREY, RED

Stored = Mapping[str, Mapping[str, np.ndarray]]


def overview(cube: np.ndarray) -> Figure:
    """Show band 30 with the lake's rectangle, and the vegetation index."""
    figure, axes = plt.subplots(1, 2)
    index = greenness(cube.reshape(2500, -1)).reshape(50, 50)
    panels = [(cube[..., 30], "band 30", "gray"), (index, "vegetation index", "viridis")]
    for ax, (image, label, colors) in zip(axes, panels, strict=True):
        figure.colorbar(ax.imshow(image, cmap=colors), label=label)
        ax.set(xlabel="column", ylabel="row")
    axes[0].add_patch(Rectangle((-0.2, -0.2), 49.4, LAKE_ROWS - 0.3, fill=False, color=RED, lw=2))
    return figure


def maps(stored: Stored) -> Figure:
    """Draw one row of abundance maps per method, in a figure narrow enough for a phone."""
    figure, axes = plt.subplots(len(stored), 3, figsize=(4.6, 0.8 + 1.15 * len(stored)))
    for row, (method, arrays) in zip(axes, stored.items(), strict=True):
        for k, ax in enumerate(row):
            image = ax.imshow(arrays["maps"][..., k].astype(float), vmin=0, vmax=1)
            ax.set(xticks=[], yticks=[])
        label = method.replace(" (", "\n(").replace(", ", ",\n")
        row[0].set_ylabel(label, rotation=0, ha="right", va="center")
    for ax, material in zip(axes[0], MATERIALS, strict=True):
        ax.set_title(material)
    figure.colorbar(image, ax=axes, label="abundance", location="bottom", pad=0.01)
    return figure


def stalls(trials: pd.DataFrame, printed: float) -> Figure:
    """Plot the lake's water against the triangle's area, with a point for each start."""
    figure, ax = plt.subplots(figsize=(6, 3.2))
    styles = [(".", GREY), ("D", method_color("MVES"))]
    solvers = trials.groupby("method", sort=False)
    for (method, runs), (marker, color) in zip(solvers, styles, strict=True):
        ax.plot(runs["area"], runs["water"], marker, color=color, label=method)
    ax.axhline(printed, color=BLACK, linestyle=":", label="MVES, printed")
    ax.set(xlabel="area of the triangle, over the least found", ylabel="water in the lake")
    top_legend(ax, 3)
    return figure


def endmembers(stored: Stored) -> Figure:
    figure, axes = plt.subplots(1, len(stored), sharey=True, figsize=(7.5, 2.7))
    for ax, (method, arrays) in zip(axes, stored.items(), strict=True):
        for spectrum, name, color in zip(
            arrays["endmembers"], MATERIALS, SOURCE_COLORS, strict=True
        ):
            ax.plot(spectrum, color=color, label=name, linewidth=1)
        ax.set(title=method.replace(" (", "\n("), xlabel="band")
    axes[0].set_ylabel("scaled reflectance")
    top_legend(axes[0], 3)
    return figure


def curves(stored: Stored) -> Figure:
    """Draw a few bands' learned curves, each turned to rise overall and scaled to [0, 1]."""
    figure, axes = plt.subplots(1, len(stored), sharey=True, figsize=(7.5, 2.9))
    for ax, (method, arrays) in zip(axes, stored.items(), strict=True):
        f = arrays["curve_f"] * np.sign(arrays["curve_f"][-1] - arrays["curve_f"][0])
        lines = ax.plot(arrays["curve_x"], (f - f.min(axis=0)) / np.ptp(f, axis=0), linewidth=1.2)
        ax.set(title=method, xlabel="scaled reflectance $x_m$")
    axes[0].set_ylabel("$f_m(x_m)$, scaled to [0, 1]")
    bands = [f"band {band}" for band in range(189)[CURVE_BANDS]]
    figure.legend(lines, bands, loc="outside upper center", ncols=len(bands))
    return figure
