"""Which kind of data lies behind Tables 3 and 4? Only the baselines are run, to find out.

The authors' code for three channels scales two rows of a Gaussian matrix, by 5 and by 4, and leaves
the row of the exponential curve alone. Its sources are uniform numbers divided by their sum. The
families here cross such scalings with those sources and with the ones uniform on the simplex.
"""

import numpy as np
from sklearn.base import BaseEstimator

from cnae_book.experiments.synthetic import compete
from cnae_book.runner import Experiment, Row
from cnae_lib.baselines import NMFR, PlainAutoencoder
from cnae_lib.datasets.synthetic import PAPER_CURVES, observe

SNR_DB = 40


def baseline(scale: int, sources: str, n: int, model: BaseEstimator | None, seed: int) -> Row:
    """Score a method at (M, K) = (5, 4), with noise after the curves."""
    rng = np.random.default_rng(seed)
    A = rng.standard_normal((5, 4)) * np.array([scale, scale, 1, scale, scale])[:, None]
    amounts = rng.exponential(size=(n, 4)) if sources == "simplex" else rng.random((n, 4))
    S = amounts / amounts.sum(axis=1, keepdims=True)
    return compete(observe(S, A, PAPER_CURVES, SNR_DB, "after", rng), model, seed)


FAMILIES = Experiment(
    "families",
    baseline,
    [
        {"method": method, "model": model, "scale": scale, "sources": sources, "n": 5_000}
        | {"seed": seed}
        for method, model in {"MVES": None, "AE": PlainAutoencoder(4), "NMFR": NMFR(4)}.items()
        for scale in (1, 5, 10)
        for sources in ("simplex", "normalised")
        for seed in range(100, 105)
    ],
    tiny=[{"method": "MVES", "model": None, "scale": 5, "sources": "simplex", "n": 300, "seed": 0}],
)
