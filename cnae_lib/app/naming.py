"""Name each component after the library spectrum at the smallest angle from it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cnae_lib.app.known import References
from cnae_lib.app.labelled import Labelled
from cnae_lib.io.names import as_seen
from cnae_lib.io.writers import write_rows

CLOSE_DEGREES = 6.0
CANDIDATES = 3
# Another material ties with the nearest unless its angle is larger by this factor and this margin.
TIE_FACTOR, TIE_DEGREES = 1.2, 0.1


class Match(NamedTuple):
    nearest: list[tuple[str, float]]
    """The nearest names, each with its angle in degrees."""
    tied: bool
    """Whether a spectrum of another name and class is about as near as the nearest."""

    @property
    def close(self) -> bool:
        return bool(self.nearest) and self.nearest[0][1] <= CLOSE_DEGREES

    @property
    def name(self) -> str | None:
        return self.nearest[0][0] if self.close and not self.tied else None

    def sentence(self, k: int) -> str:
        texts = [f"{name} ({angle:.1f}°)" for name, angle in self.nearest]
        if not texts:
            return f"Component {k + 1} is unnamed: no library spectrum covers half of its bands."
        if not self.close:
            return f"Component {k + 1} is unnamed: no close match. Nearest: {', '.join(texts)}."
        if self.tied:
            return f"Component {k + 1} is unnamed: it is a near tie among {', '.join(texts)}."
        return f"Component {k + 1}, best matches by spectral angle: {', '.join(texts)}."


def angles(spectrum: np.ndarray, library: np.ndarray) -> np.ndarray:
    """Return the angle in degrees to each row, over the bands that it has, if those are half.

    >>> angles(np.array([1.0, 0, 0]), np.array([[5, 5, np.nan], [1, np.nan, np.nan]])).round(1)
    array([45., nan])
    """
    known, rows = np.isfinite(library), np.nan_to_num(library)
    with np.errstate(invalid="ignore", divide="ignore"):
        cosines = rows @ spectrum / np.sqrt((rows**2).sum(axis=1) * (known @ spectrum**2))
    return np.where(known.mean(axis=1) >= 0.5, np.degrees(np.arccos(cosines.clip(-1, 1))), np.nan)


def named_after(library: References, model: Labelled, n_known: int) -> tuple[Labelled, list[Match]]:
    """The first `n_known` components keep the names that they came with."""
    names = [as_seen(name) or f"spectrum {n}" for n, name in enumerate(library.names, 1)]
    classes = np.array([own or name for own, name in zip(library.classes, names, strict=True)])
    matches = []
    for spectrum in model.unmixer.endmembers_:
        found = angles(spectrum[model.used], library.values[:, model.used])
        nearest: dict[str, float] = {}
        for n in found.argsort()[: np.isfinite(found).sum()]:
            nearest.setdefault(names[n], float(found[n]))
        first = found.argsort()[0]
        rivals = found[(classes != classes[first]) & (np.array(names) != names[first])]
        tied = bool((rivals < TIE_FACTOR * found[first] + TIE_DEGREES).any())
        matches.append(Match(list(nearest.items())[:CANDIDATES], tied))
    chosen = [
        own if k < n_known else match.name or own
        for k, (own, match) in enumerate(zip(model.components, matches, strict=True))
    ]
    counts = Counter(chosen)
    chosen = [name if counts[name] == 1 else f"{name} ({k})" for k, name in enumerate(chosen, 1)]
    return model._replace(components=chosen), matches


def write_matches(path: Path, components: list[str], matches: Sequence[Match]) -> None:
    rows = [
        [component, str(rank), name, f"{angle:.3f}"]
        for component, match in zip(components, matches, strict=True)
        for rank, (name, angle) in enumerate(match.nearest, 1)
    ]
    write_rows(path, ["component", "rank", "library spectrum", "angle (degrees)"], rows)
