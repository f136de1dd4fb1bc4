"""The autoencoder together with the data's units: from NumPy arrays to NumPy arrays."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from cnae_lib._archive import Arrays
from cnae_lib._validation import constant_channels
from cnae_lib.linearize.cnae.additions.autoencoder import Autoencoder
from cnae_lib.linearize.cnae.additions.fixed_scale import FixedScale, quantiles
from cnae_lib.linearize.cnae.devices import blockwise
from cnae_lib.linearize.cnae.problem import Curves
from cnae_lib.linearize.cnae.recipes import Recipe
from cnae_lib.linearize.cnae.segments import Layout
from cnae_lib.linearize.splines.units import Units


@dataclass(frozen=True)
class Fitted:
    """The curves of a `CNAE`. Arrays have one entry for each channel, but for `seen`."""

    model: Autoencoder
    layout: Layout
    shift: np.ndarray
    """The networks see (x - shift) / scale. A constant channel's shift is its value."""
    scale: np.ndarray
    gain: np.ndarray
    """The factor that gives f the standard deviation of the training data."""
    seen: np.ndarray
    """Inputs of each slot that span its training range. Outside it, the curves are straight."""

    @classmethod
    def initial(
        cls, X: np.ndarray, layout: Layout, recipe: Recipe, rng: np.random.RandomState
    ) -> Self:
        """Return random networks for the samples `X`, on the CPU."""
        constant, ones = constant_channels(X), np.ones(X.shape[1])
        shift = np.where(constant, X[0], X.mean(axis=0) if recipe.standardize else 0)
        scale = Units.of(X, common=False).scale if recipe.standardize else ones
        slots = ((X - shift) / scale).T[layout.slot_channels]
        x = torch.from_numpy(slots).to(getattr(torch, recipe.dtype))
        model = _autoencoder(x, layout, recipe, rng)
        seen = model.anchors.clone() if isinstance(model, FixedScale) else quantiles(x)
        return cls(model, layout, shift, scale, ones, seen.numpy())

    @classmethod
    def from_arrays(cls, units: Arrays, weights: Arrays, layout: Layout, recipe: Recipe) -> Self:
        """Undo `arrays`."""
        x = torch.from_numpy(units["seen"])
        model = _autoencoder(x, layout, recipe, np.random.RandomState(0))
        model.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
        return cls(model, layout, **units)

    def arrays(self) -> dict[str, Arrays]:
        return {
            "weights": {name: value.numpy() for name, value in self.model.state_dict().items()},
            "units": {name: getattr(self, name) for name in ("shift", "scale", "gain", "seen")},
        }

    def on(self, device: torch.device) -> Self:
        """Return these curves on `device`, leaving the originals where they are."""
        if self.model.mask.device == device:
            return self
        return replace(self, model=deepcopy(self.model).to(device))

    def with_extended_range(self, X: np.ndarray) -> Self:
        """Return a copy to train further on `X`, whose training range includes those samples."""
        ends = torch.stack(self.slots(X).aminmax(dim=1), dim=1).numpy()
        return replace(self, model=deepcopy(self.model), seen=np.hstack([self.seen, ends]))

    def finished(self, X: np.ndarray, code: Tensor) -> Self:
        """Return a copy on the CPU, with the gain for the training samples `X` and their `code`."""
        gain = Units.of(X, common=False).scale / Units.of(self.channels(code), common=False).scale
        model = deepcopy(self.model).cpu()
        model.zero_grad()
        return replace(self, model=model, gain=gain)

    def slots(self, X: np.ndarray) -> Tensor:
        """Return the (n, M) data as the networks take them, (slots, n)."""
        return self._tensor((X - self.shift) / self.scale)

    def channels(self, slots: Tensor) -> np.ndarray:
        """Return each channel's first copy among the (slots, n) values, as (n, M)."""
        result = np.zeros((slots.shape[1], len(self.shift)))
        result[:, self.layout.channels] = slots.cpu().numpy()[self.layout.first_slots].T
        return result

    @torch.no_grad()
    def encode(self, X: np.ndarray) -> np.ndarray:
        f, _ = self.model.curves()
        return self._apply(f, self.slots(X), self.model.mask.new_tensor(self.seen))

    @torch.no_grad()
    def decode(self, F: np.ndarray) -> np.ndarray:
        f, q = self.model.curves()
        seen = f(self.model.mask.new_tensor(self.seen))
        return self._apply(q, self._tensor(F), seen) * self.scale + self.shift

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values.T[self.layout.slot_channels]).to(self.model.mask)

    def _apply(self, network: Curves, values: Tensor, seen: Tensor) -> np.ndarray:
        """Run `network` within the range of `seen`, and continue its end slopes outside it."""
        low, high = seen.aminmax(dim=1, keepdim=True)
        step = ((high - low) / 50).clamp(min=1e-30)
        slope_below = (network(low + step) - network(low)) / step
        slope_above = (network(high) - network(high - step)) / step

        def extended(block: Tensor) -> Tensor:
            inside = block.clamp(low, high)
            slope = torch.where(block < low, slope_below, slope_above)
            return network(inside) + slope * (block - inside)

        return self.channels(blockwise(self.model, extended, values))


def _autoencoder(
    x: Tensor, layout: Layout, recipe: Recipe, rng: np.random.RandomState
) -> Autoencoder:
    return (FixedScale if recipe.fix_scale else Autoencoder)(x, layout.mask, recipe, rng)
