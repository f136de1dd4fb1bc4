"""One look for every figure and table, in Okabe and Ito's colour-blind-safe palette."""

from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PINK, GREY, BLACK = "#56B4E9", "#CC79A7", "#777777", "#000000"
PURPLE = "#332288"  # From Paul Tol's palette, which is safe beside these.

SOURCE_COLORS = (BLUE, ORANGE, GREEN)  # Also water, soil and vegetation.
_METHOD_COLORS = {
    "CNAE (ours": BLUE,
    "CNAE (paper": SKY,
    "CNAE (authors_demo": PINK,
    "MVES": ORANGE,
    "VCA": GREY,
    "AE": GREEN,
    "NMFR": RED,
    "NHUDAE": PINK,
    "PCA": GREY,
    "NMF": PINK,
    "Unmixer": PURPLE,
    "SplineLinearizer": PURPLE,
    "Bayes oracle": BLACK,
    "PNL-ISA (paper": PINK,
    "PNL-ISA (ours": GREEN,
}
STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, RED, SKY, PINK, GREY]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "figure.dpi": 110,
    "figure.facecolor": "white",
    "figure.figsize": (7.5, 3),
    "font.size": 9.5,
    "legend.fontsize": 8.5,
    "legend.frameon": False,
}


def method_color(method: str) -> str:
    """Return a method's colour, which its variants share."""
    return next(color for stem, color in _METHOD_COLORS.items() if method.startswith(stem))


def blend(S: np.ndarray) -> np.ndarray:
    """Colour each sample by its three abundances."""
    return np.clip(S @ np.array([to_rgb(color) for color in SOURCE_COLORS]), 0, 1)


def top_legend(ax: Axes, columns: int = 4) -> None:
    """Put the legend of one panel above the whole figure."""
    ax.figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=columns)


def use_style() -> None:
    mpl.rcParams.update(STYLE)
    pd.set_option("display.max_colwidth", None, "display.max_columns", None, "display.width", 200)
