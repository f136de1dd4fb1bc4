"""Each concern and refusal of Unmixer and Calibrator, worded for Python and for the command.

`calibration` uses this module too, so it imports nothing else from `unmixer`.
"""

from typing import Any, Self

# What each audience calls a thing.
WORDS = {
    "n_components": ("n_components", "-k"),
    "channels": ("channels", "bands"),
    "constant": ("are constant", "were excluded"),
    "rows": (" Rows of X are samples.", ""),
    "linear": ("curve='linear'", "--curve linear"),
    "shared": ("curve='shared'", "--curve shared"),
    "normalize": ("normalize", "--normalize"),
    "endmembers": ("known endmembers", "--endmembers"),
    "find": ("Find them by a novelty above 1", "Find them in the file 'novelty' (values above 1)"),
}
# Each code's problem, and what to do about it.
SENTENCES = {
    "components": (
        "The data support {supported} components, but {K} were fitted.",
        "Fit again with {n_components} set to {supported}.",
    ),
    "missing_endmember": (
        "The data support {supported} components, but {K} endmembers were given.",
        "Check whether a material is missing from the endmembers.",
    ),
    "spare_endmember": (
        "The data support {supported} components, but {K} endmembers were given.",
        "Check for endmembers that are absent from the samples, or nearly identical.",
    ),
    "wrong_endmembers": (
        "The given endmembers may be wrong, and the abundances far off. They fit the samples "
        "poorly, or only by nuisance that follows the composition, or by untested curves.",
        "Check that they are the samples' materials, measured in the same way on the same "
        "{channels}.",
    ),
    "nuisance": (
        "The data support {supported} components, but {K} were fitted. The remaining variation was "
        "modelled as nuisance (interference), such as baseline drift.",
        "If it comes from a material, raise {n_components}.",
    ),
    "dark_component": (
        "The data support {supported} components, but {K} were fitted. The extra one looks like "
        "variation in brightness, such as shade.",
        "Use {normalize} to fit a brightness for each sample.",
    ),
    "alike_channels": (
        "The {channels} are too similar to identify a separate curve for each.",
        "Try {shared}, which fits one curve to all {channels}.",
    ),
    "unidentified_curve": (
        "Requiring the corrected data to lie in a plane does not determine the curve, as in a "
        "dilution series. The abundances rank the samples correctly, but their values may be off.",
        "Add samples with a third component, or linearize the data yourself and use {linear}.",
    ),
    "structure": (
        "The residuals are systematic, so the abundances may be biased by more than their error "
        "bars. The endmembers may vary, one may be missing, or the mixing may not follow the "
        "model.",
        "Check the result against samples of known composition.",
    ),
    "rivals": (  # Only models saved by earlier releases hold this, or "unstable".
        "Models with similar held-out errors disagree by {rivalry:.2f} in abundance (RMSE).",
        "Give more samples, or less noisy ones.",
    ),
    "impure": (
        "Even the purest samples hold only {purity:.0%} of component {component}, so its endmember "
        "is an extrapolation.",
        "Add purer samples, or give {endmembers}.",
    ),
    "unstable": (
        "Fits to two halves of the samples disagree by {disagreement:.2f} in abundance (RMSE).",
        "Give more samples.",
    ),
    "uncertain": (
        "The abundances are uncertain: their typical error bar is {error_bar:.2f} (RMS).",
        "Average repeated measurements or, if there are under a thousand samples, add more.",
    ),
    "outside": (
        "Many samples would need negative abundances, so the endmembers may not be pure.",
        "Add purer samples.",
    ),
    "shade": (
        "Many samples would need negative abundances, so the endmembers may not be pure.",
        "If brightness varies from sample to sample, use {normalize}.",
    ),
    "outliers": (
        "Outlying samples excluded from the fit: {outliers}. Their abundances are unreliable.",
        "Look for large residuals. If the outliers are a rare material, raise {n_components}.",
    ),
    "unconverged": ("The fit did not converge.", "Try another seed, and compare the results."),
    "unweighed": (
        "No standard mixes {names} with the other components, so the calibration is incomplete: "
        "some abundances are still fractions of the signal.",
        "Add a standard that contains both.",
    ),
    "constant": (
        "Every standard has the same amount of {names}, so every prediction has it too.",
        "To measure it, add standards in which it varies.",
    ),
    "exchangeable": (
        "These components may be swapped, since the standards fit either way: {names}.",
        "Check their spectra, or add a pure sample of each.",
    ),
    "odd_standard": (
        "Standard excluded as an outlier, since it disagrees with the others: {names}.",
        "Check its composition, and measure it again.",
    ),
    "few_standards": (
        "There are too few known mixtures ({mixtures}) to cross-validate the calibration, so the "
        "error bars may be far too small.",
        "The most useful standards to add: {names}.",
    ),
    "rough_error": (
        "The cross-validated error is a rough estimate, from only {mixtures} known mixtures.",
        "The most useful standards to add: {names}.",
    ),
    "imprecise": (
        "The cross-validated error is large: {error:.2g} (RMSE over the known mixtures).",
        "Check the compositions of the standards, and add more standards.",
    ),
    "strange": (
        "Samples unlike the calibration standards: {count}, such as {names}. Their abundances are "
        "unreliable.",
        "{find}, and add similar standards.",
    ),
    "drifted": (
        "The samples as a whole differ from the standards: their median novelty is {median:.2g}. "
        "The instrument may have drifted, or the samples may contain another material or lie far "
        "outside the calibration range.",
        "Measure the standards again in the same run as these samples, and add similar standards.",
    ),
    "ignored_y": (
        "y looks like fractions, but Unmixer ignores y.",
        "Call fit(X, fractions=y), or use Calibrator.",
    ),
    "no_span": (
        "The standards ({n} samples) do not vary all {K} components independently.",
        "Add standards that do, or merge components that always occur in the same ratio.",
    ),
    "no_response": (
        "Calibration fits separate curves for at most {K} amounts, and without {normalize}.",
        "Use {shared}.",
    ),
    "few_for_curves": (
        "{n} distinct samples may be too few to fit a separate curve to each of the {channels}.",
        "Try {shared}, which fits one curve to all {channels}.",
    ),
    "two_sources": (
        "With two components, this method cannot find a separate curve for each of the {channels}.",
        "Use {shared}, or {linear}.",
    ),
    "few_samples": (
        "{n} samples are too few for {K} components.",
        "Give at least {least} distinct samples, and thousands if you can.{rows}",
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
        "{normalize} needs zero to mean no signal, but these data appear to be centred on zero.",
        "Give data that have not been centred, or fit without {normalize}.",
    ),
    "dependent_endmembers": (
        "An endmember is a combination of the others, so abundances are not unique.",
        "Remove that endmember.",
    ),
}


class Concern(str):
    """A reason for doubt. As a string it is the problem, and then the advice."""

    code: str
    """A name that stays the same when the wording changes."""
    fields: dict[str, Any]
    """The numbers and names in the sentences."""
    problem: str
    """What is wrong."""
    advice: str
    """What to do."""
    _command: bool

    def __new__(
        cls, code: str, fields: dict[str, Any] | None = None, command: bool = False
    ) -> Self:
        fields = fields or {}
        words = {name: pair[command] for name, pair in WORDS.items()} | fields
        problem, advice = (sentence.format_map(words) for sentence in SENTENCES[code])
        self = super().__new__(cls, f"{problem} {advice}")
        self.code, self.fields, self.problem, self.advice = code, fields, problem, advice
        self._command = command
        return self

    def __getnewargs__(self) -> tuple:
        return self.code, self.fields, self._command


def refusal(code: str, **fields: object) -> ValueError:
    return ValueError(Concern(code, fields))


def for_command(message: str | Exception) -> str:
    """Word a concern, or an error or warning that holds one, with the command's options."""
    text = message.args[0] if isinstance(message, Exception) and message.args else message
    return Concern(text.code, text.fields, True) if isinstance(text, Concern) else str(message)
