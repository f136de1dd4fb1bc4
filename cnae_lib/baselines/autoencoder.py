"""The plain autoencoder that Lyu and Fu call AE."""

from typing import Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state
from torch import nn

from cnae_lib._validation import estimator_input
from cnae_lib.baselines.training import apply, dense, learn_to_copy


class PlainAutoencoder(TransformerMixin, BaseEstimator):
    """One hidden ReLU layer on each side of a code of K numbers, with no constraint."""

    def __init__(
        self,
        n_components: int,
        *,
        width: int = 256,
        steps: int = 2000,
        learning_rate: float = 3e-3,
        random_state: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.width = width
        self.steps = steps
        self.learning_rate = learning_rate
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        X = estimator_input(self, X, fitting=True)
        rng = check_random_state(self.random_state)
        self.shift_, self.scale_ = X.mean(axis=0), np.sqrt(X.var(axis=0).mean())
        self.encoder_, self.decoder_ = (
            nn.Sequential(dense(a, self.width, rng), nn.ReLU(True), dense(self.width, b, rng))
            for a, b in [(X.shape[1], self.n_components), (self.n_components, X.shape[1])]
        )
        network = nn.Sequential(self.encoder_, self.decoder_)
        optimizer = torch.optim.Adam(network.parameters(), self.learning_rate, fused=True)
        x = torch.tensor((X - self.shift_) / self.scale_, dtype=torch.float32)
        learn_to_copy(network, x, optimizer, self.steps, 256, rng)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        X = estimator_input(self, X, fitting=False)
        return apply(self.encoder_, (X - self.shift_) / self.scale_)

    def inverse_transform(self, code: np.ndarray) -> np.ndarray:
        return apply(self.decoder_, code) * self.scale_ + self.shift_
