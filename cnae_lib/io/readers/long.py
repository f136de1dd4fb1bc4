"""Tables with one value per row, as Raman maps and databases are exported."""

from collections.abc import Iterable

import numpy as np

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


def read_long(table: Table, hints: Hints) -> Spectra | None:
    """Return None unless a column of bands repeats. The other labels then name the sample."""
    if (axis := _repeating_axis(table)) is None:
        return None
    if table.numeric[axis]:  # A row with neither a wavelength nor a value is one of units.
        table.keep_rows(np.isfinite(table.numbers[:, table.numeric]).any(axis=1))
    if total := TOTAL.fullmatch(last := table.row(-1)[0]) and table.column(0).count(last) == 1:
        table.keep_rows(slice(-1))
    value = _value_column(table, axis, hints)
    band, n = _codes(table, axis), len(table.numbers)
    keys = [j for j in range(len(table.headings)) if j not in (axis, value)]
    unused = [j for j in keys if _varies_like_values(table, j, axis)]
    keys = [j for j in keys if j not in unused]
    sample = _repeats_apart(_in_turn((_codes(table, j) for j in keys), n), band)

    first = np.unique(sample, return_index=True)[1]
    parts = [np.array(table.column(j), dtype=object)[first] for j in keys]
    parts = [part for part in parts if len(set(part)) > 1]
    names = [", ".join(labels) for labels in zip(*parts, strict=True)] or None
    kind, unit = f"{table.style}, one value per row", columns.unit_of(table, axis)
    y, M = table.values([value])[:, 0], int(band.max()) + 1
    if 2 * n > len(first) * M or not table.numeric[axis]:
        values = np.full((len(first), M), np.nan)
        values[sample, band] = y
        bands, order = _bands(table, axis, np.unique(band, return_index=True)[1], unit)
        spectra = table_spectra(kind, values[:, order], bands, names, hints)
    else:  # The samples have their own wavelengths.
        rows = np.split(sample.argsort(kind="stable"), np.bincount(sample).cumsum()[:-1])
        x, names = table.values([axis])[:, 0], names or [str(k + 1) for k in range(len(rows))]
        curves = [Curve.of(name, x[r], y[r], unit) for name, r in zip(names, rows, strict=True)]
        spectra = stacked(kind, curves, hints)
    numeric = [j for j in keys if table.numeric[j]]
    grid = grid_among([table.headings[j] for j in numeric], list(table.numbers[first].T[numeric]))
    spectra.places = grid[0] if grid else None
    if total:
        spectra.warnings.append("Left out the last row, as a total of the others.")
    if left := [columns.name_of(table, j) for j in unused if not _is_index(table, j)]:
        if hints.column:
            spectra.notes.append(f"left out {listed(left)}")
        else:
            spectra.warnings.append(f"Left out {listed(left)}. To use one, give --column.")
    return spectra


def _repeating_axis(table: Table) -> int | None:
    """Find a column that is headed as bands, and repeats or starts over.

    With no such heading, it is the last but one if every sample has the same run of its values,
    and otherwise one that crosses the other labels.
    """
    n, width = table.numbers.shape
    if not 2 <= width <= 12 or n < 6:
        return None
    for j in (j for j in range(width) if columns.headed_as_bands(table, j)):
        x, distinct = table.numbers[:, j], _codes(table, j).max() + 1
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
    return _crossing_axis(table) if table.numeric[-1] else None


def _crossing_axis(table: Table) -> int | None:
    """Find the bands in a table whose labels come in every combination once, before one value."""
    n, width = table.numbers.shape
    codes = {}
    for j in (j for j in range(width - 1) if not _is_index(table, j)):
        codes[j] = _codes(table, j)
        if 2 * codes[j].max() >= n:  # It holds values, or a name for each row.
            return None

    def combinations(chosen: set[int]) -> int:
        return 1 + int(_in_turn((codes[j] for j in chosen), n).max())

    varying = {j for j in codes if codes[j].any()}
    crossing = [j for j in varying if combinations({j}) * combinations(varying - {j}) == n]
    if not crossing or combinations(varying) < n:
        return None
    if len(found := [j for j in crossing if _could_be_bands(table, j)]) != 1:
        raise ValueError(
            "It has one value per row. Head the column of bands 'wavelength' or 'band'."
        )
    return found[0]


def _could_be_bands(table: Table, j: int) -> bool:
    if not table.numeric[j]:
        return read_labels(list(dict.fromkeys(table.column(j)))).strength > 0
    of_samples = direction(table.headings[j]) or columns.OF_SAMPLES.fullmatch(table.headings[j])
    return not (of_samples or counting(np.unique(table.numbers[:, j])))


def _value_column(table: Table, axis: int, hints: Hints) -> int:
    numeric = [j for j in np.flatnonzero(table.numeric).tolist() if j != axis]
    if hints.column:
        found = [j for j in numeric if table.column_index[j] + 1 == hints.column]
    else:
        found = [j for j in numeric if not _is_index(table, j)]
        found = [j for j in found if _varies_like_values(table, j, axis)] or found[-1:]
    if len(found) != 1:
        choices = [f"{table.column_index[j] + 1} ({columns.name_of(table, j)})" for j in numeric]
        raise Ambiguous(
            f"It has one row per value, and the values could be in column {listed(choices)}.",
            "--column N",
        )
    return found[0]


def _varies_like_values(table: Table, j: int, axis: int) -> bool:
    """A sample's label is the same at all of its bands, so it takes far fewer values."""
    if not table.numeric[j]:
        return False
    x, (_, counts) = table.numbers[:, axis], np.unique(table.numbers[:, j], return_counts=True)
    bands = _codes(table, axis).max() + 1
    runs = 1 + np.sum(np.abs(np.diff(x)) > 0.5 * np.ptp(x))
    return bool(np.median(counts) < min(bands, len(x) / runs) / 2 or np.median(counts) == 1)


def _is_index(table: Table, j: int) -> bool:
    """Whether a column counts the rows, which may have been sorted since."""
    return counting(np.sort(table.numbers[:, j]))


def _codes(table: Table, j: int) -> np.ndarray:
    """Number the distinct values of a column, in the order in which they first come."""
    if table.numeric[j]:
        x = table.numbers[:, j]
        return _in_turn([np.unique(x).searchsorted(x)], len(x))
    cells, seen = table.column(j), dict[str, int]()
    codes = {cell: seen.setdefault(as_seen(cell), len(seen)) for cell in dict.fromkeys(cells)}
    return np.fromiter(map(codes.get, cells), int, len(cells))


def _in_turn(labels: Iterable[np.ndarray], n: int) -> np.ndarray:
    """Number the combinations of some columns of codes, in the order in which they first come."""
    codes = np.zeros(n, int)
    for column in labels:
        codes *= column.max() + 1
        codes += column
        distinct, first = np.unique(codes, return_index=True)
        codes = first.argsort().argsort()[distinct.searchsorted(codes)]
    return codes


def _repeats_apart(sample: np.ndarray, band: np.ndarray) -> np.ndarray:
    """A band that comes again under the same labels starts a repeated measurement."""
    cell = sample * (band.max() + 1) + band
    order = cell.argsort(kind="stable")
    cell.sort()
    if (cell[1:] != cell[:-1]).all():
        return sample
    cell[order] = np.arange(len(cell)) - cell.searchsorted(cell)
    return _in_turn([sample, cell], len(cell))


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
