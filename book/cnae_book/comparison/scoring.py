"""One estimator on one draw: seed it, fit it, and score what comes out."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import process_time

import numpy as np
import torch
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from cnae_book.forms import offset_free_dist
from cnae_book.runner import Row
from cnae_lib import MVES, Unmixer
from cnae_lib._validation import as_samples
from cnae_lib.metrics import source_mse


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the global generators, for code that has no `random_state`, and then put them back."""
    # A Dask worker sizes its messages by random samples, in another thread, while a trial runs.
    if sizeof := sys.modules.get("dask.sizeof"):
        vars(sizeof)["random"] = random.Random()
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]):
            random.seed(seed)
            np.random.seed(seed)  # noqa: NPY002
            torch.manual_seed(seed)
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


def parts(estimator: BaseEstimator) -> list:
    """Return an estimator and its parameters, with those of any estimator inside it."""
    inner = estimator.get_params().values() if hasattr(estimator, "get_params") else []
    return [estimator, *inner]


def fresh_copy(estimator: BaseEstimator, seed: int) -> BaseEstimator:
    """Return an unfitted copy, with `seed` for every `random_state` that is None."""
    copy = clone(estimator, safe=False)
    for part in parts(copy):
        if getattr(part, "random_state", seed) is None:
            part.random_state = seed
        if isinstance(part, Pipeline):
            part.memory = None  # That cache knows a step by its name, and would miss an edit.
    return copy


def gives_abundances(estimator: BaseEstimator) -> bool:
    if isinstance(estimator, Pipeline):
        return gives_abundances(estimator[-1])
    return isinstance(estimator, MVES | Unmixer)


def score(
    model: BaseEstimator, X: np.ndarray, S: np.ndarray, seed: int, demix: bool, form: str
) -> Iterator[Row]:
    """Yield each score as soon as it is known, so that one failure does not hide the others."""
    began = process_time()
    if hasattr(model, "fit_transform"):
        output = model.fit_transform(X)
    else:
        model.fit(X)
        output = model.transform(X)
    yield {"fit_seconds": process_time() - began}

    F = output.toarray() if issparse(output) else output
    n, K = S.shape
    if np.ndim(F) != 2 or len(F) != n:
        found = "None" if F is None else f"shape {np.shape(F)}"
        raise ValueError(f"transform must return a matrix with a row for each sample, not {found}.")
    F = as_samples(F, "The output")
    yield {"dist": offset_free_dist(S, F, form)}

    if demix:
        if F.shape[1] < K - 1:
            raise ValueError(f"{K} sources need {K - 1} output columns or more, not {F.shape[1]}.")
        # K - 1 coordinates, as from PCA, hold the whole simplex. MVES asks for K channels.
        F = np.pad(F - F.mean(axis=0), [(0, 0), (0, max(0, K - F.shape[1]))])
        F = MVES(K, random_state=seed).fit_transform(F)
    yield {"mse": source_mse(S, F)}
