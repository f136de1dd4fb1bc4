"""The diagnostics of a fit, which need no ground truth."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cnae_lib.calibration.standards import present
from cnae_lib.unmixer.wording import Concern

_CURVES = {
    "linear": "no response curve (linear mixing)",
    "shared": "one nonlinear response curve, shared by all channels",
    "per_channel": "a nonlinear response curve for each channel",
}
_VERTICES = {
    "min_volume": "the vertices of a simplex fitted to the samples: by maximum likelihood if the "
    "model fits them closely, and otherwise by minimum volume",
    "archetypes": "archetypes: each is a weighted average of the purest samples",
    "known": "the spectra that you gave",
    "standards": "fitted to the standards",
}
_CALIBRATIONS = (
    "The endmembers and curves were fitted to all samples. The standards set each material's "
    "response factor, which converts its signal to its fraction.",
    "Abundances come from an average of regressions on the standards, weighted by their "
    "cross-validated errors.",
    "Each channel has its own curve, fitted to the standards and the other samples together.",
)
_SHARES = {
    "signal": "Abundances are fractions of the signal, not fractions by weight.",
    "unit_length": "Abundances are fractions of the signal, with endmembers scaled to unit "
    "length. They are not fractions by weight or by area.",
    "standards": "Abundances are on the same basis as the standards' compositions, such as weight.",
    "amounts": "Abundances are amounts, in the standards' units.",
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
    """Each family's held-out RMSE, over the data's spread. Empty if the solver's curves stayed."""
    conditioning: float
    """The margin of :func:`~cnae_lib.theory.check_identifiability`. Near zero is ill-posed."""
    purity: list[float]
    """For each component, its abundance in its three purest samples."""
    disagreement: float
    """The RMSE expected between the abundances from two plausible sets of curves and corners."""
    error_bar: float
    """The root mean square error bar of an abundance."""
    outside: float
    """The root mean square of the negative part of the unconstrained abundances."""
    outliers: int
    """How many samples were left out of the fit, for lying far from all others."""
    normalized: bool = False
    """Whether each sample has a brightness of its own."""
    shares_of: str = "signal"
    """What abundances are shares of: "signal", "unit_length", as the "standards", or "amounts"."""
    nuisance_directions: int = 0
    """The number of spectral directions whose variation is unrelated to composition."""
    spiked_values: int = 0
    """How many values of the fitted samples were down-weighted as spikes."""
    clipped_values: int = 0
    """How many were down-weighted for lying at a detector's lower or upper limit."""
    unexplained: float = 0.0
    """A score of the systematic residuals. The error in the abundances can be far larger."""
    rivalry: float = 0.0
    """The greatest RMSE between the chosen model's abundances and an equally good model's."""
    calibration_error: float | None = None
    """The cross-validated RMSE on the known mixtures. None without enough standards."""
    component_errors: dict[str, float] = field(default_factory=dict)
    """The same for each component, by name."""
    standards: list[dict[str, Any]] = field(default_factory=list)
    """For each: its "sample", and its composition as "known", as "fitted" and if "left_out"."""
    raised: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The code and the fields of each concern."""

    @property
    def concerns(self) -> list[Concern]:
        """The reasons for doubt, gravest first. Empty if every check passed."""
        return [Concern(code, fields) for code, fields in self.raised.items()]

    @property
    def calibrated(self) -> bool:
        """Whether standards set the scale of the abundances."""
        return self.shares_of in ("standards", "amounts")

    def __str__(self) -> str:
        concerns = [f"- {text}" for text in self.concerns]
        opening = filter(None, [headline(len(concerns), self.assumption), self.assumption])
        return "\n".join([*opening, *concerns, *self.findings])

    @property
    def assumption(self) -> str:
        """What the result rests on, and no check tests. Empty if standards measured its error."""
        if self.calibration_error is not None or self.vertices == "standards":
            return ""
        premise = (
            "The fit assumes that the known endmembers are the spectra of the samples' materials."
            if self.vertices == "known"
            else "Blind unmixing assumes that each material is absent from, or nearly pure in, "
            "some samples."
        )
        return f"{premise} If that is false, the errors can be far larger than the error bars."

    @property
    def findings(self) -> list[str]:
        """What was chosen and what was measured, a sentence each."""
        brightness = ". Each sample has its own brightness factor" * self.normalized
        if self.calibrated:
            return [
                self._accuracy(),
                _SHARES["signal" if "unweighed" in self.raised else self.shares_of],
                _CALIBRATIONS[(self.vertices == "standards") * (1 + (self.curve == "per_channel"))],
            ]
        lines = [
            f"The model has {self.n_components} components and {_CURVES[self.curve]}{brightness}.",
            _SHARES[self.shares_of],
            f"The endmembers are {_VERTICES[self.vertices]}.",
            self._benefit(),
            f"The model has {self.nuisance_directions} nuisance direction(s), for variation that "
            "is unrelated to composition, such as baseline drift." * bool(self.nuisance_directions),
            f"Spikes ignored (single values far from the fitted spectrum): {self.spiked_values:,}."
            * bool(self.spiked_values),
            f"Clipped values ignored (at the detector's limit): {self.clipped_values:,}."
            * bool(self.clipped_values),
            f"Outlying samples excluded from the fit: {self.outliers}."
            * (self.outliers > 0 and "outliers" not in self.raised),
        ]
        return list(filter(None, lines))

    def _accuracy(self) -> str:
        n, judged = len(self.standards), [s["known"] for s in self.standards if s["left_out"]]
        count = f"Calibrated on {n or 'unlisted'} standard{'s' * (n != 1)}."
        if self.calibration_error is None:
            return f"{count} Too few of them are mixtures to cross-validate the calibration."
        if self.shares_of == "amounts":
            errors = ", ".join(
                f"{k} {float(f'{e:.2g}'):g}" for k, e in self.component_errors.items()
            )
            return f"{count} Cross-validated errors (RMSE): {errors}."
        mixtures = np.sum(present(np.unique(judged, axis=0)).sum(axis=1) > 1) if n else "the"
        error = f"{self.calibration_error:.2g} (RMSE over {mixtures} mixtures)"
        return f"{count} Cross-validated error: {error}."

    def _benefit(self) -> str:
        errors = self.held_out_errors
        if not errors.get("linear") or len(errors) < 2:
            return ""
        if self.curve == "linear":
            return "On held-out samples, no curve was clearly better than linear mixing."
        if (cut := 1 - errors.get(self.curve, errors["linear"]) / errors["linear"]) < 0.02:
            return "Fitting a curve raised the held-out likelihood, but hardly lowered the error."
        return f"Fitting a curve lowered the held-out reconstruction error by {min(cut, 0.99):.0%}."


def headline(n_concerns: int, assumption: str) -> str:
    if assumption and not n_concerns:
        return "No check raised a concern, but the checks cannot show that the result is right."
    if not n_concerns:
        return "No check raised a concern."
    return f"Use with care: {n_concerns} concern{'s' * (n_concerns > 1)}."
