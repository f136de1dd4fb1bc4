"""Decode a text file, and cut its lines into cells."""

import csv
import re
from pathlib import Path

from charset_normalizer import from_path

from cnae_lib.io.limits import MAX_TEXT_BYTES, check_limit
from cnae_lib.io.messages import parsing
from cnae_lib.io.readers.block import NoNumbers, Rows, usual_count
from cnae_lib.io.readers.numbers import number

# Of two that do equally well, the earlier is taken.
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", " ": "spaces", ",": "commas"}
UNICODE = ["ascii", "utf_8", "utf_16", "utf_32"]
# A table has too few letters to tell one code page from another, so the commonest is assumed.
WESTERN = ["cp1252", "latin_1"]
ASSUMED = "Western European "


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
    if any(re.search("[\1-\6]", line) for line in lines[:1000]):  # A binary file is no table.
        raise NoNumbers
    _uncomment(lines)
    delimiter = _delimiter(lines)
    lines.reverse()
    taken = (lines.pop() for _ in range(len(lines)))
    reader = csv.reader(taken, delimiter=delimiter, skipinitialspace=True)
    with parsing("delimited text, with each quotation mark closed"):
        rows = ((reader.line_num, row) for row in reader)
        return Rows(rows, delimiter, f"{style}text with {DELIMITERS[delimiter]}")


def _uncomment(lines: list[str]) -> None:
    """NumPy and many instruments put a comment sign before the header.

    Lower down it comments a line out, unless most names start with it. GEO's is a "!".
    """
    lines[:] = ["\n" if re.match(r'"?!(series|sample)_', line, re.I) else line for line in lines]
    top = next((n for n, line in enumerate(lines) if not line.startswith("#")), len(lines))
    lines[:top] = [line[1:].lstrip(" ") for line in lines[:top]]
    comments = [n for n, line in enumerate(lines) if line.startswith("# ")]
    if comments and 2 * len(comments) < sum(bool(re.search(r"\d", line)) for line in lines):
        for n in comments:
            lines[n] = "#\n"


def _delimiter(lines: list[str]) -> str:
    """Take the separator that leaves the most digits in whole numbers, on the fullest lines."""
    lines = [line for line in lines[:: max(1, len(lines) // 200)] if re.search(r"\d", line)]
    if not lines:
        return ","
    sizes = [len(re.findall(r"\d+", line)) for line in lines]
    usual = usual_count(sizes)
    lines = [line for size, line in zip(sizes, lines, strict=True) if size >= usual]
    lines = [line[:5000].strip(" \n") for line in lines[:: max(1, len(lines) // 9)]]
    lines = [re.sub(r" *([,;\t|]) *", r"\1", line) for line in lines]

    def digits(delimiter: str) -> int:
        rows = (next(csv.reader([line], delimiter=delimiter)) for line in lines)
        cells = [cell for row in rows for cell in row if number(cell.strip(" %"), ".") is not None]
        return len(re.findall(r"\d", "".join(cells)))

    common = [d for d in DELIMITERS if 2 * sum(d in line for line in lines) > len(lines)]
    return max(common, key=digits) if len(common) > 1 else (common or [","])[0]
