"""Find the block of numbers among a file's titles, blank lines and footers."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from sys import intern
from typing import Any, TypeVar

import numpy as np

from cnae_lib.io.messages import Ambiguous, shortened
from cnae_lib.io.readers.numbers import MARKS, TWO_WAYS, number, shown_mark

Parsed = TypeVar("Parsed")
_NO_SPECTRA = (
    "It holds no table of numbers. Export the spectra as CSV or, if this is an ENVI image, put its "
    ".hdr file beside it."
)


class NoNumbers(ValueError):
    def __init__(self, message: str = _NO_SPECTRA) -> None:
        super().__init__(message)


class Rows:
    """The lines that have any cells. Each is one string, since a string per cell costs tenfold."""

    def __init__(self, rows: Iterable[tuple[int, list[str]]], delimiter: str, style: str) -> None:
        self.lines, self.packed, self.delimiter, self.style = array("q"), [], delimiter, style
        for line, row in rows:
            if (text := "\0".join(map(str.strip, row))).strip("\0"):
                self.lines.append(line)
                self.packed.append(text)

    def __len__(self) -> int:
        return len(self.packed)

    def __getitem__(self, i: int) -> list[str]:
        return self.packed[i].split("\0")

    def sample(self) -> Iterator[list[str]]:
        """Yield about a hundred rows, one at a time, since they can be a whole wide table."""
        return (self[i] for i in range(0, len(self), max(1, len(self) // 100)))


@dataclass
class Table:
    rows: Rows
    mark: str
    numbers: np.ndarray
    """NaN where a cell is missing or is text."""
    is_text: np.ndarray
    filled: np.ndarray
    row_index: np.ndarray
    """Where each row is in `rows`."""
    column_index: np.ndarray
    header: list[str] | None = None
    units: list[str] | None = None
    """A second row of words, below the header."""

    @property
    def headings(self) -> list[str]:
        return self.header or [""] * len(self.column_index)

    @property
    def numeric(self) -> np.ndarray:
        """Mark the columns that hold no more words than numbers."""
        return self.is_text.sum(axis=0) <= np.isfinite(self.numbers).sum(axis=0)

    def row(self, i: int) -> list[str]:
        cells = self.rows[self.row_index[i]]
        return [cells[j] if j < len(cells) else "" for j in self.column_index.tolist()]

    def column(self, j: int) -> list[str]:
        """Return a column's cells. Those that are alike share one string."""
        j, packed = int(self.column_index[j]), self.rows.packed
        return [intern("".join(packed[i].split("\0", j + 1)[j : j + 1])) for i in self.row_index]

    def name_of(self, j: int) -> str:
        return self.headings[j] or f"column {self.column_index[j] + 1}"

    def keep(self, rows: Any, columns: Any = slice(None)) -> None:  # noqa: ANN401
        layers = (self.numbers, self.is_text, self.filled)
        self.numbers, self.is_text, self.filled = (a[rows][:, columns] for a in layers)
        self.row_index, self.column_index = self.row_index[rows], self.column_index[columns]
        self.header = self.header and np.array(self.header)[columns].tolist()
        self.units = self.units and np.array(self.units)[columns].tolist()

    def values(self, columns: Any) -> np.ndarray:  # noqa: ANN401
        """Return the numbers of some columns, in which a word is a fault."""
        for i, k in np.argwhere(self.is_text[:, columns])[:1]:
            raise ValueError(
                f"Line {self.rows.lines[self.row_index[i]]} has "
                f"'{shortened(self.row(i)[columns[k]])}' among its numbers. Make it a plain "
                "number, or leave it empty."
            )
        return self.numbers[:, as_slice(columns)]


def as_slice(index: Any) -> Any:  # noqa: ANN401
    """Turn a run of indices into a slice, which copies nothing."""
    return slice(index[0], index[-1] + 1) if len(index) and (np.diff(index) == 1).all() else index


def usual_count(counts: Any) -> int:  # noqa: ANN401
    """Return the count of the line that holds the median number, so that titles have little say."""
    sizes = np.sort(counts)
    return int(sizes[np.searchsorted(sizes.cumsum(), sizes.sum() / 2)])


def find_table(rows: Rows, decimal: str | None) -> Table:
    """Find the rows that are mostly numbers, their decimal mark, and the header above them."""
    _drop_percent_signs(rows)
    mark, doubtful = (MARKS[decimal], "") if decimal else _decimal_mark(rows)
    rows.style += " and decimal commas" * (mark == ",")
    table, counts, lengths = _parsed(rows, mark)
    usual = usual_count(counts)
    full = np.flatnonzero(2 * counts > usual)
    if usual == 1 and 2 * np.sum(lengths[full] > 1) > len(full) and not _repeats(rows, full):
        raise NoNumbers  # These are notes, with a number here and there.
    width = table.numbers.shape[1]
    if usual == width:  # Around a table of numbers alone, a longer line of words is a note.
        solid = full[(lengths[full] <= width) | (2 * counts[full] > lengths[full])]
        full = full[(solid[0] <= full) & (full <= solid[-1])] if solid.size else full
    first, last = int(full[0]), int(full[-1])
    _check_widths(rows, full, lengths, width)
    # Headings are text to a spreadsheet, so they may keep the other decimal mark.
    own = next(filter(None, map(shown_mark, rows[first])), mark)
    _parse_row(table, first, rows[first], own)
    table.numbers[np.isinf(table.numbers)] = np.nan

    block = slice(first, last + 1)
    numeric = table.is_text[block].sum(axis=0) <= np.isfinite(table.numbers[block]).sum(axis=0)
    numeric &= table.filled[block].any(axis=0)
    words, filled = (layer[:, numeric].sum(axis=1) for layer in (table.is_text, table.filled))
    overlong = (lengths > width) & (rows.delimiter == " ")
    wordy = (2 * words >= numeric.sum()) & (filled >= max(2, numeric.sum() - 1)) & ~overlong

    def continues(i: int) -> bool:
        """Whether a row is data, though most of its values are missing or are words."""
        some = np.isfinite(table.numbers[i, numeric]).any()
        if rows.lines[i] != rows.lines[i - 1] + 1:
            return False
        if not words[i]:
            return bool(some) or len(rows[i]) >= width
        return bool(some and filled[i] == numeric.sum() > 3 and not overlong[i])

    while last + 1 < len(rows) and continues(last + 1):
        last += 1
    above = next((i for i in range(first - 1, -1, -1) if words[i]), -1)
    # Below a header, a row that names the same sample as the next is data, whatever its value.
    named = {(j, cell) for j, cell in enumerate(table.row(first)) if cell and not numeric[j]}
    while above > 0 and wordy[:above].any() and named & set(enumerate(table.row(above))):
        above -= 1
    header = _find_header(table, above, wordy, lengths)
    inside = np.zeros(len(rows), dtype=bool)
    inside[first if header is None else above + 1 : last + 1] = True
    for i in np.flatnonzero(inside & ((counts == 0) | (words > 0))).tolist():
        again = header is not None and rows[i] == rows[header]
        inside[i] = not (again or (not counts[i] and _is_remark(rows[i], width)))
    # Rows of units or of types may lie between a heading of numbers and the values.
    if len(full) > 1 and wordy[first + 1] and not counts[first + 1 : full[1]].any():
        inside[first + 1 : full[1]] = False
    table.keep(as_slice(np.flatnonzero(inside)))
    if doubtful and rows.delimiter + mark != ",.":
        _check_thousands(table, doubtful)
    return table


def _repeats(rows: Rows, chosen: np.ndarray) -> bool:
    """Whether lines start with two words that come again, as a sample's and a band's names do."""
    starts = [rows[i][:2] for i in chosen.tolist() if len(rows[i]) > 2]
    return bool(starts) and all(3 * len(set(c)) <= len(starts) for c in zip(*starts, strict=True))


def _drop_percent_signs(rows: Rows) -> None:
    """Drop the sign if it is the format of the values, and not part of a few names."""
    signs = Counter(cell.endswith("%") for row in rows.sample() for cell in row)
    if 3 * signs[True] > signs.total():
        rows.packed = [re.sub(r"(?<=\d)\s*%(?=\0|$)", "", text) for text in rows.packed]


def _decimal_mark(rows: Rows) -> tuple[str, str]:
    """Return the mark and, if no cell proves it, a cell that could be read with either."""
    sample = [row[:: 1 + len(row) // 100] for row in rows.sample()]
    if shown := Counter(filter(None, (shown_mark(cell) for row in sample for cell in row))):
        return shown.most_common(1)[0][0], ""
    doubtful = next((c for row in sample[1:] for c in row[1:] if TWO_WAYS.fullmatch(c)), "")
    return doubtful[-4] if doubtful else ".", doubtful


def _parsed(rows: Rows, mark: str) -> tuple[Table, np.ndarray, np.ndarray]:
    """Read every row, at the width of most. Count each row's numbers, and its cells."""
    some = [sum(c != "" and number(c, mark) is not None for c in row) for row in rows.sample()]
    if not any(some):
        raise NoNumbers
    usual, size = usual_count(some), _length if rows.delimiter == " " else len
    pairs = zip(rows.sample(), some, strict=True)
    full = [(size(row), _length(row)) for row, count in pairs if 2 * count > usual]
    width = Counter(cells for cells, _ in reversed(full)).most_common(1)[0][0]
    top, named = rows[0], [cell for cell in rows[0] if cell]
    if len(top) == width - 1 and full[-1][1] >= width:
        rows.packed[0] = "\0".join(["", *top])  # R writes no heading over the names of the rows.
    elif _length(top) > width == len(named):
        rows.packed[0] = "\0".join(named)  # Doubled tabs line the headings up.
    shape = (len(rows), width)
    layers = np.full(shape, np.nan), np.zeros(shape, bool), np.zeros(shape, bool)
    table = Table(rows, mark, *layers, np.arange(len(rows)), np.arange(width))
    counts, lengths = np.empty((2, len(rows)), int)
    for i in range(len(rows)):
        cells = rows[i]
        counts[i], lengths[i] = _parse_row(table, i, cells, mark), _length(cells)
    return table, counts, lengths


def _parse_row(table: Table, i: int, cells: list[str], mark: str) -> int:
    values = [number(cell, mark) for cell in cells]
    n, words, empty = min(len(cells), table.numbers.shape[1]), values.count(None), cells.count("")
    table.numbers[i, :n] = values[:n]
    table.is_text[i, :n] = [value is None for value in values[:n]] if words else False
    table.filled[i, :n] = [cell != "" for cell in cells[:n]] if empty else True
    return len(cells) - words - empty


def _find_header(table: Table, above: int, wordy: np.ndarray, lengths: np.ndarray) -> int | None:
    """Of the rows of words above the numbers, take the most varied. Another may hold units."""
    # pandas gives the name of the index a line of its own, below the header.
    corner = above > 0 and table.numbers.shape[1] > 2 and lengths[above] == 1
    top = lowest = above - int(corner)
    while top >= 0 and wordy[top]:
        top -= 1
    if top == lowest:
        return None
    best = max(range(lowest, top, -1), key=lambda i: len(set(table.row(i))))
    header = table.header = table.row(best)
    table.units = table.row(lowest) if lowest > best else None
    if corner:
        header[0] = header[0] or table.row(above)[0]
    # Some instruments head each pair of columns "nm, Abs", below the name of its sample.
    over = table.row(best - 1) if best else []
    names = over[: len(header) // 2 * 2 : 2]
    if len(names) > 1 and all(names) and not any(over[1::2]) and len(set(header[1::2])) == 1:
        header[1::2] = names
    return best


def _is_remark(row: list[str], width: int) -> bool:
    """A sample with no values would still have its separators."""
    return row[0].startswith("#") or (_length(row) == 1 and len(row) < width > 2)


def _length(row: list[str]) -> int:
    return len(row) - next(i for i, cell in enumerate(reversed(row)) if cell)


def _check_widths(rows: Rows, full: np.ndarray, lengths: np.ndarray, width: int) -> None:
    """A row with a cell too many would have its values under the wrong bands."""
    for i in full[lengths[full] != width].tolist():
        fault = f"Line {rows.lines[i]} has {lengths[i]} cells, and most lines have {width}."
        # Spaces cannot show which cell is empty. A header may lack its corner.
        if rows.delimiter == " " and lengths[i] < width - (rows[i] == rows[full[0]]) > 2:
            raise ValueError(
                f"{fault} If names hold spaces or cells are empty, save the table with commas or "
                "tabs."
            )
        if lengths[i] > width:
            raise ValueError(
                f"{fault} Remove the extra separator, or put quotation marks around the cell that "
                "holds it."
            )


def _check_thousands(table: Table, example: str) -> None:
    """If every value has three digits after its mark, either reading gives the same abundances."""
    cells = (cell for i in range(1, len(table.numbers)) for cell in table.row(i)[1:])
    if any(cell.isdigit() and 0 < int(cell) < 1000 for cell in cells):
        raise Ambiguous(
            f"In '{example}' the mark could be decimal, or could separate thousands.",
            "--decimal point or --decimal comma",
        )
