"""NISCA (Pauk, 2024): a variational autoencoder whose code lies on the simplex.

Its networks are so small that PyTorch would spend most of each step on overhead. So the gradient
is written out in NumPy, and a test compares it with PyTorch's.
"""

from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from math import cos, pi
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler

from cnae_book.successors import fused
from cnae_lib._validation import check_choice
from cnae_lib.demix import vca

ENCODER_WIDTHS, DECODER_WIDTH = (32, 32, 16, 8), 128


class Model:
    """All the weights, as views `parts` of one `vector`. Data have a row for each channel.

    The encoder is two dense networks in one batch, for the mean and the log scale of the K - 1
    log ratios log(s_k / s_K). The decoder is the matrix |A|, and a ReLU network for each channel.
    """

    def __init__(self, M: int, K: int, rng: np.random.Generator, dtype: type = np.float32) -> None:
        def draw(fan_in: int, *shape: int) -> np.ndarray:
            return rng.uniform(-1, 1, shape) / np.sqrt(fan_in)

        sizes, R = list(pairwise([M, *ENCODER_WIDTHS, K - 1])), DECODER_WIDTH
        encoder = [draw(a, 2, b, columns) for a, b in sizes for columns in (a, 1)]
        curves = [draw(1, M, R, 1), draw(1, M, R, 1), draw(R, M, 1, R), draw(R, M, 1)]
        parts = [*encoder, rng.random((M, K)), *curves]
        self.vector: np.ndarray = np.concatenate(parts, axis=None, dtype=dtype)
        pieces = np.split(self.vector, np.cumsum([part.size for part in parts]))
        self.parts = [piece.reshape(part.shape) for piece, part in zip(pieces, parts, strict=False)]
        self.layers = list(zip(self.parts[:-5:2], self.parts[1:-5:2], strict=True))
        self.in_encoder = np.arange(len(self.vector)) < sum(part.size for part in encoder)

    def start_linear(self, endmembers: np.ndarray) -> None:
        """Make the decoder nearly the linear mixture of the (M, K) `endmembers`."""
        A, weight, bias, output, offset = self.parts[-5:]
        low, span = endmembers.min(axis=1, keepdims=True), np.ptp(endmembers, axis=1, keepdims=True)
        A[:] = 0.1 + np.divide(endmembers - low, span, out=np.zeros_like(A), where=span > 0)
        output *= 0.1
        # The first unit is on for every input, and carries the linear part.
        weight[:, 0], bias[:, 0], output[:, :, 0], offset[:] = 1, 1, span, low - 1.1 * span

    def encode(self, x: np.ndarray) -> list[np.ndarray]:
        """Return `x`, each hidden layer, and last the (2, K - 1, n) means and log scales."""
        units = [x]
        for weight, bias in self.layers:
            if len(units) > 1:
                np.maximum(units[-1], 0, out=units[-1])
            units.append(weight @ units[-1])
            units[-1] += bias
        return units

    def gradient(
        self, x: np.ndarray, normal: np.ndarray, precision: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient of the loss at the standard `normal` draws, and the errors in `x`.

        The loss, minus the lower bound, is the sum of precision * error^2 / 2 - log scale - log s.
        The last two terms are the divergence from the uniform prior: the posterior's entropy is
        that of the log ratios, plus the log determinant of their map to s, the product of s.
        A name d_y holds the derivative with respect to y.
        """
        (A, *curves, offset), (*units, (mean, log_scale)) = self.parts[-5:], self.encode(x)
        deviation = np.exp(log_scale) * normal
        s = shares(mean + deviation)
        y = np.abs(A) @ s
        error = fused.values(y, *curves) + offset - x
        d_error = precision * error
        d_y, *d_curves = fused.gradients(d_error, y, *curves)
        d_log_s = s * (np.abs(A).T @ d_y) - 1
        d_mean = (d_log_s - s * d_log_s.sum(axis=0))[:-1]
        d_units, d_layers = np.stack([d_mean, d_mean * deviation - 1]), []
        for inputs, (weight, _) in zip(units[::-1], self.layers[::-1], strict=True):
            d_layers += [d_units.sum(axis=2), d_units @ inputs.mT]
            if inputs is not x:
                d_units = weight.mT @ d_units
                d_units *= inputs > 0
        d_A = np.sign(A) * (d_y @ s.T)
        parts = [*d_layers[::-1], d_A, *d_curves, d_error.sum(axis=1)]
        return np.concatenate(parts, axis=None), error


def shares(ratios: np.ndarray) -> np.ndarray:
    """Map the (K - 1, n) log ratios to the (K, n) points of the simplex."""
    logs = np.concatenate([ratios, np.zeros_like(ratios[:1])])
    powers = np.exp(logs - logs.max(axis=0))
    return powers / powers.sum(axis=0)


@dataclass(eq=False, repr=False)
class NISCA(TransformerMixin, BaseEstimator):
    """Unmix by maximising a lower bound on the likelihood of ``x = g(A s) + noise``.

    The encoder gives a logistic-normal posterior for s, whose prior is uniform. The decoder is a
    nonnegative matrix, and then a network for each channel. The noise is white and Gaussian. The
    defaults did best in the experiment `successors_tuning`.

    Parameters
    ----------
    n_components : int
        K, the number of sources.
    noise_std : float, optional
        The noise's standard deviation, in the data's units. The author's code is given it. By
        default it is learned, which is our addition.
    first_noise : float
        For the first half of training, a learned noise is at most this share of the data's spread.
        Without a limit, the noise can explain the data and the code is never used.
    start : "random" or "vca"
        The decoder's first weights. "vca", our addition, starts from a linear unmixing.
    steps, batch_size : int
        Adam's steps, and the samples in each.
    encoder_rate, decoder_rate : float
        The first step sizes, which decay along a cosine.
    random_state : int, optional
        Seeds the first weights, the batches and the posterior's draws.
    """

    n_components: int
    _: KW_ONLY
    noise_std: float | None = None
    first_noise: float = 0.1
    start: str = "vca"
    steps: int = 20_000
    batch_size: int = 128
    encoder_rate: float = 1e-2
    decoder_rate: float = 1e-2
    random_state: int | None = None

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        check_choice(self.start, "start", ("random", "vca"))
        rng, self.scaler_ = np.random.default_rng(self.random_state), StandardScaler().fit(X)
        x, K = self._standard(X), self.n_components
        (M, N), n = x.shape, min(self.batch_size, x.shape[1])
        model = Model(M, K, rng)
        if self.start == "vca":
            model.start_linear(x[:, vca(x.T, K, random_state=self.random_state)])
        rates = np.where(model.in_encoder, self.encoder_rate, self.decoder_rate).astype(x.dtype)
        # The networks see standardised channels, and the noise is white in the data's units.
        unit = float(self.scaler_.var_.mean())
        weights = (self.scaler_.var_ / unit).astype(x.dtype)[:, None]
        variance = self.noise_std**2 / unit if self.noise_std else self.first_noise**2
        first, second = np.zeros((2, len(rates)), x.dtype)
        for t in range(1, self.steps + 1):
            batch = x.take(rng.integers(N, size=n), axis=1)
            normal = rng.standard_normal((K - 1, n), np.float32)
            g, error = model.gradient(batch, normal, weights / variance)
            if not self.noise_std:  # The likeliest variance is the mean squared error.
                variance += 0.01 * (float(np.vdot(weights * error, error)) / error.size - variance)
                if 2 * t < self.steps:
                    variance = min(variance, self.first_noise**2)
            # Adam. The constants keep a dead unit's moments from becoming subnormal, and slow.
            first += 0.1 * (g - first) + 1e-20
            second += 0.001 * (g * g - second) + 1e-20
            size = (1 + cos(pi * t / self.steps)) / 2 * (1 - 0.999**t) ** 0.5 / (1 - 0.9**t)
            model.vector -= size * rates * first / (np.sqrt(second) + 1e-8)
        if not np.isfinite(model.vector).all():
            raise FloatingPointError("NISCA diverged. Lower its learning rates.")
        self.model_, self.noise_std_ = model, (variance * unit) ** 0.5
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return the abundances at the mean of each sample's log ratios."""
        return shares(self.model_.encode(self._standard(X))[-1][0]).T.astype(float)

    def _standard(self, X: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(self.scaler_.transform(X).T, np.float32)
