"""One table of candidate models, one score, and one rule for choosing among them."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from cnae_lib.linearize.splines.families import LEAST_SAMPLES
from cnae_lib.unmixer import starts
from cnae_lib.unmixer.fit import QUICK, Fit, fit, log_densities
from cnae_lib.unmixer.model import Model
from cnae_lib.unmixer.objective import Fixed
from cnae_lib.unmixer.problem import Problem
from cnae_lib.unmixer.uncertainty import curves_settled


class Curve(NamedTuple):
    family: str
    degree: int | None
    """That of a shared curve's log-slope, or None for a free spline."""
    noise_in_data: bool


# From simple to flexible. Each is tried with a fixed brightness, and then with a free one.
CURVES = (
    Curve("linear", None, False),
    Curve("shared", 1, True),
    Curve("shared", None, True),
    Curve("shared", None, False),
    Curve("per_channel", None, False),
    Curve("per_channel", None, True),
)
MOST_NUISANCE = 3
# The share of the residuals that the bands have in common. Under the first limit they are white.
# Over the second, moving the noise cannot make them so, and is not tried.
WHITE, MOSTLY_NOISE = 0.05, 0.3
# Common misfit is harmless if it could move the abundances by less than this.
# Without this, well-mixed exact samples would lose their curves.
MOST_BIAS = 0.007
# The density counts common misfit once in each band, which overstates any lead. If all misfit is
# common, a brightness must gain this much in each value, and a curve twice as much. With less, a
# false curve can absorb the misfit. With more, variable materials lose their brightness.
LEAST_GAIN = 0.075
# The sides can add about this much to a sample's log density, so closer leads are checked with
# them. On five bands at 20 dB, the plane alone prefers a false curve.
SIDES_WORTH = 2.0
CHOICE_VALUES = 32_000  # Candidates are compared on about so many values, for speed.


class Candidate(NamedTuple):
    curve: Curve
    fit: Fit
    scores: np.ndarray
    """The log density of each held-out sample."""

    @property
    def low_order(self) -> bool:
        return self.curve in CURVES[:2] and not len(self.fit.model.nuisance)


class Choice(NamedTuple):
    tried: list[Candidate]
    rivals: list[Candidate]
    """The chosen candidate, and then those that predict about as well."""
    held_out: np.ndarray


def is_white(found: Fit) -> bool:
    return found.structure.share < WHITE


def holds(found: Fit) -> bool:
    """A curve on each band, or nuisance, can mimic other faults, so must leave less of them."""
    flexible = len(found.model.curves.knots) > 1 or len(found.model.nuisance)
    return is_white(found) or found.structure.max_bias < MOST_BIAS / (5 if flexible else 1)


def select(problem: Problem, rng: np.random.RandomState) -> Choice:
    """Choose the simplest candidate that the best does not clearly beat."""
    train = test = small = problem.within(CHOICE_VALUES, 2500)
    if len(small.X) >= max(LEAST_SAMPLES["shared"], 2 * problem.K + 2):
        train, test = small.split()
    tried = _candidates(train, test, problem)
    # Flexible models overfit model error, so they compete only if they leave none.
    pool = [c for c in tried if holds(c.fit) or c.low_order] or tried
    near = _near_best(pool, SIDES_WORTH)
    sides = len(near) > 1 and problem.vertices != "archetypes"
    if sides and any(holds(c.fit) for c in near) and not all(curves_settled(c.fit) for c in near):
        pool = [_with_sides(c, train, test, rng) for c in near]
    return Choice(tried, _near_best(pool, 0), test.X)


def _near_best(pool: list[Candidate], slack: float) -> list[Candidate]:
    """Compare each candidate with the best of all, and with the best that has its curve."""

    def near(c: Candidate, others: list[Candidate]) -> bool:
        best = max(others, key=lambda other: other.scores.mean())
        return c is best or _clear_lead(best, c) <= slack

    return [c for c in pool if near(c, pool) and near(c, [o for o in pool if o.curve == c.curve])]


def _clear_lead(best: Candidate, other: Candidate) -> float:
    """Return the lead in score that neither chance, a stray sample nor common misfit explains."""
    gaps, M = best.scores - other.scores, len(best.fit.model.variance)
    gaps = gaps.clip(*np.quantile(gaps, [0.03, 0.97]))
    # The lower semideviation, which a few very large leads inflate less.
    deviation = np.sqrt(2 * np.mean(np.minimum(gaps - gaps.mean(), 0) ** 2))
    chance = 2 * deviation / np.sqrt(len(gaps)) if len(gaps) > 7 else 0
    misfit = LEAST_GAIN * (1 + (best.curve != other.curve)) * best.fit.structure.share
    return gaps.mean() - chance - M * (misfit + 1e-3)


def _candidates(train: Problem, test: Problem, whole: Problem) -> list[Candidate]:
    """Fit each candidate's plane, without the sides of the simplex."""
    tried: list[Candidate] = []
    X, M = train.with_known(train.X), train.X.shape[1]

    def add(curve: Curve, start: Model) -> Fit:
        # A free spline moves its tangent points far, as in a dilution series, so needs more rounds.
        effort = QUICK if curve in CURVES[:2] else QUICK._replace(rounds=4)
        found = fit(start, X, Fixed(curves=curve == CURVES[0], degree=curve.degree), effort)
        tried.append(Candidate(curve, found, log_densities(found.model, test.X)))
        return found

    for family, brightness in product(train.families, train.brightness):
        # Noise can hide a faint curve from the plane, and with few bands it can hide any.
        hidden = brightness == train.brightness[0] and (family == "shared" or M <= starts.FEW_BANDS)
        if any(is_white(c.fit) for c in tried) and not hidden:
            continue
        curves = starts.first_curves(train, whole, family, brightness)
        model = starts.plane(curves, train.with_known(train.filled), train.K, brightness)
        model = replace(model, limits=train.limits)
        for curve in (curve for curve in CURVES if curve.family == family):
            found = add(curve, starts.with_noise(model, train.filled, curve.noise_in_data))
            if not (curve.degree or found.structure.share < MOSTLY_NOISE or M <= starts.FEW_BANDS):
                break
            model = starts.refined(found.model, whole) if curve.degree else found.model
    if not any(holds(c.fit) for c in tried):
        # With few bands or samples to each factor, nuisance would make any misfit look white.
        room = min(MOST_NUISANCE, min(M // 3, len(X) // 10) - train.K)
        # Nuisance can mimic a brightness, so the candidates that need least of it go first.
        low_order = [c for c in tried if c.low_order]
        for curve, found, _ in sorted(low_order, key=lambda c: len(c.fit.structure.directions)):
            if 0 < len(found.structure.directions) <= room and not is_white(tried[-1].fit):
                add(curve, replace(found.model, nuisance=found.structure.directions))
    return tried


def _with_sides(
    c: Candidate, train: Problem, test: Problem, rng: np.random.RandomState
) -> Candidate:
    fixed = Fixed(curves_settled(c.fit), c.curve.degree, endmembers=train.known)
    found = fit(starts.simplex(c.fit, train, "min_volume", rng), train.X, fixed, QUICK)
    # A held-out sample that falls outside the simplex must not decide alone.
    scores = np.logaddexp(log_densities(found.model, test.X), c.scores - 4)
    return Candidate(c.curve, found, scores)
