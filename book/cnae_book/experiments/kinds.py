"""Kinds of data on which Unmixer is tried. Each draws samples and their true abundances."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cnae_book.datasets import (
    load_alcohols,
    load_cell_lines,
    load_doughs,
    load_minerals,
    make_landscape,
    smooth_spectra,
)
from cnae_lib.datasets import make_mixture
from cnae_lib.datasets.minerals import hapke_albedo, hapke_reflectance
from cnae_lib.datasets.real import load_clay, load_jasper, load_oxides, load_samson, load_tissue

Data = tuple[np.ndarray, np.ndarray]


class Kind(NamedTuple):
    draw: Callable[[int], Data]
    holds: bool = False
    """Whether the data follow Unmixer's model, and determine it."""


def saturated_spectra(
    seed: int, n: int = 1000, M: int = 30, K: int = 3, alpha: float = 1, noise: float = 0.002
) -> Data:
    """Mix smooth spectra in Dirichlet(`alpha`) proportions, and pass them through a tanh."""
    rng = np.random.default_rng(seed)
    S = rng.dirichlet(np.full(K, alpha), n)
    return rng.normal(np.tanh(S @ np.exp(0.4 * smooth_spectra(K, M, rng))), noise), S


def minerals(M: int = 38, which: tuple[int, ...] = (0, 2, 4)) -> np.ndarray:
    """Return reflectances on `M` of the bands that lie outside the water absorptions."""
    good = np.r_[2:103, 113:147, 167:220]
    return load_minerals()[list(which)][:, good[np.linspace(0, len(good) - 1, M).astype(int)]]


def mixed(
    seed: int,
    curve: Callable[[np.ndarray], np.ndarray] = np.asarray,
    n: int = 1000,
    noise: float | np.ndarray = 0.002,
    pure: Callable[[], np.ndarray] = minerals,
    alpha: float = 1,
) -> Data:
    """Mix the minerals, bend the mixtures, and add noise."""
    rng, E = np.random.default_rng(seed), pure()
    S = rng.dirichlet(np.full(len(E), alpha), n)
    return rng.normal(curve(S @ E), noise), S


def _faults(seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, 1])


def _bent(seed: int, likeness: float) -> Data:
    """Three channels with curves of their own, the third of which may nearly copy the second."""
    A = 2 * np.eye(3) + np.random.default_rng(seed).normal(0, 0.3, (3, 3))
    A[2] += likeness * (A[1] - A[2])
    data = make_mixture(1000, A=A, snr_db=80, random_state=seed)
    return data.X, data.S


def _shade(seed: int, spread: float) -> np.ndarray:
    return _faults(seed).lognormal(0, spread, (1000, 1))


def _shaded(seed: int, curve: Callable[[np.ndarray], np.ndarray] = np.asarray) -> Data:
    """The truth refers to endmembers of unit length, as abundances do when brightness varies."""
    X, S = mixed(seed, lambda Y: curve(Y * _shade(seed, 0.25)))
    S = S * np.linalg.norm(minerals(), axis=1)
    return X, S / S.sum(axis=1, keepdims=True)


def _shaded_after(seed: int) -> Data:
    X, S = saturated_spectra(seed)
    return X * _shade(seed, 0.1), S


def dilution(seed: int) -> Data:
    """One dye in a clear solvent, as transmittance."""
    dye = 2 * np.exp(-(((np.linspace(0, 1, 40) - 0.5) / 0.2) ** 2))
    return mixed(seed, lambda Y: 10**-Y, pure=lambda: np.array([dye, 0 * dye]))


def _spiked(seed: int, count: int = 10, height: float = 0.15) -> Data:
    (X, S), rng = mixed(seed, lambda Y: np.tanh(2.5 * Y), noise=0.001), _faults(seed)
    X[np.arange(count), rng.integers(0, X.shape[1], count)] += height * rng.uniform(0.5, 1.5, count)
    return X, S


def _clipped(seed: int, draw: Callable[[int], Data] = mixed, side: float = 1) -> Data:
    X, S = draw(seed)
    return side * np.minimum(side * X, np.quantile(side * X, 0.75)), S


def _bilinear(seed: int) -> Data:
    (X, S), E = mixed(seed), minerals()
    pairs = (np.outer(S[:, i] * S[:, j], E[i] * E[j]) for i, j in combinations(range(3), 2))
    return X + 0.2 * sum(pairs), S


def scattered(seed: int, strength: float) -> Data:
    """Four smooth materials, with second-order scattering between each pair."""
    rng = np.random.default_rng(seed)
    E, S = 0.4 * np.exp(0.4 * smooth_spectra(4, 100, rng)), rng.dirichlet(np.ones(4), 1000)
    pairs = sum(np.outer(S[:, i] * S[:, j], E[i] * E[j]) for i, j in combinations(range(4), 2))
    return rng.normal(S @ E + strength * pairs, 0.003), S


def _with_pure(seed: int) -> Data:
    X, S = mixed(seed, n=30)
    X[:3], S[:3] = _faults(seed).normal(minerals(), 0.002), np.eye(3)
    return X, S


def _powers(seed: int) -> Data:
    powers = _faults(seed).uniform(0.4, 2.5, 120)
    return mixed(seed, lambda Y: Y**powers, pure=partial(minerals, 120))


def _strangers(seed: int) -> Data:
    """Four samples are of another mineral altogether, and have no truth."""
    X, S = mixed(seed)
    X[:4], S[:4] = _faults(seed).normal(2 * minerals(which=(8,)), 0.002, (4, 38)), np.nan
    return X, S


def _rare(seed: int) -> Data:
    X, S = mixed(seed)
    X[:3], S[:3] = _faults(seed).normal(minerals(which=(8,)), 0.002, (3, 38)), 0
    return X, np.column_stack([S, np.arange(1000) < 3])


def _drifting(seed: int) -> Data:
    X, S = mixed(seed)
    return X + _faults(seed).normal(0, 0.02, (1000, 2)) @ [np.ones(38), np.linspace(-1, 1, 38)], S


def _missed(seed: int) -> Data:
    X, S = saturated_spectra(seed, K=4)
    return X, S[:, :3]


def _real(load: Callable[[], Data], seed: int) -> Data:
    X, S = load()
    return X.reshape(-1, X.shape[-1]), S.reshape(-1, S.shape[-1])


def _albedos(M: int, which: tuple[int, ...] = (0, 2, 4)) -> Callable[[], np.ndarray]:
    return lambda: hapke_albedo(minerals(M, which))


def _counts(seed: int) -> Data:
    X, S = mixed(seed, noise=0, pure=partial(minerals, 100, (1, 5, 9)))
    return _faults(seed).poisson(20_000 * X).astype(float), S


def _peaks() -> np.ndarray:
    centres = np.random.default_rng(0).uniform(0, 200, (4, 6, 1))
    return np.sum(1 / (1 + ((np.arange(200) - centres) / 2) ** 2), axis=1)


def _shifting(seed: int) -> Data:
    X, S = mixed(seed, pure=_peaks)
    return X + _faults(seed).normal(0, 0.3, (1000, 1)) * np.gradient(X, axis=1), S


def _digitised(seed: int) -> Data:
    X, S = mixed(seed, np.sqrt, pure=partial(minerals, 24, (3, 6, 10)), alpha=0.5)
    return np.round(255 * X), S


def _heavy_tails(seed: int) -> Data:
    X, S = mixed(seed, noise=0, pure=partial(minerals, 50, (1, 6, 11)))
    return X + 0.002 * _faults(seed).standard_t(2, X.shape), S


def _truncated(seed: int) -> Data:
    X, S = mixed(seed, n=2000, pure=partial(minerals, 50, (0, 5, 8)))
    return X[S[:, 0] > 0.2], S[S[:, 0] > 0.2]


REAL = {
    "tissue": load_tissue,
    "powders": load_clay,
    "alcohols": load_alcohols,
    "oxides": load_oxides,
    "doughs": load_doughs,
    "cell lines": load_cell_lines,
    "Samson": load_samson,
    "Jasper Ridge": load_jasper,
}
KINDS = {
    "linear": Kind(mixed, holds=True),
    "clean spectra": Kind(saturated_spectra, holds=True),
    "unlike channels": Kind(partial(_bent, likeness=0), holds=True),
    "30 samples": Kind(partial(mixed, n=30), holds=True),
    "30, three of them pure": Kind(_with_pure, holds=True),
    "shade": Kind(_shaded, holds=True),
    "shade, then a curve": Kind(partial(_shaded, curve=np.tanh), holds=True),
    "spikes": Kind(_spiked, holds=True),
    "clipping": Kind(_clipped, holds=True),
    "noisy bands": Kind(
        partial(
            mixed, pure=partial(minerals, 20), noise=np.where(np.arange(20) % 7 == 3, 0.05, 0.001)
        ),
        holds=True,
    ),
    "four strangers": Kind(_strangers, holds=True),
    "faint curve": Kind(partial(mixed, curve=lambda Y: np.tanh(1.5 * Y), noise=0.01), holds=True),
    "a power per band": Kind(_powers, holds=True),
    "three bands": Kind(
        partial(mixed, curve=hapke_reflectance, n=400, pure=_albedos(3)), holds=True
    ),
    "loud noise": Kind(partial(saturated_spectra, noise=0.1), holds=True),
    "drifting baseline": Kind(_drifting, holds=True),
    "rare material": Kind(_rare),
    "dilution series": Kind(dilution),
    "bilinear": Kind(_bilinear),
    "scattering, 0.2": Kind(partial(scattered, strength=0.2)),
    "scattering, 0.4": Kind(partial(scattered, strength=0.4)),
    "well-mixed samples": Kind(partial(saturated_spectra, alpha=15, noise=0)),
    "few samples": Kind(partial(saturated_spectra, n=12, alpha=2)),
    "twin channels": Kind(partial(_bent, likeness=0.999)),
    "a missed component": Kind(_missed),
    "steady materials": Kind(partial(make_landscape, 1000, 3, 0.01)),
    "variable materials": Kind(partial(make_landscape, 1000, 3, 0.1)),
    "shade after a curve": Kind(_shaded_after),
    **{name: Kind(partial(_real, load)) for name, load in REAL.items()},
    "five powders": Kind(
        partial(mixed, curve=hapke_reflectance, pure=_albedos(80, (1, 3, 5, 7, 11)), noise=5e-4),
        holds=True,
    ),
    "absorbance": Kind(
        partial(mixed, curve=lambda Y: -np.log10(Y), pure=partial(minerals, 60, (1, 7, 10)), n=200),
        holds=True,
    ),
    "photon counts": Kind(_counts, holds=True),
    "8-bit camera": Kind(_digitised, holds=True),
    "cosmic rays": Kind(partial(_spiked, count=200, height=20), holds=True),
    "clipped from below": Kind(partial(_clipped, draw=saturated_spectra, side=-1), holds=True),
    "heavy tails": Kind(_heavy_tails),
    "shifting peaks": Kind(_shifting),
    "never under a fifth": Kind(_truncated),
    "five variable materials": Kind(partial(make_landscape, 2000, 5, 0.04)),
}
