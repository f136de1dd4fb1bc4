"""The two engines side by side: the time of one step, and the time to compile and to load."""

import os
import subprocess
import sys
import warnings
from dataclasses import replace
from tempfile import TemporaryDirectory

import numpy as np
import torch

from cnae_book.experiments.benchmark import AUTHORS, PAPER, THEIRS, WIDE
from cnae_book.runner import Experiment, Row
from cnae_lib import CNAE
from cnae_lib.datasets import load_coil20, load_moffett, make_demo
from cnae_lib.linearize import Recipe

# The samples of each problem, and its number of components.
PROBLEMS = {
    "demo": lambda: (make_demo(5_000, random_state=0).X, 3),
    "Moffett": lambda: (load_moffett().reshape(2500, -1)[:2000], 3),
    "COIL": lambda: (load_coil20()[0].reshape(1440, -1)[::2], 5),
}
_FIRST_FIT = """
from time import perf_counter
from cnae_lib import CNAE
from cnae_lib.datasets import make_demo
X, model = make_demo(100).X, CNAE(3, preset="paper", max_updates=1, engine="pieces")
readings = [perf_counter(), model.fit(X) and perf_counter(), model.fit(X) and perf_counter()]
print(2 * readings[1] - readings[0] - readings[2])
"""


def step_seconds(X: np.ndarray, K: int, recipe: Recipe, engine: str, seed: int) -> float:
    """Return the time of a step in the fastest update, with that update's measurements included."""
    recipe = replace(recipe, tol=recipe.tol and 1e-30)  # Test the stopping rule, but never meet it.
    model = CNAE(K, preset=recipe, engine=engine, device="cpu", verbose=False, random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        seconds = model.fit(X).history_["seconds"].diff().min()
    return seconds / (recipe.epochs * -(-len(X) // recipe.batch_size))


def race(problem: str, recipe: Recipe, torch_epochs: int, seed: int) -> Row:
    """Time the engines in turn, on one thread. Then time the pieces on two."""
    X, K = PROBLEMS[problem]()
    brief = replace(recipe, epochs=torch_epochs, max_updates=2)
    row = {
        "torch_seconds": step_seconds(X, K, brief, "torch", seed),
        "pieces_seconds": step_seconds(X, K, recipe, "pieces", seed),
    }
    torch.set_num_threads(2)  # The runner sets it back.
    return row | {"two_threads_seconds": step_seconds(X, K, recipe, "pieces", seed)}


def first_use() -> Row:
    """Time what a process's first fit takes beyond its second, with an empty cache and then not."""
    with TemporaryDirectory() as cache:
        command = [sys.executable, "-W", "ignore", "-c", _FIRST_FIT]
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        return {
            name: float(subprocess.check_output(command, env=environment))
            for name in ("compile_seconds", "load_seconds")
        }


def agreement(recipe: Recipe, seed: int) -> Row:
    """Check on a brief fit that both engines reach the same residual."""
    X, K = PROBLEMS["demo"]()
    model = CNAE(K, preset=recipe, device="cpu", verbose=False, random_state=seed)
    return {e: model.set_params(engine=e).fit(X[:300]).residual_ for e in ("torch", "pieces")}


def measure(task: str, seed: int, **settings: Recipe | str | int) -> Row:
    if task == "first use":
        return first_use()
    return {"step": race, "agreement": agreement}[task](seed=seed, **settings)  # type: ignore[operator]


ENGINES = Experiment(
    "engines",
    measure,
    [
        {"method": method, "task": "step", "problem": problem, "torch_epochs": epochs}
        | {"recipe": replace(THEIRS[method], max_updates=updates), "seed": seed}
        for problem, method, updates, epochs in [
            ("demo", PAPER, 10, 100),
            ("demo", WIDE, 10, 50),
            ("demo", AUTHORS, 4, 25),
            ("Moffett", PAPER, 3, 10),
            ("COIL", PAPER, 2, 5),
        ]
        for seed in range(3)
    ]
    + [{"method": PAPER, "task": "first use", "seed": 0}],
    tiny=[
        {"method": PAPER, "task": "agreement", "seed": 0}
        | {"recipe": replace(THEIRS[PAPER], epochs=10, max_updates=2, dtype="float64")}
    ],
    alone=True,
)
