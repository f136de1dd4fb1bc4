"""Undo the curve on each channel, leaving a linear mixture."""

from cnae_lib.linearize.recipes import Recipe
from cnae_lib.linearize.warning import IdentifiabilityWarning

__all__ = ["IdentifiabilityWarning", "Recipe"]
