"""Measured and simulated data that only the book's experiments use."""

import numpy as np
import pandas as pd
from scipy.io import loadmat

from cnae_lib.datasets.minerals import hapke_albedo, hapke_reflectance
from cnae_lib.datasets.real import verified_path
from cnae_lib.datasets.synthetic import Mixture, Seed


def load_alcohols() -> tuple[np.ndarray, np.ndarray]:
    """Return 40 absorbance spectra, 1100 to 1600 nm, and their methanol, ethanol and propanol."""
    table = loadmat(verified_path("nir_alcohol/alcohol-dataset.mat"))["data_all"][:40]
    return table[:, 3:], table[:, :3] / table[:, :3].sum(axis=1, keepdims=True)


def load_doughs() -> tuple[np.ndarray, np.ndarray]:
    """Return 72 biscuit doughs, 1100 to 2498 nm, and their fat, sucrose, dry flour and water."""
    import rdata

    table = rdata.read_rda(verified_path("more_mixtures/cookie.rda"))["cookie"]
    X, S = (np.array(table[part], dtype=float) for part in ("NIR", "constituents"))
    return X, S / S.sum(axis=1, keepdims=True)


def load_cell_lines() -> tuple[np.ndarray, np.ndarray]:
    """Return 340 wells' counts of the 2,000 most read genes, and their H2228, H1975 and HCC827."""
    counts, wells = (
        pd.read_csv(verified_path(f"more_mixtures/cellbench/RNAmix_celseq2.{name}.csv.gz"))
        for name in ("count", "metadata")
    )
    counts = counts.loc[~counts.index.str.startswith("ERCC"), wells.index]
    X, S = counts.loc[counts.sum(axis=1).nlargest(2000).index].T, wells.filter(like="_prop")
    return X.to_numpy(float), S.div(S.sum(axis=1), axis=0).to_numpy()


def load_minerals() -> np.ndarray:
    """Return the reflectances of twelve Cuprite minerals, (12, 224)."""
    return loadmat(verified_path("Cuprite_GT_nEnd12.mat"))["M"].T


def make_mineral_scene(intimate: bool, n_samples: int = 5000, random_state: Seed = None) -> Mixture:
    """Draw the Hapke scene, in which albedos mix, or the linear one, in which reflectances do."""
    rng = np.random.default_rng(random_state)
    pure, S = load_minerals()[[0, 2, 4, 8]].T, rng.dirichlet(np.full(4, 0.5), n_samples)
    A, curve = (hapke_albedo(pure), hapke_reflectance) if intimate else (pure, np.asarray)
    X = curve(S @ A.T)
    sigma = float(0.003 * X.std() if intimate else 0.01 * np.sqrt(np.mean(X**2)))
    return Mixture(rng.normal(X, sigma), S, A, (curve,) * len(A), sigma)


def smooth_spectra(count: int, n_channels: int, rng: np.random.Generator) -> np.ndarray:
    """Draw (count, n_channels) smooth random curves, with values of about unit size."""
    waves = np.cos(np.pi * np.outer(np.arange(1, 13), np.linspace(0, 1, n_channels)))
    return rng.standard_normal((count, 12)) / np.arange(1, 13) @ waves


def make_landscape(
    n_samples: int, n_components: int, variability: float, random_state: Seed = None
) -> tuple[np.ndarray, np.ndarray]:
    """Draw a scene with a real one's faults, and its abundances of unit-length endmembers.

    Most pixels are nearly pure, materials are unequally common, and one is dark. Each pixel has its
    own brightness, its own version of each material, off by about `variability`, and some haze.
    """
    rng, K, M = np.random.default_rng(random_state), n_components, 60
    pure = np.exp(0.4 * smooth_spectra(K, M, rng)) * np.append(0.15, np.ones(K - 1))[:, None]
    amounts = rng.dirichlet(rng.uniform(0.1, 0.4, K), n_samples)
    changes = smooth_spectra(n_samples * K, M, rng).reshape(n_samples, K, M)
    X = np.einsum("nk,nkm->nm", amounts, pure * np.exp(variability * changes))
    haze = variability / 3 * smooth_spectra(n_samples, M, rng)
    X = rng.normal(X * rng.lognormal(0, 0.25, (n_samples, 1)) + haze, 0.01)
    S = amounts * np.linalg.norm(pure, axis=1)
    return X, S / S.sum(axis=1, keepdims=True)
