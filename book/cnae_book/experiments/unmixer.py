"""Beyond the paper: the spline solver, and Unmixer on spectra. Times are CPU seconds."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import process_time
from typing import Any

import numpy as np

from cnae_book.datasets import make_mineral_scene
from cnae_book.experiments.benchmark import in_fresh_process
from cnae_book.experiments.kinds import KINDS, REAL, saturated_spectra
from cnae_book.runner import Experiment, Row
from cnae_lib import Calibrator, SplineLinearizer, Unmixer
from cnae_lib.datasets import make_demo, make_mixture
from cnae_lib.demix import fcls
from cnae_lib.metrics import abundance_rmse, match_components, subspace_distance


def timed(work: Callable[[], object]) -> float:
    began = process_time()
    work()
    return process_time() - began


def straighten(instance: str, M: int, K: int, n: int, seed: int) -> Row:
    data = (
        make_demo(n, random_state=seed)
        if instance == "demo"
        else make_mixture(n, M, K, random_state=seed)
    )
    model = SplineLinearizer(K)
    seconds = timed(lambda: model.fit(data.X))
    return {"fit_seconds": seconds, "dist": subspace_distance(data.S, model.transform(data.X))}


# What each field does to its data before a linear unmixing.
TEXTBOOK: dict[str, Callable] = {
    "powders": lambda X: -np.log(X),
    "oxides": lambda X: -np.log(X),
    "tissue": np.exp2,
    "cell lines": lambda X: np.log1p(1e4 * X / X.sum(axis=1, keepdims=True)),
}


def unmix_scene(
    scene: str,
    seed: int,
    step: int = 1,
    textbook: bool = False,
    **settings: Any,  # noqa: ANN401
) -> Row:
    """Unmix every `step`-th sample and band blindly, and score against the scene's reference."""
    row: Row = {}
    if scene in REAL:
        X, S = KINDS[scene].draw(seed)
    else:
        data = make_mineral_scene(scene == "hapke", random_state=seed)
        X, S = data.X, data.S
        row["rmse_of_true_endmembers"] = abundance_rmse(S, fcls(X, data.g(data.A.T)))
    X, S = X[::step, ::step], S[::step]
    X = TEXTBOOK[scene](X) if textbook else X
    model = Unmixer(S.shape[1], random_state=seed, **settings)
    row |= _scored(model, X, S) | {"rmse_of_constant": abundance_rmse(S, 0 * S + 1 / S.shape[1])}
    if seed == 0 and scene in REAL and not settings:
        estimate, grid = model.transform(X), np.linspace(X.min(), X.max(), 100)
        row["abundances"] = estimate[:, match_components(S, estimate)].astype(np.float16)
        curve = model.linearize(np.tile(grid[:, None], X.shape[1]))[:, 0]
        row["learned_curve"] = np.array([grid, curve], dtype=np.float32)
    return row


def _scored(model: Unmixer, X: np.ndarray, S: np.ndarray) -> Row:
    """Fit the model, and score it on the samples that have a truth."""
    seconds, scored = timed(lambda: model.fit(X)), np.isfinite(S).all(axis=1)
    (estimate, bars, _), S, found = model.assess(X[scored]), S[scored], model.diagnostics_
    order = match_components(S, estimate)
    measures = ("supported_components", "vertices", "normalized", "error_bar", "unexplained")
    return {name: getattr(found, name) for name in measures} | {
        "chosen": found.curve,
        "concerns": len(found.concerns),
        "codes": " ".join(concern.code for concern in found.concerns),
        "rmse": abundance_rmse(S, estimate),
        "within_2": np.mean(np.abs(estimate[:, order] - S) < 2 * bars[:, order]),
        "fit_seconds": seconds,
    }


def judge(kind: str, seed: int, step: int = 1) -> Row:
    X, S = KINDS[kind].draw(seed)
    row = _scored(Unmixer(S.shape[1], random_state=seed), X[::step], S[::step])
    return row | {"holds": KINDS[kind].holds}


def _large_fit(n: int, M: int, seed: int) -> Row:
    X, S = saturated_spectra(seed, n, M, K=4)
    began = process_time()
    estimate = Unmixer(4, random_state=seed).fit_transform(X)
    row = {"fit_seconds": process_time() - began, "rmse": abundance_rmse(S, estimate)}
    row["svd_seconds"] = timed(lambda: np.linalg.svd(X, full_matrices=False))
    E = X[S.argmax(axis=0)]
    row["fcls_seconds"] = min(timed(lambda: fcls(X, E)) for _ in range(3))
    with suppress(ImportError):
        from spams import decompSimplex

        peer = partial(decompSimplex, X.T, E.T, numThreads=1)
        row["spams_seconds"] = min(timed(peer) for _ in range(3))
    return row


def _calibration(n: int, M: int, seed: int) -> Row:
    X, S = saturated_spectra(seed, n + 30, M, K=4)
    model = Calibrator()
    seconds = timed(lambda: model.fit(X[:30], S[:30]))
    return {"fit_seconds": seconds, "predict_seconds": timed(lambda: model.predict(X[30:]))}


def cost(task: str, n: int, M: int, seed: int) -> Row:
    if task == "calibrator":
        return _calibration(n, M, seed)
    if task == "splines":
        return straighten("random", M, 4, n, seed)
    return in_fresh_process(partial(_large_fit, n, M, seed))


_SPLINE = {"method": "SplineLinearizer", "n": 5_000}
SPLINES = Experiment(
    "splines",
    straighten,
    [_SPLINE | {"instance": "demo", "M": 3, "K": 3, "seed": seed} for seed in range(10)]
    + [
        _SPLINE | {"instance": "random", "M": M, "K": K, "seed": seed}
        for M, K in [(3, 3), (4, 3), (10, 3), (30, 20), (200, 5)]
        for seed in range(20)
    ],
    tiny=[_SPLINE | {"instance": "random", "M": 12, "K": 3, "n": 300, "seed": 0}],
)

_RIVALS: dict[str, Row] = {
    "Unmixer": {},
    "no curve": {"curve": "linear"},
    "no brightness": {"normalize": False},
    "neither": {"curve": "linear", "normalize": False},
    "textbook": {"curve": "linear", "textbook": True},
}
SCENES = Experiment(
    "scenes",
    unmix_scene,
    [
        {"method": method, "scene": scene, "seed": seed} | _RIVALS[method]
        for scene, methods in {
            "linear": ["Unmixer"],
            "hapke": ["Unmixer", "no curve"],
            "tissue": ["Unmixer", "neither", "textbook"],
            "powders": list(_RIVALS),
            "oxides": ["Unmixer", "neither", "textbook"],
            "Samson": list(_RIVALS)[:-1],
            "Jasper Ridge": list(_RIVALS)[:-1],
        }.items()
        for method in methods
        for seed in range(3)
    ],
    tiny=[{"method": "Unmixer", "scene": "hapke", "step": 20, "seed": 0}],
)

# Lower seeds were in view while the method was made.
TRUST = Experiment(
    "trust",
    judge,
    [
        {"method": "Unmixer", "kind": kind, "seed": seed}
        for seed in range(20, 24)
        for kind in KINDS
        if kind not in REAL or seed < 22
    ],
    tiny=[{"method": "Unmixer", "kind": "clean spectra", "step": 10, "seed": 0}],
)

COST = Experiment(
    "cost",
    cost,
    [{"method": "Unmixer", "task": "unmixer", "n": 100_000, "M": 200, "seed": 0}]
    + [
        {"method": "Calibrator", "task": "calibrator", "n": n, "M": M, "seed": seed}
        for n, M in [(100, 2_000), (100_000, 200)]
        for seed in range(3)
    ]
    + [
        _SPLINE | {"task": "splines", "n": n, "M": M, "seed": 0}
        for n, M in [(n, 20) for n in (10_000, 40_000, 160_000)]
        + [(5_000, M) for M in (100, 400, 1_600)]
    ],
    tiny=[_SPLINE | {"task": "splines", "n": 300, "M": 5, "seed": 0}],
    alone=True,
)
