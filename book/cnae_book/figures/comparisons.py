"""Figures that compare methods over many trials."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cnae_book.collected import half_interval, printed_value
from cnae_book.figures.style import method_color, top_legend
from cnae_lib.app.style import BLUE, GREEN, GREY, ORANGE, PURPLE

NOISE_TABLES = {"after": "Lyu-Fu 3", "before": "Lyu-Fu 4"}


def against_noise(trials: pd.DataFrame) -> Figure:
    """Plot the authors' dist against SNR for each noise model, with the paper's CNAE."""
    figure, axes = plt.subplots(1, 2, sharey=True, figsize=(7.5, 3.4))
    snrs = np.unique(trials["snr_db"])
    for ax, (noise, table) in zip(axes, NOISE_TABLES.items(), strict=True):
        for method, group in trials[trials["noise"] == noise].groupby("method", sort=False):
            means = group.groupby("snr_db")["dist_authors"].mean()
            ax.semilogy(means, marker=".", color=method_color(method), label=method)
        theirs = [printed_value(table, "CNAE", snr_db, "dist") for snr_db in snrs]
        ax.plot(snrs, theirs, ":*", color=BLUE, label="CNAE, printed")
        ax.set(title=f"Noise {noise} the curves", xlabel="SNR (dB)", xticks=snrs)
    axes[0].set_ylabel("dist, from all columns")
    top_legend(axes[0])
    return figure


def objects(images: np.ndarray) -> Figure:
    figure, axes = plt.subplots(2, len(images) // 2, figsize=(7.5, 1.6))
    for ax, image in zip(axes.flat, images, strict=True):
        ax.imshow(image, cmap="gray", vmin=0, vmax=1)
        ax.axis("off")
    return figure


def leads(gains: pd.DataFrame) -> Figure:
    """Plot each method's accuracy minus that of the raw data, draw by draw."""
    figure, axes = plt.subplots(1, 2, sharex=True, sharey=True, figsize=(7.5, 3.2))
    for ax, (classes, part) in zip(axes, gains.groupby("classes"), strict=True):
        for method, gain in part.groupby("method", sort=False)["lead"]:
            color = method_color(method)
            ax.plot(gain, [method] * len(gain), ".", color=color, alpha=0.4)
            ax.errorbar(gain.mean(), method, xerr=half_interval(gain), fmt="o", color=color)
        raw, cnae = (printed_value("Lyu-Fu 6", m, classes, "acc") for m in ("raw data", "CNAE"))
        ax.axvline(cnae - raw, color=BLUE, linestyle=":", label="CNAE's printed lead")
        ax.axvline(0, color=GREY, linewidth=1)
        ax.set(title=f"{classes} objects", xlabel="lead in test accuracy")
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
            ax.set(xlabel="sources, above channels", ylabel=label)
    axes[-1].plot(sizes, means["dist_untouched"], ":", color=GREY, label="raw data")
    top_legend(axes[-1])
    return figure
