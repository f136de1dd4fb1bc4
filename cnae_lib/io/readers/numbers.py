"""Numbers as spreadsheets and instruments write them."""

import re
import unicodedata
from contextlib import suppress
from math import nan

MARKS = {"point": ".", "comma": ","}
ERROR = r"#[A-Z/0]{2,}[!?]?|Err:\d{3}"  # What a spreadsheet shows for a formula that failed.
_MISSING = re.compile(rf"|-+|\?|n/?a|n\.a\.|null|none|-?nan\(ind\)|-?1\.#\w+|{ERROR}", re.I)
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other} '\u2019]\d{{3}})+(\{mark}\d*)?")
    for mark, other in [(".", ","), (",", ".")]
}
# The mark in a cell such as 1.234 could be decimal, or could separate thousands.
TWO_WAYS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def number(cell: str, mark: str) -> float | None:
    """Read a cell, as NaN if it is missing and as None if it is text.

    `mark` is the decimal mark for a cell that could be read with either.

    >>> [number(cell, ",") for cell in ("1.234", "1,234", "0.5", "1 234,5", "n/a", "1_2")]
    [1234.0, 1.234, 0.5, 1234.5, nan, None]
    """
    if "_" in cell:  # Python would take it for a separator of thousands.
        return None
    if ("," if mark == "." else ".") not in cell:
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            pass
    cell = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    if _MISSING.fullmatch(cell):
        return nan
    for decimal in (mark, "," if mark == "." else "."):
        grouped = _GROUPED[decimal].fullmatch(cell)
        digits = re.sub(rf"[^-+\d{decimal}]", "", cell) if grouped else cell
        with suppress(ValueError):
            return float(digits.replace(decimal, "."))
    return None


def shown_mark(cell: str) -> str:
    """Return the decimal mark that a cell proves, if any.

    >>> [shown_mark(cell) for cell in ("0,125", "1,234.5", "1,234", "1,234,567", "7", "St. 4")]
    [',', '.', '', '.', '', '']
    """
    marks = [] if TWO_WAYS.fullmatch(cell) else re.findall(r"[.,]", cell)
    if not marks or not cell[-1].isdigit() or number(cell, ".") is None:
        return ""
    return marks[-1] if marks.count(marks[-1]) == 1 else {".": ",", ",": "."}[marks[-1]]
