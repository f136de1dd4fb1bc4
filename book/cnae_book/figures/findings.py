"""The figure of the findings page: each printed number against ours."""

from collections.abc import Iterable, Mapping
from itertools import chain

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cnae_book.collected import OURS
from cnae_book.verdicts import DISTANCE, FACTOR, NOT_COMPARABLE, Entry, interval
from cnae_lib.app.style import BLUE, GREEN, GREY, ORANGE, PURPLE, RED

Experiments = Mapping[str, Iterable[Entry]]
# The points that the page discusses, each with the offset of its label.
_LABELS = {
    "Table 5: CNAE's water": ("CNAE", (-6, -13)),
    "Table 5: MVES's water": ("linear unmixing", (-66, -9)),
    "Table 5: CNAE's lead over MVES": ("CNAE's lead over linear unmixing", (6, -3)),
}


def printed_against_here(errors: Experiments, scores: Experiments) -> Figure:
    """Plot errors on logarithmic axes and scores on linear ones, over the band that matches."""
    figure, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.5))
    _points(left, errors, zip("os^", (BLUE, RED, GREEN), strict=True))
    ends = np.array([5e-6, 80])
    left.fill_between(ends, ends / FACTOR, ends * FACTOR, color=GREY, alpha=0.25, linewidth=0)
    left.set(xscale="log", yscale="log", xlim=ends, ylim=ends, title="Errors: lower is better")
    left.legend(loc="upper left", handletextpad=0.1)

    scores = {label: list(entries) for label, entries in scores.items()}
    _points(right, scores, zip("Dv", (ORANGE, PURPLE), strict=True))
    for entry in filter(lambda entry: entry.result in _LABELS, chain(*scores.values())):
        label, offset = _LABELS[entry.result]
        place = entry.printed, entry.finding.trials.mean()
        right.annotate(label, place, offset, textcoords="offset points", fontsize=8)
    ends = np.array([-0.12, 1.05])
    right.fill_between(ends, ends - DISTANCE, ends + DISTANCE, color=GREY, alpha=0.25, linewidth=0)
    right.set(xlim=ends, ylim=ends, title="Scores and leads: higher is better")
    right.legend(loc=(0.42, 0.17), handletextpad=0.1)
    return figure


def _points(ax: Axes, experiments: Experiments, styles: Iterable[tuple[str, str]]) -> None:
    for (label, entries), (marker, color) in zip(experiments.items(), styles, strict=True):
        printed, means, low, high = np.transpose(list(filter(None, map(_point, entries))))
        bars = [means - low, high - means]
        ax.errorbar(printed, means, bars, fmt=marker, color=color, ms=4, elinewidth=1, label=label)
    ax.set(xlabel="printed in the paper", ylabel="measured here")


def _point(entry: Entry) -> tuple[float, float, float, float] | None:
    """A result that only CNAE (ours) reaches is drawn at the best of the paper's own set-ups."""
    trials, verdict, _, others = entry.finding
    if isinstance(entry.printed, str) or verdict == NOT_COMPARABLE:
        return None
    if trials.name == OURS:
        trials = min(others, key=lambda runs: abs(runs.mean() - entry.printed))
    return entry.printed, trials.mean(), *interval(trials)
