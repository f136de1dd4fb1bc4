"""A simulated laboratory, and what may go wrong in it between the standards and the samples."""

from collections.abc import Callable
from functools import partial

import numpy as np

from cnae_book.datasets import smooth_spectra

Day = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""The standards and their compositions, then the unknown samples and theirs."""

_PURE, _BANDS = np.eye(3), 40
DESIGN = np.vstack([_PURE, 0.2 + 0.4 * _PURE, [[0.5, 0.4, 0.1], [0.1, 0.45, 0.45]]])


def laboratory(
    seed: int,
    known: np.ndarray = DESIGN,
    foreign: float = 0,
    drift: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> Day:
    """Three materials of unequal weight, seen by a saturating detector, and perhaps a fourth."""
    rng = np.random.default_rng(seed)
    E, weights = 0.6 * np.exp(0.4 * smooth_spectra(4, _BANDS, rng)), rng.lognormal(0, 0.4, 4)
    S, stranger = rng.dirichlet(np.ones(3), 100), foreign * rng.uniform(0.5, 1.5, (100, 1))
    masses = np.vstack([np.pad(known, [(0, 0), (0, 1)]), np.hstack([S * (1 - stranger), stranger])])
    signal = masses / weights @ E / (masses @ (1 / weights))[:, None]
    X = rng.normal(-np.expm1(-signal), 0.003)
    return X[: len(known)], known, drift(X[len(known) :]), S


_FIRST, _TRACES = np.linspace(0.1, 0.9, 5), np.array([0.03, 0.01, 0.05, 0.02, 0.04])
MISHAPS: dict[str, Callable[[int], Day]] = {
    "none": laboratory,
    "a foreign material": partial(laboratory, foreign=0.2),
    "a gain of 5%": partial(laboratory, drift=lambda X: 1.05 * X),
    "an offset of 0.03": partial(laboratory, drift=lambda X: X + 0.03),
    "a tilt of 10%": partial(laboratory, drift=lambda X: X * np.linspace(0.95, 1.05, _BANDS)),
    "one material only in traces": partial(
        laboratory, known=np.c_[np.c_[_FIRST, 1 - _FIRST] * (1 - _TRACES[:, None]), _TRACES]
    ),
    "huddled standards": partial(laboratory, known=(0.31 + 0.07 * DESIGN)[[0, 1, 2, 6, 7]]),
    "pure standards alone": partial(laboratory, known=_PURE),
}
