"""Section 5.3 of Lyu and Fu: do the weights stay bounded, though training imposes no bound?

Each run ignores the stopping rule, and goes on for a fixed number of multiplier updates.
"""

from dataclasses import replace

import numpy as np
import torch

from cnae_book.experiments.benchmark import INSTANCES, PAPER, THEIRS, briefly
from cnae_book.runner import Experiment, Row
from cnae_lib import CNAE
from cnae_lib.linearize import Recipe

UPDATES = 400


@torch.no_grad()
def weight_bound(model: CNAE) -> float:
    """Return the least B of Eq. (12): the largest norm of a w_1 or w_2, in any network."""
    networks = model._fitted.model.encoder, model._fitted.model.decoder
    layers = [layer for network in networks for layer in (*network.weights, network.output)]
    return max(float(layer.flatten(1).norm(dim=1).max()) for layer in layers)


def train_on(instance: str, snr_db: float | None, n: int, recipe: Recipe, seed: int) -> Row:
    """Return the bound at the start, after a quarter of the updates, halfway and at the end."""
    data, bounds = INSTANCES[instance](n, snr_db=snr_db, random_state=seed), []
    model = CNAE(3, preset=recipe, device="cpu", verbose=False, random_state=seed)
    model.fit(data.X, callback=lambda now, _: bounds.append(weight_bound(now)))
    shares = {"start": 0, "quarter": 0.25, "half": 0.5, "end": 1}
    row = {name: bounds[round(share * recipe.max_updates)] for name, share in shares.items()}
    return row | {"largest": np.max(bounds)}


_ENDLESS = replace(THEIRS[PAPER], tol=0.0, max_updates=UPDATES)
WEIGHTS = Experiment(
    "weights",
    train_on,
    [
        {"method": PAPER, "recipe": _ENDLESS, "instance": instance, "snr_db": snr_db}
        | {"n": 5_000, "seed": seed}
        for instance, snr_db in [("demo", None), ("random", None), ("random", 20)]
        for seed in range(10)
    ],
    tiny=[
        {"method": PAPER, "recipe": briefly(_ENDLESS), "instance": "demo", "snr_db": None}
        | {"n": 300, "seed": 0}
    ],
)
