"""Recover sources from data that are already a linear mixture."""

from cnae_lib.demix._fcls import fcls
from cnae_lib.demix._vca import vca
from cnae_lib.demix.mves import MVES

__all__ = ["MVES", "fcls", "vca"]
