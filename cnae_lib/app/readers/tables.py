"""Delimited text, with spectra in rows or in columns."""

import re
from pathlib import Path

import numpy as np

from cnae_lib.app.bands import Bands
from cnae_lib.app.messages import counted, listed
from cnae_lib.app.readers import labels
from cnae_lib.app.readers.labels import Labels, is_axis, read_labels
from cnae_lib.app.readers.text import Grid, NoNumbers, read_block
from cnae_lib.app.spectra import Hints, Spectra, table_spectra

_OF_BANDS = re.compile(rf"({labels.WAVELENGTH}|bands?|channels?)([ _(\[/,]+\D*(-1.?)?)?", re.I)
_OF_SAMPLES = re.compile(
    r"(sample|name|id|label|class|pixel|spectrum|file|material|time)s?([ _(\[]*\D*)?", re.I
)


def read_table(path: Path, hints: Hints) -> Spectra:
    body, header, style, skipped = read_block(path, hints.decimal)
    if _starts_with_heading(body, header is not None):
        skipped += header is not None
        header, body = body.part(0), body.part(slice(1, None))
        body = body.part((body.cells != header.cells).any(axis=1))
    used = (body.cells != "").any(axis=0) | (False if header is None else header.cells != "")
    body, header = body.part(slice(None), used), header and Grid(*(a[used] for a in header))
    key = _key_column(body, header)
    data = body.numeric_columns
    if key is not None:
        # A count may stand before the labels, and some programs repeat the wavelengths.
        data &= (body.cells != body.cells[:, [key]]).any(axis=0)
        data[0] &= not labels.counting(body.numbers[:, 0])
    if not (data.any() and len(body.cells)):
        raise NoNumbers
    corner = "" if header is None or key is None else header.cells[key]
    top = None if header is None else _Edge(header.cells[data], header.numbers[data])
    side = None if key is None else _Edge(body.cells[:, key], body.numbers[:, key])
    grid = body.part(slice(None), data)
    ignored = (
        []
        if header is None
        else [c for j, c in enumerate(header.cells) if not data[j] and j != key]
    )

    in_rows = _in_rows(top, side, corner, grid.numbers, hints)
    of_bands, of_samples, grid = (top, side, grid) if in_rows else (side, top, grid.transposed())
    bands = Bands(grid.cells.shape[1])
    if of_bands:
        is_band, bands, _ = of_bands.labels
        grid, ignored = grid.part(slice(None), is_band), [*ignored, *of_bands.texts[~is_band]]
        if unit := re.search(rf"(?<![a-z])({labels.UNIT})(?![a-z])", corner, re.I):
            bands = bands._replace(unit=bands.unit or unit[1])
    values, names = grid.values(), of_samples.texts.tolist() if of_samples else None
    if _ends_with_total(values, names):
        values, names, ignored = values[:-1], names and names[:-1], [*ignored, "the total"]

    kind = f"{style}, spectra in {'rows' if in_rows else 'columns'}"
    spectra = table_spectra(kind, values, bands, names or None, hints)
    spectra.notes += [f"skipped {counted(skipped, 'line')} of text"] * bool(skipped)
    if ignored := list(dict.fromkeys(filter(None, ignored))):
        spectra.notes.append(f"left out {listed(ignored)}")
    return spectra


class _Edge:
    """The labels along the top or the side of a table."""

    def __init__(self, texts: np.ndarray, numbers: np.ndarray) -> None:
        self.texts = texts
        self.labels: Labels = read_labels(texts.tolist(), numbers)
        self.numeric = bool(np.isfinite(numbers).mean() > 0.5)


def _starts_with_heading(body: Grid, has_header: bool) -> bool:
    """Whether the first row of numbers is wavelengths, or numbers that name the samples."""
    if len(body.cells) < 2:
        return False
    rest = body.part(slice(1, None))
    numeric, corner = rest.numeric_columns, body.cells[0, 0]
    first = body.numbers[0, numeric]
    if is_axis(first, rest.numbers[:, numeric]):
        return not has_header or not numeric[0] or bool(body.is_text[0, 0])
    if has_header:
        return False
    if numeric[0] and (body.is_text[0, 0] or not corner):
        return bool(corner) or bool((rest.cells[:, 0] != "").all() and is_axis(*_split(rest, 0)))
    ordered = bool(labels.monotone(first[np.isfinite(first)]))
    named = _OF_SAMPLES.fullmatch(corner) or _OF_BANDS.fullmatch(corner) or not corner
    return ordered and bool(named or body.is_text[0, numeric].any())


def _split(body: Grid, j: int) -> tuple[np.ndarray, np.ndarray]:
    return body.numbers[:, j], body.numbers[:, j + 1 :].T


def _key_column(body: Grid, header: Grid | None) -> int | None:
    """Return the column that labels the rows."""
    titles = [""] * body.cells.shape[1] if header is None else header.cells
    free = np.ones(len(titles), dtype=bool)
    if header is not None and (top := read_labels(list(titles), header.numbers)).strength:
        free = ~top.is_band
    leading, texts = np.flatnonzero(free[:2]).tolist(), np.flatnonzero(~body.numeric_columns)
    counts = labels.counting(body.numbers[:, 0])
    candidates = [
        *(j for j in leading if _OF_BANDS.fullmatch(titles[j]) and body.numeric_columns[j]),
        *(j for j in leading if _OF_SAMPLES.fullmatch(titles[j])),
        *(
            j
            for j in np.flatnonzero(free & body.numeric_columns).tolist()
            if _OF_BANDS.fullmatch(titles[j]) and labels.monotone(body.numbers[:, j])
        ),
        *texts[texts == 0],
        *(j for j in leading if j == counts and is_axis(*_split(body, j))),
        *texts,
    ]
    if free[0] and (counts or (header is not None and (not titles[0] or not free.all()))):
        candidates.append(0)
    return int(candidates[0]) if candidates else None


def _in_rows(
    top: _Edge | None, side: _Edge | None, corner: str, values: np.ndarray, hints: Hints
) -> bool:
    if hints.spectra:
        return hints.spectra == "rows"
    across, down = (edge.labels.strength if edge else 0 for edge in (top, side))
    if top and side and _OF_BANDS.fullmatch(corner):
        return across == 2 > down
    if top and side and _OF_SAMPLES.fullmatch(corner):
        if down > 1 and not across:  # The word could as well head the row of names.
            raise labels.which_way(*values.shape)
        return down <= max(across, 1)
    if across != down:
        return across > down
    if across:
        raise labels.which_way(*values.shape)
    if side and not side.numeric and (top is None or top.numeric):
        return True
    return labels.spectra_in_rows(values, hints)


def _ends_with_total(values: np.ndarray, names: list[str] | None) -> bool:
    if names and re.fullmatch(r"(grand )?(total|sum)s?:?", names[-1], re.I):
        return True
    sums = np.nansum(values[:-1], axis=0)
    return len(values) > 4 and bool(sums.any()) and np.allclose(values[-1], sums, 1e-3, 0)
