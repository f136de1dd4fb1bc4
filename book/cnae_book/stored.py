"""Read the stored results that are installed with this package."""

from pathlib import Path

import numpy as np
import pandas as pd

RESULTS = Path(__file__).resolve().with_name("results")


def read_table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype={"trial": str})


def load(name: str) -> pd.DataFrame:
    """Return an experiment's trials, one per row, without the tiny ones kept for the drift test."""
    table = read_table(RESULTS / f"{name}.csv")
    return table[~table["tiny"]].dropna(axis="columns", how="all").reset_index(drop=True)


def load_arrays(name: str, trial: str) -> dict[str, np.ndarray]:
    """Return the arrays stored for the row whose ``trial`` column is `trial`."""
    with np.load(RESULTS / name / f"{trial}.npz") as stored:
        return dict(stored)


def printed(table: str) -> pd.DataFrame:
    """Return the values that a paper prints in one table, such as "Lyu-Fu 1"."""
    values = pd.read_csv(RESULTS.with_name("printed.csv"), dtype={"setting": str})
    return values[values["table"] == table].drop(columns="table").reset_index(drop=True)
