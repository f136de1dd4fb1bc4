"""Nonlinear hyperspectral unmixing by a deep autoencoder (Wang, Zhao, Chen and Rahardja, 2019)."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from cnae_lib._validation import check_count, check_size
from cnae_lib.baselines.dense import DenseAutoencoder, dense, learn_to_copy
from cnae_lib.demix import vca


@dataclass(eq=False, repr=False)
class NHUDAE(DenseAutoencoder):
    """Unmix with a deep autoencoder, whose decoder mixes endmembers and then bends the mixture.

    The encoder outputs abundances, so no demixing step follows. The bending layers first learn to
    copy the data, the endmembers start from VCA, and the decoder then learns a hundred times more
    slowly than the encoder. The layer sizes and step sizes are those of the code of Wang et al.

    Parameters
    ----------
    n_components : int
        K, the number of sources: at least 2, and at most the number of channels.
    steps : int
        Number of batches of 256, in each of the two phases.
    device : str
        The torch device that trains, such as "cuda:1". "auto" takes a CUDA GPU if there is one. The
        fitted networks are kept on the CPU.
    random_state : int or RandomState, optional
        Seeds the first weights and the batches.

    References
    ----------
    Wang, Zhao, Chen and Rahardja (2019), "Nonlinear Unmixing of Hyperspectral Data via Deep
    Autoencoder Networks", IEEE Geoscience and Remote Sensing Letters 16(9).

    Examples
    --------
    >>> X = np.random.default_rng(0).random((100, 5))
    >>> S = NHUDAE(3, steps=10, random_state=0).fit_transform(X)
    >>> np.allclose(S.sum(axis=1), 1)
    True
    """

    n_components: int
    _: KW_ONLY
    steps: int = 4000
    device: str = "cpu"
    random_state: int | np.random.RandomState | None = None

    def _train(self, X: np.ndarray, rng: np.random.RandomState, device: torch.device) -> nn.Module:
        M, K = X.shape[1], self.n_components
        check_count(K, "n_components", 2, "One source leaves nothing to unmix.")
        check_size(X, K, K)
        layer = partial(dense, rng=rng, device=device)
        self.shift_, self.scale_ = 0, np.abs(X).max()
        x = torch.tensor(X / self.scale_, dtype=torch.float32, device=device)

        bend = nn.Sequential(layer(M, M), nn.Sigmoid(), layer(M, M))
        copier = torch.optim.Adam(bend.parameters(), 1e-3, fused=True)
        learn_to_copy(bend, x, copier, self.steps, rng)
        mix = layer(K, M, bias=False)
        mix.weight.data.copy_(x[torch.as_tensor(vca(X, K, random_state=rng), device=device)].T)
        decoder = nn.Sequential(mix, bend)

        pairs = [(layer(a, b), nn.LeakyReLU(0.1)) for a, b in pairwise([M, 128, 64, 16, K])]
        encoder = nn.Sequential(*[part for pair in pairs for part in pair][:-1], _Shares())
        groups = [
            {"params": encoder.parameters(), "lr": 1e-3},
            {"params": decoder.parameters(), "lr": 1e-5},
        ]
        optimizer = torch.optim.Adam(groups, weight_decay=1e-5, fused=True)
        network = nn.Sequential(encoder, decoder)
        learn_to_copy(network, x, optimizer, self.steps, rng)
        return network


class _Shares(nn.Module):
    def forward(self, outputs: Tensor) -> Tensor:
        return nn.functional.normalize(outputs.abs(), p=1, dim=1)
