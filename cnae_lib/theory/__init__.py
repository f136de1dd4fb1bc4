"""When a sum-to-one constraint pins the curves down, and what happens when it does not."""

from cnae_lib.theory.false_solutions import counterexample
from cnae_lib.theory.identifiability import curvature_matrix

__all__ = ["counterexample", "curvature_matrix"]
