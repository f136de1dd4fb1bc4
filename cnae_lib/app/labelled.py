"""An Unmixer with the labels of the file that it was fitted to, which travel in its metadata."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from cnae_lib.app.channels import align_names, channel_keys, undo_shift
from cnae_lib.app.messages import clock, say
from cnae_lib.io.bands import Bands
from cnae_lib.io.labels import bands_named
from cnae_lib.io.messages import counted
from cnae_lib.io.spectra import Spectra
from cnae_lib.linearize import IdentifiabilityWarning
from cnae_lib.unmixer.estimator import Unmixer
from cnae_lib.unmixer.wording import for_command

# Shares that differ by less are the same but for rounding.
SAME_SHARES = 1e-6


class Labelled(NamedTuple):
    unmixer: Unmixer
    bands: Bands
    components: list[str]
    usual_residual: float | None
    """The median over the samples of the fit."""
    calibrated: bool = False
    """Whether its input was divided by a white scan."""

    @classmethod
    def of(cls, unmixer: Unmixer) -> Self:
        """A model that was saved from Python has no labels but, perhaps, its columns' names."""
        stored = unmixer.metadata_.get("cnae", {})
        columns = list(getattr(unmixer, "feature_names_in_", []))
        if columns:
            del unmixer.feature_names_in_  # `match_bands` compares them, more leniently.
        bands = Bands(**stored["bands"]) if stored else bands_named(columns, unmixer.n_features_in_)
        # scikit-learn numbers the outputs that have no names.
        components = stored.get("components") or [
            f"component {k + 1}" if name == f"unmixer{k}" else name
            for k, name in enumerate(unmixer.get_feature_names_out())
        ]
        return cls(unmixer, bands, components, stored.get("residual"), "calibrated" in stored)

    @property
    def used(self) -> np.ndarray:
        return ~np.isin(np.arange(self.bands.size), self.unmixer.ignored_channels_)

    @property
    def standards(self) -> list[dict[str, Any]]:
        """Empty unless the model was calibrated on known compositions."""
        return self.unmixer.diagnostics_.standards

    def save(self, path: Path) -> None:
        self.unmixer.metadata_["cnae"] = {
            "bands": self.bands._asdict(),
            "components": self.components,
            "residual": self.usual_residual,
        } | ({"calibrated": True} if self.calibrated else {})
        self.unmixer.save(path)

    def match_bands(self, spectra: Spectra) -> list[str]:
        """Put the bands in the model's order, and refuse others. Warn if there is no telling."""
        cure = "Give data on the model's bands, or fit a new model with cnae unmix."
        if spectra.bands.difference(self.bands):
            self._align(spectra, cure)
        if difference := spectra.bands.difference(self.bands):
            raise ValueError(f"Its bands do not match the model's: {difference}. {cure}")
        if (bad := spectra.bad_bands & self.used).any():
            raise ValueError(
                f"The model needs bands that are marked bad ({self.bands.describe(bad)}). {cure}"
            )
        one_sided = bool(spectra.bands.wavelengths) != bool(self.bands.wavelengths)
        return [
            "The model and the input do not both have wavelengths, so only their numbers of bands "
            "were compared."
        ] * one_sided

    def _align(self, spectra: Spectra, cure: str) -> None:
        own = spectra.bands
        if channel_keys(own) and channel_keys(self.bands):
            shared = align_names(spectra, self.bands)
            if (lacking := self.used & ~shared).any():
                raise ValueError(
                    f"It lacks or repeats {counted(int(lacking.sum()), 'channel')} that the model "
                    f"needs ({self.bands.describe(lacking)}). {cure}"
                )
            spectra.notes.append(f"matched {shared.sum():,} of its {own.size:,} channels by name")
        elif own.size == self.bands.size and own.wavelengths and self.bands.wavelengths:
            ours, theirs = own.in_unit(self.bands.unit).positions, self.bands.positions
            if np.abs(ours[::-1] - theirs).sum() < np.abs(ours - theirs).sum():
                spectra.reverse_bands()
            if spectra.bands.difference(self.bands):
                undo_shift(spectra, self.bands, self.used)


def fit(
    sample: np.ndarray,
    bands: Bands,
    names: list[str],
    settings: dict[str, Any],
    fractions: ArrayLike | None = None,
) -> tuple[Labelled, list[str]]:
    """Fit an Unmixer with these settings, and return it with any warnings."""
    if len(sample) < (4 if fractions is None else 2):
        raise ValueError(
            f"It has {counted(len(sample), 'complete sample')}, and unmixing needs many. Give a "
            "folder or a table of spectra, and check --nodata. If these are the pure materials, "
            "list them in --fractions to be told which mixtures to prepare."
        )
    if not np.ptp(sample, axis=0).any():
        raise ValueError("Its samples are identical in all usable bands. Check the export.")
    say(f"Fitting on {len(sample):,} samples...")
    unmixer = Unmixer(**settings)
    with clock("Fitting"), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", IdentifiabilityWarning)
        try:
            unmixer.fit(sample, fractions=fractions)
        except ValueError as error:
            raise ValueError(for_command(error)) from error
        # Standards fit their own model too well to say what is usual. It flags samples itself.
        usual = float(np.median(unmixer.residuals(sample))) if fractions is None else None
    labelled = Labelled.of(unmixer)
    labelled = Labelled(unmixer, bands, [*names, *labelled.components[len(names) :]], usual)
    return labelled, [for_command(warning.message) for warning in caught]
