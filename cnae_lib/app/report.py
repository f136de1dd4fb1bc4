"""One self-contained page: the verdict, the figures, the samples, and how to repeat the run."""

import re
import shlex
from importlib.metadata import version
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from cnae_lib.app import pictures
from cnae_lib.app.naming import CLOSE_DEGREES
from cnae_lib.app.preview import Preview
from cnae_lib.app.verdict import Run, Verdict
from cnae_lib.unmixer.estimator import Unmixer

LISTED_SAMPLES = 2000
_ANSWERS: dict[object, str] = {True: "yes", False: "no"}
_FILES = {
    "abundances": "The fraction or amount of each component in each sample",
    "error_bars": "The uncertainty of each abundance (one standard deviation)",
    "residuals": "Each sample's RMS difference from its fitted spectrum",
    "novelty": "Distance from the calibration standards. Above 1, abundances are unreliable",
    "validation_scores": "Each material's errors on the validation samples",
    "unfamiliar": "1 where the novelty is above 1, and otherwise 0",
    "endmembers": "The spectrum of each component",
    "curves": "Each band's value, at even steps of its linear mixture",
    "matches": "The nearest spectra in the library",
    "model": "The model, for cnae apply and for Python",
    "report": "This page",
    "scene": "The simulated image",
    "true_abundances": "The true abundances of the simulated image",
}


def write_report(path: Path, run: Run, preview: Preview, verdict: Verdict) -> None:
    spectra, residuals = run.spectra, preview.complete("residuals")
    usual = float(np.median(residuals)) if residuals.size else 0.0
    written = {file.name for file in path.parent.iterdir()} | {path.name}
    loader = PackageLoader("cnae_lib.app", ".")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    pages.filters["beside"] = _beside
    page = pages.get_template("report.html").render(
        run=run,
        name=spectra.path.absolute().name,
        verdict=verdict,
        drawn=pictures.draw(run, preview),
        preview=preview,
        means=preview.complete("abundances").mean(axis=0) if residuals.size else None,
        usual=usual,
        close=CLOSE_DEGREES,
        listed=not spectra.is_image and spectra.n_samples <= LISTED_SAMPLES,
        masked=np.isnan(preview.layers["residuals"][:, 0]),
        files=[
            (f, text)
            for stem, text in _FILES.items()
            for f in sorted(written)
            if f.startswith(f"{stem}.")
        ],
        # Each option stays with its values, so that a line breaks only between options.
        command=re.split(r" (?=--?[a-z])", shlex.join(run.options.typed)),
        settings=_settings(run.model.unmixer),
        versions={name: version(name) for name in ("cnae-lib", "numpy", "scipy", "scikit-learn")},
    )
    path.write_text(page, encoding="utf-8", errors="replace")


def _beside(value: float, size: float, digits: int = 2) -> str:
    """Give every value of a column the same decimals: enough for so many digits of `size`."""
    decimals = digits - 1 - int(np.floor(np.log10(size or 1)))
    return f"{value:.{max(decimals, 0)}f}" if decimals < 9 else f"{value:.{digits - 1}e}"


def _settings(unmixer: Unmixer) -> dict[str, object]:
    return {
        "components": f"{unmixer.n_components_} (asked for: {unmixer.n_components})",
        "curve": f"{unmixer.diagnostics_.curve} (asked for: {unmixer.curve})",
        "vertices": f"{unmixer.diagnostics_.vertices} (asked for: {unmixer.vertices})",
        "normalize": f"{_ANSWERS[unmixer.diagnostics_.normalized]} "
        f"(asked for: {_ANSWERS.get(unmixer.normalize, 'auto')})",
        "seed": unmixer.random_state,
    }
