"""Blind unmixing of post-nonlinear mixtures ``x = g(A s)``.

The estimators load on first use, so that importing the package does not import torch.
"""

from typing import TYPE_CHECKING

from cnae_lib._lazy import lazy_exports

if TYPE_CHECKING:
    from cnae_lib.calibration.estimator import Calibrator as Calibrator
    from cnae_lib.demix.mves import MVES as MVES
    from cnae_lib.io.reading import read_spectra as read_spectra
    from cnae_lib.isa.estimator import PostNonlinearISA as PostNonlinearISA
    from cnae_lib.linearize.cnae.estimator import CNAE as CNAE
    from cnae_lib.linearize.cnae.solvers import solve_alm as solve_alm
    from cnae_lib.linearize.splines.estimator import SplineLinearizer as SplineLinearizer
    from cnae_lib.unmixer.estimator import Unmixer as Unmixer

_HOMES = {
    "CNAE": "linearize.cnae.estimator",
    "Calibrator": "calibration.estimator",
    "MVES": "demix.mves",
    "SplineLinearizer": "linearize.splines.estimator",
    "Unmixer": "unmixer.estimator",
    "PostNonlinearISA": "isa.estimator",
    "solve_alm": "linearize.cnae.solvers",
    "read_spectra": "io.reading",
}
__all__ = sorted(_HOMES)
__getattr__, __dir__ = lazy_exports(__name__, _HOMES)
