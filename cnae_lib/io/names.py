"""Match the names in one file with those in another."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

_SUFFIX = re.compile(r"\.[a-z][a-z\d]*$")


def as_seen(name: str) -> str:
    """Undo what does not show in a spreadsheet: spacing, the coding of accents, and an escape."""
    return re.sub(r"^'(?= ?[-+=@])", "", " ".join(unicodedata.normalize("NFC", name).split()))


def simplified(name: str) -> str:
    """Disregard letter case, spaces, leading zeros, and a whole number's decimals.

    >>> [simplified(name) for name in ("Mix 002", "102.0", "1.05")]
    ['mix2', '102', '1.05']
    """
    return re.sub(r"(?<![\d.,])0+(?=\d)|(?<=\d)[.,]0+$| ", "", as_seen(name).casefold())


def keys_of(names: Iterable[str]) -> frozenset[str]:
    """Return the simplified names, with and without a file's suffix."""
    return frozenset(key for name in names for key in _stems(simplified(name)) if key)


def _stems(key: str) -> list[str]:
    return [key, *(_stems(_SUFFIX.sub("", key)) if _SUFFIX.search(key) else [])]


def matches(names: Iterable[str], among: Sequence[str], suffixes: bool = False) -> list[list[int]]:
    """Return the places in `among` of each name: as it is written, or else simplified.

    With `suffixes`, either of two names may also be the other with a file's suffix.

    >>> matches(["a", "B", "c.txt", "d"], ["a", "A", "b.csv", "c"], suffixes=True)
    [[0], [2], [3], []]
    """
    exact, simple, stems = (defaultdict[str, list[int]](list) for _ in range(3))
    for n, name in enumerate(among):
        key, *shorter = _stems(simplified(name))
        exact[name].append(n)
        simple[key].append(n)
        for stem in shorter:
            stems[stem].append(n)

    def places(name: str) -> list[int]:
        key, *shorter = _stems(simplified(name))
        looser = [*map(simple.get, shorter), stems.get(key)] if suffixes else []
        return next(filter(None, [exact.get(name), simple.get(key), *looser]), [])

    return [places(name) if name else [] for name in names]
