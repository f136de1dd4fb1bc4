"""Evaluate a smooth function of each channel at a few nodes, and interpolate to the samples.

Every network here has one input, and the samples are fixed. So the weights of the interpolation
are worked out once, and a sample then costs four multiplications, however wide the network is.
"""

from math import prod

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from cnae_lib.linearize.cnae.additions.autoencoder import Autoencoder
from cnae_lib.linearize.cnae.recipes import Recipe

NODES_PER_UNIT = 4
SMOOTH = ("tanh", "sigmoid", "softplus", "gelu", "silu", "mish")


def interval_edges(x: Tensor, width: int, per_unit: int = 1) -> Tensor:
    """Cut each row's range into one interval per unit, halfway between even and by quantile.

    Each interval is cut again into `per_unit` parts. Returns their edges, one row per row of `x`.
    """
    ordered = x.double().sort(dim=1).values
    steps = ordered.diff(dim=1)
    distinct = (steps > 1e-9 * steps.sum(dim=1, keepdim=True)).double()
    # No data constrain a unit in a gap between samples, so a gap counts for at most an eighth of
    # an interval. Clipping one gap enlarges the others' shares, so it is done three times.
    for _ in range(3):
        steps = normalize(steps, p=1).clamp(max=1 / (8 * width))
    cumulative = pad((normalize(steps, p=1) + normalize(distinct, p=1)).cumsum(dim=1), (1, 0))
    targets = cumulative[:, -1:] * cumulative.new_tensor(np.linspace(0, 1, per_unit * width + 1))
    right = torch.searchsorted(cumulative, targets).clamp(1, x.shape[1] - 1)
    before, after = cumulative.gather(1, right - 1), cumulative.gather(1, right)
    fraction = (targets - before) / (after - before).clamp(min=1e-300)
    return ordered.gather(1, right - 1).lerp(ordered.gather(1, right), fraction)


def applies(recipe: Recipe, n: int) -> bool:
    """Say whether a grid is accurate and saves work. It never is for the papers' presets.

    The units must be smooth and spread along the range as the nodes are, the differences between
    close nodes need double precision, and each step must use many more samples than nodes.
    """
    smooth = recipe.activation in SMOOTH and recipe.start != "random" and recipe.dtype == "float64"
    return smooth and recipe.optimizer == "lbfgs" and n > 2 * NODES_PER_UNIT * recipe.width


class Grid:
    """Nodes along each row of the (slots, n) samples `x`, and the cubics between them.

    Attributes
    ----------
    nodes : (slots, G) Tensor
    stencils : (5, slots, n) Tensor
        For each sample, the first of the four nodes around it, and then their weights.
    shares : (slots, G) Tensor
        Quadrature weights: the share of the samples that each node stands for.
    """

    def __init__(self, x: Tensor, width: int) -> None:
        nodes = interval_edges(x, width, NODES_PER_UNIT)
        G = nodes.shape[1]
        # Values that differ by rounding alone would give nodes that coincide.
        even = nodes[:, :1].lerp(nodes[:, -1:], x.new_tensor(np.linspace(0, 1, G)))
        self.nodes = nodes = nodes.lerp(even, 1e-8)

        cell = (torch.searchsorted(nodes, x.contiguous()) - 1).clamp(0, G - 2)
        first = (cell - 1).clamp(0, G - 4)
        neighbours = [nodes.gather(1, first + k) for k in range(4)]
        self.stencils = x.new_empty(5, *x.shape)
        self.stencils[0] = first
        for k, node in enumerate(neighbours):  # Lagrange's formula.
            others = neighbours[:k] + neighbours[k + 1 :]
            self.stencils[k + 1] = prod((x - other) / (node - other) for other in others)

        left, right = nodes.gather(1, cell), nodes.gather(1, cell + 1)
        fraction_of_cell = ((x - left) / (right - left)).clamp(0, 1)
        counts = torch.zeros_like(nodes).scatter_add(1, cell, 1 - fraction_of_cell)
        self.shares = counts.scatter_add(1, cell + 1, fraction_of_cell) / x.shape[1]


class OnGrid(nn.Module):
    """The problem of `model`, with its networks evaluated at the nodes of `grid` alone."""

    def __init__(self, model: Autoencoder, grid: Grid) -> None:
        super().__init__()
        self.model, self.grid, self.samples = model, grid, grid.stencils.permute(2, 0, 1)

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        model, nodes, (f, q) = self.model, self.grid.nodes, self.model.curves()
        code = f(nodes)
        # The loss is separable by channel, so quadrature gives its mean. Each sample reports that.
        errors = (q(code) - nodes).square() * self.grid.shares
        violation = model.violation(interpolate(code, rows.permute(1, 2, 0)))
        return model.by_segment(errors).sum().expand(len(rows)), violation.T


def interpolate(values: Tensor, stencils: Tensor) -> Tensor:
    """Interpolate the (slots, G) `values` to the samples of the (5, slots, n) `stencils`."""
    first = stencils[0].long()
    result = values.gather(1, first).mul_(stencils[1])
    for k in range(1, 4):
        result.addcmul_(values[:, k:].gather(1, first), stencils[k + 1])
    return result
