"""What a further fit may change, and what it takes over from the last one."""

import hashlib
from typing import Self

import numpy as np

from cnae_lib.linearize.cnae.recipes import Recipe
from cnae_lib.linearize.cnae.training import SolverState

# The settings that shape the networks.
_SHAPE = ("width", "depth", "activation", "standardize", "fix_scale", "dtype")


def check_warm_start(before: Recipe, now: Recipe, same_segments: bool) -> None:
    changed = [name for name in _SHAPE if getattr(now, name) != getattr(before, name)]
    if not same_segments:
        changed.append("the segments or the constant channels")
    if changed:
        raise ValueError(
            f"A warm start keeps the networks, so it cannot change {', '.join(changed)}. "
            "Set warm_start=False to start afresh."
        )


class SolverStates(dict[tuple[str, float], SolverState]):
    """There is a multiplier per sample, so a state is reused only for the same samples and rho."""

    @classmethod
    def of(cls, samples: np.ndarray, recipe: Recipe, last: SolverState) -> Self:
        return cls({_key(samples, recipe): last.on_cpu()})

    def find(self, samples: np.ndarray, recipe: Recipe) -> SolverState:
        fresh = SolverState(None, recipe.rho)
        return self.get(_key(samples, recipe), fresh) if self else fresh


def _key(samples: np.ndarray, recipe: Recipe) -> tuple[str, float]:
    return hashlib.sha256(np.ascontiguousarray(samples).data).hexdigest(), recipe.rho
