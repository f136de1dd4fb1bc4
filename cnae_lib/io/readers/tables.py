"""Tables with a spectrum in each row or in each column.

The rules are in the command reference. Where they leave a doubt, the reader stops and names the
option that settles it. Numbers that it leaves out get a warning.
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from cnae_lib.io import labels
from cnae_lib.io.bands import Bands, unit_in
from cnae_lib.io.curves import Curve, check_one_run, stacked
from cnae_lib.io.labels import Labels, bands_named, read_labels
from cnae_lib.io.messages import Ambiguous, counted, listed, shortened
from cnae_lib.io.names import keys_of
from cnae_lib.io.places import grid_among
from cnae_lib.io.readers import columns
from cnae_lib.io.readers.block import NoNumbers, Table, as_slice, find_table
from cnae_lib.io.readers.long import UNHEADED_BANDS, read_long
from cnae_lib.io.readers.summaries import TOTAL, count_summaries
from cnae_lib.io.readers.text import ASSUMED
from cnae_lib.io.readers.workbooks import parse_table
from cnae_lib.io.spectra import Hints, Spectra, table_spectra

# A row of units that says there are none.
_NO_UNITS = re.compile(r"(?i)(units?:?|[-\u2013\u2014]*)(\t*[(\[]?[-\u2013\u2014]+[)\]]?)++\t*")
_WITH_UNIT = re.compile(r"[-+]?\d*[.,]\d+ ?\D+")
# What a study records of its samples, beside their genes.
_MEASURE = re.compile(r"(age|sex|gender|bmi|batch|ph|weight|height)([ _]?[(\[].*)?", re.I)


class _Edge:
    """The labels along the top or the side of a table. `values` has a row for each."""

    def __init__(
        self, texts: list[str], numbers: np.ndarray, values: np.ndarray, corner: str, hints: Hints
    ) -> None:
        keys = keys_of(texts) if hints.channels or hints.samples else frozenset()
        found, channels = read_labels(texts, numbers), len(keys & hints.channels)
        self.texts, self.numbers, self.unlike = texts, numbers, []
        stated = found.bands.unit or columns.OF_BANDS.fullmatch(corner)
        if (found.bands.names or not stated) and (
            (channels > 1 and not labels.like_bands(found.bands.names or []))
            or (columns.OF_GENES.fullmatch(corner) and not np.nansum(numbers % 1))
            or labels.are_ids(found, values, bool(columns.OF_IDS.fullmatch(corner)))
        ):  # Each is a channel, whatever pattern most follow, unless it names a total or a measure.
            names = pd.Series(texts)
            measures = names.str.fullmatch(_MEASURE) & (~found.is_band | (len(texts) > 24))
            kept = ~(measures | names.str.fullmatch(TOTAL)).to_numpy()
            self.unlike = list(names[kept & ~found.is_band])
            found = Labels(kept, Bands(int(kept.sum()), names=list(names[kept])), 0)
        self.labels, self.numeric = found, bool(np.isfinite(numbers).mean() > 0.5)
        # How many more of the other files' channels than of their samples it names.
        self.shared = channels - len(keys & hints.samples)
        # Whether it holds names or IDs that could be the samples' as well as the channels'.
        self.named = bool(found.bands.names and not labels.like_bands(found.bands.names))


def read_table(path: Path, hints: Hints) -> Spectra:
    table = parse_table(path, hints, lambda rows: find_table(rows, hints.decimal))
    words, top = table.header, columns.take_heading(table)
    corner = table.headings[0]
    said = columns.OF_BANDS.fullmatch(corner) or columns.OF_SAMPLES.fullmatch(corner)
    replaced = words and corner not in ("", *words) and not (said or unit_in(corner))
    if table.header and len(table.numbers) and _NO_UNITS.fullmatch("\t".join(table.row(0))):
        table.keep(slice(1, None))
    heading = read_labels(table.headings, top)
    free = ~heading.is_band if heading.strength else np.ones(len(top), dtype=bool)
    spectra = read_long(table, hints) if free.all() and not hints.labels else None
    spectra = spectra or _read_wide(table, top, free, hints)
    if skipped := len(table.rows) - len(table.numbers) - (table.header is not None):
        spectra.notes.insert(0, f"skipped {counted(skipped, 'line')} of text")
    spectra.warn(
        "The row '{}' was taken for the wavelengths. If it is a sample, move it further down.",
        [corner] if replaced else [],
    )
    if spectra.kind.startswith(ASSUMED):
        names = [*(spectra.sample_names or []), *(spectra.bands.names or [])]
        spectra.warn(
            f"It is not Unicode, and as {ASSUMED}text it has the name '{{}}'. If that is wrong, "
            "give its code page, as in --encoding cp1251.",
            [name for name in names if not name.isascii()][:1],
        )
    return spectra


def _read_wide(table: Table, numbers: np.ndarray, free: np.ndarray, hints: Hints) -> Spectra:
    if hints.labels:
        free = aside = columns.given_labels(table, hints.labels)
    elif (aside := columns.coordinates(table)).any():
        hints = hints._replace(spectra=hints.spectra or "rows")
    key, data = columns.key_column(table, free), table.numeric & ~aside
    if hints.labels and key is None and aside.any():
        key = int(aside.argmax())
    if key is not None:
        data[key] = False
        data[0] &= bool(hints.labels) or not labels.counting(table.numbers[:, 0])
    if not (data.any() and len(table.numbers)):
        raise NoNumbers
    corner = "" if key is None else table.headings[key]
    if key is not None and table.units and columns.headed_as_bands(table, key):
        corner = "wavelength"
    values, top, side = table.numbers[:, as_slice(np.flatnonzero(data))], None, None
    if table.header:
        over = "" if columns.OF_IDS.fullmatch(corner) else corner  # That heads the column below.
        top = _Edge(np.array(table.header)[data].tolist(), numbers[data], values.T, over, hints)
    if key is not None:
        side = _Edge(table.column(key), table.numbers[:, key], values, corner, hints)
    in_rows, doubt = _in_rows(top, side, corner, values, hints), False
    if in_rows is None:
        if not side or side.numeric or (top and (top.named or not top.numeric)):
            in_rows = labels.spectra_in_rows(values, hints)
        else:
            in_rows = labels.name_samples(side.texts, values) or labels.by_band_count(values, hints)
        doubt = len(values) > 1 and labels.in_no_order(values.T if in_rows else values)
    read, edge = (_from_rows, top) if in_rows else (_from_columns, side)
    spectra = read(table, key, data, edge, hints)
    spectra.note("took {} for channels too", edge.unlike if edge else [])
    named = spectra.bands.wavelengths or labels.like_bands(spectra.bands.names or [])
    if doubt and not (named or hints.n_bands):
        spectra.warnings.append(
            "Its labels do not show whether spectra are rows or columns. Give --spectra."
        )
    return spectra


def _from_rows(
    table: Table, key: int | None, data: np.ndarray, top: _Edge | None, hints: Hints
) -> Spectra:
    bands = Bands(int(data.sum()))
    if top and hints.labels and not top.labels.is_band.all():
        bands = bands_named(top.texts, bands.size)
    elif top:
        bands = top.labels.bands
        data[data] = top.labels.is_band
    bands = bands._replace(unit=bands.unit or unit_in("" if key is None else table.headings[key]))
    values = table.values(np.flatnonzero(data))
    others = np.flatnonzero(table.numeric & ~data).tolist()
    grid = grid_among([table.headings[j] for j in others], [table.numbers[:, j] for j in others])
    pair = [others[k] for k in grid[1]] if grid else []
    if key is not None and not _names_samples(table, key, pair, hints):
        key = None
    names = None if key is None else table.column(key)
    spectra = _spectra(f"{table.rows.style}, spectra in rows", values, bands, names, hints)
    if grid and spectra.n_samples == len(values):
        spectra.places = grid[0]
    if "class" in (titles := [heading.lower() for heading in table.headings]):
        spectra.classes = table.column(titles.index("class"))[: spectra.n_samples]
    _tell_unused(spectra, table, data, [key, *pair], hints)
    if not top and labels.could_be_axis(values[0], values[1:]):
        spectra.warnings.append(
            "Its first row was read as a spectrum, though it runs in order as wavelengths do. If "
            "it holds those, write 'nm' or another unit after each."
        )
    return spectra


def _names_samples(table: Table, key: int, grid: list[int], hints: Hints) -> bool:
    """Coordinates do not. Nor do numbers in no order with no heading, which may be a band."""
    if key in grid or columns.coordinates(table)[key]:
        return False
    if hints.labels or table.headings[key] or not table.numeric[key]:
        return True
    numbers = table.numbers[:, key]
    shuffled_index = not (numbers % 1).any() and 0 <= numbers.min() < 2 + numbers.max() / 20
    return columns.in_order(numbers) or bool(shuffled_index and len(set(numbers)) == len(numbers))


def _from_columns(
    table: Table, key: int | None, data: np.ndarray, side: _Edge | None, hints: Hints
) -> Spectra:
    kind, first = f"{table.rows.style}, spectra in columns", int(data.argmax())
    axes = []
    if side and (not side.named or 3 * len(set(side.texts)) < 2 * len(side.texts)):
        check_one_run(side.numbers)
        if side.labels.strength and not side.numeric and 2 * len(set(side.texts)) < len(side.texts):
            raise ValueError(UNHEADED_BANDS)
    if key is not None and side and side.labels.bands.wavelengths:
        axes = [key, *columns.further_axes(table, key, data)]
        data[axes] = False
    elif not hints.labels and labels.could_be_axis(table.numbers[:, first], table.numbers.T[1:]):
        raise Ambiguous(
            f"'{shortened(table.name_of(first))}' could be the wavelengths or a spectrum.",
            f"--labels {table.column_index[first] + 1} for the first, or --labels none",
        )
    if not data.any():
        raise NoNumbers
    # Of two scales side by side, such as wavelengths and wavenumbers, the first is used.
    axes, chosen = [j for j in sorted(axes) if j == key or j - 1 not in axes], np.flatnonzero(data)
    names = [table.headings[j] for j in chosen] if table.header else None
    if len(axes) > 1:
        curves = []
        for j in chosen.tolist():
            before = int(np.searchsorted(axes, j)) - int(axes[0] < first)
            axis = axes[min(before, len(axes) - 1)]  # Pairs have their wavelengths first, or last.
            x, y = table.values([axis, j]).T
            curves.append(Curve.of(table.name_of(j), x, y, columns.unit_of(table, axis)))
        spectra = stacked(kind, curves, hints)
    else:
        bands, lost = Bands(len(table.numbers)), []
        if key is not None and side:
            is_band, bands, _ = side.labels
            bands = bands._replace(unit=bands.unit or columns.unit_of(table, key))
            if not is_band.all():
                rows = np.flatnonzero(~is_band & np.isfinite(table.numbers[:, chosen]).any(axis=1))
                lines = [table.rows.lines[table.row_index[i]] for i in rows]
                lost = [side.texts[i] or f"line {n}" for i, n in zip(rows, lines, strict=True)]
                table.keep(is_band)
        spectra = _spectra(kind, table.values(chosen).T, bands, names, hints)
        spectra.warn("Left out rows that are not bands: {}.", lost)
    _tell_unused(spectra, table, data, [key, *axes], hints)
    return spectra


def _spectra(
    kind: str, values: np.ndarray, bands: Bands, names: list[str] | None, hints: Hints
) -> Spectra:
    n = len(values) - count_summaries(values, names)
    spectra = table_spectra(kind, values[:n], bands, names and names[:n], hints)
    if n < len(values):
        which = listed(names[n:]) if names else f"the last {len(values) - n}"
        spectra.warnings.append(f"Left out {which}, as totals or statistics of the other spectra.")
    return spectra


def _tell_unused(
    spectra: Spectra, table: Table, data: np.ndarray, used: list[int | None], hints: Hints
) -> None:
    """Columns of words, a count of the rows and those in --labels get a note, and others more."""
    unused = [j for j in np.flatnonzero(~data).tolist() if j not in used]
    numeric = table.numeric & table.filled.any(axis=0) & (not hints.labels)
    doubtful = [j for j in unused if numeric[j] and not labels.counting(table.numbers[:, j])]
    words = [j for j in unused if not (table.numeric[j] or hints.labels)]
    spoiled = [j for j in words if all(map(_WITH_UNIT.fullmatch, table.column(j)))]
    spectra.note("left out {}", [table.name_of(j) for j in unused if j not in doubtful + spoiled])
    spectra.warn(
        "Left out {}, whose numbers have words beside them. If they are values, make them plain "
        "numbers.",
        [table.name_of(j) for j in spoiled],
    )
    spectra.warn(
        "Left out the numbers in {}, whose headings differ from those of the values. To choose "
        "yourself, list every column that holds no values in --labels.",
        [table.name_of(j) for j in doubtful],
    )


def _in_rows(
    top: _Edge | None, side: _Edge | None, corner: str, values: np.ndarray, hints: Hints
) -> bool | None:
    """Return None if the labels say nothing, and only the values can."""
    if hints.spectra:
        return hints.spectra == "rows"
    if top and side and top.shared != side.shared and not columns.OF_BANDS.fullmatch(corner):
        return top.shared > side.shared
    across, down = (edge.labels.strength if edge else 0 for edge in (top, side))
    if top and side and columns.OF_BANDS.fullmatch(corner):
        return across > max(down, 1)
    # Plain rising numbers can be the samples' own, such as those of plots or of a filtered index.
    rising = side and side.numeric and down == 2 > across
    if side and rising and (signs := labels.signs_of_samples(side.numbers, values, across == 1)):
        return signs > 1 or labels.by_band_count(values, hints)
    if top and side and top.named and side.named and not across + down:
        if columns.OF_SAMPLES.fullmatch(corner) and not re.match("name|id", corner, re.I):
            return True
        return labels.by_band_count(values, hints)
    if top and side and columns.OF_SAMPLES.fullmatch(corner):
        if down > 1 and not across:  # The word could as well head the row of names.
            return labels.by_band_count(values, hints)
        return down <= max(across, 1)
    if across != down:
        return across > down
    return labels.by_band_count(values, hints) if across else None
