"""Eq. (17) of Lyu and Fu: the augmented Lagrangian method, for any torch module.

weights      <-  roughly minimise the augmented Lagrangian      (17a)
multipliers  <-  multipliers + rho * violations                 (17b)
rho          <-  kappa * rho, where kappa is `rho_growth`
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import NamedTuple

import numpy as np
import torch
from sklearn.utils import check_random_state
from torch import Tensor, nn

from cnae_lib.linearize.cnae.additions import lbfgs
from cnae_lib.linearize.cnae.passes import Passes
from cnae_lib.linearize.cnae.recipes import PRESETS, Recipe, next_rho


class Update(NamedTuple):
    """Where :func:`~cnae_lib.solve_alm` stands after a multiplier update."""

    number: int
    """Counts from 1."""
    loss: float
    """The mean loss."""
    violation: float
    """The mean squared violation."""
    multipliers: Tensor
    """The new multipliers, in the shape of the violations."""
    rho: float
    """The weight that the penalty had in this update."""


def augmented_lagrangian(problem: nn.Module, x: Tensor, multipliers: Tensor, rho: float) -> Tensor:
    """Sum the loss, the multiplier term and the penalty over the samples `x`."""
    loss, violation = problem(x)
    return loss.sum() + (multipliers * violation).sum() + rho / 2 * violation.square().sum()


def solve_alm(
    problem: nn.Module,
    samples: Tensor,
    recipe: Recipe = PRESETS["default"],
    *,
    callback: Callable[[Update], object] | None = None,
    multipliers: Tensor | None = None,
    block_size: int | None = None,
    max_seconds: float | None = None,
    random_state: int | np.random.RandomState | None = None,
) -> Update:
    r"""Minimise a mean loss under equality constraints on every sample.

    .. math::

        \min_\theta \frac1N \sum_\ell J(x_\ell; \theta)
        \quad \text{subject to} \quad c(x_\ell; \theta) = 0 \text{ for every sample } \ell .

    Parameters
    ----------
    problem : torch.nn.Module
        ``problem(rows)`` takes any n rows of `samples` and returns ``(loss, violations)``: J with
        shape (n,), and c with shape (n,) or (n, constraints). Its parameters are
        :math:`\theta`, and are trained in place. It is in training mode while they move, and in
        evaluation mode for each multiplier update, each callback, and afterwards.
    samples : Tensor
        One sample per row, on the device of `problem`. Row numbers will do.
    recipe : Recipe
        The settings that apply are `optimizer`, `epochs`, `batch_size`, `learning_rate`, `rho`,
        `rho_growth`, `rho_max`, `first_multipliers`, `max_updates` and `tol`.
    callback : function, optional
        Gets each update's record (see Returns). If it returns True, training stops.
    multipliers : Tensor, optional
        The first multipliers, such as those of an earlier run. By default the recipe sets them.
    block_size : int, optional
        The most rows to pass to `problem` at once, to bound memory. Their gradients are summed.
    max_seconds : float, optional
        Stop after the Adam epoch or L-BFGS update in which this much time has passed.
    random_state : int or RandomState, optional
        Seeds Adam's batches, and random first multipliers.

    Returns
    -------
    Update
        The last one. The constraints were met if its `violation` is below ``recipe.tol``.

    References
    ----------
    Q. Lyu and X. Fu (2021), Eq. (17).

    Examples
    --------
    The shortest vector with w[0] + w[1] = 2 and w[1] + w[2] = 2:

    >>> class Shortest(nn.Module):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.w = nn.Parameter(torch.zeros(3))
    ...
    ...     def forward(self, rows):
    ...         return self.w.square().sum().expand(len(rows)), rows @ self.w - 2
    >>> problem = Shortest()
    >>> last = solve_alm(problem, torch.tensor([[1.0, 1, 0], [0, 1, 1]]))
    >>> [round(w, 2) for w in problem.w.tolist()], last.violation < 1e-8
    ([0.67, 1.33, 0.67], True)
    """
    deadline = np.inf if max_seconds is None else perf_counter() + max_seconds
    passes, rng = Passes(problem, samples, block_size), check_random_state(random_state)
    random = multipliers is None and recipe.first_multipliers == "normal"
    multipliers, rho = passes.multipliers(multipliers), recipe.rho
    if random:
        multipliers = multipliers.new_tensor(rng.standard_normal(multipliers.shape))
    if recipe.optimizer == "adam":
        adam = problem if isinstance(problem, Adam) else TorchAdam(passes, recipe)
        minimise = partial(_run_adam, adam, recipe, rng, deadline)
    else:
        minimise = partial(_run_lbfgs, passes, recipe)

    for number in range(1, recipe.max_updates + 1):
        problem.train()
        minimise(multipliers, rho)  # Eq. (17a)
        problem.eval()
        loss, violation = passes.evaluate(samples)
        multipliers = multipliers + rho * violation  # Eq. (17b)
        means = float(loss.mean()), float(violation.double().square().mean())
        check_finite(*means)
        update = Update(number, *means, multipliers, rho)
        halted = callback is not None and requests_stop(callback(update))
        if halted or update.violation < recipe.tol or perf_counter() > deadline:
            break
        rho = next_rho(rho, recipe)
    return update


class Adam(ABC):
    """Adam on the augmented Lagrangian. Its moments carry over from one update to the next."""

    @abstractmethod
    def epoch(self, order: np.ndarray, multipliers: Tensor, rho: float) -> None:
        """Cut the samples' numbers in `order` into batches, and take a step for each."""

    @abstractmethod
    def violation(self, rows: np.ndarray) -> float:
        """Return the mean squared violation of the samples with these numbers."""


class TorchAdam(Adam):
    """The reference, for any module on any device."""

    def __init__(self, passes: Passes, recipe: Recipe) -> None:
        self.passes, self.samples, self.batch_size = passes, passes.samples, recipe.batch_size
        self.optimizer = torch.optim.Adam(passes.weights, lr=recipe.learning_rate, foreach=True)

    def epoch(self, order: np.ndarray, multipliers: Tensor, rho: float) -> None:
        for batch in torch.as_tensor(order, device=self.samples.device).split(self.batch_size):
            rows = self.samples[batch]
            self.passes.backpropagate(augmented_lagrangian, rows, multipliers[batch], rho)
            self.optimizer.step()

    def violation(self, rows: np.ndarray) -> float:
        chosen = self.samples[torch.as_tensor(rows, device=self.samples.device)]
        return float(self.passes.evaluate(chosen)[1].square().mean())


def _run_adam(
    adam: Adam,
    recipe: Recipe,
    rng: np.random.RandomState,
    deadline: float,
    multipliers: Tensor,
    rho: float,
) -> None:
    """Make passes over shuffled batches, and end early if the stopping rule is met."""
    n, tol = len(multipliers), recipe.tol
    last_batch = (n - 1) // recipe.batch_size * recipe.batch_size
    for _ in range(recipe.epochs):
        order = rng.permutation(n)
        adam.epoch(order, multipliers, rho)
        # Test the last batch first, which is cheap. With tol = 0 the device is never synchronised.
        met = tol > 0 and adam.violation(order[last_batch:]) < tol and adam.violation(order) < tol
        if met or perf_counter() > deadline:
            return


def _run_lbfgs(passes: Passes, recipe: Recipe, multipliers: Tensor, rho: float) -> None:
    """Take full-batch steps. Each update changes the loss, so the L-BFGS history is reset."""
    value = partial(passes.backpropagate, augmented_lagrangian, passes.samples, multipliers, rho)
    lbfgs.minimise(value, passes.weights, recipe.epochs)


def requests_stop(answer: object) -> bool:
    """Only True stops training, so that a callback may return anything else, such as a plot."""
    return answer is True or answer is np.True_


def check_finite(*values: float) -> None:
    if not np.isfinite(values).all():
        raise FloatingPointError(
            "Training overflowed: the loss or a violation is not finite. Standardise the data, use "
            "a preset that standardises it, or lower rho or the learning rate."
        )
