"""Tables with one value per row, as Raman maps and databases are exported."""

import numpy as np
import pandas as pd

from cnae_lib.io.bands import Bands
from cnae_lib.io.curves import Curve, stacked
from cnae_lib.io.labels import bands_named, counting, read_labels
from cnae_lib.io.messages import Ambiguous, listed
from cnae_lib.io.names import as_seen
from cnae_lib.io.places import direction, grid_among
from cnae_lib.io.readers import columns
from cnae_lib.io.readers.block import Table
from cnae_lib.io.readers.summaries import TOTAL
from cnae_lib.io.spectra import Hints, Spectra, table_spectra

UNHEADED_BANDS = "It has one value per row. Head the column of bands 'wavelength' or 'band'."


def read_long(table: Table, hints: Hints) -> Spectra | None:
    """Return None unless a column of bands repeats. The other labels then name the sample."""
    n, width = table.numbers.shape
    if not 2 <= width <= 12 or n < 6 or (axis := _repeating_axis(table, _codes(table))) is None:
        return None
    if table.numeric[axis]:  # A row with neither a wavelength nor a value is one of units.
        table.keep(np.isfinite(table.numbers[:, table.numeric]).any(axis=1))
    if total := TOTAL.fullmatch(last := table.row(-1)[0]) and table.column(0).count(last) == 1:
        table.keep(slice(-1))
    codes = _codes(table)
    varying = [j for j in codes.columns.drop(axis) if _varies_like_values(table, codes, j, axis)]
    value = _value_column(table, axis, list(codes), varying, hints)
    keys = [j for j in codes if j not in (axis, value, *varying)]
    # A band that comes again under the same labels starts a repeated measurement.
    codes = codes[[*keys, axis]].assign(repeat=False)
    if codes.duplicated().any():
        codes["repeat"] = codes.groupby([*keys, axis]).cumcount()
    sample = codes.groupby([*keys, "repeat"], sort=False).ngroup().to_numpy()

    first = np.unique(sample, return_index=True)[1]
    parts = [np.array(table.column(j), dtype=object)[first] for j in keys]
    parts = [part for part in parts if len(set(part)) > 1]
    names = [", ".join(labels) for labels in zip(*parts, strict=True)] or None
    kind, unit = f"{table.rows.style}, one value per row", columns.unit_of(table, axis)
    y, band = table.values([value])[:, 0], codes[axis].to_numpy()
    if 2 * len(y) > len(first) * (band.max() + 1) or not table.numeric[axis]:
        values = np.full((len(first), band.max() + 1), np.nan)
        values[sample, band] = y
        bands, order = _bands(table, axis, np.unique(band, return_index=True)[1], unit)
        spectra = table_spectra(kind, values[:, order], bands, names, hints)
    else:  # The samples have their own wavelengths.
        x, names = table.values([axis])[:, 0], names or [str(k + 1) for k in range(len(first))]
        rows = pd.Series(y).groupby(sample).indices
        curves = [Curve.of(name, x[rows[k]], y[rows[k]], unit) for k, name in enumerate(names)]
        spectra = stacked(kind, curves, hints)
    numeric = [j for j in keys if table.numeric[j]]
    grid = grid_among([table.headings[j] for j in numeric], list(table.numbers[first].T[numeric]))
    spectra.places = grid[0] if grid else None
    spectra.warnings += ["Left out the last row, as a total of the others."] * bool(total)
    spectra.note("left out {}", [table.name_of(j) for j in varying if j != value])
    return spectra


def _codes(table: Table) -> pd.DataFrame:
    """Number each column's distinct values as they first come. A count of the rows is left out."""
    codes = {}
    for j, numeric in enumerate(table.numeric):
        if not numeric:
            codes[j] = pd.Categorical(table.column(j)).map(as_seen, None).factorize()[0]
        elif not counting(np.sort(table.numbers[:, j])):
            codes[j] = pd.factorize(table.numbers[:, j], use_na_sentinel=False)[0]
    return pd.DataFrame(codes, dtype="int32")


def _repeating_axis(table: Table, codes: pd.DataFrame) -> int | None:
    """Find a column that is headed as bands, and repeats or starts over.

    With no such heading, it is the last but one if every sample has the same run of its values,
    and otherwise one that crosses the other labels.
    """
    n, width = table.numbers.shape
    for j in (j for j in codes if columns.headed_as_bands(table, j)):
        x, distinct = table.numbers[:, j], codes[j].nunique()
        over = columns.in_order(x) and np.sum(np.abs(np.diff(x)) > 0.9 * np.ptp(x)) > 1
        if 1 < distinct <= table.filled[:, j].sum() / 2 or over:
            return j
    x = table.numbers[:, -2]
    run = 1 + int(np.argmax(x[1:] == x[0]))
    if width <= 5 and run >= 6 and n % run == 0 and columns.in_order(x[:run]):
        runs = table.numbers.reshape(-1, run, width)
        steady = np.array_equal(runs[:, 1:, :-2], runs[:, :-1, :-2], equal_nan=True)
        if steady and (runs[..., -2] == x[:run]).all():
            return width - 2
    labels = codes.loc[:, codes.any() & (codes.columns < width - 1)]
    return _crossing_axis(table, labels) if table.numeric[-1] and labels.size else None


def _crossing_axis(table: Table, labels: pd.DataFrame) -> int | None:
    """Find the bands in a table whose labels come in every combination once, before one value."""
    if 2 * labels.max(axis=None) >= len(labels) or labels.duplicated().any():
        return None
    others = {j: len(labels.drop(columns=j).drop_duplicates()) for j in labels}
    if not (crossing := [j for j in labels if labels[j].nunique() * others[j] == len(labels)]):
        return None
    if len(found := [j for j in crossing if _could_be_bands(table, j)]) != 1:
        raise ValueError(UNHEADED_BANDS)
    return found[0]


def _could_be_bands(table: Table, j: int) -> bool:
    if not table.numeric[j]:
        return read_labels(list(dict.fromkeys(table.column(j)))).strength > 0
    of_samples = direction(table.headings[j]) or columns.OF_SAMPLES.fullmatch(table.headings[j])
    return not (of_samples or counting(np.unique(table.numbers[:, j])))


def _value_column(
    table: Table, axis: int, used: list[int], varying: list[int], hints: Hints
) -> int:
    numeric = [j for j in used if table.numeric[j] and j != axis]
    given = [j for j in numeric if table.column_index[j] + 1 == hints.column]
    found = given if hints.column else varying or numeric[-1:]
    if len(found) != 1:
        choices = [f"{table.column_index[j] + 1} ({table.name_of(j)})" for j in numeric]
        raise Ambiguous(
            f"It has one row per value, and the values could be in column {listed(choices)}.",
            "--column N",
        )
    return found[0]


def _varies_like_values(table: Table, codes: pd.DataFrame, j: int, axis: int) -> bool:
    """A sample's label is the same at all of its bands, so it takes far fewer values."""
    x, repeats = table.numbers[:, axis], codes[j].value_counts().median()
    runs = 1 + np.sum(np.abs(np.diff(x)) > 0.5 * np.ptp(x))
    few = repeats < min(codes[axis].nunique(), len(x) / runs) / 2 or repeats == 1
    return bool(table.numeric[j] and few)


def _bands(table: Table, axis: int, rows: np.ndarray, unit: str) -> tuple[Bands, np.ndarray]:
    """Return the bands that first come in these rows, and the order that sorts them."""
    if not table.numeric[axis]:
        names = np.array(table.column(axis))[rows].tolist()
        return bands_named(names, len(rows)), np.arange(len(rows))
    x = table.values([axis])[rows, 0]
    if np.isnan(x).any():
        raise ValueError("One of its values has no wavelength. Add it, or remove that row.")
    order = np.argsort(x if np.median(np.diff(x)) > 0 else -x)
    return Bands(len(x), None if counting(x[order]) else x[order].tolist(), unit), order
