"""Moffett Field: the lake test of Table 5, and how well held-out pixels are rebuilt."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.stats import spearmanr
from sklearn.base import BaseEstimator, clone

from cnae_book.experiments.benchmark import DEFAULT, OURS, PAPER, THEIRS, WIDE, briefly
from cnae_book.experiments.synthetic import band_weights
from cnae_book.runner import Experiment, Row
from cnae_lib import CNAE, MVES, Unmixer
from cnae_lib.baselines import NHUDAE, NMFR, PlainAutoencoder
from cnae_lib.datasets import load_moffett
from cnae_lib.demix import fcls, vca
from cnae_lib.linearize import Recipe

MATERIALS = ("water", "soil", "vegetation")
LAKE_ROWS = 14  # The shore first shows in row 15.
RED, NEAR_INFRARED = 33, 45  # The bands at the foot and the top of vegetation's red edge.
HELD_OUT = 500
LAST_ITERATE = "CNAE (ours, last iterate)"
CURVE_BANDS = slice(10, None, 30)


class Unmixed(NamedTuple):
    """Abundances of every pixel, and the map from abundances back to spectra."""

    abundances: np.ndarray
    rebuild: Callable[[np.ndarray], np.ndarray]


def demix(F: np.ndarray, train: np.ndarray, weights: np.ndarray | float, seed: int) -> Unmixed:
    """Run MVES on the weighted bands of `F`."""
    mves = MVES(3, random_state=seed).fit(F[train] * weights)
    return Unmixed(mves.transform(F * weights), lambda S: mves.inverse_transform(S) / weights)


def greenness(pixels: np.ndarray) -> np.ndarray:
    """Return the normalised difference vegetation index, which no method here is given."""
    red, infrared = pixels[:, RED], pixels[:, NEAR_INFRARED]
    return (infrared - red) / (infrared + red)


def name_materials(S: np.ndarray, pixels: np.ndarray) -> tuple[list[int], np.ndarray]:
    """Return the columns of `S` for water, soil and vegetation, and a mask of the land pixels."""
    land = pixels[:, 45:100].mean(axis=1) > 0.3  # About 0.03 on water and 0.56 on land.
    water = int(S[: LAKE_ROWS * 50].mean(axis=0).argmax())
    index = greenness(pixels[land])
    others = sorted({0, 1, 2} - {water}, key=lambda k: np.cov(S[land, k], index)[0, 1])
    return [water, *others], land


def score(unmixed: Unmixed, pixels: np.ndarray, X: np.ndarray, held_out: np.ndarray) -> Row:
    order, land = name_materials(unmixed.abundances, pixels)
    S = unmixed.abundances[:, order]
    water, soil, _ = S[: LAKE_ROWS * 50].mean(axis=0)
    errors = unmixed.rebuild(unmixed.abundances[held_out]) - X[held_out]
    return {
        "water": water,
        "soil": soil,
        "greenness_match": spearmanr(S[land, 2] - S[land, 1], greenness(pixels[land])).statistic,
        "held_out_rmse": np.sqrt(np.mean(errors**2)),
        "maps": S.reshape(50, 50, 3).astype(np.float16),
        "endmembers": unmixed.rebuild(np.eye(3)[order]).astype(np.float32),
    }


def linearize_and_demix(
    model: BaseEstimator, X: np.ndarray, train: np.ndarray, seed: int, weighted: bool
) -> Unmixed:
    """Run MVES on the output of a fitted model, and rebuild through its decoder."""
    if weighted and isinstance(model, CNAE):
        model, weighted = copy(model).set_params(rescale=True), False
    F = model.transform(X)
    S, rebuild = demix(F, train, band_weights(X[train], F[train]) if weighted else 1.0, seed)
    return Unmixed(S, lambda abundances: model.inverse_transform(rebuild(abundances)))


def unmix(seed: int, model: Recipe | BaseEstimator | str, band_step: int = 1) -> Row:
    """Fit on all but a seeded choice of pixels.

    `model` is a CNAE recipe, an unfitted baseline, "vca", "mves" or "constant".
    """
    pixels = load_moffett().reshape(2500, -1)
    X = pixels[:, ::band_step]
    held_out, train = np.split(np.random.default_rng(seed).permutation(len(X)), [HELD_OUT])
    judge = partial(score, pixels=pixels, X=X, held_out=held_out)
    if isinstance(model, Recipe):
        model = CNAE(3, preset=model, device="cpu", verbose=False)
    if not isinstance(model, str):
        model = clone(model).set_params(random_state=seed).fit(X[train])

    if model == "constant":
        # Calling every pixel water is the lake test's best answer.
        mean = X[train].mean(axis=0, keepdims=True)
        row = judge(Unmixed(np.tile([1.0, 0, 0], (len(X), 1)), lambda S: mean.repeat(len(S), 0)))
    elif model == "vca":
        E = X[train][vca(X[train], 3, random_state=seed)]
        row = judge(Unmixed(fcls(X, E), lambda S: S @ E))
    elif model == "mves":
        row = judge(demix(X, train, 1.0, seed))
    elif isinstance(model, NHUDAE | Unmixer):
        row = judge(Unmixed(model.transform(X), model.inverse_transform))
    elif isinstance(model, CNAE | NMFR):
        row = judge(linearize_and_demix(model, X, train, seed, weighted=True))
        plain = judge(linearize_and_demix(model, X, train, seed, weighted=False))
        row |= {f"{name}_unweighted": v for name, v in plain.items() if np.isscalar(v)}
        grid = np.linspace(X[train].min(axis=0), X[train].max(axis=0), 100)
        row["curve_x"] = grid[:, CURVE_BANDS].astype(np.float32)
        row["curve_f"] = model.transform(grid)[:, CURVE_BANDS].astype(np.float32)
    else:
        row = judge(linearize_and_demix(model, X, train, seed, weighted=False))
    if isinstance(model, Unmixer):
        row["curve"] = model.diagnostics_.curve
    if isinstance(model, CNAE):
        row |= {
            "stop_reason": model.stop_reason_,
            "residual": model.residual_,
            "misfit": model.history_.query("kept")["misfit"].iloc[0],
            "invertible_share": model.checks_["invertible"].mean(),
        }
    # Figures show the first seed alone.
    return {name: value for name, value in row.items() if seed == 0 or np.isscalar(value)}


METHODS: dict[str, Recipe | BaseEstimator | str] = {
    PAPER: THEIRS[PAPER],
    WIDE: THEIRS[WIDE],
    LAST_ITERATE: replace(DEFAULT, patience=None, max_updates=2),
    OURS: DEFAULT,
    "MVES": "mves",
    "VCA": "vca",
    "AE": PlainAutoencoder(3, width=512),
    "NHUDAE": NHUDAE(3),
    "NMFR": NMFR(3),
    "Unmixer": Unmixer(3),
    "Unmixer (no brightness)": Unmixer(3, normalize=False),
    "constant guess": "constant",
}

MOFFETT = Experiment(
    "moffett",
    unmix,
    [
        {"method": method, "model": model, "seed": seed}
        for method, model in METHODS.items()
        # Five seeds could not place CNAE (paper) on one side of the printed value, so it was
        # extended to 40. Its lead needs MVES on each seed.
        for seed in range(40 if method in (PAPER, WIDE, "MVES") else 5)
    ],
    tiny=[
        {"method": OURS, "model": replace(DEFAULT, epochs=5), "band_step": 27, "seed": 0},
        *(
            {"method": method, "model": model, "band_step": 27, "seed": 0}
            for method, model in {
                PAPER: briefly(THEIRS[PAPER]),
                "AE": PlainAutoencoder(3, steps=20),
                "NHUDAE": NHUDAE(3, steps=20),
            }.items()
        ),
    ],
)
