"""Undo the curve on each channel, leaving a linear mixture."""

from cnae_lib._lazy import lazy_exports
from cnae_lib.linearize.cnae.recipes import PRESETS, Recipe

__all__ = ["PRESETS", "ConstrainedAutoencoder", "IdentifiabilityWarning", "Recipe"]
# The autoencoder loads on first use, since it imports torch.
__getattr__, __dir__ = lazy_exports(__name__, {"ConstrainedAutoencoder": "cnae.problem"})


class IdentifiabilityWarning(UserWarning):
    """The data do not determine the curves, so the result may not be a linear mixture."""
