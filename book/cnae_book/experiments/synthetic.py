"""Tables 1 to 4 of Lyu and Fu: every method on simulated mixtures. Times are CPU seconds.

The noise-free rows of CNAE come from the `accuracy` and `presets` experiments.
"""

from dataclasses import replace
from time import process_time
from typing import Literal, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, clone

from cnae_book.experiments.benchmark import (
    DEFAULT,
    DRAWS,
    INSTANCES,
    OURS,
    SIZES,
    THEIRS,
    WIDE,
    briefly,
)
from cnae_book.forms import FORMS, dist
from cnae_book.runner import Experiment, Row, Settings
from cnae_lib import CNAE, MVES, SplineLinearizer, Unmixer
from cnae_lib.baselines import NMFR, PlainAutoencoder
from cnae_lib.baselines.oracle import invert, posterior_mean
from cnae_lib.datasets import Mixture, make_mixture
from cnae_lib.metrics import match_components, source_mse, subspace_distance

Model: TypeAlias = BaseEstimator | Literal["oracle"] | None

ORACLE = "Bayes oracle"
SIGN_SEARCH, RIGHT_SIGNS = "NMFR (sign search)", "NMFR (right signs)"
SNRS = (10, 20, 30, 40)

# A well-conditioned 5 x 4 matrix. Three orthogonal waves across the channels, times the corners of
# a regular tetrahedron, see every direction of the simplex equally. The offset makes the rank 4.
_ANGLES = 2 * np.pi * np.arange(5) / 5
_WAVES = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES), np.cos(2 * _ANGLES + 0.3)])
KIND_A = _WAVES @ [[1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]] + 0.5


def band_weights(X: np.ndarray, F: np.ndarray) -> np.ndarray:
    """Return the factors that give NMFR the help that `rescale=True` gives CNAE."""
    spread = F.std(axis=0)
    return np.divide(X.std(axis=0), spread, out=np.ones_like(spread), where=spread > 0)


def scores(S: np.ndarray, F: np.ndarray, estimate: np.ndarray) -> Row:
    row = {column: dist(S, F, form) for form, column in FORMS.items()}
    if F.shape[1] <= S.shape[1]:  # The authors' form is then the paper's.
        del row[FORMS["authors"]]
    return row | {"mse": source_mse(S, estimate)}


def calibration(model: Unmixer, data: Mixture) -> Row:
    """Compare the true errors with the error bars."""
    S = model.transform(data.X)
    order = match_components(data.S, S)
    errors, bars = np.abs(S[:, order] - data.S), model.error_bars(data.X)[:, order]
    return {f"within_{k}": np.mean(errors < k * bars) for k in (1, 2)}


def compete(data: Mixture, model: BaseEstimator | None, seed: int) -> Row:
    """Linearize with an unfitted estimator (None leaves the data as they are), then run MVES."""
    mves = MVES(data.S.shape[1], random_state=seed)
    began = process_time()
    if model is None:
        estimate = mves.fit_transform(data.X)
        extra = {"fit_seconds": process_time() - began}
        extra["dist_of_abundances"] = subspace_distance(data.S, estimate, center=False)
        return scores(data.S, data.X, estimate) | extra
    model = clone(model).set_params(random_state=seed)
    F = model.fit_transform(data.X)
    row = {"fit_seconds": process_time() - began, "variance": F.var(axis=0).sum()}
    if isinstance(model, Unmixer):
        return (
            scores(data.S, F, F)
            | row
            | {"curve": model.diagnostics_.curve}
            | calibration(model, data)
        )
    if isinstance(model, CNAE):
        row |= {"stop_reason": model.stop_reason_, "updates": len(model.history_) - 1}
    if isinstance(model, CNAE | NMFR) and data.noise_std > 0:
        weighted = F * band_weights(data.X, F)
        extra = scores(data.S, weighted, mves.fit_transform(weighted))
        row |= {f"{name}_weighted": value for name, value in extra.items()}
    return scores(data.S, F, mves.fit_transform(F)) | row


def noise_free(
    instance: str, n: int, model: BaseEstimator | None, seed: int, signs: tuple[int, ...] = (1,)
) -> Row:
    """Score a method at M = K = 3, on the channels times their `signs`."""
    data = INSTANCES[instance](n, random_state=seed)
    return compete(replace(data, X=data.X * signs), model, seed)


def noisy(
    matrix: str, noise: Literal["after", "before"], snr_db: int, n: int, model: Model, seed: int
) -> Row:
    """Score a method, or the string "oracle", at (M, K) = (5, 4)."""
    A = KIND_A if matrix == "fixed" else None
    data = make_mixture(n, 5, 4, A=A, snr_db=snr_db, noise=noise, random_state=seed)
    if model != "oracle":
        return compete(data, model, seed)
    # Noise before the curves leaves a linear problem, once the known curves are inverted.
    X, g = (data.X, data.g) if noise == "after" else (invert(data.g, data.X), np.asarray)
    S, draws = posterior_mean(X, data.A, g, data.noise_std, seed)
    return scores(data.S, S, S) | {"effective_draws": np.quantile(draws, 0.01)}


def _baselines(K: int) -> dict[str, Model]:
    rivals = {"MVES": None, "AE": PlainAutoencoder(K), "NMFR": NMFR(K)}
    return rivals | {"Unmixer": Unmixer(K), "SplineLinearizer": SplineLinearizer(K)}


NOISE_FREE = Experiment(
    "noise_free",
    noise_free,
    [
        {"method": method, "model": model, "instance": instance, "n": n, "seed": seed}
        for instance, n in SIZES
        for method, model in (_baselines(3) | {SIGN_SEARCH: NMFR(3, sign_search=True)}).items()
        if method != SIGN_SEARCH or (instance, n) == ("demo", 5_000)
        for seed in range(DRAWS[instance])
    ]
    + [
        {"method": RIGHT_SIGNS, "model": NMFR(3), "signs": (1, 1, -1), "instance": "demo"}
        | {"n": 5_000, "seed": seed}
        for seed in range(10)
    ],
    tiny=[
        {"method": "NMFR", "model": NMFR(3, max_iter=3), "instance": "demo", "n": 300, "seed": 0},
        {
            "method": "AE",
            "model": PlainAutoencoder(3, steps=20),
            "instance": "demo",
            "n": 300,
            "seed": 0,
        },
        {"method": "MVES", "model": None, "instance": "demo", "n": 300, "seed": 0},
    ],
)

# Fig. 4 gives NMFR the 64 units of CNAE, where Table 1 gives it 40.
FIG_4 = Experiment(
    "fig_4",
    noise_free,
    [
        {"method": "NMFR", "model": NMFR(3, width=64), "instance": "demo", "n": 5_000, "seed": seed}
        for seed in range(10)
    ],
    tiny=[
        {
            "method": "NMFR",
            "model": NMFR(3, width=64, max_iter=3),
            "instance": "demo",
            "n": 300,
            "seed": 0,
        }
    ],
)


def _noisy_trials(matrix: str, methods: dict[str, Model]) -> list[Settings]:
    return [
        {"method": method, "model": model, "matrix": matrix, "noise": noise, "snr_db": snr_db}
        | {"n": 5_000, "seed": seed}
        for method, model in methods.items()
        for noise in ("after", "before")
        for snr_db in SNRS
        for seed in range(10)
    ]


_RECIPES = THEIRS | {OURS: DEFAULT}
FOUR_SOURCES: dict[str, Model] = {
    method: CNAE(4, preset=recipe, device="cpu", verbose=False)
    for method, recipe in _RECIPES.items()
}
NOISY = Experiment(
    "noisy",
    noisy,
    _noisy_trials("gaussian", _baselines(4) | FOUR_SOURCES | {ORACLE: "oracle"})
    + _noisy_trials("fixed", {"MVES": None, OURS: FOUR_SOURCES[OURS], ORACLE: "oracle"}),
    tiny=[
        {"method": ORACLE, "model": "oracle", "matrix": "fixed", "noise": "before"}
        | {"snr_db": 30, "n": 200, "seed": 0},
        *(
            {"method": method, "matrix": "fixed", "noise": noise, "snr_db": 30, "n": 300, "seed": 0}
            | {"model": CNAE(4, preset=briefly(recipe), device="cpu", verbose=False)}
            for method, recipe in _RECIPES.items()
            if method != WIDE
            for noise in ("after", "before")
        ),
    ],
)
