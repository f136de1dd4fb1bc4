"""From samples and settings to a problem: its units, its size, and the models that have room."""

import numpy as np

from cnae_lib._validation import constant_channels
from cnae_lib.linearize.resolution import clipping_limits
from cnae_lib.linearize.splines.families import FAMILIES, LEAST_SAMPLES
from cnae_lib.linearize.splines.units import Units
from cnae_lib.unmixer.count import count_components
from cnae_lib.unmixer.problem import Problem, one_sided
from cnae_lib.unmixer.request import Request
from cnae_lib.unmixer.screen import screen
from cnae_lib.unmixer.wording import refusal

USUAL_MOST = 7  # Without K, the search for outliers allows for this many components.


def pose(X: np.ndarray, request: Request) -> tuple[Units, Problem, int, int]:
    """Return the units and the problem, with the numbers of components and of outliers."""
    K, curve, normalize, known = request.K, request.curve, request.normalize, request.known
    _check_size(seen := np.vstack([X, known]), K)
    varying, size, filled = ~constant_channels(seen), np.abs(seen).max(), X.copy()
    rank = K + 1 if K else min(USUAL_MOST + 1, max(varying.sum() // 3, 3))
    spikes, guess, remote = screen(X[:, varying] / size, rank)
    filled[:, varying] = np.where(spikes & ~remote[:, None], guess * size, X[:, varying])
    # Remote samples that stay come first, so that every subset holds them.
    rows = np.argsort(~remote, kind="stable")[remote.sum() * request.drop_outliers :]
    outliers, X, filled = len(X) - len(rows), X[rows], filled[rows]
    _check_size(seen := np.vstack([filled, known]), K)
    if not one_sided(seen[:, ~constant_channels(seen)] / size):
        if normalize:
            raise refusal("centred")
        normalize = False
    units = Units.of(seen, True, normalize is not False)
    X, filled, known, seen = map(units.standard, (X, filled, known, seen))
    K = K or max(count_components(filled, curve, normalize), 2 + (curve == "per_channel"))
    if len(known) > 1 and np.linalg.matrix_rank(known[1:] - known[0]) < len(known) - 1:
        raise refusal("dependent_endmembers")
    (n, M), fitted = seen.shape, min(K, _span(seen, bool(normalize)))
    if fitted < 2:
        raise refusal("only_brightness")
    fitted = max(fitted, len(known))
    # A brightness takes up one dimension, so choosing it needs bands and samples to spare.
    spare = min(M, n // 2) > fitted + 2 and _span(seen, True) >= fitted
    brightness = (False, True)[: 1 + spare] if normalize is None else (normalize,)
    families = tuple(f for f in FAMILIES[: 2 + (fitted > 2)] if n >= LEAST_SAMPLES[f])
    # A plane that fills the channels, or passes through most samples, fits any curves.
    if (rank := fitted - 1 + brightness[0]) >= min(M, n // 2):
        if curve not in ("auto", "linear"):
            raise refusal("no_room_for_curves", K=fitted, M=rank + 1, n=2 * rank + 2)
        families = ("linear",)
    settled = (families if curve == "auto" else (curve,), brightness, request.vertices)
    return units, Problem(X, filled, clipping_limits(X), known, fitted, *settled), K, outliers


def _check_size(X: np.ndarray, K: int) -> None:
    if len(X) < (K or 4):
        raise refusal("few_samples", n=len(X), K=K or 2, least=K or 4)
    aside = int(constant_channels(X).sum())
    if (M := X.shape[1] - aside) < (K or 2):
        code = "few_varying_channels" if aside else "few_channels"
        raise refusal(code, M=M, K=K or 2, aside=aside)


def _span(X: np.ndarray, brightness: bool) -> int:
    """Return the most components that the samples could hold, beyond single-precision rounding."""
    centred = X if brightness else X - X.mean(axis=0)
    power = np.linalg.eigvalsh(centred.T @ centred if len(X) > X.shape[1] else centred @ centred.T)
    return int(np.sum(power > 1e-10 * power[-1])) + (not brightness)
