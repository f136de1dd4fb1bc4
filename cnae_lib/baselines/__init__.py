"""The methods that Lyu and Fu compare against, and the Bayes oracle.

The two autoencoders load on first use, so that the others do not import torch.
"""

from typing import TYPE_CHECKING

from cnae_lib._lazy import lazy_exports
from cnae_lib.baselines.nmfr import NMFR
from cnae_lib.baselines.oracle import bayes_oracle

if TYPE_CHECKING:
    from cnae_lib.baselines.autoencoder import PlainAutoencoder
    from cnae_lib.baselines.nhudae import NHUDAE

__all__ = ["NHUDAE", "NMFR", "PlainAutoencoder", "bayes_oracle"]
_HOMES = {"NHUDAE": "nhudae", "PlainAutoencoder": "autoencoder"}
__getattr__, __dir__ = lazy_exports(__name__, _HOMES)
