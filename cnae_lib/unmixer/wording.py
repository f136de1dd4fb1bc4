"""The released path of `Concern`."""

from cnae_lib._wording import Concern, for_command

__all__ = ["Concern", "for_command"]
