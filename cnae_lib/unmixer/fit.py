"""Fit a model to samples, with some of its entries held fixed."""

from typing import NamedTuple

import numpy as np

from cnae_lib.unmixer.curvature import Curvature
from cnae_lib.unmixer.infer import SPIKE, Inferred, infer, tangent_points
from cnae_lib.unmixer.model import Model
from cnae_lib.unmixer.objective import Evaluation, Fixed, Linearization, Objective
from cnae_lib.unmixer.structure import Structure, structure_of

MEMORY = 12
# Noise leaves each loading uncertain by far more than this gain in log density, times K.
LOADING_TOLERANCE = 5e-5


class Effort(NamedTuple):
    tolerance: float
    """A minimum is reached once a Newton step promises less than this gain in log density."""
    steps: int
    rounds: int

    def at(self, K: int) -> "Effort":
        """A step costs K^2, and with many components the later ones hardly move the abundances."""
        share = min(1, (8 / K) ** 2)
        steps, rounds = int(share * self.steps), int(share * self.rounds)
        return Effort(self.tolerance, max(steps, 6), max(rounds, 1))


FULL, ROUGH, QUICK = Effort(0.05, 200, 4), Effort(1.0, 100, 2), Effort(2.0, 25, 2)


class Fit(NamedTuple):
    model: Model
    objective: Objective
    end: Evaluation
    inferred: Inferred
    structure: Structure
    converged: bool


def fit(start: Model, X: np.ndarray, fixed: Fixed, effort: Effort = FULL) -> Fit:
    """Minimise the objective in rounds, until the linearization has settled.

    Between rounds the model decides anew which values are spiked or clipped, where to take the
    curves' tangents, and how much misfit the bands have in common.
    """
    model, inferred, effort = start, infer(start, X), effort.at(len(start.corners))
    structure = structure_of(model, X, inferred)
    for count in range(effort.rounds):
        view = linearization_of(model, X, inferred)._replace(floor=structure.floor)
        if not count:
            view = view._replace(kept=view.kept & ~clipped(model, X))
        objective = Objective(model, view, fixed)
        end, gain, converged = minimise(objective, effort)
        model, inferred = end.model, infer(end.model, X)
        structure = structure_of(model, X, inferred)
        moved = model.noise_in_data and not model.curves.straight and gain > 0.1 * len(X)
        changed = np.mean((inferred.kept != view.kept).any(axis=1)) > 0.002
        changed |= abs(structure.floor - view.floor) > 0.3 * np.median(model.variance)
        if not (moved or (changed and not fixed.noise)):
            break
    return Fit(model, objective, end, inferred, structure, converged)


def clipped(model: Model, X: np.ndarray) -> np.ndarray:
    return (model.limits[0] >= X) | (model.limits[1] <= X)


def linearization_of(model: Model, X: np.ndarray, inferred: Inferred) -> Linearization:
    return Linearization(X, tangent_points(model, X, inferred.plane), inferred.kept)


def log_densities(model: Model, X: np.ndarray) -> np.ndarray:
    """Return the score by which models are compared: the log density of each row of `X`."""
    view, lost = linearization_of(model, X, infer(model, X)), clipped(model, X)
    measured = view._replace(kept=view.kept & ~lost)
    objective = Objective(model, measured, Fixed(curves=True, noise=True))
    spikes = (~view.kept & ~lost) @ (SPIKE**2 + np.log(2 * np.pi * model.variance)) / 2
    return objective(objective.start).densities - spikes


def minimise(objective: Objective, effort: Effort) -> tuple[Evaluation, float, bool]:
    """Run L-BFGS, from the Gauss-Newton matrix of each step, until it can gain under `tolerance`.

    Return the last evaluation, the whole gain, and whether the steps came to an end.
    """
    theta, now = objective.start, objective(objective.start)
    first, gain, slow = now.value, np.inf, 0
    K, M = objective.model.corners.shape
    tolerance = max(effort.tolerance, LOADING_TOLERANCE * K * K * M)
    far = max(0.2 * len(objective.view.X), 0.005 * objective.view.X.size)
    memory: list[tuple[np.ndarray, np.ndarray]] = []
    for count in range(effort.steps):
        if gain > far:  # So far from the minimum, old steps misrepresent the curvature.
            memory = []
        if not memory or count % 3 == 0:
            curvature = Curvature(objective, now)
        step = -_two_loops(now.gradient, memory, curvature)
        promised = -step @ now.gradient / 2
        slow = slow + 1 if promised < tolerance else 0
        if slow > 1 or not promised > tolerance / 10:
            break
        step /= max(1, curvature.largest_log_step(step) / 1.5)
        for _ in range(8):
            with np.errstate(all="ignore"):  # An overlong step gives NaN, and is refused.
                trial, taken, slope = objective(theta + step), step, step @ now.gradient
                if now.value - trial.value < -0.2 * slope and not objective.fixed.curves:
                    # The loss is far from quadratic, so apply a second-order correction per band.
                    taken = step - curvature(trial.gradient, coupled=False)
                    trial = objective(theta + taken)
                gain = now.value - trial.value
                if gain > -1e-3 * slope and np.isfinite(gain + trial.gradient.sum()):
                    break
                step *= np.clip(np.nan_to_num(slope / (2 * (gain + slope))), 0.1, 0.5)
        else:
            if not memory:
                break
            gain = np.inf
            continue
        step, change = taken, trial.gradient - now.gradient
        if step @ change > 0:
            memory = [*memory[1 - MEMORY :], (step, change)]
        theta, now = theta + step, trial
        if gain < tolerance / 100:
            break
    return now, first - now.value, count < effort.steps - 1


def _two_loops(
    gradient: np.ndarray, memory: list[tuple[np.ndarray, np.ndarray]], curvature: Curvature
) -> np.ndarray:
    if not memory:
        return curvature(gradient)
    *older, (step, change) = memory
    along = step @ gradient / (step @ change)
    result = _two_loops(gradient - along * change, older, curvature)
    return result + (along - change @ result / (step @ change)) * step
