"""Tables 3 and 4 of Lyu and Fu again, with the SNR set by each channel's variance.

The paper's formula sets one noise level from the total power of the signal. The other definition
was the best of four that we tried on seeds 0 to 4, so it is tested here on seeds that played no
part in choosing it. The seeds, the methods and the rule of the test were fixed before the run.
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from cnae_book.experiments.benchmark import AUTHORS, PAPER
from cnae_book.experiments.synthetic import FOUR_SOURCES, ORACLE, SNRS, Model, compete, scores
from cnae_book.runner import Experiment, Row
from cnae_lib.baselines import NMFR, PlainAutoencoder
from cnae_lib.baselines.oracle import posterior_mean
from cnae_lib.datasets import make_mixture

SEEDS = range(200, 210)


def noise_levels(signal: np.ndarray, snr_db: float, definition: str) -> np.ndarray:
    """Return the noise's standard deviation on each channel, by "power" or by "variance".

    >>> signal = np.array([[9.0, -2], [11, 2]])
    >>> noise_levels(signal, 20, "variance"), noise_levels(signal, 20, "power").round(2)
    (array([0.1, 0.2]), array([0.72, 0.72]))
    """
    power = np.full(signal.shape[1], np.mean(signal**2))
    return np.sqrt({"power": power, "variance": signal.var(axis=0)}[definition]) / 10 ** (
        snr_db / 20
    )


def trial(
    definition: str, noise: Literal["after", "before"], snr_db: int, n: int, model: Model, seed: int
) -> Row:
    """Score a method, or the string "oracle", on a Gaussian matrix with (M, K) = (5, 4)."""
    rng = np.random.default_rng(seed)
    data = make_mixture(n, 5, 4, random_state=rng)
    # `bend` is the part of the model that comes before the noise.
    bend = data.g if noise == "after" else np.asarray
    signal = bend(data.S @ data.A.T)
    sigma = noise_levels(signal, snr_db, definition)
    noisy = rng.normal(signal, sigma)
    if model != "oracle":
        return compete(replace(data, X=noisy if noise == "after" else data.g(noisy)), model, seed)
    # Dividing each channel by its noise level makes the noise white, as the oracle assumes.
    S, _ = posterior_mean(noisy / sigma, data.A, lambda Y: bend(Y) / sigma, 1.0, seed)
    return scores(data.S, S, S)


_METHODS: dict[str, Model] = {
    "MVES": None,
    "AE": PlainAutoencoder(4),
    "NMFR": NMFR(4),
    PAPER: FOUR_SOURCES[PAPER],
    AUTHORS: FOUR_SOURCES[AUTHORS],
    ORACLE: "oracle",
}

CHANNEL_SNR = Experiment(
    "channel_snr",
    trial,
    [
        {"method": method, "model": model, "definition": definition, "noise": noise}
        | {"snr_db": snr_db, "n": 5_000, "seed": seed}
        for method, model in _METHODS.items()
        for definition in ("variance", "power")
        # Two methods also get the paper's formula, to show that these matrices are no easier.
        if definition == "variance" or method in (AUTHORS, ORACLE)
        for noise in ("after", "before")
        for snr_db in SNRS
        for seed in SEEDS
    ],
    tiny=[
        {"method": ORACLE, "model": "oracle", "definition": "variance", "noise": noise}
        | {"snr_db": 30, "n": 200, "seed": 0}
        for noise in ("after", "before")
    ],
)
