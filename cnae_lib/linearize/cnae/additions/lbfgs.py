"""L-BFGS that keeps its vectors on the device.

torch's own makes the host read two numbers per stored step at every iteration, and has absolute
thresholds under which a small loss does not move. This one reads once per evaluation of the loss,
and does not depend on the loss's scale.
"""

from collections.abc import Callable
from math import inf, isfinite
from typing import NamedTuple

import torch
from torch import Tensor, nn

MEMORY = 100
# The constants c1 and c2 of the Wolfe conditions.
SUFFICIENT_DECREASE, CURVATURE = 1e-4, 0.9
MAX_TRIES = 20


class _Point(NamedTuple):
    position: Tensor
    value: Tensor
    gradient: Tensor


@torch.no_grad()
def minimise(backpropagate: Callable[[], Tensor], weights: list[nn.Parameter], steps: int) -> None:
    """Lower the loss that `backpropagate` returns, by moving the `weights` whose grad it sets."""
    sizes = [weight.numel() for weight in weights]

    def set_weights(position: Tensor) -> None:
        for weight, part in zip(weights, position.split(sizes), strict=True):
            weight.copy_(part.view_as(weight))

    def evaluate(position: Tensor) -> _Point:
        set_weights(position)
        value = backpropagate()
        parts = [torch.zeros_like(w) if w.grad is None else w.grad for w in weights]
        return _Point(position, value, torch.cat([part.flatten() for part in parts]))

    current = evaluate(torch.cat([weight.flatten() for weight in weights]))
    past_steps, changes = current.position.new_empty(2, min(steps, MEMORY), sum(sizes))
    # The first step would take the linearised loss to zero, but is at most of unit length.
    size = current.gradient.norm()
    length = (current.value.abs() / size).clamp(min=torch.finfo(size.dtype).eps ** 0.5, max=1)
    direction = -length / size * current.gradient
    for step in range(steps):
        trial = _line_search(evaluate, current, direction)
        if trial is None:
            break
        if step >= MEMORY:
            past_steps, changes = past_steps.roll(-1, 0), changes.roll(-1, 0)
        stored = min(step + 1, MEMORY)
        past_steps[stored - 1] = trial.position - current.position
        changes[stored - 1] = trial.gradient - current.gradient
        current = trial
        direction = -inverse_hessian_times(current.gradient, past_steps[:stored], changes[:stored])
    set_weights(current.position)


def inverse_hessian_times(g: Tensor, S: Tensor, Y: Tensor) -> Tensor:
    """Apply the L-BFGS estimate of the inverse Hessian to `g`.

    The rows of `S` are the steps, oldest first, and those of `Y` the changes in the gradient. Each
    loop of the usual two-loop recursion is one triangular solve with the matrix S Y'.
    """
    products = S @ Y.T
    first = torch.linalg.solve_triangular(products, (S @ g)[:, None], upper=True)[:, 0]
    r = products[-1, -1] / Y[-1].square().sum() * (g - first @ Y)
    rest = products.diagonal() * first - Y @ r
    return r + torch.linalg.solve_triangular(products.T, rest[:, None], upper=False)[:, 0] @ S


def _line_search(
    evaluate: Callable[[Tensor], _Point], current: _Point, direction: Tensor
) -> _Point | None:
    """Return a point along `direction` that meets Wolfe's conditions, or None at a minimum."""
    t, low, high, high_value = 1.0, 0.0, inf, inf
    start = [current.value, current.gradient @ direction]
    for _ in range(MAX_TRIES):
        trial = evaluate(current.position + t * direction)
        numbers = torch.stack([*start, trial.value, trial.gradient @ direction])
        first_value, first_slope, value, slope = numbers.cpu().tolist()
        if low == 0:
            low_value, low_slope = first_value, first_slope
        # Stop if the predicted decrease is below rounding error, or NaN as at an exact minimum.
        if not -first_slope * t > torch.finfo(numbers.dtype).eps * abs(first_value):
            return None
        if not (value <= first_value + SUFFICIENT_DECREASE * t * first_slope and isfinite(slope)):
            high, high_value = t, value
        elif slope < CURVATURE * first_slope:
            low, low_value, low_slope = t, value, slope
        else:
            return trial
        if high == inf:
            t *= 4
        else:
            # Quadratic interpolation, safeguarded to stay inside the bracket.
            predicted = -low_slope * (high - low)
            excess = high_value - low_value + predicted
            share = predicted / (2 * excess) if excess > 0 else 0
            t = low + (high - low) * min(max(share, 0.1), 0.9)
    return None
