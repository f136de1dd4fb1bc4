"""Figures for SplineLinearizer and for Unmixer."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import norm

from cnae_book.experiments.kinds import REAL
from cnae_book.figures.diagrams import TRIANGLE
from cnae_book.figures.style import blend, method_color, top_legend
from cnae_lib.app.style import BLACK, GREY, PURPLE, RED

# The test cases of `experiments.kinds` whose stored names do not explain themselves.
CASE_LABELS = {
    "linear": "linear mixing",
    "clean spectra": "saturating detector",
    "unlike channels": "3 channels, a curve on each",
    "twin channels": "3 channels, two nearly identical",
    "three bands": "Hapke mixing, 3 channels",
    "five powders": "Hapke mixing, 5 minerals",
    "30, three of them pure": "30 samples, 3 of them pure",
    "few samples": "12 samples",
    "shade": "varying brightness",
    "shade, then a curve": "varying brightness before a curve",
    "shade after a curve": "varying brightness after a curve",
    "clipping": "clipped from above",
    "noisy bands": "3 very noisy channels",
    "four strangers": "4 outliers",
    "faint curve": "weak nonlinearity",
    "a power per band": "a power law on each channel",
    "loud noise": "strong noise",
    "heavy tails": "heavy-tailed noise",
    "bilinear": "bilinear mixing, 3 minerals",
    "scattering, 0.2": "bilinear mixing, 4 materials, weak",
    "scattering, 0.4": "bilinear mixing, 4 materials, strong",
    "a missed component": "4 materials, 3 fitted",
    "steady materials": "3 endmembers that vary by 1%",
    "variable materials": "3 endmembers that vary by 10%",
    "five variable materials": "5 endmembers that vary by 4%",
    "never under a fifth": "one material never below 20%",
} | {name: f"measured: {name}" for name in REAL}


def time_against_accuracy(trials: pd.DataFrame) -> Figure:
    figure, ax = plt.subplots()
    for method, group in trials.groupby("method", sort=False):
        ax.loglog(
            group["fit_seconds"], group["dist"], "o", color=method_color(method), label=method
        )
    ax.set(xlabel="CPU seconds", ylabel="dist")
    top_legend(ax)
    return figure


def triangles(S: np.ndarray, estimates: Mapping[str, np.ndarray], lines: bool = False) -> Figure:
    """Place estimated abundances in the simplex, coloured by the true ones and joined to them."""
    figure, axes = plt.subplots(1, len(estimates), figsize=(7.5, 2.6))
    for ax, (title, estimate) in zip(axes, estimates.items(), strict=True):
        if lines:
            ax.plot(
                *np.stack([S @ TRIANGLE, estimate @ TRIANGLE]).transpose(2, 0, 1),
                color=GREY,
                lw=0.3,
            )
        ax.fill(*TRIANGLE.T, fill=False, edgecolor=BLACK)
        ax.scatter(*(estimate @ TRIANGLE).T, c=blend(S), s=12 if lines else 3, zorder=3)
        ax.set(title=title, aspect="equal")
        ax.axis("off")
    return figure


def coverage(trials: pd.DataFrame) -> Figure:
    """Plot the share of true abundances within one and two error bars, trial by trial."""
    figure, axes = plt.subplots(1, 2, sharey=True, figsize=(7.5, 2.8))
    for ax, (noise, part) in zip(axes, trials.groupby("noise"), strict=True):
        for k, marker, shift, bars in ((1, "o", -0.7, "one bar"), (2, "x", 0.7, "two bars")):
            style = {"color": PURPLE, "alpha": 0.6, "markersize": 4.5, "label": f"within {bars}"}
            ax.plot(part["snr_db"] + shift, part[f"within_{k}"], marker, **style)
            ax.axhline(2 * norm.cdf(k) - 1, color=GREY, linestyle=":")
        ax.set(title=f"Noise {noise} the curves", xlabel="SNR (dB)", xticks=part["snr_db"].unique())
    axes[0].set(ylabel="fraction of abundances covered", ylim=(0, 1.03))
    top_legend(axes[0])
    return figure


def shared_curve(
    spectra: np.ndarray, S: np.ndarray, grid: np.ndarray, curves: Mapping[str, np.ndarray]
) -> Figure:
    """Show the laboratory spectra, and curves of reflectance scaled to the same ends."""
    figure, (left, right) = plt.subplots(1, 2, width_ratios=[3, 2])
    for spectrum, color in zip(spectra, blend(S), strict=True):
        left.plot(np.linspace(400, 2400, len(spectrum)), spectrum, color=color, linewidth=0.6)
    left.set(xlabel="wavelength (nm)", ylabel="reflectance", xticks=range(500, 2500, 500))
    _scaled_curves(right, grid, curves, "reflectance")
    return figure


def _scaled_curves(ax: Axes, grid: np.ndarray, curves: Mapping[str, np.ndarray], unit: str) -> None:
    for (name, f), line in zip(curves.items(), ("-", "--", ":"), strict=True):
        color = PURPLE if line == "-" else BLACK
        ax.plot(grid, (f - f[0]) / (f[-1] - f[0]), line, color=color, label=name)
    ax.set(xlabel=unit, ylabel="linearized value, scaled")
    ax.legend()


def curve_and_shares(
    grid: np.ndarray, curves: Mapping[str, np.ndarray], S: np.ndarray, found: np.ndarray
) -> Figure:
    """Show curves of gene expression, and the tissues' estimated shares against the true ones."""
    figure, (left, right) = plt.subplots(1, 2, width_ratios=[3, 2])
    _scaled_curves(left, grid, curves, "published expression (log2)")
    against_prepared(right, S, found, ["liver", "brain", "lung"])
    right.set_ylabel("estimated proportion")
    right.legend()
    return figure


def against_prepared(ax: Axes, S: np.ndarray, found: np.ndarray, names: Sequence[str]) -> None:
    ax.axline((0, 0), (1, 1), color=GREY, linestyle=":")
    for k, (name, color) in enumerate(zip(names, blend(np.eye(len(names))), strict=True)):
        ax.plot(S[:, k], found[:, k], "os^"[k], color=color, markersize=3.5, label=name)
    ax.set(xlabel="prepared proportion", aspect="equal")


def map_pairs(reference: np.ndarray, found: np.ndarray, names: Sequence[str]) -> Figure:
    """Draw (rows, columns, K) reference abundances above the estimated ones."""
    figure, axes = plt.subplots(2, len(names), figsize=(1.6 * len(names) + 1.1, 3.4))
    for row, maps, label in zip(axes, (reference, found), ("reference", "Unmixer"), strict=True):
        for k, ax in enumerate(row):
            image = ax.imshow(maps[..., k].astype(float), vmin=0, vmax=1)
            ax.set(xticks=[], yticks=[], title=names[k] if maps is reference else "")
        row[0].set_ylabel(label)
    figure.colorbar(image, ax=axes, label="abundance")
    return figure


def concerns(trials: pd.DataFrame, limits: Sequence[float]) -> Figure:
    figure, ax = plt.subplots(figsize=(7.5, 9))
    trials = trials.replace({"kind": CASE_LABELS})
    ax.plot(trials["rmse"], trials["kind"], alpha=0)  # Fixes the order of the kinds.
    ax.margins(y=0.015)
    for raised, part in trials.groupby(trials["concerns"] > 0):
        style = ("x", RED, "a concern was raised") if raised else ("o", PURPLE, "no concern")
        ax.semilogx(part["rmse"], part["kind"], style[0], color=style[1], label=style[2])
    for limit in limits:
        ax.axvline(limit, color=GREY, linestyle=":")
    ax.set_xlabel("RMSE of the abundances")
    ax.invert_yaxis()
    top_legend(ax)
    return figure
