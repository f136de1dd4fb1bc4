"""Can a stalled solver give the MVES row of Lyu and Fu's Table 5? Two solvers, from 100 starts."""

import numpy as np

from cnae_book.cyclic_mves import cyclic_mves
from cnae_book.experiments.moffett import LAKE_ROWS, name_materials
from cnae_book.runner import Experiment, Row
from cnae_lib import MVES
from cnae_lib.datasets import load_moffett
from cnae_lib.demix import fcls

CYCLIC = "MVES (one side at a time)"


def lake(solver: str, seed: int) -> Row:
    """Unmix the whole scene. The spreads are over the lake's pixels."""
    pixels = load_moffett().reshape(2500, -1)
    if solver == "cyclic":
        corners = cyclic_mves(pixels, 3, seed)
    else:
        corners = MVES(3, random_state=seed).fit(pixels).endmembers_
    S, edges = fcls(pixels, corners), corners[1:] - corners[0]
    water, soil, _ = S[: LAKE_ROWS * 50, name_materials(S, pixels)[0]].T
    return {
        "water": water.mean(),
        "water_sd": water.std(),
        "soil": soil.mean(),
        "soil_sd": soil.std(),
        "area": np.sqrt(np.linalg.det(edges @ edges.T)) / 2,
    }


_SOLVERS = {CYCLIC: "cyclic", "MVES": "joint"}
STALLS = Experiment(
    "moffett_stalls",
    lake,
    [
        {"method": method, "solver": solver, "seed": seed}
        for method, solver in _SOLVERS.items()
        for seed in range(100)
    ],
    tiny=[{"method": method, "solver": solver, "seed": 100} for method, solver in _SOLVERS.items()],
)
