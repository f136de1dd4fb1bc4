"""Figures that compare methods over many trials."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cnae_book.collected import NOISE_TABLES, half_interval, printed_lead, printed_value
from cnae_book.figures.style import method_color, top_legend
from cnae_lib.app.style import GREEN, GREY, ORANGE, PURPLE


def against_noise(definitions: Mapping[str, pd.DataFrame]) -> Figure:
    """Plot mean dist against SNR, with a row for each set of trials and a column for each table."""
    size = (7.5, 0.8 + 2.5 * len(definitions))
    figure, axes = plt.subplots(len(definitions), 2, sharey=True, figsize=size, squeeze=False)
    for row, (definition, trials) in zip(axes, definitions.items(), strict=True):
        snrs = np.unique(trials["snr_db"])
        for ax, (noise, table) in zip(row, NOISE_TABLES.items(), strict=True):
            theirs = [printed_value(table, "CNAE", snr_db, "dist") for snr_db in snrs]
            ax.semilogy(snrs, theirs, ":*", color=PURPLE, ms=9, label="CNAE, printed", zorder=3)
            for method, group in trials[trials["noise"] == noise].groupby("method"):
                means = group.groupby("snr_db")["dist_authors"].mean()
                ax.plot(means, marker=".", color=method_color(method), label=method)
            ax.set(title=f"{definition}, noise {noise} the curves", xlabel="SNR (dB)", xticks=snrs)
        row[0].set_ylabel("dist (lower is better)")
    top_legend(axes[0, 0])
    return figure


def objects(images: np.ndarray) -> Figure:
    figure, axes = plt.subplots(2, len(images) // 2, figsize=(7.5, 1.6))
    for ax, image in zip(axes.flat, images, strict=True):
        ax.imshow(image, cmap="gray", vmin=0, vmax=1)
        ax.axis("off")
    return figure


def leads(gains: pd.Series) -> Figure:
    """Plot leads over the raw data, indexed by method, number of objects and draw."""
    figure, axes = plt.subplots(1, 2, sharex=True, sharey=True, figsize=(7.5, 2.6))
    for ax, (classes, part) in zip(axes, gains.groupby("classes"), strict=True):
        for method, gain in part.groupby("method", sort=False):
            color = method_color(method)
            ax.plot(gain.to_numpy(), [method] * len(gain), ".", color=color, alpha=0.4)
            ax.errorbar(gain.mean(), method, xerr=half_interval(gain), fmt="o", color=color)
        theirs = printed_lead("Lyu-Fu 6", "raw data", classes, "acc")
        ax.axvline(theirs, color=PURPLE, linestyle=":", label="CNAE, printed")
        ax.axvline(0, color=GREY, linewidth=1)
        ax.set(title=f"{classes} objects", xlabel="accuracy minus that of the raw data")
        ax.margins(y=0.2)
    top_legend(axes[0])
    return figure


def runtime(trials: pd.DataFrame, labels: dict[str, str]) -> Figure:
    """Plot the mean of each column in `labels` against problem size, with a line for each width."""
    figure, axes = plt.subplots(1, len(labels), figsize=(7.5, 3))
    styles = zip("os^", (ORANGE, GREEN, PURPLE), strict=True)
    for (width, runs), (marker, color) in zip(trials.groupby("width"), styles, strict=True):
        means = runs.groupby(["K", "M"])[[*labels, "dist_untouched"]].mean()
        sizes = [f"{K}\n{M}" for K, M in means.index]
        for ax, (name, label) in zip(axes, labels.items(), strict=True):
            ax.semilogy(sizes, means[name], marker=marker, color=color, label=f"width {width}")
            ax.set(xlabel="sources (top), channels (bottom)", ylabel=label)
    axes[-1].plot(sizes, means["dist_untouched"], ":", color=GREY, label="raw data")
    top_legend(axes[-1])
    return figure
