"""Nonlinear hyperspectral unmixing by a deep autoencoder (Wang, Zhao, Chen and Rahardja, 2019)."""

from itertools import pairwise
from typing import Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state
from torch import Tensor, nn

from cnae_lib._validation import estimator_input
from cnae_lib.baselines.training import apply, dense, learn_to_copy
from cnae_lib.demix import vca


class NHUDAE(TransformerMixin, BaseEstimator):
    """An encoder that outputs abundances, and a decoder that mixes endmembers and then bends them.

    The layer sizes and step sizes are those of the authors' code. The bending layers first learn
    to copy the data, the endmembers start from VCA, and the decoder then learns a hundred times
    more slowly than the encoder. Each of the two phases takes `steps` steps.
    """

    def __init__(
        self, n_components: int, *, steps: int = 4000, random_state: int | None = None
    ) -> None:
        self.n_components = n_components
        self.steps = steps
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        X = estimator_input(self, X, fitting=True)
        rng = check_random_state(self.random_state)
        M, K = X.shape[1], self.n_components
        self.scale_ = np.abs(X).max()
        x = torch.tensor(X / self.scale_, dtype=torch.float32)

        bend = nn.Sequential(dense(M, M, rng), nn.Sigmoid(), dense(M, M, rng))
        copier = torch.optim.Adam(bend.parameters(), 1e-3, fused=True)
        learn_to_copy(bend, x, copier, self.steps, 256, rng)
        mix = dense(K, M, rng, bias=False)
        mix.weight.data.copy_(x[vca(X, K, random_state=rng).tolist()].T)
        self.decoder_ = nn.Sequential(mix, bend)

        layers = [(dense(a, b, rng), nn.LeakyReLU(0.1)) for a, b in pairwise([M, 128, 64, 16, K])]
        self.encoder_ = nn.Sequential(*[layer for pair in layers for layer in pair][:-1])
        groups = [
            {"params": self.encoder_.parameters(), "lr": 1e-3},
            {"params": self.decoder_.parameters(), "lr": 1e-5},
        ]
        optimizer = torch.optim.Adam(groups, weight_decay=1e-5, fused=True)
        learn_to_copy(lambda b: self.decoder_(self._encode(b)), x, optimizer, self.steps, 256, rng)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return apply(self._encode, estimator_input(self, X, fitting=False) / self.scale_)

    def inverse_transform(self, S: np.ndarray) -> np.ndarray:
        return apply(self.decoder_, S) * self.scale_

    def _encode(self, x: Tensor) -> Tensor:
        return nn.functional.normalize(self.encoder_(x).abs(), p=1, dim=1)
