"""Decode a text file, and cut its lines into cells."""

import csv
import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from charset_normalizer import from_path

from cnae_lib.io.limits import MAX_TEXT_BYTES, check_limit
from cnae_lib.io.messages import NoNumbers, parsing
from cnae_lib.io.readers.numbers import number

# Of two that do equally well, the earlier is taken.
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", " ": "spaces", ",": "commas"}
UNICODE = ["utf_8", "utf_16", "utf_32"]
# A table has too few letters to tell one code page from another, so the commonest is assumed.
WESTERN = ["cp1252", "latin_1"]
ASSUMED = "Western European "


class Rows:
    """The lines that have any cells. Each is one string, with tabs between its cells."""

    def __init__(self, rows: Iterable[tuple[int, str]], delimiter: str, style: str) -> None:
        self.lines, self.texts, self.delimiter, self.style = array("q"), [], delimiter, style
        for line, text in rows:
            if text and not text.isspace():
                self.lines.append(line)
                self.texts.append(text)

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, i: int) -> list[str]:
        return [shown(cell) for cell in self.texts[i].split("\t")]


def joined(cells: Iterable[str]) -> str:
    """A cell's own tabs and line breaks are held as other white space, which `shown` restores."""
    return "\t".join(cell.replace("\t", "\v").replace("\n", "\f") for cell in cells)


def shown(cell: str) -> str:
    return cell.strip().replace("\v", "\t").replace("\f", "\n")


def read_lines(path: Path, encoding: str | None) -> tuple[list[str], str]:
    """Return the lines, and `ASSUMED` if their code page was."""
    check_limit(path.stat().st_size, MAX_TEXT_BYTES, "bytes of text", "Save it as .npy.")
    pages = UNICODE + ([encoding] if encoding else WESTERN)
    # With no sample to judge the language by, it takes Unicode whenever that decodes.
    found = from_path(path, steps=1, chunk_size=0, cp_isolation=pages, preemptive_behaviour=False)
    if not found:
        raise ValueError(f"It is neither Unicode nor {encoding}. Give its code page as --encoding.")
    name = found[0].encoding
    del found  # It holds the whole text.
    with path.open(encoding=name) as file:
        lines = [line.replace("\0", "").lstrip("\ufeff") for line in file]
    return lines, ASSUMED * (not encoding and name in WESTERN)


def rows_of(lines: list[str], style: str = "") -> Rows:
    """Cut lines into cells. `lines` is emptied on the way, so that the text is never held twice."""
    if any(re.search("[\1-\6]", line[:1000]) for line in lines[:100]):  # It is a binary file.
        raise NoNumbers
    # NumPy and many instruments put a comment sign before the header.
    top = next((n for n, line in enumerate(lines) if not line.startswith("#")), 0)
    lines[:top] = [line[1:].lstrip(" ") for line in lines[:top]]
    if 2 * sum(line.startswith("# ") for line in lines) < len(lines):  # Or names start so.
        lines[:] = ["#" if line.startswith("# ") else line for line in lines]
    some = [re.sub(r" *([,;\t|]) *", r"\1", line[:300]) for line in lines[:: 1 + len(lines) // 60]]
    delimiter = max(DELIMITERS, key=lambda delimiter: _digits(some, delimiter))
    with parsing("delimited text, with each quotation mark closed"):
        return Rows(_cut(lines, delimiter), delimiter, f"{style}text with {DELIMITERS[delimiter]}")


def _digits(lines: list[str], delimiter: str) -> tuple[int, int, bool]:
    """Count the digits that a separator leaves in numbers, and then the lines that it divides."""
    rows = [next(csv.reader([line], delimiter=delimiter)) for line in lines if delimiter in line]
    numbers = [[c for c in row if number(c.strip(" %\n"), ".") is not None] for row in rows]
    # Spaces also occur in names, as in "mix 1,20", so they must divide two numbers.
    text = "".join(cell for row in numbers if len(row) > (delimiter == " ") for cell in row)
    digits = len(re.findall(r"\d", text))
    return digits, 0 if digits else sum(map(any, numbers)), not digits and delimiter == ","


def _cut(lines: list[str], delimiter: str) -> Iterator[tuple[int, str]]:
    lines.reverse()
    numbered = ((n, lines.pop()) for n in range(1, len(lines) + 1))
    for n, line in numbered:
        # A quotation mark that is a whole cell is a ditto mark, and opens no quoted cell.
        quoted = '"' in line and line.count('"') > line.rstrip().split(delimiter).count('"')
        if quoted or delimiter == " " or ("\t" in line and delimiter != "\t"):
            rest = chain([line], (line for _, line in numbered))  # A quoted cell can span lines.
            yield n, joined(next(csv.reader(rest, delimiter=delimiter, skipinitialspace=True)))
        else:
            yield n, line.rstrip("\n").replace(delimiter, "\t")
