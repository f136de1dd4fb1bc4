"""Reasons to doubt a calibration, or its predictions for a batch of samples."""

from typing import Any

import numpy as np

from cnae_lib.calibration.ensemble import ENOUGH_MIXTURES
from cnae_lib.calibration.scale import Scale
from cnae_lib.calibration.standards import Labels, Standards, label_of, to_prepare, unlinked
from cnae_lib.calibration.uncertainty import DRIFTED
from cnae_lib.unmixer.wording import Concern

MOST_ERROR, MOST_OF_SPREAD = 0.05, 0.7  # Of a fixed total, and of a constant guess's error.
LEAST_BATCH = 5


def measured_errors(S: np.ndarray, left_out: np.ndarray) -> tuple[np.ndarray | None, int]:
    """Return each share's RMSE on left-out mixtures, and their number. One measures nothing."""
    which = (standards := Standards.of(S)).which
    judged = standards.mixed[which] & ~np.isnan(left_out[:, 0])
    if (count := len(set(which[judged]))) < 2 or len(unlinked(S)):
        return None, int(standards.mixed.sum())
    weights = 1 / np.bincount(which[judged])[which[judged]]
    return np.sqrt(np.average((left_out - S)[judged] ** 2, 0, weights)), count


def about_standards(
    S: np.ndarray, left_out: np.ndarray, odd: Labels, scale: Scale, names: list[str]
) -> dict[str, dict[str, Any]]:
    """Return the code and the fields of each concern. S omits the standards named as `odd`."""
    (errors, count), free = measured_errors(S, left_out), unlinked(S)
    wanted = scale.amounts(to_prepare(S, max(ENOUGH_MIXTURES - count, errors is None)))
    style = "{:.0%}" if scale.fractions else "{:.3g}"
    blends = "; ".join(
        " + ".join(f"{style.format(s)} {name}" for s, name in zip(row, names, strict=True) if s)
        for row in (wanted if scale.closed else np.minimum(wanted, scale.amounts(S).max(axis=0)))
    )
    own = (np.zeros(S.shape[1]) if errors is None else errors) @ scale.gain
    large = own > MOST_OF_SPREAD * S.std(axis=0) @ scale.gain
    large |= scale.closed and errors is not None and np.sqrt(np.mean(errors**2)) > MOST_ERROR
    raised: dict[str, dict[str, Any]] = {}
    if len(free) and scale.closed:
        raised["unweighed"] = {"names": ", ".join(names[scale.gain[k].argmax()] for k in free)}
    if len(constant := np.array(names)[~scale.gain.any(axis=0)]):
        raised["constant"] = {"names": ", ".join(constant)}
    if len(odd):
        raised["odd_standard"] = {"names": ", ".join(map(str, odd))}
    if blends:
        few = "few_standards" if errors is None else "rough_error"
        raised[few] = {"mixtures": count, "names": blends}
    if large.any():
        raised["imprecise"] = {"error": float(np.sqrt(np.mean(own[large] ** 2)))}
    return raised


def about_samples(novelty: np.ndarray, samples: Labels) -> list[Concern]:
    concerns, count = [], int(np.sum(novelty > 1))
    if len(novelty) >= LEAST_BATCH and (median := float(np.median(novelty))) > DRIFTED:
        concerns.append(Concern("drifted", {"median": median}))
    if count:
        names = ", ".join(label_of(samples, i) for i in np.argsort(-novelty)[: min(count, 3)])
        concerns.append(Concern("strange", {"count": count, "names": names}))
    return concerns
