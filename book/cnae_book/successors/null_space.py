"""The null-space method of Lyu and Fu (2022), on the network and the trainer of CNAE."""

from dataclasses import KW_ONLY, dataclass
from math import ceil
from typing import Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state
from torch import Tensor

from cnae_book.successors.fused import FusedNetworks
from cnae_lib import solve_alm
from cnae_lib._validation import check_choice
from cnae_lib.linearize import ConstrainedAutoencoder, Recipe

STEPS_PER_BLOCK = 100


class NullSpaceNetwork(ConstrainedAutoencoder):
    """The violations are Q' (f(x) - centre), for the orthonormal columns Q of `normals`."""

    _networks = FusedNetworks

    def violation(self, code: Tensor) -> Tensor:
        return self.normals.T @ (code - self.centre)

    @torch.no_grad()
    def start_linear(self, x: Tensor, gains: Tensor) -> None:
        """Make each encoder nearly a multiplication by its gain, and each decoder the inverse."""
        for networks, inputs, gain in [
            (self.encoder, x, gains),
            (self.decoder, x * gains, 1 / gains),
        ]:
            # The first unit is on for every input, and carries the linear part.
            reach = 1 + inputs.abs().amax(dim=0)
            networks.output.mul_(0.1)
            networks.weights[0][:, 0, 0], networks.biases[0][:, 0, 0] = 1, reach
            networks.output[:, 0, 0], networks.offset[:, 0] = gain, -gain * reach

    @torch.no_grad()
    def fit_plane(self, x: Tensor, dimension: int) -> None:
        """Minimise the squared violations over Q and the centre, exactly."""
        code = self.encode(x).T
        self.centre = code.mean(dim=1, keepdim=True)
        self.normals = torch.linalg.eigh(code.double().cov()).eigenvectors[:, :-dimension].float()


@dataclass(eq=False, repr=False)
class NullSpaceAutoencoder(TransformerMixin, BaseEstimator):
    """Learn curves that put the data in a plane, by block coordinate descent.

    It minimises the mean of ``|q(f(x)) - x|^2 + rho / 2 |Q' (f(x) - centre)|^2``, in turn over the
    plane and over the networks. K sources that sum to one span K - 1 dimensions about their centre,
    so Q has M - K + 1 columns. Follow it with MVES. The defaults did best in the experiment
    `successors_tuning`.

    Parameters
    ----------
    n_components : int
        K, the number of sources.
    rho : float
        The weight of the distance from the plane.
    start : "random" or "linear"
        The first weights. "linear", our addition, makes the first plane that of PCA.
    width : int
        The ReLU units of each network.
    steps, batch_size, learning_rate
        Adam's steps in all, their samples, and their first size, which decays along a cosine.
    random_state : int, optional
        Seeds the first weights and the batches.
    """

    n_components: int
    _: KW_ONLY
    rho: float = 1e4
    start: str = "linear"
    width: int = 128
    steps: int = 4000
    batch_size: int = 500
    learning_rate: float = 3e-3
    random_state: int | None = None

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        check_choice(self.start, "start", ("random", "linear"))
        rng, self.scaler_ = check_random_state(self.random_state), StandardScaler().fit(X)
        x = torch.tensor(self.scaler_.transform(X), dtype=torch.float32)
        network = NullSpaceNetwork(x.shape[1], width=self.width, dtype=x.dtype, random_state=rng)
        if self.start == "linear":
            spread = x.new_tensor(self.scaler_.scale_)
            network.start_linear(x, spread / spread.square().mean().sqrt())
        batches, blocks = ceil(len(x) / self.batch_size), ceil(self.steps / STEPS_PER_BLOCK)
        # Up to its first multiplier update, the augmented Lagrangian is a plain penalty.
        block = Recipe(
            epochs=ceil(STEPS_PER_BLOCK / batches),
            batch_size=ceil(len(x) / batches),
            rho=self.rho,
            max_updates=1,
            tol=0,
        )
        adam = torch.optim.Adam(network.parameters(), self.learning_rate, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, blocks)
        for _ in range(blocks):
            network.fit_plane(x, self.n_components - 1)
            solve_alm(network, x, block, optimizer=lambda _: adam, random_state=rng)
            schedule.step()
        self.network_ = network
        return self

    @torch.no_grad()
    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return f(X), a linear mixture."""
        return self.network_.encode(torch.tensor(self.scaler_.transform(X))).double().numpy()
