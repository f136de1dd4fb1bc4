"""The autoencoder as `CNAE` trains it: all segments in one batch, and with a linear term.

Every segment has its own copy of its channels' networks, and a *slot* is the place of one copy.
With a single segment, slots and channels are the same thing.
"""

import numpy as np
import torch
from torch import Tensor, nn

from cnae_lib.linearize.cnae.networks import Architecture, ScalarNetworks
from cnae_lib.linearize.cnae.problem import ConstrainedAutoencoder
from cnae_lib.linearize.cnae.recipes import Recipe

# Allocating the hidden layer costs more than computing it.
_IN_PLACE: dict = {"relu": torch.relu_, "tanh": torch.tanh_, "sigmoid": torch.sigmoid_}


class LinearTermNetworks(ScalarNetworks):
    def __init__(self, like: Tensor, layers: Architecture, rng: np.random.RandomState) -> None:
        super().__init__(like, layers, rng)
        self.slope = nn.Parameter(torch.zeros_like(self.offset))

    def forward(self, x: Tensor) -> Tensor:
        return (self.output @ self.hidden(x)).squeeze(1) + self.slope * x + self.offset


class Autoencoder(ConstrainedAutoencoder):
    """For the (slots, n) samples `x`. `mask` is (segments, slots in each), and False at padding."""

    _networks = LinearTermNetworks
    encoder: LinearTermNetworks
    decoder: LinearTermNetworks
    mask: Tensor

    def __init__(
        self, x: Tensor, mask: np.ndarray, recipe: Recipe, rng: np.random.RandomState
    ) -> None:
        width, depth = recipe.width, recipe.depth
        zeta = _IN_PLACE.get(recipe.activation, recipe.activation)
        super().__init__(
            len(x), width=width, depth=depth, activation=zeta, dtype=x.dtype, random_state=rng
        )
        self.register_buffer("mask", x.new_tensor(mask[..., None]))
        for networks in (self.encoder, self.decoder):  # From the paper's start it stays at zero.
            networks.slope.requires_grad_(recipe.start != "random")

    def by_segment(self, values: Tensor) -> Tensor:
        """Reshape (slots, n) to (segments, slots in each, n), with the padding zeroed."""
        return values.unflatten(0, self.mask.shape[:2]) * self.mask
