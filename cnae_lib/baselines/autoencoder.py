"""The plain autoencoder that Lyu and Fu call AE."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from cnae_lib._validation import check_count, check_positive, check_size
from cnae_lib.baselines.dense import DenseAutoencoder, dense, learn_to_copy


@dataclass(eq=False, repr=False)
class PlainAutoencoder(DenseAutoencoder):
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

    n_components: int
    _: KW_ONLY
    width: int = 256
    steps: int = 2000
    learning_rate: float = 3e-3
    device: str = "cpu"
    random_state: int | np.random.RandomState | None = None

    def _train(self, X: np.ndarray, rng: np.random.RandomState, device: torch.device) -> nn.Module:
        for name in ("n_components", "width"):
            check_count(getattr(self, name), name, 1)
        check_positive(self.learning_rate, "learning_rate")
        M, K, width = X.shape[1], self.n_components, self.width
        check_size(X, K, K + 1)
        self.shift_, self.scale_ = X.mean(axis=0), np.sqrt(X.var(axis=0).mean())
        encoder, decoder = (
            nn.Sequential(dense(a, width, rng, device), nn.ReLU(True), dense(width, b, rng, device))
            for a, b in [(M, K), (K, M)]
        )
        network = nn.Sequential(encoder, decoder)
        optimizer = torch.optim.Adam(network.parameters(), self.learning_rate, fused=True)
        x = torch.tensor((X - self.shift_) / self.scale_, dtype=torch.float32, device=device)
        learn_to_copy(network, x, optimizer, self.steps, rng)
        return network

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
        return super().inverse_transform(code)
