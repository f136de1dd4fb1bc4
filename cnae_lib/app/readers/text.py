"""Find the block of numbers in a text file, among its titles, blank lines and footers."""

import csv
import io
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from charset_normalizer import from_path
from clevercsv import Detector

from cnae_lib.app.limits import MAX_TEXT_BYTES, check_limit
from cnae_lib.app.messages import Ambiguous, parsing, shortened
from cnae_lib.app.readers.numbers import MARKS, number, reads_two_ways, shown_mark

DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
Index = int | slice | list[int] | np.ndarray
Rows = dict[int, list[str]]
"""The cells of each line that has any, by the line's number."""


class NoNumbers(ValueError):
    def __init__(self) -> None:
        super().__init__(
            "It holds no table of numbers. Export the spectra as CSV or, if this is an ENVI image, "
            "put its .hdr file beside it."
        )


class Grid(NamedTuple):
    cells: np.ndarray
    """(rows, columns) of text."""
    numbers: np.ndarray
    """NaN where a cell is missing or is text."""
    is_text: np.ndarray
    lines: np.ndarray
    """Each cell's line in the file."""

    def part(self, rows: Index, columns: Index = slice(None)) -> "Grid":
        return Grid(*(layer[rows][..., columns] for layer in self))

    def transposed(self) -> "Grid":
        return Grid(*(layer.T for layer in self))

    @property
    def numeric_columns(self) -> np.ndarray:
        return self.is_text.sum(axis=0) <= np.isfinite(self.numbers).sum(axis=0)

    def values(self) -> np.ndarray:
        for place in map(tuple, np.argwhere(self.is_text)[:1]):
            raise ValueError(
                f"Line {self.lines[place]} has '{shortened(self.cells[place])}' among its numbers. "
                "Make it a plain number, or leave it empty."
            )
        return self.numbers


class NumericBlock(NamedTuple):
    body: Grid
    header: Grid | None
    """The row of words above the numbers."""
    style: str
    skipped: int
    """How many lines were titles, comments or footers."""


def read_block(path: Path, decimal: str | None) -> NumericBlock:
    check_limit(path.stat().st_size, MAX_TEXT_BYTES, "bytes of text", "Save it as .npy.")
    if (decoded := from_path(path).best()) is None:
        raise NoNumbers
    text = io.StringIO(str(decoded), newline=None).read()
    # NumPy and many instruments put a comment sign before the header.
    text = re.sub(r"\A(#.*\n)+", lambda lines: re.sub(r"(?m)^# *", "", lines[0]), text)
    delimiter = _delimiter(text)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    with parsing("delimited text, with each quotation mark closed"):
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    return numeric_block({n: row for n, row in rows if any(row)}, delimiter, decimal)


def _delimiter(text: str) -> str:
    """Show CleverCSV only the lines that are most like data, since titles mislead it."""
    lines = [line for line in text.split("\n") if re.search(r"\d", line)]
    lines = lines[:: max(1, len(lines) // 200)]
    lines = sorted(lines, key=lambda line: len(re.findall(r"\d+", line)))[len(lines) // 2 :][:9]
    if not lines:
        raise NoNumbers
    lines = [re.sub(r" *([,;\t|]) *", r"\1", re.sub(" +", " ", line.strip(" "))) for line in lines]
    delimiters = [d for d in DELIMITERS if 2 * sum(d in line for line in lines) > len(lines)]
    # In "400 0,25" the comma is decimal, though it would split every line alike.
    if len(delimiters) > 1 and any(re.search(r"\d[ ;\t|]-?\d+,[-+\deE]+$", s) for s in lines):
        delimiters = [d for d in delimiters if d != ","]
    if len(delimiters) > 1:
        dialect = Detector().detect("\n".join(line[:5000] for line in lines), delimiters)
        if dialect and dialect.delimiter:
            return str(dialect.delimiter)
    return max(delimiters or [","], key=lambda d: sum(line.count(d) for line in lines))


def numeric_block(rows: Rows, delimiter: str, decimal: str | None) -> NumericBlock:
    """Find the rows that are mostly numbers, their decimal mark, and the header above them."""
    sample = list(rows.values())[:: max(1, len(rows) // 300)]
    sample = [row[:: max(1, len(row) // 100)] for row in sample]
    shown = Counter(filter(None, (shown_mark(cell) for row in sample for cell in row)))
    doubtful = [cell for row in sample[1:] for cell in row[1:] if reads_two_ways(cell)]
    if decimal or shown:
        mark = MARKS[decimal] if decimal else shown.most_common(1)[0][0]
    else:
        mark = doubtful[0][-4] if doubtful else "."
    counts = {n: sum(c != "" and number(c, mark) is not None for c in r) for n, r in rows.items()}
    if not any(counts.values()):
        raise NoNumbers

    # The usual row is the one that holds the median number, so that short titles have little say.
    sizes = np.sort(list(counts.values()))
    usual = sizes[np.searchsorted(sizes.cumsum(), sizes.sum() / 2)]
    full = [n for n, count in counts.items() if 2 * count > usual]
    width = _common_width(rows, full, delimiter)
    grid, lines = _grid(rows, width, mark, full[0]), list(rows)
    first, last = lines.index(full[0]), lines.index(full[-1])
    numeric = grid.part(slice(first, last + 1)).numeric_columns
    numeric &= (grid.cells[first : last + 1] != "").any(axis=0)
    words = grid.is_text[:, numeric].sum(axis=1)

    # Rows with most of their values missing may stand at either end of the block.
    while last + 1 < len(lines) and lines[last + 1] == lines[last] + 1 and not words[last + 1]:
        if (
            len(rows[lines[last + 1]]) < width
            and not np.isfinite(grid.numbers[last + 1, numeric]).any()
        ):
            break
        last += 1
    above = next((i for i in range(first - 1, -1, -1) if words[i]), -1)
    headers = []
    for i in range(above, -1, -1):
        filled = (grid.cells[i, numeric] != "").sum()
        overlong = delimiter == " " and _length(rows[lines[i]]) > width
        if 2 * words[i] < numeric.sum() or filled < max(2, numeric.sum() - 1) or overlong:
            break
        headers.append(i)
    # A row of units may lie between the names and the numbers.
    header = max(headers, key=lambda i: len(set(grid.cells[i])), default=None)
    inside = [
        i
        for i in range(above + 1 if headers else first, last + 1)
        if (counts[lines[i]] or not grid.cells[i, 0].startswith("#"))
        and (header is None or rows[lines[i]] != rows[lines[header]])
    ]
    body = grid.part(inside)
    if doubtful and not (decimal or shown or delimiter + mark == ",."):
        _check_thousands(body, doubtful[0])
    style = f"text with {DELIMITERS[delimiter]}" + " and decimal commas" * (mark == ",")
    skipped = len(rows) - len(inside) - bool(headers)
    return NumericBlock(body, None if header is None else grid.part(header), style, skipped)


def _length(row: list[str]) -> int:
    return len(row) - next(i for i, cell in enumerate(reversed(row)) if cell)


def _common_width(rows: Rows, full: list[int], delimiter: str) -> int:
    """A row with a cell too many would have its values under the wrong bands."""
    size = _length if delimiter == " " else len
    width = Counter(size(rows[n]) for n in reversed(full)).most_common(1)[0][0]
    for n in full:
        if _length(rows[n]) > width:
            raise ValueError(
                f"Line {n} has {_length(rows[n])} cells, and most lines have {width}. Remove the "
                "extra separator, or put quotation marks around the cell that holds it."
            )
    return width


def _grid(rows: Rows, width: int, mark: str, first: int) -> Grid:
    last = next(row for row in reversed(rows.values()) if len(row) >= width)
    cells = np.full((len(rows), width), "", dtype=object)
    numbers, is_text = np.empty(cells.shape), np.empty(cells.shape, dtype=bool)
    for i, (n, row) in enumerate(rows.items()):
        # R writes no header over the names of the rows.
        shift = int(i == 0 and len(row) == width - 1 and bool(last[width - 1]))
        cells[i, shift : len(row) + shift] = row[:width]
        # Headings are text to a spreadsheet, so they may keep the other decimal mark.
        own = next(filter(None, map(shown_mark, row)), mark) if n == first else mark
        values = [number(cell, own) for cell in cells[i]]
        numbers[i], is_text[i] = values, [value is None for value in values]
    numbers[np.isinf(numbers)] = np.nan
    return Grid(cells, numbers, is_text, np.broadcast_to(np.c_[list(rows)], cells.shape))


def _check_thousands(body: Grid, example: str) -> None:
    """If every value has three digits after its mark, either reading gives the same abundances."""
    if any(cell.isdigit() and 0 < int(cell) < 1000 for cell in body.cells[1:, 1:].flat):
        raise Ambiguous(
            f"In '{example}' the mark could be decimal, or could separate thousands.",
            "--decimal point or --decimal comma",
        )
