"""Samples of known composition: read from a table, and joined to those that a fit draws."""

from pathlib import Path

import numpy as np
import pandas as pd

from cnae_lib.app.survey import Survey
from cnae_lib.calibration.standards import shares_of
from cnae_lib.io.compositions import Compositions, read_compositions
from cnae_lib.io.messages import blaming, listed
from cnae_lib.io.spectra import Spectra


def compositions(path: Path, spectra: Spectra, decimal: str | None) -> Compositions:
    """Read a table of fractions or percentages as shares that add up to 1."""
    table = read_compositions(path, spectra, decimal)
    try:
        return table._replace(
            shares=shares_of(table.shares, [*map(spectra.name_of, table.samples)])
        )
    except ValueError as error:
        raise ValueError(f"{error} The components are {listed(table.components)}.") from error


def with_standards(
    path: Path, spectra: Spectra, found: Survey, decimal: str | None
) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the samples to fit, and their compositions under their names, NaN where unknown."""
    with blaming(path):
        places, shares, components = compositions(path, spectra, decimal)
        names = [spectra.name_of(place) for place in places]
        values = np.where(found.used, spectra.load_some(places), 0)
        for n in np.flatnonzero(np.isnan(values).any(axis=1))[:1]:
            raise ValueError(f"The input lacks values for {names[n]}. Leave out that standard.")
    others = ~np.isin(found.places, places)
    names += [spectra.name_of(place) for place in found.places[others]]
    shares = np.pad(shares, [(0, others.sum()), (0, 0)], constant_values=np.nan)
    return np.vstack([values, found.sample[others]]), pd.DataFrame(shares, names, components)
