"""The trials of a comparison under the names that a reader will see, and as a plot."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from cnae_book.collected import AUTHORS, OURS, PAPER, WIDE
from cnae_lib.app.style import BLACK, GREY, STYLE

Names = str | Sequence[str] | None

# Ends the `dist_form` of a stored trial that was not granted the constant direction.
UNCENTRED = ", uncentred"
# These stored methods are told part of the truth, so they are references and not rivals.
INFORMED = {
    "Bayes oracle": "Bayes oracle (given the true model)",
    "NMFR (right signs)": "NMFR (given the true signs)",
}

_METRICS = {"dist": "dist", "mse": "MSE", "fit_seconds": "CPU seconds"}
_SAME_TRIAL = ["label", "heading", "seed", "value", "stored"]
# `compare` records two of these. Trials saved with the form "paper" were scored uncentred.
_FORMS = {"centred": "centred", "authors": "centred, all columns", "paper": "uncentred"}
# The paper's four methods, and the library's default and its most accurate estimator.
_MAIN = ["MVES", "AE", "NMFR", PAPER, OURS, "Unmixer"]
_MAIN_PRINTED = "CNAE (printed)"

# Out of the book, "paper" alone would read as the paper's own result, and "ours" as the user's.
_STORED = {name: f"{name[:-1]}, rerun)" for name in (PAPER, WIDE, AUTHORS)}
_STORED |= {OURS: "CNAE (cnae_lib default)"}
_STORED |= {name: f"{name} (rerun)" for name in ("MVES", "AE", "NMFR")}
_STORED |= {name: f"{name} (cnae_lib)" for name in ("SplineLinearizer", "Unmixer")}
_WEIGHTED = {f"{name[:-1]}, weighted)": name for name in (PAPER, WIDE, AUTHORS, OURS)}
_WEIGHTED |= {"NMFR (weighted)": "NMFR"}
_STORED |= {row: f"{_STORED[name]}, rescaled before MVES" for row, name in _WEIGHTED.items()}
_STORED |= INFORMED


def plot_trials(
    trials: pd.DataFrame, metric: str | None = None, *, methods: Names = None
) -> Figure:
    """Plot a dot for each trial and a bar for each mean, with a panel per setting.

    Your methods are black, and the stored ones grey. The axis is logarithmic, so a score below
    1e-16 is drawn there. Failed trials are counted in words.

    Parameters
    ----------
    trials : DataFrame
        From :func:`compare`.
    metric : {"dist", "mse", "fit_seconds"}, optional
        The default is "mse" for Table 2, and "dist" otherwise.
    methods : list of str, optional
        The rows to show, in this order, as in :func:`markdown_table`. Printed values have no
        trials, and are not drawn.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, to show or to save.
    """
    trials, label = arranged(trials, default_metric(trials) if metric is None else metric)
    shown = chosen_rows(trials, methods, {})
    trials = trials[trials["label"].isin(shown)]
    unlike = set(trials["label"][trials["unlike"]])
    ticks = [name.replace("$", r"\$") + UNCENTRED * (name in unlike) for name in shown]
    panels = trials.groupby("heading", sort=False)
    columns = min(len(panels), 4)
    rows = -(-len(panels) // columns)
    with plt.rc_context(STYLE):
        size = (7.5, rows * (1 + 0.25 * len(shown)))
        figure, axes = plt.subplots(rows, columns, sharex=True, sharey=True, figsize=size)
        axes = figure.axes
        for ax, (heading, panel) in zip(axes, panels, strict=False):
            for method, group in panel.groupby("label"):
                y, values = shown.index(method), group["value"].dropna().clip(lower=1e-16)
                color = GREY if group["stored"].all() else BLACK
                ax.plot(values, [y] * len(values), ".", color=color, alpha=0.4)
                ax.plot(values.mean(), y, "|", color=color, markersize=12, markeredgewidth=1.5)
                if failed := len(group) - len(values):
                    place = ax.get_yaxis_transform()
                    ax.text(0.02, y - 0.15, f"{failed} failed", transform=place, size=8)
            ax.set_title(heading, parse_math=False)
            ax.set_xlabel(label)
            ax.tick_params(labelbottom=True)
            ax.grid(axis="y", alpha=0.3)
        if trials["value"].notna().any():
            axes[0].set_xscale("log")
            axes[0].xaxis.set_major_locator(LogLocator(numticks=2 + 8 // columns))
            if trials["value"].max() > 10 * trials["value"].min():
                axes[0].xaxis.set_minor_formatter(NullFormatter())
        axes[0].set_yticks(range(len(shown)), ticks)
        axes[0].set_ylim(len(shown) - 0.5, -0.7)
        for ax in axes[len(panels) :]:
            ax.remove()
    return figure


def default_metric(trials: pd.DataFrame) -> str:
    return "mse" if (trials["problem"] == "Table 2").all() else "dist"


def arranged(trials: pd.DataFrame, metric: str) -> tuple[pd.DataFrame, str]:
    """Give each trial its `value`, row `label` and column `heading`, and name the metric.

    `unlike` marks the values that were not scored as that name says.
    """
    if trials.empty:
        raise ValueError("There are no trials to show.")
    if metric not in _METRICS:
        raise ValueError(f"metric must be one of {[*_METRICS]}, not {metric!r}.")
    # Trials without a form were made when there was only one.
    trials = trials.assign(form=trials.reindex(columns=["dist_form"])["dist_form"].astype(object))
    form = trials["form"].where(trials["form"].notna(), "centred")
    trials["form"] = form.str.removesuffix(UNCENTRED)
    trials["unlike"] = form.str.endswith(UNCENTRED) & (metric == "dist")
    title, forms = _METRICS[metric], trials["form"].unique()
    if metric == "dist":
        if len(forms) > 1:
            raise ValueError(f"These trials mix the forms {[*forms]} of dist. Show one at a time.")
        title += f" ({_FORMS[forms[0]]})"
    problem, setting = trials["problem"], trials["setting"].astype("string").fillna("")
    heading = (problem + ", " + setting).str.removesuffix(", ")
    if problem.nunique() == 1:
        heading = setting.where(setting != "", problem)
    # The time that a trial took to fail is not the method's time.
    value = trials[metric].where((trials["status"] == "ok") | (metric != "fit_seconds"))
    label = trials["method"].str.removesuffix(" (stored)").map(_STORED).fillna(trials["method"])
    label = label.where(trials["stored"], trials["method"])
    trials = trials.assign(heading=heading, value=value, label=label)
    trials = trials.sort_values("stored", kind="stable")
    # Joined results repeat the stored trials. Any other repeat would pool two methods as one.
    repeated = trials.duplicated(["label", "heading", "seed"])
    if len(pooled := trials["method"][repeated & ~trials.duplicated(_SAME_TRIAL)]):
        raise ValueError(
            f"{pooled.iloc[0]!r} has two different trials for one setting and seed. Give each "
            "method, and each problem, a name of its own."
        )
    return trials[~repeated], title


def chosen_rows(trials: pd.DataFrame, methods: Names, printed: dict[str, str]) -> list[str]:
    """Return the labels of the rows to show, from `arranged` trials and `printed` rows.

    `printed` maps each label to the name by which `methods` can ask for it.
    """
    names = dict(zip(trials["label"], trials["method"], strict=True)) | printed
    if methods is None:
        main = [_STORED[name] for name in _MAIN]
        if not set(main) <= set(names):  # The user has already chosen, by filtering the trials.
            return list(names)
        own = trials["label"][~trials["stored"]]
        quoted = [label for label, name in printed.items() if name == _MAIN_PRINTED]
        return list(dict.fromkeys([*own, *main, *quoted]))
    labels = {name: label for label, name in names.items()} | {label: label for label in names}
    methods = [methods] if isinstance(methods, str) else methods
    if unknown := [method for method in methods if method not in labels]:
        raise ValueError(f"No row is named {unknown[0]!r}. Choose from {[*names.values()]}.")
    if len(methods) == 0:
        raise ValueError("methods is empty. Name a row, or leave it out for the default rows.")
    return list(dict.fromkeys(labels[method] for method in methods))
