"""NISCA and the null-space method of Lyu and Fu (2022), beside our methods. Times are CPU seconds.

On Tables 1 and 3, our methods' rows are those of `noise_free`, `presets`, `accuracy` and `noisy`.
"""

import warnings
from collections.abc import Callable
from functools import partial
from time import process_time
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone

from cnae_book.experiments.benchmark import DEFAULT, OURS, PAPER, THEIRS
from cnae_book.experiments.instruments import GAMMA
from cnae_book.experiments.synthetic import SNRS, band_weights
from cnae_book.instruments import MONITORS, load_monitor
from cnae_book.runner import Experiment, Row, Settings
from cnae_book.successors import NISCA, NullSpaceAutoencoder
from cnae_lib import CNAE, MVES, SplineLinearizer, Unmixer
from cnae_lib.datasets import Mixture, make_demo, make_mixture
from cnae_lib.datasets.real import load_tissue
from cnae_lib.metrics import abundance_rmse, source_mse, subspace_distance

NULL_SPACE = "Lyu and Fu 2022"
TABLE_1, TISSUES = "Table 1", "tissues"
TABLE_3 = {f"Table 3, {snr_db} dB": snr_db for snr_db in SNRS}
TEN_CHANNELS = {"10 channels": None, "10 channels, 30 dB": 30}
SIMULATED: dict[str, Callable[..., Mixture]] = {
    TABLE_1: make_demo,
    **{
        name: partial(make_mixture, n_channels=5, n_components=4, snr_db=snr)
        for name, snr in TABLE_3.items()
    },
    **{
        name: partial(make_mixture, n_channels=10, snr_db=snr) for name, snr in TEN_CHANNELS.items()
    },
}
SEEDS, TUNING_SEED = range(5), 100
GENE_STEP = 140  # Two networks for each of the 13,841 genes would take hours.


class Problem(NamedTuple):
    X: np.ndarray
    S: np.ndarray
    readings: np.ndarray
    """`X` and any samples outside the simplex, which a method that learns only curves can use."""
    noise_std: float = 0.0
    textbook: Callable[[np.ndarray], np.ndarray] = np.asarray


def draw(problem: str, n: int, seed: int) -> Problem:
    if problem in SIMULATED:
        data = SIMULATED[problem](n, random_state=seed)
        return Problem(data.X, data.S, data.X, data.noise_std)
    if problem == TISSUES:
        X, S = load_tissue()
        return Problem(X[:, seed::GENE_STEP], S, X[:, seed::GENE_STEP], textbook=np.exp2)
    monitor = load_monitor(problem)
    X, S = monitor.on_simplex()
    return Problem(X / 100, S, monitor.X / 100, textbook=lambda X: X ** [GAMMA, GAMMA, GAMMA, 1])


def unmix(
    problem: str, model: BaseEstimator | str, seed: int, n: int = 5000, told: bool = False
) -> Row:
    """Score an estimator, "constant", "raw" or "textbook". MVES follows those that only linearize.

    With `told`, NISCA gets the true level of the noise, if there is any.
    """
    data, row = draw(problem, n, seed), {}
    K, gives_sources = data.S.shape[1], isinstance(model, NISCA | Unmixer)
    if model == "constant":
        return {"rmse": abundance_rmse(data.S, np.full(data.S.shape, 1 / K))}
    if isinstance(model, str):
        F = data.textbook(data.X) if model == "textbook" else data.X
    else:
        model = clone(model).set_params(n_components=K, random_state=seed)
        if told and data.noise_std:
            model.set_params(noise_std=data.noise_std)
        _load(model)
        began = process_time()
        F = model.fit(data.X if gives_sources else data.readings).transform(data.X)
        row["fit_seconds"] = process_time() - began
    estimate = F
    if not gives_sources:
        F = F if problem in SIMULATED else F * band_weights(data.X, F)
        estimate = MVES(K, random_state=seed).fit_transform(F)
    return row | {
        "dist": subspace_distance(data.S, F),
        "mse": source_mse(data.S, estimate),
        "rmse": abundance_rmse(data.S, estimate),
    }


_LOADED: set[object] = set()


def _load(model: BaseEstimator) -> None:
    """Make one small fit of each kind, so that no trial is timed while it compiles or imports."""
    settings = model.get_params()
    kind = type(model), settings.get("preset"), settings.get("shared")
    if kind not in _LOADED:
        _LOADED.add(kind)
        brief = dict.fromkeys(settings.keys() & {"steps", "max_updates"}, 1)
        with warnings.catch_warnings(action="ignore"):
            clone(model).set_params(n_components=3, **brief).fit(make_demo(200, random_state=0).X)


def _nisca(
    start: str, told: bool, encoder: float, decoder: float, first_noise: float = 0.1
) -> Settings:
    rates: Settings = {"encoder_rate": encoder, "decoder_rate": decoder}
    noise = "true noise" if told else f"learned noise from {first_noise:g}"
    return {
        "method": f"NISCA: {start} start, {noise}, rates {encoder:g} and {decoder:g}",
        "model": NISCA(3, start=start, first_noise=first_noise, steps=10_000, **rates),
        "told": told,
    }


def _null_space(start: str, rho: float, rate: float) -> Settings:
    return {
        "method": f"{NULL_SPACE}: {start} start, rho {rho:g}, rate {rate:g}",
        "model": NullSpaceAutoencoder(3, start=start, rho=rho, learning_rate=rate, steps=2000),
    }


# Sixteen settings each, trained for half the steps. NISCA's first has its author's choices.
CANDIDATES: list[Settings] = [
    _nisca("random", True, 1e-2, 1e-3),
    _nisca("random", True, 3e-3, 1e-2),
    _nisca("random", False, 3e-3, 3e-3),
    _nisca("vca", True, 1e-2, 1e-3),
    _nisca("vca", True, 3e-3, 3e-3),
    _nisca("vca", True, 3e-3, 1e-2),
    _nisca("vca", True, 1e-2, 1e-2),
    *(_nisca("vca", False, a, b) for a in (3e-3, 1e-2) for b in (3e-3, 1e-2, 3e-2)),
    _nisca("vca", False, 2e-2, 2e-2),
    *(_nisca("vca", False, rate, rate, first_noise=0.03) for rate in (3e-3, 1e-2)),
    *(
        _null_space("random", rho, rate)
        for rho in (1e1, 1e2, 1e3, 1e4)
        for rate in (1e-3, 3e-3, 1e-2)
    ),
    *(_null_space("linear", rho, rate) for rho in (1e3, 1e4) for rate in (1e-3, 3e-3)),
]

_TINY = [
    {"method": method, "model": model, "problem": "10 channels, 30 dB", "n": 300, "seed": 0}
    for method, model in [
        ("NISCA", NISCA(3, steps=20)),
        (NULL_SPACE, NullSpaceAutoencoder(3, steps=20)),
    ]
]

TUNING = Experiment(
    "successors_tuning",
    unmix,
    [
        candidate | {"problem": problem, "seed": TUNING_SEED}
        for problem in (TABLE_1, "Table 3, 20 dB", "Table 3, 40 dB", "10 channels, 30 dB")
        for candidate in CANDIDATES
    ],
    tiny=_TINY[:1],
)

# The candidates of least error over all four problems. On Table 1 alone, one rival had a better.
RIVALS = {"NISCA": NISCA(3), NULL_SPACE: NullSpaceAutoencoder(3)}
ON_TABLE_1 = RIVALS | {NULL_SPACE: NullSpaceAutoencoder(3, start="random", learning_rate=1e-3)}
_OURS = {
    "raw data": "raw",
    PAPER: CNAE(3, preset=THEIRS[PAPER], device="cpu", verbose=False),
    OURS: CNAE(3, preset=DEFAULT, device="cpu", verbose=False),
    "SplineLinearizer": SplineLinearizer(3),
    "Unmixer": Unmixer(3),
}


def _methods(problem: str) -> dict[str, BaseEstimator | str]:
    if problem in SIMULATED:
        return (
            ON_TABLE_1
            if problem == TABLE_1
            else RIVALS | (_OURS if problem in TEN_CHANNELS else {})
        )
    methods = RIVALS | _OURS | {"constant guess": "constant", "textbook curve": "textbook"}
    if problem == TISSUES:  # 42 samples are too few for a spline on each channel.
        methods["SplineLinearizer"] = SplineLinearizer(3, shared=True)
    return methods


SUCCESSORS = Experiment(
    "successors",
    unmix,
    [
        {"method": method, "model": model, "problem": problem, "seed": seed}
        for problem, seed in [
            *((monitor, 0) for monitor in MONITORS),
            *((TISSUES, seed) for seed in range(3)),
            *((problem, seed) for seed in SEEDS for problem in SIMULATED),
        ]
        for method, model in _methods(problem).items()
    ],
    tiny=_TINY,
)
