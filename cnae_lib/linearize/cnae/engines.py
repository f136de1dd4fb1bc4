"""Which engine takes the training steps, and on which device."""

import torch

from cnae_lib.linearize.cnae.additions import grid
from cnae_lib.linearize.cnae.devices import find_device
from cnae_lib.linearize.cnae.recipes import Recipe

ENGINES = ("auto", "torch", "pieces")


def choose(
    engine: str, device: str, recipe: Recipe, shape: tuple[int, ...]
) -> tuple[str, torch.device]:
    """Resolve "auto" in either setting, for samples of this `shape`."""
    if engine not in ENGINES:
        raise ValueError(f"engine must be one of {ENGINES}, not {engine!r}.")
    needs = {
        "activation='relu'": recipe.activation == "relu",
        "optimizer='adam'": recipe.optimizer == "adam",
        "a depth of at most 3": recipe.depth <= 3,
    }
    # By our estimate, a step by pieces takes less time than launching torch's on a GPU.
    on_cpu = device == "auto" and engine != "torch" and all(needs.values())
    found = find_device("cpu" if on_cpu else device, _step_size(*shape, recipe=recipe))
    needs["device='cpu'"] = found.type == "cpu" or device == "auto"
    unmet = [need for need, met in needs.items() if not met]
    if engine == "pieces" and unmet:
        raise ValueError(
            f"engine='pieces' needs {' and '.join(unmet)}. Change that, or use engine='auto'."
        )
    return "torch" if unmet or engine == "torch" else "pieces", found


def _step_size(n: int, M: int, *, recipe: Recipe) -> int:
    """Return about how many values the largest tensor of one of torch's steps holds."""
    if grid.applies(recipe, n):
        return M * max(n, grid.NODES_PER_UNIT * recipe.width**2)
    return M * recipe.width * (min(n, recipe.batch_size) if recipe.optimizer == "adam" else n)
