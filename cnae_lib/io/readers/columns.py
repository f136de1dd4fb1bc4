"""What the columns of a table are: wavelengths, labels of the samples, or values."""

import re

import numpy as np

from cnae_lib.io.bands import unit_in
from cnae_lib.io.labels import WAVELENGTH, counting, is_axis, monotone
from cnae_lib.io.messages import listed, shortened
from cnae_lib.io.places import direction
from cnae_lib.io.readers.block import Table, as_slice
from cnae_lib.io.readers.numbers import number

OF_BANDS = re.compile(
    rf"#?({WAVELENGTH}|x-axis|m/z|bands?|channels?)([ _(\[/,]+\D*(-?1.?)?|\.\d+)?", re.I
)
OF_SAMPLES = re.compile(
    r"(sample|name|id|label|class|pixel|spectrum|file|material|time)s?([ _(\[]*\D*)?", re.I
)
OF_GENES = re.compile(r"genes?([ _.]?(id|symbol|name)s?)?|(entrez|ensembl|id_ref).*", re.I)
OF_IDS = re.compile(r"(?i:names?|(.*[ _.])?ids?)|.*[a-z]I[Dd]")
_SERIAL = re.compile(r"\d+|(?<=[ _-])[A-Za-z]$")


def take_heading(table: Table) -> np.ndarray:
    """Make the first row the header if it is one, and return the headings that are numbers."""
    top = np.array([number(heading, table.mark) for heading in table.headings], dtype=float)
    if _starts_with_heading(table):
        table.header, table.units, top = table.row(0), None, table.numbers[0]
        lines = [table.rows.packed[i] for i in table.row_index]
        table.keep(as_slice(np.flatnonzero([line != lines[0] for line in lines])))
    used = np.flatnonzero(table.filled.any(axis=0) | np.array(table.headings, dtype=bool))
    table.keep(slice(None), as_slice(used))
    top = top[used]
    # A matrix has no empty cells, so zeros stand over its labels. A true zero is one step away.
    zeros = int(np.argmax(top != 0))
    if table.header and zeros and len(top) > zeros + 1:
        jump = abs(top[zeros]) > 3 * abs(top[zeros + 1] - top[zeros])
        if zeros > 1 or jump or column_is_axis(table.numbers, 0):
            table.header[:zeros], top[:zeros] = [""] * zeros, np.nan
    return top


def _starts_with_heading(table: Table) -> bool:
    """Whether the first row of numbers is wavelengths, or numbers that name the samples."""
    if len(table.numbers) < 2:
        return False
    rest, corner, worded = table.numbers[1:], table.row(0)[0], table.is_text[0]
    numeric = table.is_text[1:].sum(axis=0) <= np.isfinite(rest).sum(axis=0)
    first = np.where(numeric, table.numbers[0], np.nan)
    first[: max(0, int(np.argmax(first != 0)) - 1)] = np.nan
    if is_axis(first, rest):
        (stem, marks), below = _SERIAL.subn("", corner), _SERIAL.sub("", table.row(1)[0])
        if marks and stem == below and not numeric[0]:
            return False  # A spectrum can rise steadily too, and this one is named like the next.
        return table.header is None or not numeric[0] or bool(worded[0])
    if table.header:
        return False
    if numeric[0] and (worded[0] or not corner):
        return bool(corner) or bool(table.filled[1:, 0].all() and column_is_axis(rest, 0))
    named = not corner or any(p.fullmatch(corner) for p in (OF_SAMPLES, OF_BANDS, OF_GENES, OF_IDS))
    ids = not numeric[0] and not np.nansum(first % 1) and (not corner or np.nansum(rest % 1))
    return bool((named and ids) or (in_order(first) and (named or worded[numeric].any())))


def in_order(values: np.ndarray) -> bool:
    return bool(monotone(values[np.isfinite(values)]))


def column_is_axis(numbers: np.ndarray, j: int) -> bool:
    return is_axis(numbers[:, j], numbers[:, j + 1 :].T)


def headed_as_bands(table: Table, j: int) -> bool:
    if j == 0 and table.units and unit_in(table.units[0]) not in ("", "cm", "m"):
        return True
    return bool(table.header and OF_BANDS.fullmatch(table.header[j]))


def unit_of(table: Table, j: int) -> str:
    """From the row of units, the heading, or a line such as "X Units: microns" above the table."""
    titles = table.rows.packed[: table.row_index[0]]
    stated = [line for line in titles if re.match(r"\W*(x|wavelength)\W?units?\b", line, re.I)]
    texts = [table.units[j] if table.units else "", table.headings[j], *stated]
    return next(filter(None, map(unit_in, texts)), "")


def coordinates(table: Table) -> np.ndarray:
    """Mark the columns that say where each sample was taken."""
    ways = [direction(heading) for heading in table.headings]
    places = np.array(ways, dtype=bool)
    distinct = {table.headings[j].lower() for j in np.flatnonzero(places)}
    return places & (len(distinct) == places.sum() > 1) & ((table.numeric & ~places).sum() > 2)


def given_labels(table: Table, labels: str) -> np.ndarray:
    """Mark the columns that --labels lists, by their headings or their numbers from one."""
    marked = np.zeros(len(table.headings), dtype=bool)
    for item in [] if labels == "none" else [item.strip() for item in labels.split(",")]:
        found = table.column_index + 1 == int(item) if item.isdecimal() else np.array([False])
        if not (found := found if found.any() else np.array(table.headings) == item).any():
            names = listed([table.name_of(j) for j in range(len(marked))])
            raise ValueError(
                f"It has no column '{shortened(item)}'. Give --labels some of {names}."
            )
        marked |= found
    return marked


def key_column(table: Table, free: np.ndarray) -> int | None:
    """Return the column that labels the rows, among the `free` ones.

    A heading decides. Failing that it is a first column of words or of wavelengths, then any column
    of words, and then a first column that counts or has no heading like the others'.
    """
    titles, numeric, numbers = table.headings, table.numeric, table.numbers
    leading, texts = np.flatnonzero(free[:2]).tolist(), np.flatnonzero(~numeric)
    named = [j for j in np.flatnonzero(free & numeric).tolist() if headed_as_bands(table, j)]
    counts, whole = counting(numbers[:, 0]), not np.nansum(numbers[:, 0] % 1)
    ids = whole and (OF_GENES.fullmatch(titles[0]) or OF_IDS.fullmatch(titles[0]))
    candidates = [
        *sorted((j for j in named if j in leading), key=lambda j: counting(numbers[:, j])),
        *(j for j in leading if OF_SAMPLES.fullmatch(titles[j])),
        *(j for j in leading if j == 0 and ids),
        *(j for j in named if in_order(numbers[:, j])),
        *texts[texts == 0],
        *(j for j in leading if j == counts and column_is_axis(numbers, j)),
        *texts,
    ]
    if free[0] and (counts or not free.all() or (table.header and not titles[0])):
        candidates.append(0)
    return int(candidates[0]) if candidates else None


def further_axes(table: Table, key: int, data: np.ndarray) -> list[int]:
    """Return the columns of `data` that give wavelengths again, by heading or by their values."""
    axis, found = table.numbers[:, key], []
    for j in np.flatnonzero(data).tolist():
        gaps = np.abs(table.numbers[:, j] - axis)
        gaps = gaps[np.isfinite(gaps)]
        near = len(gaps) >= 6 and gaps.max() < 0.05 * (np.nanmax(axis) - np.nanmin(axis))
        same = len(gaps) == len(axis) and not gaps.any()
        if near or same or (headed_as_bands(table, j) and in_order(table.numbers[:, j])):
            found.append(j)
    # Without headings, every other column is then one.
    pairs = list(range(key + 2, len(data), 2))
    if pairs and (len(data) - key) % 2 == 0 and not table.header:
        beside = (is_axis(table.numbers[:, j], table.numbers[:, key + 1 :: 2].T) for j in pairs)
        return pairs if all(beside) else found
    return found
