"""What the two dense autoencoders share: the estimator, seeded layers, and a training loop."""

from abc import abstractmethod
from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from sklearn.utils import check_random_state
from torch import Tensor, nn

from cnae_lib._base import Demixer
from cnae_lib._validation import check_count
from cnae_lib.linearize.cnae.devices import find_device

BATCH_SIZE = 256


class DenseAutoencoder(Demixer):
    """The fitted networks are on the CPU, so that their pickles open on any machine."""

    @abstractmethod
    def _train(self, X: np.ndarray, rng: np.random.RandomState, device: torch.device) -> nn.Module:
        """Set `shift_` and `scale_`, and return the sequence of an encoder and a decoder."""

    def _fit(self, X: np.ndarray) -> None:
        check_count(self.steps, "steps", 1)
        network = self._train(X, check_random_state(self.random_state), find_device(self.device))
        self.encoder_, self.decoder_ = network.cpu().children()
        self._n_features_out = self.n_components

    def _encode(self, X: np.ndarray) -> np.ndarray:
        return _apply(self.encoder_, (X - self.shift_) / self.scale_)

    def _decode(self, code: np.ndarray) -> np.ndarray:
        return _apply(self.decoder_, code) * self.scale_ + self.shift_


def dense(
    n_in: int, n_out: int, rng: np.random.RandomState, device: torch.device, bias: bool = True
) -> nn.Linear:
    """Return a layer with torch's usual first weights, drawn from `rng`."""
    layer = nn.utils.skip_init(nn.Linear, n_in, n_out, bias=bias, device=device)
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter.copy_(torch.from_numpy(rng.uniform(-1, 1, parameter.shape) / np.sqrt(n_in)))
    return layer


def learn_to_copy(
    network: nn.Module,
    x: Tensor,
    optimizer: torch.optim.Optimizer,
    steps: int,
    rng: np.random.RandomState,
) -> None:
    """Minimise the squared reconstruction error, with a step size that decays along a cosine."""
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for rows in islice(_batches(len(x), rng, x.device), steps):
        batch = x[rows]
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(network(batch), batch)
        loss.backward()
        optimizer.step()
        schedule.step()
    if not loss.isfinite():
        raise FloatingPointError("The training diverged. Lower learning_rate.")


def _batches(n: int, rng: np.random.RandomState, device: torch.device) -> Iterator[Tensor]:
    """Yield full batches of row numbers without end, from one shuffle for each pass."""
    size = min(n, BATCH_SIZE)
    while True:
        yield from torch.as_tensor(rng.permutation(n)[: n - n % size], device=device).split(size)


@torch.no_grad()
def _apply(network: nn.Module, values: np.ndarray) -> np.ndarray:
    return network(torch.from_numpy(values.astype(np.float32))).double().numpy()
