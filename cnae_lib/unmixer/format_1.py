"""Models of format 1, which give the abundances that they gave when they were saved.

The names below are the file's, and stay as they are whatever happens to the rest of the code.
Such a model finds a sample's brightness first and its shares second, and may find those by plain
least squares. `Model` does neither, so it cannot stand in for one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cnae_lib._archive import Arrays, Header
from cnae_lib.demix import fcls
from cnae_lib.linearize.splines.curves import Curves
from cnae_lib.unmixer.infer import Assessment, precision_of
from cnae_lib.unmixer.model import Model
from cnae_lib.unmixer.posterior import gaussian, with_sides


@dataclass(frozen=True)
class FirstModel:
    model: Model
    """Its record, with no brightness."""
    noise_aware: bool
    """Whether abundances are posterior means, or least-squares fits."""
    brightness: float
    """The median brightness of corners of unit length, or zero if samples have none."""

    def assess(self, X: np.ndarray) -> Assessment:
        model, F, b = self.model, self.model.curves(X), np.ones((len(X), 1))
        if self.brightness:
            b = F @ np.linalg.pinv(model.corners).sum(axis=1, keepdims=True)
            b = b.clip(1e-3 * self.brightness)
        W = precision_of(model, model.curves.slope(X)) * b**2
        found = with_sides(model, gaussian(model, F / b, W))
        S = model.shares(found.mean.T) if self.noise_aware else fcls(F / b, model.corners)
        Y = S @ model.corners
        if self.brightness:
            Y *= (np.vecdot(F, Y) / np.vecdot(Y, Y)).clip(0)[:, None]
        residuals = np.sqrt(np.mean((X - model.curves.inverse(Y)) ** 2, axis=1))
        return Assessment(
            S, np.sqrt(np.einsum("kkn->nk", found.covariance)), residuals, 0 * residuals
        )

    def mix(self, S: np.ndarray) -> np.ndarray:
        return self.model.mix((self.brightness or 1) * S)


def upgraded(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    """Return the header and the arrays of a format 1 file, as the present format holds them."""
    brightness = float(arrays.pop("brightness"))
    plain = Model.plain(Curves.identity(), arrays["corners"], arrays["variance"])
    new = {name: np.array(value) for name, value in vars(plain).items()} | arrays
    diagnostics = header["diagnostics"] | {
        "normalized": bool(brightness),
        "shares_of": "unit_length" if brightness else "signal",
        "raised": _concerns(header["diagnostics"], bool(brightness)),
    }
    first = {"noise_aware": bool(arrays["noise_aware"]), "brightness": brightness}
    added = {"diagnostics": diagnostics, "component_names": None, "format_1": first}
    return {"metadata": {}} | header | added, new


def _concerns(found: dict[str, Any], normalized: bool) -> dict[str, dict[str, Any]]:
    """Format 1 holds the measures alone, and these were their limits."""
    K, supported, purity = found["n_components"], found["supported_components"], found["purity"]
    known, least = found["vertices"] == "known", int(np.argmin(purity))
    count = "missing_endmember" if supported > K else "spare_endmember"
    raised: dict[str, dict[str, Any]] = {}
    if supported != K:
        raised[count if known else "components"] = {"supported": supported, "K": K}
    if found["curve"] == "per_channel" and found["conditioning"] < 3e-3:
        raised["alike_channels"] = {}
    if not known and purity[least] < 0.8:
        raised["impure"] = {"purity": purity[least], "component": least + 1}
    if found["disagreement"] > 0.03:
        raised["unstable"] = {"disagreement": found["disagreement"]}
    if found["error_bar"] > 0.05:
        raised["uncertain"] = {"error_bar": found["error_bar"]}
    if found["vertices"] != "min_volume" and found["outside"] > 0.03:
        raised["outside" if normalized else "shade"] = {}
    return raised
