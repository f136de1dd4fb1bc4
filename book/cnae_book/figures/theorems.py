"""Figures for the book's own theorems."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cnae_book.figures.style import method_color
from cnae_lib.app.style import GREY


def margin(fits: pd.DataFrame, poor: float) -> Figure:
    figure, ax = plt.subplots(figsize=(5.5, 2.9))
    ax.loglog(fits["margin"], fits["dist"], "o", markersize=4, c=method_color("SplineLinearizer"))
    ax.axvline(poor, color=GREY, linestyle=":", label=f"poor below {poor}")
    ax.set(xlabel="margin", ylabel="dist")
    ax.legend()
    return figure


def channel_lines(first: np.ndarray, seconds: Mapping[str, np.ndarray]) -> Figure:
    """Draw each channel as a line from the second endmember to the first, for each second one."""
    figure, axes = plt.subplots(1, len(seconds), sharey=True, figsize=(7.5, 2.2))
    for ax, (title, second) in zip(axes, seconds.items(), strict=True):
        ax.plot([0, 1], [second, first])
        ax.set(title=title, xlabel="proportion $t$", xticks=[0, 1])
    axes[0].set_ylabel("channel's value $y_m$")
    return figure


def transition(success: Mapping[str, pd.Series]) -> Figure:
    figure, ax = plt.subplots(figsize=(5.5, 2.9))
    ax.axvline(1, color=GREY, linestyle=":")
    for (name, shares), style in zip(success.items(), ("o-", "x--", "s-"), strict=True):
        ax.plot(shares, style, markersize=5, label=name)
    ax.set(xlabel="samples per unknown, $N / Mp$", ylabel="share of trials that succeed")
    ax.legend()
    return figure
