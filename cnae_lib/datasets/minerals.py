"""Simulated scenes of four real minerals: mixed as powders, or side by side."""

import numpy as np

from cnae_lib.datasets.real import load_minerals
from cnae_lib.datasets.synthetic import Mixture, Seed


def hapke_reflectance(albedo: np.ndarray) -> np.ndarray:
    """Return a powder's reflectance in Hapke's model, for isotropic grains seen from above."""
    return albedo / (1 + 2 * np.sqrt(1 - albedo)) ** 2


def hapke_albedo(reflectance: np.ndarray) -> np.ndarray:
    """Invert `hapke_reflectance`.

    >>> hapke_albedo(hapke_reflectance(np.array([0.2, 0.9]))).round(12).tolist()
    [0.2, 0.9]
    """
    return 1 - ((np.sqrt(1 + 3 * reflectance) - 2 * reflectance) / (1 + 4 * reflectance)) ** 2


def make_mineral_scene(intimate: bool, n_samples: int = 5000, random_state: Seed = None) -> Mixture:
    """Draw the Hapke scene, in which albedos mix, or the linear one, in which reflectances do."""
    rng = np.random.default_rng(random_state)
    pure, S = load_minerals()[[0, 2, 4, 8]].T, rng.dirichlet(np.full(4, 0.5), n_samples)
    A, curve = (hapke_albedo(pure), hapke_reflectance) if intimate else (pure, np.asarray)
    X = curve(S @ A.T)
    sigma = float(0.003 * X.std() if intimate else 0.01 * np.sqrt(np.mean(X**2)))
    return Mixture(rng.normal(X, sigma), S, A, (curve,) * len(A), sigma)
