"""Figures of the finite-sample theory, and of the measurements beside it."""

from collections.abc import Callable, Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cnae_book.figures.style import top_legend
from cnae_lib.app.style import BLACK, BLUE, GREEN, GREY, ORANGE, PURPLE, RED
from cnae_lib.theory.bounds import Bounds

BOUND_COLORS = (GREEN, RED, PURPLE)


def step_tradeoff(steps: np.ndarray, errors: Mapping[float, np.ndarray]) -> Figure:
    figure, ax = plt.subplots()
    for eps, measured in errors.items():
        label = rf"$\varepsilon = 10^{{{np.log10(eps):.0f}}}$"
        (line,) = ax.loglog(steps, 4 * np.sqrt(eps) / steps**2 + steps**2 / 12, label=label)
        ax.plot(steps, measured, ".", color=line.get_color())
    ax.set(xlabel=r"step $\Delta$", ylabel="error of the second derivative")
    ax.legend()
    return figure


def bound_curves(bounds: Bounds, violations: Callable[..., Mapping[str, np.ndarray]]) -> Figure:
    """Plot the bound and its border against each argument of `violations`."""
    ranges = {"N": (1e2, 1e8), "R": (4, 4096), "delta": (1e-12, 0.5), "nu": (1e-2, 1e3)}
    labels = ("samples $N$", "width $R$", r"failure chance $\delta$", r"mismatch $\nu$")
    figure, axes = plt.subplots(2, 4, sharex="col", sharey="row", figsize=(7.5, 3.8))
    for (top, bottom), (name, ends), label in zip(axes.T, ranges.items(), labels, strict=True):
        grid = np.geomspace(*ends, 50)
        for (theorem, eps), color in zip(
            violations(**{name: grid}).items(), BOUND_COLORS[:2], strict=True
        ):
            top.loglog(grid, bounds.curvature(eps), color=color, label=theorem)
            bottom.loglog(grid, bounds.margin(eps), color=color)
        bottom.set_xlabel(label)
    axes[0, 0].set_ylabel(r"bound on $E\,\|h''\|^2$")
    axes[1, 0].set_ylabel(r"border $\gamma$")
    top_legend(axes[0, 0])
    return figure


def reach(
    sweep: pd.DataFrame, sizes: np.ndarray, curves: Mapping[str, np.ndarray], untrained: float
) -> Figure:
    figure, ax = plt.subplots(figsize=(7.5, 3.4))
    lines = ("-", "--", "-")  # The second nearly covers the first.
    for (name, curve), color, line in zip(curves.items(), BOUND_COLORS, lines, strict=True):
        ax.plot(sizes, curve, line, color=color, label=name)
    _measured(ax, sweep, untrained)
    ax.set_ylim(1e-10, 1e20)
    top_legend(ax, 3)
    return figure


def measured_slope(sweep: pd.DataFrame, untrained: float) -> Figure:
    figure, ax = plt.subplots()
    _measured(ax, sweep, untrained)
    sizes, first = np.unique(sweep["n"]), sweep.query("n == n.min()")["curvature"].median()
    for root, line in [(4, "--"), (2, "-.")]:
        guide = first * (sizes / sizes[0]) ** (-1 / root)
        ax.plot(sizes, guide, line, color=BLACK, linewidth=1, label=f"slope $-1/{root}$")
    top_legend(ax)
    return figure


def _measured(ax: Axes, sweep: pd.DataFrame, untrained: float) -> None:
    _trials(ax, sweep, "n", "curvature", BLUE, "measured")
    ax.axhline(untrained, color=GREY, linestyle=":", label="raw data")
    ax.set(xlabel="samples $N$", ylabel=r"curvature $E\,\|h''\|^2$")


def width_tradeoff(sweep: pd.DataFrame) -> Figure:
    figure, (left, right) = plt.subplots(1, 2)
    for (n, trials), color in zip(sweep.groupby("n"), (ORANGE, BLUE), strict=True):
        _trials(left, trials, "width", "curvature", color, f"N = {n:,}")
        _trials(right, trials, "width", "held_out_violation", color, "new samples")
        _trials(right, trials, "width", "training_violation", color, "training set", "--")
    left.set(xlabel="width $R$", ylabel="curvature")
    right.set(xlabel="width $R$", ylabel="mean squared violation")
    right.set_title("Solid: new samples. Dashed: training set.")
    left.legend()
    return figure


def generalisation(sweep: pd.DataFrame, allowed: Mapping[str, np.ndarray]) -> Figure:
    figure, axes = plt.subplots(1, 2, sharey=True)
    for ax, (name, gap) in zip(axes, allowed.items(), strict=True):
        ax.plot(sweep["n"], gap, color=RED, label="gap that Proposition 2 allows")
        _trials(ax, sweep, "n", f"held_out_{name}", BLUE, "new samples")
        _trials(ax, sweep, "n", f"training_{name}", GREY, "training set", "--")
        ax.set(xlabel="samples $N$", title=name.capitalize())
    axes[0].set_ylabel("mean squared error")
    top_legend(axes[0])
    return figure


def shrinking(factors: np.ndarray, measures: Mapping[str, Sequence[float]]) -> Figure:
    figure, ax = plt.subplots()
    for (name, values), line in zip(measures.items(), ("-", "-", "--"), strict=True):
        ax.loglog(factors, values, line, label=name)
    ax.axhline(1e-5, color=GREY, linestyle=":", label="the paper's stopping rule")
    ax.set(xlabel="shrinking factor $t$", ylabel="value")
    top_legend(ax)
    return figure


def multipliers(histories: Mapping[str, pd.DataFrame]) -> Figure:
    figure, axes = plt.subplots(1, 2, figsize=(7.5, 2.6))
    labels = {"multiplier": "root mean square multiplier", "violation": "mean squared violation"}
    for ax, (column, label) in zip(axes, labels.items(), strict=True):
        for name, history in histories.items():
            ax.semilogy(history[column][1:], marker=".", label=name)
        ax.set(xlabel="multiplier update", ylabel=label)
    top_legend(axes[0])
    return figure


def _trials(
    ax: Axes, trials: pd.DataFrame, x: str, y: str, color: str, label: str, line: str = "-"
) -> None:
    ax.loglog(trials[x], trials[y], ".", color=color, alpha=0.35)
    ax.plot(trials.groupby(x)[y].median(), line, color=color, label=label)
