"""What a fit says about itself, with no ground truth."""

from dataclasses import dataclass, field
from typing import Any

from cnae_lib._wording import Concern
from cnae_lib.calibration.standards import TRACE

_CURVES = {"linear": "no curve", "shared": "one shared curve", "per_channel": "a curve per channel"}
_VERTICES = {
    "min_volume": "the corners of the smallest simplex that explains the samples",
    "archetypes": "archetypes, each an average of the purest samples",
    "known": "the spectra that you gave",
    "standards": "fitted to the standards",
}
_CALIBRATIONS = (
    "The endmembers and curves come from all the samples, and each material's weight from the "
    "standards.",
    "Abundances come from regressions on the standards alone, averaged by how well each predicts "
    "those left out.",
)
_SHARES = {
    "signal": "Abundances are shares of the signal, and not shares by weight.",
    "unit_length": "Abundances are shares of the signal, with endmembers scaled to unit length. "
    "They are not shares by weight or by area.",
    "standards": "Abundances are on the scale of the standards, and are shares by weight only if "
    "theirs are.",
}


@dataclass(frozen=True, kw_only=True)
class Diagnostics:
    """The choices that :class:`~cnae_lib.Unmixer` made, and how far to trust them. Print it."""

    n_components: int
    """The number of components that were fitted."""
    supported_components: int
    """The number that the data support, or the number fitted if there is no way to tell."""
    curve: str
    """The family of curves, which is "linear", "shared" or "per_channel"."""
    vertices: str
    """The source of the endmembers: "min_volume", "archetypes", "known" or "standards"."""
    held_out_errors: dict[str, float]
    """Each tried family's root mean square error on held-out samples, over the data's spread."""
    conditioning: float
    """The margin of :func:`~cnae_lib.theory.check_identifiability`. Near zero, bends can cancel."""
    purity: list[float]
    """For each component, its abundance in its three purest samples."""
    disagreement: float
    """The RMSE between the abundances from corners found on two halves of the samples."""
    error_bar: float
    """The root mean square error bar of an abundance."""
    outside: float
    """The root mean square of the abundance that samples would need below zero."""
    outliers: int
    """How many samples were left out of the fit, for lying far from all others."""
    normalized: bool = False
    """Whether each sample has a brightness of its own."""
    shares_of: str = "signal"
    """What abundances are shares of: "signal", "unit_length" endmembers, or as the "standards"."""
    nuisance_directions: int = 0
    """In how many directions samples vary, whatever their composition."""
    spiked_values: int = 0
    """How many values of the fitted samples lost their weight as spikes."""
    clipped_values: int = 0
    """How many lost it for lying at a detector's floor or ceiling."""
    unexplained: float = 0.0
    """How far the misfit that is not noise could move the abundances."""
    rivalry: float = 0.0
    """The greatest RMSE between the chosen model's abundances and an equally good model's."""
    calibration_error: float | None = None
    """The RMSE on known mixtures that were left out in turn. None without enough standards."""
    standards: list[dict[str, Any]] = field(default_factory=list)
    """For each: its "sample", and its composition as "known", as "fitted" and if "left_out"."""
    raised: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The code and the fields of each concern."""

    @property
    def concerns(self) -> list[Concern]:
        """The reasons for doubt, gravest first. Empty if every check passed."""
        return [Concern(code, fields) for code, fields in self.raised.items()]

    def __str__(self) -> str:
        concerns = [f"- {text}" for text in self.concerns]
        return "\n".join([headline(len(concerns)), *concerns, *self.findings])

    @property
    def findings(self) -> list[str]:
        """What was chosen and what was measured, a sentence each."""
        brightness = ", and each sample has its own brightness" * self.normalized
        if self.shares_of == "standards":
            return [
                self._accuracy(),
                _SHARES["signal" if "unweighed" in self.raised else "standards"],
                _CALIBRATIONS[self.vertices == "standards"],
            ]
        lines = [
            f"The model has {self.n_components} components and {_CURVES[self.curve]}{brightness}.",
            _SHARES[self.shares_of],
            f"The endmembers are {_VERTICES[self.vertices]}.",
            self._benefit(),
            f"Samples also vary in {self.nuisance_directions} way(s) that have nothing to do with "
            "their composition, as with a drifting baseline." * bool(self.nuisance_directions),
            f"Single values ignored for lying far off their sample's fit: {self.spiked_values:,}."
            * bool(self.spiked_values),
            f"Values ignored for lying at the detector's limit: {self.clipped_values:,}."
            * bool(self.clipped_values),
            f"Isolated samples left out of the fit: {self.outliers}."
            * (self.outliers > 0 and "outliers" not in self.raised),
        ]
        return list(filter(None, lines))

    def _accuracy(self) -> str:
        count = f"Calibrated on {len(self.standards)} standard{'s' * (len(self.standards) != 1)}."
        if self.calibration_error is None:
            return f"{count} Too few are mixtures for its error to be measured."
        judged = {tuple(s["known"]) for s in self.standards if s["left_out"]}
        mixtures, error = sum(max(shares) < 1 - TRACE for shares in judged), self.calibration_error
        return f"{count} Left out in turn, {mixtures} mixtures are missed by {error:.2g} (RMSE)."

    def _benefit(self) -> str:
        errors = self.held_out_errors
        if not errors.get("linear") or len(errors) < 2:
            return ""
        if self.curve == "linear":
            return "Nonlinearity did not clearly help on held-out samples."
        if (cut := 1 - errors.get(self.curve, errors["linear"]) / errors["linear"]) < 0.02:
            return "Nonlinearity helped only the likelihood of held-out samples: noise hides it."
        return f"Nonlinearity helped: it lowered the held-out error by {min(cut, 0.99):.0%}."


def headline(n_concerns: int) -> str:
    if not n_concerns:
        return "No check raised a concern."
    return f"Use with care: {n_concerns} concern{'s' * (n_concerns > 1)}."
