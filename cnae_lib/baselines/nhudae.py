"""Nonlinear hyperspectral unmixing by a deep autoencoder (Wang, Zhao, Chen and Rahardja, 2019)."""

from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from cnae_lib._validation import atomic, check_count, check_size, estimator_input, with_columns
from cnae_lib.baselines.training import apply, dense, learn_to_copy
from cnae_lib.demix import vca
from cnae_lib.linearize.cnae.devices import find_device


class NHUDAE(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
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

    def __init__(
        self,
        n_components: int,
        *,
        steps: int = 4000,
        device: str = "cpu",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_components = n_components
        self.steps = steps
        self.device = device
        self.random_state = random_state

    @atomic
    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Train the bending layers, and then the whole network.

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
        M, K = X.shape[1], self.n_components
        check_count(K, "n_components", 2, "One source leaves nothing to unmix.")
        check_count(self.steps, "steps", 1)
        check_size(X, K, K)
        rng, device = check_random_state(self.random_state), find_device(self.device)
        layer = partial(dense, rng=rng, device=device)
        self.scale_ = np.abs(X).max()
        x = torch.tensor(X / self.scale_, dtype=torch.float32, device=device)

        bend = nn.Sequential(layer(M, M), nn.Sigmoid(), layer(M, M))
        copier = torch.optim.Adam(bend.parameters(), 1e-3, fused=True)
        learn_to_copy(bend, x, copier, self.steps, rng)
        mix = layer(K, M, bias=False)
        mix.weight.data.copy_(x[torch.as_tensor(vca(X, K, random_state=rng), device=device)].T)
        decoder = nn.Sequential(mix, bend)

        pairs = [(layer(a, b), nn.LeakyReLU(0.1)) for a, b in pairwise([M, 128, 64, 16, K])]
        encoder = nn.Sequential(*[part for pair in pairs for part in pair][:-1])
        groups = [
            {"params": encoder.parameters(), "lr": 1e-3},
            {"params": decoder.parameters(), "lr": 1e-5},
        ]
        optimizer = torch.optim.Adam(groups, weight_decay=1e-5, fused=True)
        learn_to_copy(lambda b: decoder(_shares(encoder(b))), x, optimizer, self.steps, rng)
        self.encoder_, self.decoder_ = encoder.cpu(), decoder.cpu()
        self._n_features_out = K
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Unmix samples.

        Parameters
        ----------
        X : (n, M) array
            Samples, on the channels given to :meth:`fit`.

        Returns
        -------
        (n, K) array
            Abundances: nonnegative, with rows that sum to one.
        """
        check_is_fitted(self, "encoder_")
        X = estimator_input(self, X, fitting=False)
        return apply(lambda x: _shares(self.encoder_(x)), X / self.scale_)

    def inverse_transform(self, S: ArrayLike) -> np.ndarray:
        """Mix the endmembers, and bend the mixtures.

        Parameters
        ----------
        S : (n, K) array
            Abundances.

        Returns
        -------
        (n, M) array
            Samples, in the units of the training data.
        """
        check_is_fitted(self, "decoder_")
        S = with_columns(S, "S", self._n_features_out, "components")
        return apply(self.decoder_, S) * self.scale_


def _shares(outputs: Tensor) -> Tensor:
    return nn.functional.normalize(outputs.abs(), p=1, dim=1)
