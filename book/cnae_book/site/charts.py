"""The figures that move, as Plotly charts with one precomputed frame for each slider position."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import plotly.graph_objects as go
from matplotlib.colors import to_hex
from plotly.subplots import make_subplots

from cnae_book.experiments.theory import FOUR_CHANNELS_A
from cnae_book.figures import frames
from cnae_book.figures.bounds import BOUND_COLORS
from cnae_book.figures.style import blend
from cnae_book.figures.tables import number
from cnae_book.stored import load
from cnae_lib import PostNonlinearISA
from cnae_lib.app.style import BLACK, BLUE, GREEN, GREY, ORANGE, RED
from cnae_lib.datasets import make_demo, make_mixture, make_shapes, mix_sources
from cnae_lib.datasets.synthetic import DEMO_A
from cnae_lib.metrics import amari_index, global_matrix, subspace_distance
from cnae_lib.theory.curvature import measured_curvature


@dataclass(frozen=True)
class Slider:
    label: str
    stops: list[str]
    start: int = 0


@dataclass(frozen=True)
class Frame:
    traces: dict[str, list[Any]]
    """For each attribute, such as ``x``, its value in each of the chart's first traces."""
    readout: str
    layout: dict[str, Any] | None = None


@dataclass(frozen=True)
class MovingFigure:
    chart: go.Figure
    sliders: list[Slider]
    frames: list[Frame]
    """One for each combination of stops, with the last slider's changing fastest."""


def flattening() -> MovingFigure:
    data = make_demo(1000, random_state=0)
    clouds = frames.flattening(data.X)
    marker = {"size": 2.5, "color": [to_hex(color) for color in blend(data.S)]}
    chart = _styled(go.Figure(go.Scatter3d(mode="markers", marker=marker)), height=400)
    low, high = np.min(clouds, axis=(0, 1)), np.max(clouds, axis=(0, 1))
    for m, axis in enumerate("xyz"):
        limits = {"title": f"channel {m + 1}", "range": [low[m], high[m]], "showticklabels": False}
        chart.update_scenes({f"{axis}axis": limits})
    chart.update_scenes(
        aspectmode="cube", dragmode="orbit", camera_eye={"x": 2.3, "y": 1.4, "z": 1.1}
    )
    chart.update_layout(margin={"l": 0, "r": 0, "t": 0, "b": 0})
    return MovingFigure(
        chart,
        [Slider("Multiplier updates", [str(update) for update in range(len(clouds))])],
        [
            Frame(
                {axis: [values] for axis, values in zip("xyz", F.T.round(3), strict=True)},
                f"dist {subspace_distance(data.S, F):.3f}. Drag the cloud to turn it.",
            )
            for F in clouds
        ],
    )


def false_solution() -> MovingFigure:
    data = make_mixture(2000, A=FOUR_CHANNELS_A, random_state=0)
    A, place, shares = data.A, np.linspace(0, 1, 41), np.linspace(0, 1, 11)
    ranges = A.min(axis=1) + place[:, None] * np.ptp(A, axis=1)
    walk = np.column_stack([np.interp(3 * place, range(4), row[[0, 1, 2, 0]]) for row in A])
    chart = _styled(make_subplots(2, 1, vertical_spacing=0.17), height=500)
    for row, (m, color) in product((1, 2), enumerate((BLUE, ORANGE, GREEN, RED))):
        style = {"mode": "lines", "line_color": color, "showlegend": row == 1}
        chart.add_scatter(x=place, name=f"h<sub>{m + 1}</sub>", **style, row=row, col=1)
    chart.add_scatter(x=place, name="their sum", mode="lines", line_color=BLACK, row=2, col=1)
    for row, Y in enumerate((ranges, walk), start=1):
        for m, straight in enumerate(frames.partly_bent(A, Y, 0).T.round(4)):
            line = {"color": GREY, "dash": "dash", "width": 1}
            style = {"mode": "lines", "line": line, "showlegend": (row, m) == (1, 0)}
            chart.add_scatter(x=place, y=straight, name="no bend", **style, row=row, col=1)
    chart.update_xaxes(title="place in the channel's range", row=1)
    corners = {"tickvals": [0, 1 / 3, 2 / 3, 1], "ticktext": ["1", "2", "3", "1"]}
    chart.update_xaxes(title="s walks from corner to corner", **corners, row=2)
    chart.update_yaxes(title="value", range=[-0.6, 1.15])

    def frame(share: float) -> Frame:
        curves, walked, H = (frames.partly_bent(A, Y, share) for Y in (ranges, walk, data.S @ A.T))
        sums, dist = H.sum(axis=1), subspace_distance(data.S, H)
        return Frame(
            {"y": [*curves.T.round(4), *walked.T.round(4), walked.sum(axis=1).round(4)]},
            f"The sum runs from {sums.min():.9f} to {sums.max():.9f}, and dist is {dist:.2f}.",
        )

    stops = [f"{share:.0%}" for share in shares]
    return MovingFigure(chart, [Slider("Bend", stops, start=10)], [frame(s) for s in shares])


def reach() -> MovingFigure:
    data = make_mixture(20_000, A=DEMO_A, random_state=0)
    untouched = measured_curvature(data.g, data.S, data.A)
    trials, widths = load("sample_size"), load("width")
    widths["R"] = widths["recipe"].str.extract(r"width=(\d+)").astype(int)
    powers, Rs, deltas = (
        [2, 3, 4, 6, 9, *range(15, 80, 10)],
        [4, 8, 16, 32, 64, 128, 256],
        [1, 2, 6],
    )
    chart = _styled(go.Figure(), height=460)
    for name, color in zip(frames.promises(data, 1, 1, 0.5), BOUND_COLORS, strict=True):
        chart.add_scatter(name=name, mode="lines+markers", line_color=color, marker_size=[0, 9])
    chart.update_traces(line_dash="dash", selector=1)  # It nearly covers the first.
    chart.add_scatter(name="measured at this width", mode="markers", marker_color=BLUE)
    chart.add_scatter(x=[1, 1e99], y=[untouched] * 2, name="raw data", mode="lines")
    chart.update_traces(line={"color": GREY, "dash": "dot"}, selector=-1)
    chart.update_xaxes(title="samples N", type="log", exponentformat="power")
    chart.update_yaxes(title="curvature", type="log", exponentformat="power", range=[-10, 20])

    def frame(power: int, R: int, nines: int) -> Frame:
        N = [10, 10.0**power]
        curves = frames.promises(data, N, R, 10.0**-nines)
        lowest = np.log10(min(curve[1] for curve in curves.values()))
        points = trials if R == 32 else widths[widths["R"] == R]
        return Frame(
            {
                "x": [*[N] * len(curves), points["n"].to_numpy()],
                "y": [*curves.values(), points["curvature"].to_numpy()],
            },
            "; ".join(f"{name}: {number(curve[1], 3)}" for name, curve in curves.items()) + ".",
            {
                "xaxis.range": [1.5, 1.05 * max(power, 4.2)],
                "yaxis.range": [min(-10, lowest - 2), 20],
            },
        )

    sliders = [
        Slider("Samples N", [f"1e{power}" for power in powers], start=2),
        Slider("Width R", [str(R) for R in Rs], start=3),
        Slider("Confidence", [f"{100 - 10.0 ** (2 - nines):g}%" for nines in deltas], start=1),
    ]
    return MovingFigure(chart, sliders, [frame(*at) for at in product(powers, Rs, deltas)])


def separation() -> MovingFigure:
    data = mix_sources(make_shapes("letters", 10_000, 2, random_state=0), random_state=1)
    refined = PostNonlinearISA(subspace_dim=2, random_state=0).fit_transform(data.X)
    stages = frames.separation(data, refined)
    chart = _styled(make_subplots(1, 2, horizontal_spacing=0.12), height=320)
    for column in (1, 2):
        chart.add_scatter(mode="markers", marker={"size": 2, "color": BLUE}, row=1, col=column)
        square = {"range": [-3, 3], "showticklabels": False, "constrain": "domain", "col": column}
        chart.update_xaxes(title=f"coordinate {2 * column - 1}", **square)
        anchor = "x" if column == 1 else "x2"
        chart.update_yaxes(title=f"coordinate {2 * column}", scaleanchor=anchor, **square)
    chart.update_layout(showlegend=False, margin_l=30)

    def frame(Y: np.ndarray) -> Frame:
        shown, error = Y[:2500].T.round(2), amari_index(global_matrix(data.S, Y), 2)
        readout = f"Amari index {error:.3f}, where 0 means that the groups are apart."
        return Frame({"x": list(shown[::2]), "y": list(shown[1::2])}, readout)

    return MovingFigure(chart, [Slider("Step", list(stages))], [frame(Y) for Y in stages.values()])


def _styled(chart: go.Figure, height: int) -> go.Figure:
    return chart.update_layout(
        template="simple_white",
        height=height,
        hovermode=False,
        margin={"l": 55, "r": 10, "t": 10, "b": 45},
        legend={"orientation": "h", "y": 1, "yanchor": "bottom"},
    )


# On the site, each of these takes the place of the still picture that has its name.
FIGURES: dict[str, Callable[[], MovingFigure]] = {
    "fig-flattening": flattening,
    "fig-parabolas": false_solution,
    "fig-reach": reach,
    "fig-isa-steps": separation,
}
