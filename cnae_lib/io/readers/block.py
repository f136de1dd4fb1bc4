"""Find the block of numbers among a file's titles and footers, and the header above it."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import compress
from sys import intern

import numpy as np

from cnae_lib.io import labels
from cnae_lib.io.bands import unit_in
from cnae_lib.io.messages import NoNumbers, shortened
from cnae_lib.io.readers.numbers import as_slice, check_thousands, decimal_mark, number, parsed
from cnae_lib.io.readers.text import Rows, shown

# A row of units that says there are none.
_NO_UNITS = re.compile(r"[^\t]*(\t+ *[(\[]?[-\u2013\u2014]+[)\]]? *)++\t*")


@dataclass
class Table:
    rows: Rows
    index: np.ndarray
    """(n,): where each row of the table is in `rows`."""
    numbers: np.ndarray
    """(n, width): NaN where a cell is missing or is text."""
    numeric: np.ndarray
    """(width,): the columns of numbers."""
    is_word: np.ndarray
    """(n, width): the cells of those columns that are text."""
    header: list[str]
    units: list[str]
    """A second row of headings, below the header. Both are blank if there is none."""
    top: np.ndarray
    """(width,): the headings that are numbers."""
    unread: list[str]
    """The lines above the header that are full of numbers."""

    def column(self, j: int) -> list[str]:
        """Return a column's cells. Those that are alike share one string, and " means ditto."""
        found = [""]
        for i in self.index:
            cell = shown("".join(self.rows.texts[i].split("\t", j + 1)[j : j + 1]))
            found.append(found[-1] if cell == '"' else intern(cell))
        return found[1:]

    def name_of(self, j: int) -> str:
        return self.header[j] or f"column {j + 1}"

    def heads_bands(self, j: int) -> bool:
        stated = unit_in(self.units[j]) not in ("", "cm", "m")
        return stated or any(map(labels.OF_BANDS.fullmatch, (self.header[j], self.units[j])))

    def unit_of(self, j: int) -> str:
        """From the headings, or from a line such as "X Units: microns" above the table."""
        titles = self.rows.texts[: self.index[0]]
        stated = [line for line in titles if re.match(r"\W*(x|wavelength)\W?units?\b", line, re.I)]
        return next(filter(None, map(unit_in, [self.units[j], self.header[j], *stated])), "")

    def keep(self, marked: np.ndarray) -> None:
        rows = as_slice(np.flatnonzero(marked).tolist())
        self.index, self.numbers = self.index[rows], self.numbers[rows]
        self.is_word = self.is_word[rows]

    def values(self, columns: list[int]) -> np.ndarray:
        """Return the numbers of some columns, in which a word is a fault."""
        for i, k in np.argwhere(self.is_word[:, as_slice(columns)] & self.numeric[columns])[:1]:
            raise ValueError(
                f"Line {self.rows.lines[self.index[i]]} has "
                f"'{shortened(self.rows[self.index[i]][columns[k]])}' among its numbers. Make it "
                "a plain number, or leave it empty."
            )
        return self.numbers[:, as_slice(columns)]


def find_table(rows: Rows, decimal: str | None) -> Table:
    mark, doubtful = decimal_mark(rows.texts, decimal)
    rows.style += " and decimal commas" * (mark == ",")
    numeric, usual = _numeric_columns(rows, mark)
    if usual == 1 and not numeric[0] and 3 * len({t.split()[0] for t in rows.texts}) > len(rows):
        raise NoNumbers  # These are notes, with a number here and there.
    blank, top = [""] * len(numeric), np.full(len(numeric), np.nan)
    numbers, is_word = parsed(rows.texts, numeric, mark)
    table = Table(rows, np.arange(len(rows)), numbers, numeric, is_word, blank, blank, top, [])
    best, lowest = _keep_block(table, usual)
    headed = best is not None and len(set(rows[best])) > min(3, len(blank) - 1)
    if len(table.index) > 1 and _starts_with_header(table, headed):
        best = lowest = table.index[0]
        table.keep(np.array([rows.texts[i] != rows.texts[best] for i in table.index.tolist()]))
    if best is not None:
        header = (rows[best] + blank)[: len(blank)]
        # Headings are text to a spreadsheet, so they may keep the other decimal mark.
        own = mark if doubtful else decimal_mark([rows.texts[best]], decimal)[0]
        table.top = _without_padding(np.array([number(h, own) for h in header], dtype=float))
        table.header = ["" if h == "0" and x else h for h, x in zip(header, table.top, strict=True)]
        table.units = (rows[lowest] + blank)[: len(blank)] if lowest > best else blank
    numeric &= table.is_word.sum(axis=0) <= np.isfinite(table.numbers).sum(axis=0)
    if doubtful and rows.delimiter + mark != ",.":
        check_thousands((rows.texts[i] for i in table.index), doubtful)
    return table


def _keep_block(table: Table, usual: int) -> tuple[int | None, int]:
    """Drop the rows around the block. Return the most varied row of headings, and the lowest."""
    rows, width = table.rows, len(table.numeric)
    counts, words = np.isfinite(table.numbers).sum(axis=1), table.is_word.sum(axis=1)
    lengths = np.array([text.rstrip().count("\t") + 1 for text in rows.texts])
    whole = (counts + words >= usual) & (lengths <= width)
    full = (2 * counts > usual) | (whole & (counts > 0) & (width > 2 or ~table.is_word[:, 0]))
    for i in np.flatnonzero(whole & (counts == 0)).tolist():
        full[i] = _is_spoiled_sample(table, i)
    start = _start(rows, full, np.flatnonzero(whole & (counts == 0) & (lengths > 1)))
    end = int(np.flatnonzero(full)[-1])
    _check_widths(rows, start + np.flatnonzero(full[start:]), lengths, width)

    # Rows that are mostly missing belong to the block if they adjoin it.
    wordless = np.flatnonzero(~full & (words == 0)).tolist()
    sparse = {i for i in wordless if counts[i] or len(rows[i]) >= width}
    first = next(i for i in range(start, -1, -1) if i - 1 not in sparse or len(rows[i - 1]) < 2)
    if (headings := _heading_rows(rows, first, width)) or table.numeric[0]:
        start = first
    while end + 1 in sparse and np.diff(rows.lines[max(end - 1, 0) : end + 2], 2).sum() <= 0:
        end += 1
    best = max(headings, key=lambda i: (len(set(rows[i])), -counts[i]), default=None)
    inside = full & (table.index >= start)
    for i in (start + np.flatnonzero(~full[start : end + 1])).tolist():
        spoiled = lengths[i] > 1 and rows[i] != rows[best or 0]  # It is refused when it is read.
        inside[i] = (i in sparse or spoiled) and not _NO_UNITS.fullmatch(rows.texts[i])
    table.unread = [f"line {rows.lines[i]}" for i in np.flatnonzero(full[:start]) if i != best]
    table.keep(inside)
    return best, max(headings, default=0)


def _is_spoiled_sample(table: Table, i: int) -> bool:
    """Whether row i has one word, such as OVRFLW, for every value, and is numbered like another."""
    nearby = table.rows.texts[max(i - 1, 0) : i + 2]
    forms = [labels.form(text.partition("\t")[0]) for text in nearby]
    one_word = len(set(compress(table.rows[i], table.is_word[i]))) == 1
    return one_word and "9" in (own := labels.form(table.rows[i][0])) and forms.count(own) > 1


def _numeric_columns(rows: Rows, mark: str) -> tuple[np.ndarray, int]:
    """Judge a sample of the rows. Also return how many numbers a row of the table has."""
    step = 1 + len(rows) // (60 if len(max(rows.texts[:9], key=len, default="")) < 20_000 else 9)
    some = [[number(cell, mark) for cell in rows[i]] for i in range(len(rows) - 1, -1, -step)]
    counts = np.array([np.isfinite(np.array(row, dtype=float)).sum() for row in some])
    if not counts.any():
        raise NoNumbers
    usual = int(np.median(np.repeat(counts, counts)))  # By numbers, so that titles have little say.
    some = [row for row, count in zip(some, counts, strict=True) if 2 * count > usual]
    width = Counter(map(len, some)).most_common(1)[0][0]
    cells = np.array([row for row in some if len(row) == width], dtype=object)
    first = next(i for i in range(len(rows)) if 2 * len(rows[i]) >= width)
    top, padded = rows[first], rows.texts[len(rows) // 2].endswith("\t")
    short = len(top) == width - 1 and top[0] and padded == (not top[-1])
    if short and not "\t".join(top).isdigit():  # R writes no heading over the rows' names.
        rows.texts[first] = "\t".join(["", *top])
    elif len(top) > width == len(named := [cell for cell in top if cell]):
        rows.texts[first] = "\t".join(named)  # Doubled tabs line the headings up.
    is_word = np.equal(cells, np.array(None))
    return is_word.sum(axis=0) <= np.isfinite(cells.astype(float)).sum(axis=0), usual


def _start(rows: Rows, full: np.ndarray, worded: np.ndarray) -> int:
    """A few lines of numbers above a new row of headings are settings, and not the table."""
    above, first = full.cumsum(), 0
    for i in worded.tolist():
        new = len(set(rows[i])) == len(rows[i]) and rows.texts[i] not in rows.texts[:i]
        if full[i:].any() and (above[i] <= 1 or (new and 4 * above[i] < above[-1])):
            first = i
    return first + int(full[first:].argmax())


def _heading_rows(rows: Rows, start: int, width: int) -> list[int]:
    """Return the wide rows just above `start`, from the lowest. Lone cells may come between."""
    found: list[int] = []
    for i in range(start - 1, -1, -1):
        filled = [j for j, cell in enumerate(rows[i]) if cell]
        enough = width / 2 if found else min(width - 1, 0.7 * width)
        if len(filled) >= enough and width > filled[-1] > 0:
            found.append(i)
        elif found or len(filled) > 1 or width < 3:
            break
    return found


def _starts_with_header(table: Table, below_words: bool) -> bool:
    """Whether its label or its values show that the first row cannot be one of the rest."""
    j = int(np.argmax(~table.numeric | np.isfinite(table.numbers[:2]).any(axis=0)))
    corner, below = ((table.rows[i] + [""] * j)[j] for i in table.index[:2])
    first, rest = _without_padding(table.numbers[0]), table.numbers[1:]
    far = not table.numeric[j] and labels.in_order(first) and labels.lies_apart(first, rest)
    if not table.numeric[j] and (form := labels.form(corner)) == labels.form(below) != "a":
        return far and "9" not in form  # It is named like the next sample.
    said = labels.OF_BANDS.fullmatch(corner) or labels.OF_SAMPLES.fullmatch(corner)
    if below_words:
        return far or bool(said and labels.in_order(first))
    if table.is_word[0].any() or labels.is_axis(first, rest):
        return True
    if not corner:
        return not table.numeric[j] or labels.in_order(first) or labels.in_order(rest[:, j])
    whole = not np.nansum(first % 1)
    numbered = whole and not table.numeric[j] and np.nansum(rest[:99] % 1) > 0
    return bool(numbered or (said and (whole or labels.in_order(first))))


def _without_padding(top: np.ndarray) -> np.ndarray:
    """A matrix has no empty cells, so zeros stand over its labels. A true zero is one step away."""
    n = int(np.argmax(top != 0))
    padded = n > 1 or (len(top) > 2 and abs(top[1]) > 3 * abs(top[2] - top[1]))
    return np.where(np.arange(len(top)) < n * padded, np.nan, top)


def _check_widths(rows: Rows, full: np.ndarray, lengths: np.ndarray, width: int) -> None:
    """A row with a cell too many would have its values under the wrong bands."""
    for i in full[lengths[full] != width].tolist():
        fault = f"Line {rows.lines[i]} has {lengths[i]} cells, and most lines have {width}."
        if rows.delimiter == " " and 2 < lengths[i] < np.median(lengths[full]):
            cure = "If names hold spaces or cells are empty, save the table with commas or tabs."
            raise ValueError(f"{fault} {cure}")
        if lengths[i] > width:
            cure = "Remove the extra separator, or put the cell that holds it in quotation marks."
            raise ValueError(f"{fault} {cure}")
