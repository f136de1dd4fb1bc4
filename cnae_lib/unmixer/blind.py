"""The steps from samples to a checked model, when no composition is known."""

from typing import NamedTuple

import numpy as np

from cnae_lib._validation import constant_channels
from cnae_lib._wording import refusal
from cnae_lib.linearize.splines.families import distinct_rows
from cnae_lib.linearize.splines.surface import leading_axes
from cnae_lib.linearize.splines.units import Units
from cnae_lib.unmixer.checks import diagnose
from cnae_lib.unmixer.count import count_components
from cnae_lib.unmixer.diagnostics import Diagnostics
from cnae_lib.unmixer.doubt import doubt_of
from cnae_lib.unmixer.infer import infer, standard_misses
from cnae_lib.unmixer.model import Model
from cnae_lib.unmixer.screen import clipping_limits, screen
from cnae_lib.unmixer.select import FAMILIES, LEAST_SAMPLES, Outcome, Problem, select

# Without K, the first look at the data allows for this many components.
USUAL_MOST = 7
# A brightness with less spread than this is steady.
STEADY = 0.01


class Request(NamedTuple):
    """The checked settings of an Unmixer."""

    K: int
    """Zero if it is to be estimated."""
    curve: str
    vertices: str
    normalize: bool | None
    """None if it is to be chosen."""
    known: np.ndarray
    """(up to K, M): endmembers, in the data's units."""
    columns: list[int]
    """For each of those, its column in any known compositions."""
    variants: list[np.ndarray]
    """Several spectra of each known endmember that varies."""
    drop_outliers: bool


class Result(NamedTuple):
    units: Units
    model: Model
    diagnostics: Diagnostics
    problem: Problem


def sample_of(X: np.ndarray, most: int, rng: np.random.RandomState) -> np.ndarray:
    """Return up to `most` distinct rows in random order, sorting no more of them than it takes."""
    order, count = rng.permutation(len(X)), most
    while len(rows := distinct_rows(X[order[:count]])) < most and count < len(X):
        count *= 4
    return rows[:most]


def pose(X: np.ndarray, request: Request) -> tuple[Units, Problem, int, int]:
    """Return the units and the problem, with the numbers of components and of outliers."""
    K, curve, normalize, known = request.K, request.curve, request.normalize, request.known
    seen = np.vstack([X, known])
    _check_size(seen, K)
    varying, size = ~constant_channels(seen), np.abs(seen).max()
    filled = X.copy()
    rank = K + 1 if K else min(USUAL_MOST + 1, max(varying.sum() // 3, 3))
    screened = screen(X[:, varying] / size, rank)
    filled[:, varying] = np.where(screened.spikes, screened.guess * size, X[:, varying])
    remote = screened.remote & request.drop_outliers
    if remote.any() and len(known) < K:
        # If the others do not supply all the components, remote samples are a rare one.
        core = filled[~remote]
        core = Units.of(core, common=True, keep_zero=True).standard(core)
        if core.shape[1] < K or count_components(core, curve, normalize) < K:
            first = np.argsort(~remote, kind="stable")
            X, filled, remote = (
                X[first],
                np.where(remote[:, None], X, filled)[first],
                remote & False,
            )
    X, filled = X[~remote], filled[~remote]
    seen = np.vstack([filled, known])
    _check_size(seen, K)
    lit = _is_lit(seen[:, ~constant_channels(seen)] / size)
    if normalize and not lit:
        raise refusal("centred")
    normalize = normalize if lit else False
    units = Units.of(seen, common=True, keep_zero=normalize is not False)
    X, filled, known, seen = map(units.standard, (X, filled, known, seen))
    K = K or max(count_components(filled, curve, normalize), 2 + (curve == "per_channel"))
    if len(known) > 1 and np.linalg.matrix_rank(known[1:] - known[0]) < len(known) - 1:
        raise refusal("dependent_endmembers")
    (n, M), held = seen.shape, min(K, _span(seen, bool(normalize)))
    if held < 2:
        raise refusal("only_brightness")
    held = K if len(known) == K else max(held, len(known))
    # A brightness takes up one dimension, so choosing it needs bands and samples to spare.
    roomy = min(M, n // 2) > held + 2 and _span(seen, True) >= held
    brightness = (False, True)[: 1 + roomy] if normalize is None else (normalize,)
    rank = held - 1 + brightness[0]
    families: tuple[str, ...] = (curve,)
    if curve == "auto":
        families = tuple(f for f in FAMILIES[: 2 + (held > 2)] if n >= LEAST_SAMPLES[f])
    # A plane that fills the channels, or passes through most samples, fits any curves.
    if rank >= min(M, n // 2):
        if curve not in ("auto", "linear"):
            raise refusal("no_room_for_curves", K=held, M=rank + 1, n=2 * rank + 2)
        families = ("linear",)
    problem = Problem(
        X, filled, clipping_limits(X), known, held, families, brightness, request.vertices
    )
    return units, problem, K, int(remote.sum())


def unmix(X: np.ndarray, request: Request, rng: np.random.RandomState) -> Result:
    """Fit the distinct, shuffled rows of `X`."""
    units, problem, K, outliers = pose(X, request)
    outcome = select(problem, rng)
    # Known spectra, or a steady brightness, set the scale of the shares unless the user did.
    brightness = infer(outcome.model, problem.X[:2000]).plane.mean[: problem.K].sum(axis=0)
    unscaled = not len(request.known) and brightness.std() > STEADY
    model = finish(outcome, problem, bool(request.normalize or unscaled))
    if request.variants:
        model = _with_variants(model, problem.X, [units.standard(v) for v in request.variants])
    return Result(units, model, diagnose(model, outcome, problem, K, outliers, rng), problem)


def finish(outcome: Outcome, problem: Problem, unit_length: bool) -> Model:
    """Give the fitted model its convention for shares, its doubts and a stable order."""
    model, K, known = outcome.model, problem.K, len(problem.known)
    model = model.but(caution=1 + outcome.fit.structure.strongest)
    if unit_length:
        weights = np.linalg.norm(model.corners, axis=1)
        amounts = infer(model, problem.X[:2000]).plane.mean[:K]
        model = model.but(weights=weights, level=float(np.median(np.abs(weights @ amounts))))
    if outcome.fit.model.alpha is not None:
        model = model.but(doubt=doubt_of(model, outcome.fit, outcome.curved, unit_length))
    # Sorting by mean value makes the order independent of the seed.
    order = np.append(range(known), known + np.argsort(model.mix(np.eye(K))[known:].mean(axis=1)))
    return model.reordered(order.astype(int))


def _with_variants(model: Model, X: np.ndarray, variants: list[np.ndarray]) -> Model:
    """Treat the ways in which the spectra of one component differ as nuisance."""
    parts = [model.curves(spectra) for spectra in variants]
    changes = np.vstack([(F - F.mean(axis=0)) / np.sqrt(len(F) - 1) for F in parts])
    room = min(len(changes) - len(parts), 10, (X.shape[1] - len(model.loadings)) // 2)
    if room < 1:
        return model
    axes = leading_axes(changes, room)
    # A component's variation shows in a sample in proportion to its abundance.
    sizes = np.linalg.norm(changes @ axes.T, axis=0) / np.sqrt(len(model.corners))
    model = model.but(nuisance=np.vstack([model.nuisance, sizes[:, None] * axes]), caution=1.0)
    for _ in range(3):
        misses = standard_misses(model, X[:1000], infer(model, X[:1000]))[0]
        ratio = np.mean(misses**2) / (1 - model.lift.shape[1] / X.shape[1])
        model = model.but(variance=model.variance * min(ratio, 1) + 1e-11)
    return model


def _check_size(X: np.ndarray, K: int) -> None:
    if len(X) < (K or 4):
        raise refusal("few_samples", n=len(X), K=K or 2, least=K or 4)
    aside = int(constant_channels(X).sum())
    if (M := X.shape[1] - aside) < (K or 2):
        code = "few_varying_channels" if aside else "few_channels"
        raise refusal(code, M=M, K=K or 2, aside=aside)


def _is_lit(X: np.ndarray) -> bool:
    """Whether most samples lie on one side of zero, as they do if zero means darkness."""
    rays = X / (np.linalg.norm(X, axis=1, keepdims=True) + 1e-300)
    facing = rays.mean(axis=0)
    return bool(np.mean(rays @ facing > 0.2 * np.linalg.norm(facing)) >= 0.7)


def _span(X: np.ndarray, brightness: bool) -> int:
    """Return the most components that the samples could hold, beyond single-precision rounding."""
    centred = X if brightness else X - X.mean(axis=0)
    power = np.linalg.eigvalsh(centred.T @ centred if len(X) > X.shape[1] else centred @ centred.T)
    return int(np.sum(power > 1e-10 * power[-1])) + (not brightness)
