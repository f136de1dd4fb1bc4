"""Lyu and Fu's claims on time: Fig. 8, against size and width, and Table 1, against NMFR."""

from dataclasses import replace
from functools import partial
from time import process_time

import numpy as np
from scipy.special import expit

from cnae_book.experiments.benchmark import (
    DEFAULT,
    OURS,
    PAPER,
    THEIRS,
    briefly,
    in_fresh_process,
    load_engine,
)
from cnae_book.experiments.engines import step_seconds
from cnae_book.runner import Experiment, Row
from cnae_lib import CNAE
from cnae_lib.baselines import NMFR
from cnae_lib.datasets import Mixture, make_demo, make_mixture
from cnae_lib.datasets.synthetic import Curve
from cnae_lib.linearize import Recipe
from cnae_lib.metrics import subspace_distance


def random_curve(rng: np.random.Generator) -> Curve:
    """Draw a curve of Appendix 18, but give beta the sign of alpha, so that it is invertible."""
    shape, alpha = (expit, np.tanh)[rng.integers(2)], rng.standard_normal()
    beta = np.copysign(rng.uniform(0, 0.5), alpha)
    return lambda y: alpha * shape(y) + beta * y


class _Counting(np.random.RandomState):
    """Adam shuffles the samples once in each epoch, so the shuffles count its epochs."""

    shuffles = 0

    def permutation(self, n: int) -> np.ndarray:  # type: ignore[override]
        self.shuffles += 1
        return super().permutation(n)


def fit(K: int, M: int, n: int, recipe: Recipe, seed: int) -> Row:
    """Fit by the faster engine. For Adam, also count the steps, and time a few of torch's."""
    rng = np.random.default_rng(seed)
    data = make_mixture(n, M, K, curves=[random_curve(rng) for _ in range(M)], random_state=rng)
    return _timed_fit(data, recipe, seed)


def _timed_fit(data: Mixture, recipe: Recipe, seed: int) -> Row:
    (n, K), counting = data.S.shape, _Counting(seed)
    model = CNAE(K, preset=recipe, device="cpu", verbose=False, random_state=counting)
    load_engine(recipe)
    began = process_time()
    F = model.fit_transform(data.X)
    row = {
        "fit_seconds": process_time() - began,
        "width": recipe.width,
        "stop_reason": model.stop_reason_,
        "violation": float(np.mean((F.sum(axis=1) - 1) ** 2)),
        "residual": model.residual_,
        "dist": subspace_distance(data.S, F),
        "dist_untouched": subspace_distance(data.S, data.X),
    }
    if recipe.optimizer == "adam":
        row["steps"] = counting.shuffles * -(-n // recipe.batch_size)
        brief = replace(recipe, epochs=4, max_updates=1)
        row["torch_step_seconds"] = step_seconds(data.X, K, brief, "torch", seed)
    return row


def measure(K: int, M: int, n: int, recipe: Recipe, seed: int) -> Row:
    """The first seed also measures memory, which needs a process of its own."""
    trial = partial(fit, K, M, n, recipe, seed)
    return trial() if seed else in_fresh_process(trial)


def against_nmfr(n: int, recipe: Recipe, seed: int) -> Row:
    """Time CNAE and NMFR on Table 1's problem, in turn and in one process."""
    data = make_demo(n, random_state=seed)
    row, began = _timed_fit(data, recipe, seed), process_time()
    NMFR(3, random_state=seed).fit_transform(data.X)
    return row | {"nmfr_seconds": process_time() - began}


AGAINST_NMFR = Experiment(
    "against_nmfr",
    against_nmfr,
    [{"method": PAPER, "recipe": THEIRS[PAPER], "n": 20_000, "seed": seed} for seed in range(10)],
    tiny=[{"method": PAPER, "recipe": briefly(THEIRS[PAPER]), "n": 300, "seed": 0}],
    alone=True,
)

RUNTIME = Experiment(
    "runtime",
    measure,
    [
        {"method": method, "recipe": replace(recipe, width=width), "K": K, "M": M}
        | {"n": 5_000, "seed": seed}
        for method, recipe, widths, seeds in [
            (PAPER, THEIRS[PAPER], (64, 128, 256), 5),
            (OURS, DEFAULT, (32, 64, 128), 1),
        ]
        for K, M in [(5, 5), (5, 10), (10, 20), (20, 30)]
        for width in widths
        for seed in range(seeds)
    ],
    tiny=[
        {"method": OURS, "recipe": replace(DEFAULT, width=8, max_updates=1), "K": 5, "M": 5}
        | {"n": 300, "seed": 0}
    ],
    alone=True,
)
