"""Proportions from a few known mixtures, by Calibrator and by its rivals."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cnae_book.experiments.kinds import KINDS, minerals
from cnae_book.experiments.mishaps import MISHAPS, Day
from cnae_book.experiments.regressions import RIVALS, transforms
from cnae_book.experiments.unmixer import TEXTBOOK
from cnae_book.runner import Experiment, Row
from cnae_lib import Calibrator, Unmixer
from cnae_lib.calibration.concerns import about_samples
from cnae_lib.calibration.ensemble import on_simplex
from cnae_lib.metrics import abundance_rmse

# Every method sees every so-manyth band.
STEPS = {"powders": 10, "tissue": 14, "oxides": 5}
# The mixtures that make 2K compositions with the pure ones, and 2K + 10 or as near as leaves three.
MIXTURES = {
    "powders": (3, 13),
    "oxides": (3, 13),
    "alcohols": (3, 13),
    "doughs": (8, 18),
    "tissue": (3, 8),
    "cell lines": (3,),
}
ABLATIONS: dict[str, Row] = {"no curve": {"curve": "linear"}, "no brightness": {"normalize": False}}


def split(data: str, mixtures: int, seed: int, pure: bool = True) -> tuple[np.ndarray, ...]:
    """Return the samples, their compositions, and a mask of the standards.

    The standards are the pure samples and some mixtures, with all their repeats. Without `pure`,
    the pure samples are left out altogether.
    """
    X, S = KINDS[data].draw(seed)
    is_pure = S.max(axis=1) > 0.999
    which = np.unique(S.round(6), axis=0, return_inverse=True)[1]
    chosen = np.random.default_rng(seed).permutation(np.unique(which[~is_pure]))[:mixtures]
    kept = pure | ~is_pure
    return X[kept, :: STEPS.get(data, 1)], S[kept], (is_pure | np.isin(which, chosen))[kept]


def _rmse(S: np.ndarray, found: np.ndarray) -> float:
    """Columns are not matched up: a calibration must know which is which."""
    return float(np.sqrt(np.mean((found - S) ** 2)))


def _scored(solver: str, day: Day, seed: int) -> Row:
    standards, known, X, S = day
    model: Any = Calibrator(**ABLATIONS.get(solver, {}))
    if solver == "Unmixer":
        given = np.vstack([known, np.nan * S])
        model = Unmixer(random_state=seed).fit(np.vstack([standards, X]), fractions=given)
        found, error = model.transform(X), model.diagnostics_.calibration_error
    else:
        found, error = model.fit(standards, known).predict(X), model.calibration_error_
    misses, bars, novelty = np.abs(found - S), model.error_bars(X), model.novelty(X)
    wrong = ((misses > 0.03) & (misses > 3 * bars)).any(axis=1)
    return {
        "rmse": _rmse(S, found),
        "within_2": np.mean(misses < 2 * bars),
        "error_bar": np.sqrt(np.mean(bars**2)),
        "calibration_error": error or np.nan,
        "flagged": np.mean(novelty > 1),
        "silent": np.mean(wrong & (novelty <= 1)),
        "drifted": any(c.code == "drifted" for c in about_samples(novelty, range(len(X)))),
    }


def predict(solver: str, data: str, mixtures: int, seed: int, pure: bool = True) -> Row:
    X, S, known = split(data, mixtures, seed, pure)
    if solver not in RIVALS:
        row = _scored(solver, (X[known], S[known], X[~known], S[~known]), seed)
        return row | {"rmse_of_constant": _rmse(S[~known], S[known].mean(axis=0))}
    errors = [
        _rmse(S[~known], on_simplex(found[~known]))
        for values in transforms(X, TEXTBOOK.get(data, np.asarray)(X))
        for found in RIVALS[solver](values, np.where(known[:, None], S, np.nan))
    ]
    return {"rmse": np.nanmin(errors)}


def with_sulfate(seed: int, share: float) -> Day:
    """Calibrate on clay, basalt and four of their mixtures. The samples hold sulfate too."""
    X, S = KINDS["powders"].draw(seed)
    X, sulfate, pair = X[:, :: STEPS["powders"]], S[:, 1], S[:, ::2]
    mixed = np.unique(pair[(sulfate == 0) & (pair.min(axis=1) > 0), 0])
    chosen = [0, 1, *np.random.default_rng(seed).permutation(mixed)[:4]]
    known = (sulfate == 0) & np.isin(pair[:, 0], chosen)
    others = np.isclose(sulfate, share) & ~known
    return X[known], pair[known], X[others], pair[others] / (1 - share)


def mishap(solver: str, data: str, seed: int) -> Row:
    sulfate = {"measured, no sulfate": 0.0, "measured, 10% sulfate": 0.1}
    day = with_sulfate(seed, sulfate[data]) if data in sulfate else MISHAPS[data](seed)
    return _scored(solver, day, seed)


def half_known(seed: int, n: int = 1000) -> Row:
    """Two of four endmembers are given, and no sample holds over half of either."""
    rng, E = np.random.default_rng(seed), minerals(50, (0, 2, 4, 8))
    S = rng.dirichlet(np.full(4, 0.7), 3 * n)
    S = S[S[:, :2].max(axis=1) < 0.5][:n]
    X = rng.normal(np.tanh(1.5 * S @ E), 0.001)
    given = {"rmse": np.tanh(1.5 * E[:2]), "rmse_blind": None}
    return {
        name: abundance_rmse(S, Unmixer(4, endmembers=known, random_state=seed).fit_transform(X))
        for name, known in given.items()
    }


def _trial(task: str, **settings: object) -> Row:
    tasks: list[Callable[..., Row]] = [predict, mishap, half_known]
    return {run.__name__: run for run in tasks}[task](**settings)


CALIBRATION = Experiment(
    "calibration",
    _trial,
    [
        {"method": solver, "task": "predict", "solver": solver, "data": data, "seed": seed}
        | {"mixtures": mixtures, "pure": True}
        for data, counts in MIXTURES.items()
        for mixtures in counts
        for solver in ["Calibrator", *RIVALS, *["Unmixer", *ABLATIONS] * (mixtures == counts[0])]
        for seed in range(10)
    ]
    + [
        {"method": solver, "task": "mishap", "solver": solver, "data": data, "seed": seed}
        for solver, seeds in {"Calibrator": 20, "Unmixer": 10}.items()
        for data in [*MISHAPS, "measured, no sulfate", "measured, 10% sulfate"]
        for seed in range(seeds)
    ]
    + [{"method": "Unmixer", "task": "half_known", "seed": seed} for seed in range(5)],
    tiny=[
        {"method": "Calibrator", "task": "mishap", "solver": "Calibrator"}
        | {"data": "none", "seed": 20}
    ],
)
