"""Hapke's model of mineral powders, whose albedos mix linearly."""

import numpy as np


def hapke_reflectance(albedo: np.ndarray) -> np.ndarray:
    """Return a powder's reflectance in Hapke's model, for isotropic grains seen from above."""
    return albedo / (1 + 2 * np.sqrt(1 - albedo)) ** 2


def hapke_albedo(reflectance: np.ndarray) -> np.ndarray:
    """Invert `hapke_reflectance`.

    >>> hapke_albedo(hapke_reflectance(np.array([0.2, 0.9]))).round(12).tolist()
    [0.2, 0.9]
    """
    return 1 - ((np.sqrt(1 + 3 * reflectance) - 2 * reflectance) / (1 + 4 * reflectance)) ** 2
