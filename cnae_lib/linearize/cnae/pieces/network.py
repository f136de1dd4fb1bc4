"""The forward pass, the backward pass and Adam's step, for one network."""

import numpy as np
from numpy import ndarray

from cnae_lib._compiler import compiled
from cnae_lib.linearize.cnae.pieces import deep, shallow
from cnae_lib.linearize.cnae.pieces.tables import (
    LEVEL,
    OFFSET,
    SLOPE,
    Shape,
    Work,
    extremes,
    interpolate,
    sum_beyond,
)


@compiled
def forward(net: ndarray, shape: Shape, work: Work, k: int, n: int) -> bool:
    """Pass the first `n` inputs of network `k` through it, and say whether its table had room."""
    x = work.inputs[k, :n]
    low, high = extremes(x)
    if shape.depth == 1:
        shallow.tabulate(net, shape.width, low, high, work, k)
    else:
        deep.tabulate(net, shape, low, high, work, k)
    if work.counts[k, 0] < 0:
        return False
    work.tables[k, 0, 0] = -np.inf
    interpolate(work.tables[k], work.counts[k, 0], x, work.slopes[k], work.outputs[k])
    return True


@compiled
def backward(net: ndarray, shape: Shape, work: Work, k: int, g: ndarray) -> None:
    """Set the gradient in the weights of network `k`, from the gradient `g` in its outputs."""
    sum_beyond(work.tables[k, 0], work.counts[k, 0], work.inputs[k], g, work.sums)
    if shape.depth == 1:
        shallow.differentiate(net, shape.width, work, k)
    else:
        deep.differentiate(net, shape, work, k)
    work.gradient[OFFSET], work.gradient[SLOPE] = work.sums[0, 0], work.sums[1, 0]
    work.gradient[LEVEL] = 0


@compiled
def adam(state: ndarray, gradient: ndarray, size: float, correction: float) -> None:
    """Take torch's step. The rows of `state` are the weights and their two moments.

    `size` includes the first moment's bias correction, and `correction` is that of the second.
    """
    real, net, mean, square = gradient.dtype.type, state[0], state[1], state[2]
    for j in range(len(gradient)):
        g = gradient[j]
        m, s = real(0.9) * mean[j] + real(0.1) * g, real(0.999) * square[j] + real(0.001) * g * g
        # A dead unit's moments decay, and arithmetic on subnormal numbers is slow.
        mean[j] = real(0) if abs(m) < real(1e-30) else m
        square[j] = real(0) if s < real(1e-35) else s
        net[j] -= real(size) * m / (np.sqrt(s) * real(correction) + real(1e-8))
