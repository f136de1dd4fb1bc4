"""The plain autoencoder that Lyu and Fu call AE."""

from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import nn

from cnae_lib._validation import (
    atomic,
    check_count,
    check_positive,
    check_size,
    estimator_input,
    with_columns,
)
from cnae_lib.baselines.training import apply, dense, learn_to_copy
from cnae_lib.linearize.cnae.devices import find_device


class PlainAutoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Squeeze each sample into a code of K numbers, with no constraint on the code.

    The encoder and the decoder each have one hidden ReLU layer. Adam minimises the squared
    reconstruction error, on batches of 256. Any invertible function of the code would rebuild the
    data as well, so nothing makes it a linear mixture of the sources. This is "AE" in the tables.

    Parameters
    ----------
    n_components : int
        K, the length of the code: at most the number of channels.
    width : int
        Units in each hidden layer.
    steps : int
        Number of batches.
    learning_rate : float
        Adam's first step size, which decays to zero along a cosine.
    device : str
        The torch device that trains, such as "cuda:1". "auto" takes a CUDA GPU if there is one. The
        fitted networks are kept on the CPU.
    random_state : int or RandomState, optional
        Seeds the first weights and the batches.

    References
    ----------
    Lyu and Fu (2021), "Identifiability-Guaranteed Simplex-Structured Post-Nonlinear Mixture
    Learning via Autoencoder", Section 6.

    Examples
    --------
    >>> X = np.random.default_rng(0).random((100, 5))
    >>> PlainAutoencoder(2, steps=10, random_state=0).fit_transform(X).shape
    (100, 2)
    """

    def __init__(
        self,
        n_components: int,
        *,
        width: int = 256,
        steps: int = 2000,
        learning_rate: float = 3e-3,
        device: str = "cpu",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_components = n_components
        self.width = width
        self.steps = steps
        self.learning_rate = learning_rate
        self.device = device
        self.random_state = random_state

    @atomic
    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Train the encoder and the decoder.

        Parameters
        ----------
        X : (n, M) array
            The samples, one per row.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        X = estimator_input(self, X, fitting=True)
        for name in ("n_components", "width", "steps"):
            check_count(getattr(self, name), name, 1)
        check_positive(self.learning_rate, "learning_rate")
        M, K, width = X.shape[1], self.n_components, self.width
        check_size(X, K, K + 1)
        rng, device = check_random_state(self.random_state), find_device(self.device)
        self.shift_, self.scale_ = X.mean(axis=0), np.sqrt(X.var(axis=0).mean())
        encoder, decoder = (
            nn.Sequential(dense(a, width, rng, device), nn.ReLU(True), dense(width, b, rng, device))
            for a, b in [(M, K), (K, M)]
        )
        network = nn.Sequential(encoder, decoder)
        optimizer = torch.optim.Adam(network.parameters(), self.learning_rate, fused=True)
        x = torch.tensor((X - self.shift_) / self.scale_, dtype=torch.float32, device=device)
        learn_to_copy(network, x, optimizer, self.steps, rng)
        self.encoder_, self.decoder_ = encoder.cpu(), decoder.cpu()
        self._n_features_out = K
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Encode samples.

        Parameters
        ----------
        X : (n, M) array
            Samples, on the channels given to :meth:`fit`.

        Returns
        -------
        (n, K) array
            Their codes.
        """
        check_is_fitted(self, "encoder_")
        X = estimator_input(self, X, fitting=False)
        return apply(self.encoder_, (X - self.shift_) / self.scale_)

    def inverse_transform(self, code: ArrayLike) -> np.ndarray:
        """Decode codes.

        Parameters
        ----------
        code : (n, K) array
            Codes, as from :meth:`transform`.

        Returns
        -------
        (n, M) array
            Samples, in the units of the training data.
        """
        check_is_fitted(self, "decoder_")
        code = with_columns(code, "code", self._n_features_out, "components")
        return apply(self.decoder_, code) * self.scale_ + self.shift_
