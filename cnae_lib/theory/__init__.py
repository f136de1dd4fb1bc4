"""When a constraint determines the curves, and what happens when it does not."""

from cnae_lib.theory.false_solutions import counterexample
from cnae_lib.theory.identifiability import curvature_matrix
from cnae_lib.theory.verdict import check_identifiability

__all__ = ["check_identifiability", "counterexample", "curvature_matrix"]
