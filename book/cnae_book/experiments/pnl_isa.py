"""Section 5 of Szabó et al.: accuracy, the estimate of D, and cost. Times are CPU seconds."""

import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from time import process_time

import numpy as np
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from cnae_book.experiments.memory import peak_gb
from cnae_book.runner import Experiment, Row, one_thread
from cnae_lib import PostNonlinearISA
from cnae_lib.datasets import Mixture, make_shapes, mix_sources
from cnae_lib.isa.gaussianize import gaussianize
from cnae_lib.isa.grouping import dimension_at_gap, principal_axes
from cnae_lib.metrics import amari_index, global_matrix

PAPER, OURS = "PNL-ISA (paper)", "PNL-ISA (ours)"


def draw(shapes: str, groups: int, n: int, seed: int, channels: int | None = None) -> Mixture:
    rng = np.random.default_rng(seed)
    return mix_sources(make_shapes(shapes, n, groups, random_state=rng), channels, random_state=rng)


def separate(shapes: str, groups: int, n: int, refine: bool, seed: int, keep: bool = False) -> Row:
    """Draw one problem, separate it, and score the result. `keep` adds arrays for the figures."""
    data = draw(shapes, groups, n, seed)
    d = data.S.shape[1] // groups
    model = PostNonlinearISA(d, refine=refine, random_state=seed)
    began = process_time()
    S = model.fit_transform(data.X)
    seconds, G = process_time() - began, global_matrix(data.S, S)
    row = {
        "amari_percent": 100 * amari_index(G, d),
        "n_iter": model.n_iter_,
        "fit_seconds": seconds,
    }
    return row | ({"G": G.astype(np.float32), "S": S[-2500:].astype(np.float16)} if keep else {})


def count_sources(shapes: str, groups: int, n: int, seed: int) -> Row:
    """Observe D sources through 2 D channels, and estimate D as ``n_components="auto"`` does."""
    D = make_shapes(shapes, 10, groups).shape[1]
    variances, _ = principal_axes(gaussianize(draw(shapes, groups, n, seed, 2 * D).X))
    return {
        "D": D,
        "D_found": dimension_at_gap(variances),
        "drop": variances[D - 1] / variances[D],
        "eigenvalues": " ".join(f"{value:.3g}" for value in variances),
    }


def cost(groups: int, n: int, seed: int) -> Row:
    """Time everything in one fresh process, whose memory earlier trials cannot have grown."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as fresh:
        return fresh.submit(_race, groups, n, seed).result()


def _race(groups: int, n: int, seed: int) -> Row:
    with one_thread():
        row = separate("letters", groups, n, False, seed) | {"peak_gb": peak_gb()}
        refined = separate("letters", groups, n, True, seed) | {"peak_gb": peak_gb()}
        del refined["n_iter"]
        # FastICA gets gaussianized data for free. Its second run has our precision and our steps.
        U = gaussianize(draw("letters", groups, n, seed).X)
        rivals = {"fastica": (U, 200), "matched": (U.astype(np.float32), row["n_iter"])}
        for name, (samples, max_iter) in rivals.items():
            ica, began = FastICA(max_iter=max_iter, random_state=seed), process_time()
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                ica.fit_transform(samples)
            row |= {f"{name}_seconds": process_time() - began, f"{name}_n_iter": ica.n_iter_}
    return row | {f"refined_{name}": value for name, value in refined.items()}


SIZES = (1_000, 5_000, 20_000, 100_000)
RUNS = 50  # The paper's number, which its algorithm gets on every problem.
# The shapes, how many, and the runs with refinement. Past D = 20 the default does not refine, so
# the paper's rows serve for both.
PROBLEMS = (
    ("letters", 2, 10),
    ("letters", 3, 10),
    ("letters", 4, 10),
    ("3D-geom", 6, 10),
    ("IFS", 9, 10),
    ("faces", 10, 10),
    ("letters", 10, 10),
    ("letters", 20, 0),
    ("letters", 50, 0),
)

ACCURACY = Experiment(
    "isa_accuracy",
    separate,
    [
        {"method": method, "shapes": shapes, "groups": groups, "n": n, "refine": method == OURS}
        | {"seed": seed, "keep": shapes != "letters" and (n, seed) == (SIZES[-1], 0)}
        for shapes, groups, refined in PROBLEMS
        for method, runs in [(PAPER, RUNS), (OURS, refined)]
        for n in SIZES
        for seed in range(runs)
    ],
    tiny=[
        {"method": OURS, "shapes": "letters", "groups": 2, "n": 2_500, "refine": True, "seed": 0}
    ],
)

DIMENSION = Experiment(
    "isa_dimension",
    count_sources,
    [
        {"method": PAPER, "shapes": shapes, "groups": groups, "n": 10_000, "seed": seed}
        for shapes, groups, _ in PROBLEMS
        for seed in range(RUNS)
    ],
    tiny=[{"method": PAPER, "shapes": "IFS", "groups": 9, "n": 500, "seed": 0}],
)

COST = Experiment(
    "isa_cost",
    cost,
    [{"method": PAPER, "groups": groups, "n": 100_000, "seed": 0} for groups in (10, 50)],
    tiny=[{"method": PAPER, "groups": 2, "n": 1_000, "seed": 0}],
    alone=True,
)
