"""Moffett Field: the lake test of Table 5, and how well held-out pixels are rebuilt."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import spearmanr

from cnae_lib import CNAE, MVES
from cnae_lib.datasets import load_moffett
from cnae_lib.demix import fcls, vca
from cnae_lib.experiments.benchmark import DEFAULT, OURS
from cnae_lib.experiments.runner import Experiment, Row
from cnae_lib.linearize import Recipe
from cnae_lib.linearize.recipes import PRESETS

MATERIALS = ("water", "soil", "vegetation")
LAKE_ROWS = 14  # The shore first shows in row 15.
RED, NEAR_INFRARED = 33, 45  # The bands at the foot and the top of vegetation's red edge.
HELD_OUT = 500
CURVE_BANDS = slice(10, None, 30)


class Unmixed(NamedTuple):
    """Abundances of every pixel, and the map from abundances back to spectra."""

    abundances: np.ndarray
    rebuild: Callable[[np.ndarray], np.ndarray]


def demix(F: np.ndarray, train: np.ndarray, weights: np.ndarray | float, seed: int) -> Unmixed:
    """Run MVES on the weighted bands of `F`."""
    mves = MVES(3, random_state=seed).fit(F[train] * weights)
    return Unmixed(mves.transform(F * weights), lambda S: mves.inverse_transform(S) / weights)


def band_weights(X: np.ndarray, F: np.ndarray) -> np.ndarray:
    """Return the factors that give each band of `F` the spread that it has in `X`."""
    spread = F.std(axis=0)
    return np.divide(X.std(axis=0), spread, out=np.ones_like(spread), where=spread > 0)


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


def unmix(seed: int, model: Recipe | str, band_step: int = 1) -> Row:
    """Fit on all but a seeded choice of pixels. `model` is a CNAE recipe, "vca" or "mves"."""
    pixels = load_moffett().reshape(2500, -1)
    X = pixels[:, ::band_step]
    held_out, train = np.split(np.random.default_rng(seed).permutation(len(X)), [HELD_OUT])
    if model == "vca":
        E = X[train][vca(X[train], 3, random_state=seed)]
        row = score(Unmixed(fcls(X, E), lambda S: S @ E), pixels, X, held_out)
    elif model == "mves":
        row = score(demix(X, train, 1.0, seed), pixels, X, held_out)
    else:
        cnae = CNAE(3, preset=model, device="cpu", verbose=False, random_state=seed).fit(X[train])
        F = cnae.transform(X)

        def through_decoder(weights: np.ndarray | float) -> Row:
            S, rebuild = demix(F, train, weights, seed)
            unmixed = Unmixed(S, lambda abundances: cnae.inverse_transform(rebuild(abundances)))
            return score(unmixed, pixels, X, held_out)

        row = through_decoder(band_weights(X[train], F[train]))
        row |= {
            f"{name}_unweighted": v for name, v in through_decoder(1.0).items() if np.isscalar(v)
        }
        grid = np.linspace(X[train].min(axis=0), X[train].max(axis=0), 100)
        row |= {
            "residual": cnae.residual_,
            "misfit": cnae.history_.query("kept")["misfit"].iloc[0],
            "invertible_share": cnae.checks_["invertible"].mean(),
            "curve_x": grid[:, CURVE_BANDS].astype(np.float32),
            "curve_f": cnae.transform(grid)[:, CURVE_BANDS].astype(np.float32),
        }
    # Figures show the first seed alone.
    return {name: value for name, value in row.items() if seed == 0 or np.isscalar(value)}


METHODS: dict[str, Recipe | str] = {
    "CNAE (paper, 3 updates)": replace(PRESETS["paper"], max_updates=3),
    "CNAE (ours, unguarded)": replace(DEFAULT, patience=None, max_updates=2),
    OURS: DEFAULT,
    "MVES": "mves",
    "VCA": "vca",
}

MOFFETT = Experiment(
    "moffett",
    unmix,
    [{"method": m, "model": model, "seed": s} for m, model in METHODS.items() for s in range(5)],
    tiny={"method": OURS, "model": replace(DEFAULT, epochs=5), "band_step": 27, "seed": 0},
)
