"""Diagnostics of a finished CNAE fit: a table per channel, and warnings."""

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from cnae_lib.linearize import IdentifiabilityWarning, diagnostics
from cnae_lib.linearize.cnae import measures
from cnae_lib.linearize.cnae.additions.autoencoder import Autoencoder
from cnae_lib.linearize.cnae.fitted import Fitted
from cnae_lib.linearize.cnae.recipes import Recipe
from cnae_lib.linearize.cnae.segments import Layout, largest_segment
from cnae_lib.linearize.cnae.training import Training
from cnae_lib.linearize.diagnostics import listed
from cnae_lib.linearize.resolution import resolution_warning

# A second solution (the column "rival") fits as well if its residual is within this factor of the
# fit's, or is below the floor, which is the networks' approximation error. The latter matters only
# if the fit has changed the data's subspace.
RIVAL_FACTOR = 1.2
RIVAL_FLOOR = 1e-6


def check_fit(
    training: Training, fitted: Fitted, samples: np.ndarray, rescale: bool
) -> tuple[pd.DataFrame, list[Warning]]:
    """Return the table of checks for a finished run, and what there is to warn of."""
    layout, K = fitted.layout, training.K
    table = check_channels(training.model, training.x, training.curves, training.errors, layout)
    n_distinct = len({row.tobytes() for row in samples})
    code, slope = training.curves
    slope = slope * training.x.std(dim=1, keepdim=True)
    F, slopes = (values[layout.first_slots].cpu().numpy().T for values in (code, slope))
    X = samples[:, layout.channels]
    output = F * fitted.gain[layout.channels] if rescale else F
    outliers = diagnostics.outlier_rows(F, slopes, K - 1) | diagnostics.nonmonotone_rows(X, F)
    # Outliers inflate the fit's residual, so a tie with a second solution then means little.
    tied = table["rival"] < RIVAL_FACTOR * table["residual"] * (not outliers.any())
    exact = table["rival"] < RIVAL_FLOOR
    if exact.any() and diagnostics.subspace_changed(X, output, K - 1):
        tied |= exact
    found = [
        convergence_warning(training),
        resolution_warning(X, F, K - 1, layout.channels),
        identifiability_warning(table, layout, n_distinct, K, training.recipe, tied)
        or outlier_warning(outliers)
        or diagnostics.noise_warning(X, output, K - 1, "" if rescale else "Try rescale=True."),
    ]
    return table, [warning for warning in found if warning is not None]


def check_channels(
    model: Autoencoder, x: Tensor, curves: measures.Trace, errors: Tensor, layout: Layout
) -> pd.DataFrame:
    """Test each channel's first copy. `CNAE.checks_` describes the columns."""
    code, slope = curves
    variance = model.by_segment(code).var(dim=2)
    slots = layout.mask.shape[1]
    columns = {
        "reconstruction": errors / x.var(dim=1, correction=0),
        "reversed": measures.reversed_share(slope),
        "share": (variance / variance.sum(dim=1, keepdim=True)).flatten(),
        "residual": measures.scale_free_residual(model, code).repeat_interleave(slots),
        "rival": measures.rival_residual(model, code).repeat_interleave(slots),
    }
    table = pd.DataFrame(
        {name: values.cpu().numpy()[layout.first_slots] for name, values in columns.items()},
        index=pd.Index(layout.channels, name="channel"),
    )
    monotone = table["reversed"] <= measures.MAX_REVERSED
    return table.assign(invertible=(table["reconstruction"] < 1) & monotone)


def convergence_warning(training: Training) -> Warning | None:
    last, recipe = training.rows[-1], training.recipe
    if training.stop_reason == "budget" and training.improving:
        return ConvergenceWarning(
            f"CNAE was still improving after {len(training.rows) - 1} multiplier update(s), at a "
            f"scale-free residual of {last['residual']:.1e}. Raise max_updates or max_seconds."
        )
    if training.stop_reason == "feasible" and last["residual"] > 100 * recipe.tol:
        return ConvergenceWarning(
            f"CNAE met tol={recipe.tol:.0e} only by shrinking its output: the scale-free residual "
            f"is still {last['residual']:.1e}. Use the default preset, which fixes the scale."
        )
    return None


def identifiability_warning(
    checks: pd.DataFrame, layout: Layout, n_distinct: int, K: int, recipe: Recipe, tied: pd.Series
) -> Warning | None:
    """Return the most basic reason, if any, why the curves are not identifiable."""
    longest = layout.mask.shape[1]
    unknowns = longest * (recipe.width + 1)
    ambiguous, not_invertible = layout.channels[tied], layout.channels[~checks["invertible"]]
    if longest > largest_segment(K):
        reason = (
            f"one sum-to-one constraint covers {longest} channels, but with {K} components it "
            f"determines at most {largest_segment(K)} curves (Theorem 3). Use segments='auto'."
        )
    elif n_distinct <= unknowns:
        reason = (
            f"{n_distinct} distinct samples cannot determine the {unknowns} output weights of a "
            "segment (a group of channels). Give more samples, or lower width."
        )
    elif len(ambiguous):
        reason = (
            f"other curves fit {listed(ambiguous)} equally well. The data may have fewer than {K} "
            "components, or these channels may be nearly identical or mostly noise. Check "
            "n_components, or use segments to group dissimilar channels."
        )
    elif len(not_invertible):
        reason = (
            f"the curve learned for {listed(not_invertible)} is not invertible (see checks_). "
            "Check n_components, or use the default preset."
        )
    else:
        return None
    return IdentifiabilityWarning(f"The curves are not identifiable from these data: {reason}")


def outlier_warning(outliers: np.ndarray) -> Warning | None:
    rows = np.flatnonzero(outliers)
    if not len(rows):
        return None
    return IdentifiabilityWarning(
        f"The curves may be distorted by {listed(rows, 'row')}, far from the surface on which the "
        "other samples lie. If they are outliers, remove them and fit again."
    )
