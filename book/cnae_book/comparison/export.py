"""The trials of a comparison as a table, in Markdown or LaTeX."""

import re
import warnings
from math import floor, isnan, log10
from typing import NamedTuple

import pandas as pd

from cnae_book.comparison.summary import INFORMED, Names, arranged, chosen_rows, default_metric
from cnae_book.stored import printed

_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "±": r"$\pm$", "[": "{[}", "*": "{*}"}
)


class _Cell(NamedTuple):
    """A mean with its standard deviation, either of which may be missing, and then some text."""

    text: str = ""
    mean: float = float("nan")
    sd: float = float("nan")
    form: str = "g"
    bold: bool = False


def markdown_table(
    trials: pd.DataFrame, metric: Names = None, *, methods: Names = None, bold: bool = False
) -> str:
    """Tabulate trials in Markdown, with a row per method and a column per setting.

    A cell has the mean and the standard deviation. If it rests on fewer seeds than its column has,
    it says on how many, and how many failed. One without trials says "not run". The last column
    counts each row's trials. A dist that was not centred, unlike yours, says "(uncentred)".

    For a table of the paper, the default rows are your methods, the book's reruns of the paper's
    four, the library's ``CNAE()`` and ``Unmixer``, and the value that the paper prints for CNAE.
    If you filter any of these out of `trials`, every remaining row is shown.

    Parameters
    ----------
    trials : DataFrame
        From :func:`compare`. You can filter its rows, or join several with `pandas.concat`.
    metric : {"dist", "mse", "fit_seconds"} or a list of them, optional
        The default is "mse" for Table 2, and "dist" otherwise. The heading names the form of dist.
    methods : list of str, optional
        The rows to show, in this order. Give each as the table labels it, or as the column
        ``method`` of `trials` does. A printed row is named like "MVES (printed)". A stored
        method named "weighted" had each output channel rescaled to its standard deviation in the
        data, before MVES.
    bold : bool
        Whether to mark the least mean of each column. Printed values take no part, and neither do
        methods that are given part of the truth, such as the Bayes oracle.

    Returns
    -------
    str
        The table. In a notebook, ``IPython.display.Markdown`` shows it.
    """

    def write(cell: _Cell) -> str:
        numbers = " ± ".join(f"{v:{cell.form}}" for v in (cell.mean, cell.sd) if not isnan(v))
        numbers = re.sub(r"e\+?(-?)0?", r"e\1", numbers)
        text = re.sub(r"[\\`*_$|<>&~\[\]]", r"\\\g<0>", cell.text)
        return " ".join(f"{f'**{numbers}**' if cell.bold else numbers} {text}".split())

    rows = [[*map(write, row)] for row in _cells(trials, metric, methods, bold)]
    rows.insert(1, ["---"] * len(rows[0]))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def latex_table(
    trials: pd.DataFrame, metric: Names = None, *, methods: Names = None, bold: bool = False
) -> str:
    """Tabulate trials in LaTeX, with the cells of :func:`markdown_table`.

    Parameters
    ----------
    trials : DataFrame
        From :func:`compare`.
    metric : {"dist", "mse", "fit_seconds"} or a list of them, optional
        The default is "mse" for Table 2, and "dist" otherwise.
    methods : list of str, optional
        The rows to show, in this order.
    bold : bool
        Whether to mark the least mean of each column.

    Returns
    -------
    str
        A ``tabular`` environment, which needs no package.
    """

    def write(cell: _Cell) -> str:
        numbers = "" if isnan(cell.mean) else f"${_in_latex(cell)}$"
        numbers = rf"{{\boldmath{numbers}}}" if cell.bold else numbers
        return " ".join(f"{numbers} {cell.text.translate(_LATEX)}".split())

    rows = _cells(trials, metric, methods, bold)
    head, *body = (" & ".join(map(write, row)) + r" \\" for row in rows)
    opening = rf"\begin{{tabular}}{{{'l' * (len(rows[0]) - 1)}r}}"
    return "\n".join([opening, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}", ""])


def _in_latex(cell: _Cell) -> str:
    """Write the mean and the deviation with one power of ten, if the mean's form has any."""
    values = [value for value in (cell.mean, cell.sd) if not isnan(value)]
    mantissa, _, exponent = f"{cell.mean:{cell.form}}".partition("e")
    if not exponent:
        return r" \pm ".join(f"{value:{cell.form}}" for value in values)
    power = rf" \times 10^{{{int(exponent)}}}" * (int(exponent) != 0)
    if len(values) == 1:
        return mantissa + power
    sd = cell.sd / 10.0 ** int(exponent)
    places = max(1, -floor(log10(sd))) if sd else 1  # Enough to show the deviation's first digit.
    pair = rf"{cell.mean / 10.0 ** int(exponent):.{places}f} \pm {sd:.{places}f}"
    return f"({pair}){power}" if power else pair


def _cells(trials: pd.DataFrame, metrics: Names, methods: Names, bold: bool) -> list[list[_Cell]]:
    metrics = [metrics] if isinstance(metrics, str) else metrics or [default_metric(trials)]
    scored = [(metric, *arranged(trials, metric)) for metric in metrics]
    theirs = {
        label: name
        for metric, scores, _ in scored
        for _, trial in scores.drop_duplicates("heading").iterrows()
        for name, label, _ in _printed(trial, metric)
    }
    rows = chosen_rows(scored[0][1], methods, theirs)
    columns: dict[str, dict[str, _Cell]] = {}
    counts = dict.fromkeys(theirs, 10)
    for metric, scores, title in scored:
        means = scores[scores["label"].isin(rows)].groupby(["label", "heading"])["value"].mean()
        # One notation for each score: fixed, if that shows two digits of every mean.
        form = ".1e" if (means < 0.01).any() else ".3f"
        for heading, column in scores.groupby("heading", sort=False):
            seeds, groups = column["seed"].nunique(), dict(iter(column.groupby("label")))
            cells = {row: _cell(groups.get(row), seeds, form) for row in rows if row not in theirs}
            counts |= {label: max(len(v), counts.get(label, 0)) for label, v in groups.items()}
            for row in _best(column[column["label"].isin(rows)]) if bold else ():
                cells[row] = cells[row]._replace(bold=True)
            cells |= {label: cell for _, label, cell in _printed(column.iloc[0], metric)}
            columns[heading if len(metrics) == 1 else f"{title}, {heading}"] = cells

    head = [title if len(metrics) == 1 else "method", *columns, "trials"]
    body = [
        [_Cell(row), *(c.get(row, _Cell()) for c in columns.values()), _Cell(str(counts[row]))]
        for row in rows
    ]
    return [[*map(_Cell, head)], *body]


def _best(column: pd.DataFrame) -> list[str]:
    """Return the labels with the least mean, among the methods that compete on equal terms."""
    rivals = column[~(column["stored"] & column["label"].isin(INFORMED.values()))]
    if rivals["unlike"].nunique() > 1:
        warnings.warn(
            "No dist is in bold where the stored rows are uncentred and yours are not. "
            'To rank them, run compare with form="centred".',
            stacklevel=4,
        )
        return []
    means = rivals.groupby("label")["value"].mean()
    return list(means.index[means == means.min()])


def _cell(trials: pd.DataFrame | None, seeds: int, form: str) -> _Cell:
    if trials is None:
        return _Cell("not run")
    values = trials["value"]
    count = values.count()
    if count == 0:
        return _Cell("failed")
    failed = f", {len(values) - count} failed" * int(count < len(values))
    note = f"({count} of {seeds}{failed})" if count < seeds else ""
    note += " (uncentred)" * bool(trials["unlike"].any())
    return _Cell(note, values.mean(), values.std(), form)


def _printed(trial: pd.Series, metric: str) -> list[tuple[str, str, _Cell]]:
    """Return the name, the label and the cell of each method that the paper prints for a trial."""
    table = re.fullmatch("Table ([1-4])", trial["problem"])
    if not table or metric == "fit_seconds":  # The paper's times are those of another machine.
        return []
    # Tables 1 and 2 are two scores of the same trials.
    number = table[1] if table[1] in "34" else {"dist": 1, "mse": 2}[metric]
    values, setting = printed(f"Lyu-Fu {number}"), re.sub(r"\D", "", str(trial["setting"]))
    other_form = "(uncentred)" * (metric == "dist" and trial["form"] != "paper")
    form = ".1e" if metric == "mse" else "g"
    return [
        (
            f"{row.method} (printed)",
            f"{row.method} (printed by Lyu and Fu)",
            _Cell(other_form, row.value, row.sd, form),
        )
        for row in values[
            (values["setting"] == setting) & (values["metric"] == metric)
        ].itertuples()
    ]
