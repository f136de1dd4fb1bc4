"""Each concern and refusal of Unmixer and Calibrator, worded for Python and for the command."""

from typing import Any, Self

# What each audience calls a thing.
_WORDS = {
    "n_components": ("n_components", "-k"),
    "channels": ("channels", "bands"),
    "constant": ("are constant", "were set aside"),
    "rows": (" Rows of X are samples.", ""),
    "linear": ("curve='linear'", "--curve linear"),
    "shared": ("curve='shared'", "--curve shared"),
    "normalize": ("normalize", "--normalize"),
    "endmembers": ("known endmembers", "--endmembers"),
    "find": ("Find them by their novelty", "Find them in the file 'novelty'"),
    "fractions": ("fractions", "--fractions"),
}
# Each code's problem, and what to do about it.
_SENTENCES = {
    "components": (
        "The data support {supported} components, and {K} were fitted.",
        "Try {supported}.",
    ),
    "missing_endmember": (
        "The data support {supported} components, and {K} endmembers were given.",
        "One may be missing.",
    ),
    "spare_endmember": (
        "The data support {supported} components, and {K} endmembers were given.",
        "Some may be absent or alike.",
    ),
    "nuisance": (
        "The data support {supported} components, and {K} were fitted. The rest was taken for "
        "nuisance, such as a drifting baseline.",
        "If it is a material, raise {n_components}.",
    ),
    "dark_component": (
        "The data support {supported} components, and {K} were fitted. The extra one is darkness, "
        "as shade would give.",
        "Use {normalize}.",
    ),
    "alike_channels": (
        "The {channels} are too alike to pin down a curve on each.",
        "Try {shared}.",
    ),
    "unidentified_curve": (
        "Other curves fit these samples equally well, as in a dilution series, so the abundances "
        "have the right order but not the right scale.",
        "Add a third component, or undo the curve yourself and use {linear}.",
    ),
    "structure": (
        "What the model leaves is not noise: materials vary, one is missing, or they mix in "
        "another way. That could move the abundances by roughly {reach:.2f}.",
        "Check the result against samples of known composition.",
    ),
    "rivals": (  # Only models saved by earlier releases hold this, or "unstable".
        "Models that predict about equally well disagree by {rivalry:.2f} in abundance.",
        "Give more samples, or less noisy ones.",
    ),
    "impure": (
        "The purest samples hold {purity:.0%} of component {component}, so its endmember is an "
        "extrapolation.",
        "Add purer samples, or give {endmembers}.",
    ),
    "unstable": (
        "Restarts on two halves of the samples disagree by {disagreement:.2f} in abundance.",
        "Give more samples.",
    ),
    "uncertain": (
        "The abundances are uncertain by {error_bar:.2f}.",
        "Average repeated measurements or, if there are under a thousand samples, add more.",
    ),
    "outside": (
        "Many samples lie outside the simplex, so the endmembers may themselves be mixtures.",
        "Add purer samples.",
    ),
    "shade": (
        "Many samples lie outside the simplex, so the endmembers may themselves be mixtures.",
        "If brightness varies from sample to sample, use {normalize}.",
    ),
    "outliers": (
        "Isolated samples left out of the fit: {outliers}. Their abundances mean little.",
        "Find them by their residuals. If they are a rare material, raise {n_components}.",
    ),
    "unconverged": (
        "The fit stopped before it reached a minimum.",
        "Try another seed, and compare the results.",
    ),
    "unweighed": (
        "No known mixture holds {names} together with the other components, so the weights cannot "
        "be fixed, and some abundances are still shares of the signal.",
        "Add a known mixture that does.",
    ),
    "exchangeable": (
        "The standards fit about as well if these components are exchanged: {names}.",
        "Check their spectra, or add a pure sample of each.",
    ),
    "odd_standard": (
        "A standard disagrees with the rest, and was left out: {names}.",
        "Check its composition, and measure it again.",
    ),
    "few_standards": (
        "The known mixtures ({mixtures}) are too few to measure the calibration's error, so the "
        "error bars may be far too short.",
        "Most worth measuring next: {names}.",
    ),
    "rough_error": (
        "The calibration's error was measured on only {mixtures} known mixtures.",
        "Most worth measuring next: {names}.",
    ),
    "imprecise": (
        "Known mixtures that were left out in turn are missed by {error:.2f}.",
        "Check their compositions, and add more.",
    ),
    "strange": (
        "Samples unlike anything that was calibrated: {count}, such as {names}. Their abundances "
        "mean little.",
        "{find}, and add standards that are like them.",
    ),
    "drifted": (
        "The samples as a whole are unlike the standards: their median novelty is {median:.2g}. "
        "The instrument may have drifted, or they may hold another material, or lie far outside "
        "the standards' range.",
        "Measure the standards again with these samples, and add standards that are like them.",
    ),
    "ignored_y": (
        "y looks like fractions, but Unmixer ignores y.",
        "Call fit(X, fractions=y), or use Calibrator.",
    ),
    "no_span": (
        "The standards ({n} samples) do not vary all {K} components independently.",
        "Add standards that do, or join components that always keep one ratio.",
    ),
    "few_for_curves": (
        "{n} distinct samples are few for a curve on each of the {channels}.",
        "Try {shared}.",
    ),
    "two_sources": (
        "With two sources, any curves on separate {channels} fit the data.",
        "Use {shared}, or {linear}.",
    ),
    "few_samples": (
        "{n} samples are too few for {K} components.",
        "Give at least {least} that differ, and thousands if you can.{rows}",
    ),
    "few_channels": (
        "{M} {channels} are too few for {K} components.",
        "Give more {channels}, or lower {n_components}.",
    ),
    "few_varying_channels": (
        "{M} {channels} ({aside} more {constant}) are too few for {K} components.",
        "Give more {channels}, or lower {n_components}.",
    ),
    "no_room_for_curves": (
        "Curves for {K} components need at least {M} varying {channels} and {n} samples.",
        "Give more, or use {linear}.",
    ),
    "only_brightness": ("The samples differ only in brightness.", "Fit without {normalize}."),
    "centred": (
        "{normalize} needs zero to mean darkness, but these samples lie on all sides of zero.",
        "Give data that have not been centred, or fit without {normalize}.",
    ),
    "dependent_endmembers": (
        "An endmember is a combination of the others, so abundances are not unique.",
        "Drop it.",
    ),
}


class Concern(str):
    """A reason for doubt. As a string it is the problem, and then the advice.

    Attributes
    ----------
    code : str
        A name that stays the same when the wording changes.
    fields : dict
        The numbers and names in the sentences.
    problem, advice : str
        What is wrong, and what to do.
    """

    code: str
    fields: dict[str, Any]
    problem: str
    advice: str

    def __new__(
        cls, code: str, fields: dict[str, Any] | None = None, command: bool = False
    ) -> Self:
        fields = fields or {}
        words = {name: pair[command] for name, pair in _WORDS.items()} | fields
        problem, advice = (sentence.format_map(words) for sentence in _SENTENCES[code])
        self = super().__new__(cls, f"{problem} {advice}")
        self.code, self.fields, self.problem, self.advice = code, fields, problem, advice
        self._command = command
        return self

    _command: bool

    def __getnewargs__(self) -> tuple:
        return self.code, self.fields, self._command


def refusal(code: str, **fields: object) -> ValueError:
    return ValueError(Concern(code, fields))


def for_command(message: str | Exception) -> str:
    """Word a concern, or an error or warning that holds one, with the command's options."""
    text = message.args[0] if isinstance(message, Exception) and message.args else message
    return Concern(text.code, text.fields, True) if isinstance(text, Concern) else str(message)
