"""Numbers as the book prints them."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from IPython.display import Markdown, display

from cnae_book.collected import printed_value
from cnae_book.verdicts import Entry, decimal, places

# The kind of output in which myst-nb looks for a quoted value. Notebook viewers do not show it.
_HIDDEN = "application/papermill.record/"
QUOTED = f"{_HIDDEN}text/plain"
_SETTINGS = {"n": "N = {:,.0f}", "snr_db": "{:g} dB"}
_METRICS = {"mse": "MSE"}


def number(value: float, digits: int = 2) -> str:
    """Format to `digits` significant figures, with an exponent only when it is shorter.

    >>> number(0.01234), number(0.0001234), number(1234), number(float("nan"))
    ('0.012', '1.2e-4', '1,234', '')
    """
    if pd.isna(value):
        return ""
    if value == 0 or 10 ** (digits - 1) <= abs(value) < 1e6:
        return f"{value:,.0f}"
    if 1e-3 <= abs(value) < 1e6:
        return f"{value:#.{digits}g}".rstrip(".")
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    return f"{mantissa}e{int(exponent)}"


def mean_sd(values: pd.Series, digits: int = 2) -> str:
    """Format the mean of some trials with their standard deviation.

    >>> mean_sd(pd.Series([0.1, 0.3]))
    '0.20 ± 0.1'
    """
    spread = f" ± {number(values.std(), 1)}" if values.count() > 1 else ""
    return number(values.mean(), digits) + spread


def quote(values: Mapping[str, float | str], digits: int = 2) -> None:
    """Make results available to the prose, as {glue:text}`name`.

    The outputs are those of ``myst_nb.glue``, which would make every chapter need Sphinx.
    """
    for name, value in values.items():
        text = str(value) if isinstance(value, str) else number(value, digits)
        metadata = {"scrapbook": {"name": name, "mime_prefix": _HIDDEN}}
        display({QUOTED: repr(text)}, raw=True, metadata=metadata)


def fixed_mean_sd(values: pd.Series) -> str:
    """Format a score between 0 and 1 to three places, with its standard deviation.

    >>> fixed_mean_sd(pd.Series([0.1, 0.3]))
    '0.200 ± 0.141'
    """
    return f"{values.mean():.3f} ± {values.std():.3f}"


def decimal_mean_sd(mean: float, sd: float) -> str:
    """Format without exponents, the deviation to the mean's places, or to its own first digit.

    >>> decimal_mean_sd(0.000876, 0.00007), decimal_mean_sd(0.999, float("nan"))
    ('0.00088 ± 0.00007', '0.999')
    """
    shown = places(mean, 3 if 0.95 <= mean < 1 else 2)
    if pd.isna(sd):
        return f"{mean:,.{shown}f}"
    return f"{mean:,.{shown}f} ± {sd:,.{max(shown, places(sd, 1) if sd else 0)}f}"


def scientific_mean_sd(mean: float, sd: float) -> str:
    """Format with exponents, as Table 2 of Lyu and Fu does.

    >>> scientific_mean_sd(0.092, 0.0068)
    '9.2e-2 ± 6.8e-3'
    """
    parts = (f"{value:.1e}".split("e") for value in (mean, sd) if pd.notna(value))
    return " ± ".join(f"{mantissa}e{int(exponent)}" for mantissa, exponent in parts)


def beside_printed(
    trials: pd.DataFrame, setting: str, column: str, table: str, metric: str
) -> pd.DataFrame:
    """Tabulate `column` by method and `setting`, under what the paper prints for that method."""
    values = sorted(trials[setting].unique())
    style = scientific_mean_sd if metric == "mse" else decimal_mean_sd

    def theirs(method: str, value: object) -> str:
        mean, sd = (printed_value(table, method, value, metric, c) for c in ("value", "sd"))
        if pd.isna(mean):
            return "not printed"
        return style(mean, sd) if metric == "mse" else f"{mean:,g}"

    rows = {}
    for family, related in trials.groupby(trials["method"].str.split(r" \(|, ").str[0], sort=False):
        if set(cells := [theirs(family, value) for value in values]) != {"not printed"}:
            rows[f"{family}, printed"] = cells
        for method, runs in related.groupby("method", sort=False):
            scores = runs.groupby(setting)[column].agg(["mean", "std"])
            rows[method] = [style(*scores.loc[v]) if v in scores.index else "" for v in values]
    frame = pd.DataFrame(rows, list(map(_SETTINGS.get(setting, "{}").format, values))).T
    return frame.rename_axis(columns=_METRICS.get(metric, metric))


def scorecard_table(entries: Iterable[Entry]) -> Markdown:
    """Tabulate in Markdown, so that the links work in the notebook and in the book."""
    rows = ["| Result | Verdict | Printed | Here | Notes |", "|---|---|---|---|---|"]
    for result, link, printed, (trials, verdict, reason, others) in entries:
        here = decimal_mean_sd(trials.mean(), trials.std()).replace(" ", "\N{NO-BREAK SPACE}")
        notes = [f"{trials.name}: {len(trials)} trials.", reason]
        notes += [f"{other.name} gives {decimal(other.mean())}." for other in others]
        theirs = printed if isinstance(printed, str) else np.format_float_positional(printed, 6)
        cells = [
            f"[{result}]({link})",
            f"**{verdict}**",
            theirs,
            here,
            " ".join(filter(None, notes)),
        ]
        rows.append(f"| {' | '.join(cells)} |")
    return Markdown("\n".join(rows))
