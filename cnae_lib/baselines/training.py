"""What the two dense autoencoders share: seeded layers, and a training loop."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn


def dense(n_in: int, n_out: int, rng: np.random.RandomState, bias: bool = True) -> nn.Linear:
    """Return a layer with torch's usual first weights, drawn from `rng`."""
    layer = nn.utils.skip_init(nn.Linear, n_in, n_out, bias=bias)
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter.copy_(torch.tensor(rng.uniform(-1, 1, parameter.shape) / np.sqrt(n_in)))
    return layer


def learn_to_copy(
    network: Callable[[Tensor], Tensor],
    x: Tensor,
    optimizer: torch.optim.Optimizer,
    steps: int,
    batch_size: int,
    rng: np.random.RandomState,
) -> None:
    """Minimise the squared reconstruction error, with a step size that decays along a cosine."""
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in range(steps):
        batch = x[torch.as_tensor(rng.permutation(len(x))[:batch_size])]
        optimizer.zero_grad()
        nn.functional.mse_loss(network(batch), batch).backward()
        optimizer.step()
        schedule.step()


def apply(network: Callable[[Tensor], Tensor], values: np.ndarray) -> np.ndarray:
    with torch.no_grad():
        return network(torch.tensor(values, dtype=torch.float32)).double().numpy()
