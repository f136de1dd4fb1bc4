"""Sweeps for the theory chapters: conditioning, sample size, width, and Fig. 5."""

from dataclasses import replace

import numpy as np

from cnae_book.experiments.benchmark import DEFAULT, OURS, THEIRS
from cnae_book.runner import Experiment, Row, Settings
from cnae_lib import CNAE
from cnae_lib.datasets import Mixture, make_mixture
from cnae_lib.datasets.synthetic import DEMO_A
from cnae_lib.linearize import Recipe
from cnae_lib.metrics import subspace_distance
from cnae_lib.theory.curvature import measured_curvature
from cnae_lib.theory.identifiability import conditioning, unit_sum_weights

HELD_OUT = 20_000
# The demo instance with a fourth channel, of a like size and unlike the other three.
FOUR_CHANNELS_A = (*DEMO_A, (5.0, 1.0, -4.0))


def generalise(matrix: str, n: int, snr_db: float | None, recipe: Recipe, seed: int) -> Row:
    """Fit n samples with M = K = 3 and uniform sources, and score on new ones without noise."""
    A = DEMO_A if matrix == "demo" else None
    data = make_mixture(n, A=A, snr_db=snr_db, random_state=seed)
    new = make_mixture(HELD_OUT, A=data.A, random_state=np.random.default_rng([seed, 1]))
    model = CNAE(3, preset=recipe, device="cpu", verbose=False, random_state=seed).fit(data.X)
    tau = np.abs(unit_sum_weights(data.A))
    return {
        "sigma_min": conditioning(data.A),
        "tau_ratio": tau.min() / tau.max(),
        "dist": subspace_distance(new.S, model.transform(new.X)),
        "curvature": measured_curvature(lambda Y: model.transform(data.g(Y)), new.S, data.A),
        **_errors(model, data, "training"),
        **_errors(model, new, "held_out"),
    }


def _errors(model: CNAE, data: Mixture, name: str) -> Row:
    F = model.transform(data.X)
    return {
        f"{name}_violation": np.mean((F.sum(axis=1) - 1) ** 2),
        f"{name}_reconstruction": np.square(model.inverse_transform(F) - data.X).sum(axis=1).mean(),
    }


def one_constraint(channels: tuple[int, ...], n: int, recipe: Recipe, seed: int) -> Row:
    """Fit some of four channels with K = 3 and no segments, as in Fig. 5."""
    data = make_mixture(n, A=FOUR_CHANNELS_A, random_state=seed)
    model = CNAE(3, segments=None, preset=recipe, device="cpu", verbose=False, random_state=seed)
    F = model.fit_transform(data.X[:, channels])
    row: Row = {"dist": subspace_distance(data.S, F), "residual": model.residual_}
    row["stop_reason"] = model.stop_reason_
    if seed == 0:
        Y = np.quantile(data.S @ data.A.T, np.linspace(0, 1, 200), axis=0)
        row |= {"y": Y[:, channels], "h": model.transform(data.g(Y)[:, channels])}
    return row


_OURS = {"method": OURS, "matrix": "demo", "snr_db": None, "recipe": DEFAULT}

CONDITIONING = Experiment(
    "conditioning",
    generalise,
    [_OURS | {"matrix": "gaussian", "n": 2_000, "seed": seed} for seed in range(100)],
    tiny=[_OURS | {"matrix": "gaussian", "n": 300, "seed": 0}],
)

SAMPLE_SIZE = Experiment(
    "sample_size",
    generalise,
    [_OURS | {"n": 50 * 2**k, "seed": seed} for k in range(9) for seed in range(5)],
    tiny=[_OURS | {"n": 300, "seed": 0}],
)

WIDTH = Experiment(
    "width",
    generalise,
    [
        _OURS | {"n": n, "recipe": replace(DEFAULT, width=R), "seed": seed}
        for n in (100, 1_600)
        for R in (4, 8, 16, 32, 64, 128, 256)
        for seed in range(5)
    ],
    tiny=[_OURS | {"n": 300, "recipe": replace(DEFAULT, width=8), "seed": 0}],
)


def _fig_5(recipes: dict[str, Recipe], n: int, seeds: int) -> list[Settings]:
    return [
        {"method": method, "recipe": recipe, "channels": channels, "n": n, "seed": seed}
        for method, recipe in recipes.items()
        for channels in [(0, 1, 2, 3), (0, 1, 2), (0, 2, 3)]
        for seed in range(seeds)
    ]


_COLD = replace(DEFAULT, start="spread", patience=None)
FOUR_CHANNELS = Experiment(
    "four_channels",
    one_constraint,
    _fig_5({"CNAE (ours, cold)": _COLD, OURS: DEFAULT}, 2_000, 3) + _fig_5(THEIRS, 5_000, 5),
    tiny=[{"method": OURS, "recipe": DEFAULT, "channels": (0, 2, 3), "n": 300, "seed": 0}],
)
