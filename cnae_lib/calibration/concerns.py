"""Reasons to doubt a calibration, or its predictions for a batch of samples."""

from typing import Any

import numpy as np

from cnae_lib.calibration.ensemble import ENOUGH_MIXTURES
from cnae_lib.calibration.standards import Labels, Standards, label_of, to_prepare, unlinked
from cnae_lib.unmixer.wording import Concern

MOST_ERROR = 0.05
DRIFTED, LEAST_BATCH = 0.75, 5  # A batch has drifted if its median novelty is over this.


def measured_error(S: np.ndarray, left_out: np.ndarray) -> tuple[float | None, int]:
    """Return the RMSE on left-out mixtures, and their number. One mixture measures nothing."""
    standards = Standards.of(S[judged := ~np.isnan(left_out[:, 0])])
    if (count := int(standards.mixed.sum())) < 2 or len(unlinked(S)):
        return None, int(Standards.of(S).mixed.sum())
    return float(np.sqrt(standards.squares(left_out[judged])[standards.mixed].mean())), count


def about_standards(
    S: np.ndarray, left_out: np.ndarray, odd: np.ndarray, samples: Labels, names: list[str]
) -> dict[str, dict[str, Any]]:
    """Return the code and the fields of each concern."""
    (error, count), free = measured_error(S, left_out), unlinked(S[~odd])
    blends = "; ".join(
        " + ".join(f"{s:.0%} {name}" for s, name in zip(row, names, strict=True) if s)
        for row in to_prepare(S[~odd], max(ENOUGH_MIXTURES - count, error is None))
    )
    odd_ones = ", ".join(label_of(samples, i) for i in np.flatnonzero(odd))
    # In a narrow range, an error near that of a constant guess is imprecise too.
    limit = min(MOST_ERROR, 0.7 * np.sqrt(S.var(axis=0).mean()))
    checks: list[tuple[str, Any, dict[str, Any]]] = [
        ("unweighed", len(free), {"names": ", ".join(names[k] for k in free)}),
        ("odd_standard", odd_ones, {"names": odd_ones}),
        ("rough_error" if error else "few_standards", blends, {"mixtures": count, "names": blends}),
        ("imprecise", (error or 0) > limit, {"error": error}),
    ]
    return {code: fields for code, failed, fields in checks if failed}


def about_samples(novelty: np.ndarray, samples: Labels) -> list[Concern]:
    concerns, rows = [], np.flatnonzero(novelty > 1)
    if len(novelty) >= LEAST_BATCH and (median := float(np.median(novelty))) > DRIFTED:
        concerns.append(Concern("drifted", {"median": median}))
    if len(rows):
        names = ", ".join(label_of(samples, i) for i in rows[:3])
        concerns.append(Concern("strange", {"count": len(rows), "names": names}))
    return concerns
