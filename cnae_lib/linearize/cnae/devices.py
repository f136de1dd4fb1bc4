"""Where the trainer runs, and in what block sizes."""

from collections.abc import Callable

import torch
from torch import Tensor

from cnae_lib.linearize.cnae.additions.fixed_scale import N_ANCHORS
from cnae_lib.linearize.cnae.problem import Autoencoder

# Values in a block's hidden layer. On a CPU they should fit in the cache. Other devices have an
# overhead for each kernel launch, so their blocks are as large as memory allows.
CPU_BLOCK, ACCELERATOR_BLOCK = 2**18, 2**26
# A CPU gets through a tensor of this size in about 100 microseconds. With smaller ones, a GPU would
# spend its time on starting up and on launches. This is an estimate, which no GPU has checked.
MIN_GPU_VALUES = 2**17


def block_values(device: torch.device) -> int:
    return CPU_BLOCK if device.type == "cpu" else ACCELERATOR_BLOCK


def blocks(n: int, size: int) -> list[slice]:
    return [slice(first, first + size) for first in range(0, n, size)]


def block_size(model: Autoencoder, least: int = 4 * N_ANCHORS) -> int:
    """Return the most samples to pass at once. Each training block also evaluates the anchors."""
    return max(least, block_values(model.mask.device) // model.encoder.output.numel())


@torch.no_grad()
def blockwise(model: Autoencoder, function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Apply `function` to the columns of `x`, a block at a time and without gradients."""
    return torch.cat([function(block) for block in x.split(block_size(model, 32), 1)], dim=-1)


def find_device(name: str, values: int = MIN_GPU_VALUES) -> torch.device:
    """Return the device called `name`. For "auto", `values` is the size of a step's tensors."""
    if name == "auto":
        usable = values >= MIN_GPU_VALUES and torch.cuda.is_available() and is_available("cuda")
        return torch.device("cuda" if usable else "cpu")
    if not is_available(name):
        raise ValueError(
            f"The device {name!r} is not available for double-precision work here. Use "
            "device='cpu' or 'auto', or install a build of torch for your GPU."
        )
    return torch.device(name)


def is_available(name: str) -> bool:
    try:
        torch.ones(1, dtype=torch.float64, device=name).cpu()
    except Exception:  # torch's errors for a missing or broken device have no common class.
        return False
    return True
