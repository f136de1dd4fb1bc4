"""A fitted Unmixer as one .npz file of plain arrays.

Format 3 holds the header, the arrays that `_shapes` lists, and any calibration's. Format 2 lacks
the last, and the endmembers' labels. A change needs a new version, and a step that upgrades files.
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from cnae_lib import _archive
from cnae_lib.calibration.fitted import Calibration
from cnae_lib.linearize.splines.curves import Curves
from cnae_lib.linearize.splines.units import Units
from cnae_lib.unmixer.diagnostics import Diagnostics
from cnae_lib.unmixer.format_1 import FirstModel, upgraded
from cnae_lib.unmixer.model import Model
from cnae_lib.unmixer.sides import LEAST_ALPHA

VERSION = 3
_UNITS, _CURVES = ("varying", "shift", "scale"), ("knots", "slopes", "starts")
# The file's names for these fields of `Model`.
_FIELDS = {"blur": "side_width", "caution": "variance_inflation", "doubt": "parameter_variance"}
_POSITIVE = ("scale", "slopes", "variance", "weights", "caution")
_NOT_NEGATIVE = ("level", "blur", "brightness", "doubt")


class Stored(NamedTuple):
    settings: dict[str, Any]
    units: Units
    model: Model | FirstModel
    diagnostics: Diagnostics
    channel_names: list[str] | None
    component_names: list[str] | None
    metadata: dict[str, Any]
    calibration: Calibration | None = None
    endmember_labels: list[str] | None = None


def _shapes(arrays: Mapping[str, np.ndarray]) -> dict[str, tuple[int, ...]]:
    """Return every array's name, and the shape that the others imply for it."""
    (K, M), (C, knots) = arrays["corners"].shape, arrays["knots"].shape
    return (
        dict.fromkeys(_UNITS, (len(arrays["varying"]),))
        | {"knots": (C if C == 1 else M, knots), "slopes": (C, knots + 1), "starts": (C,)}
        | {"corners": (K, int(arrays["varying"].sum())), "nuisance": (len(arrays["nuisance"]), M)}
        | {"variance": (M,), "limits": (2, M), "alpha": (K,), "weights": (K,), "doubt": (K + 1, K)}
        | dict.fromkeys(("noise_in_data", "blur", "brightness", "level", "caution"), ())
    )


def write(path: str | PathLike, stored: Stored) -> None:
    model, first = stored.model, None
    if isinstance(model, FirstModel):
        first = {"noise_aware": model.noise_aware, "brightness": model.brightness}
        model = model.model
    header = {
        "version": VERSION,
        "settings": stored.settings,
        "diagnostics": asdict(stored.diagnostics),
        "channel_names": stored.channel_names,
        "component_names": stored.component_names,
        "metadata": stored.metadata,
        "format_1": first,
        "endmember_labels": stored.endmember_labels,
    }
    fields = stored.units._asdict() | vars(model) | vars(model.curves)
    arrays = {name: fields[_FIELDS.get(name, name)] for name in _shapes(fields)}
    _archive.write(
        path, header, arrays | (stored.calibration.arrays() if stored.calibration else {})
    )


def read(path: str | PathLike, check: Callable[[Stored], object]) -> Stored:
    """Read a file of any version. `check` raises an error if the settings are not an Unmixer's."""

    def build(header: _archive.Header, arrays: _archive.Arrays) -> Stored:
        old = header["version"] == 1
        check(stored := _checked(*(upgraded(header, arrays) if old else (header, arrays))))
        return stored

    return _archive.read(path, "Unmixer", VERSION, build)


def _checked(header: _archive.Header, arrays: _archive.Arrays) -> Stored:
    shapes, diagnostics = _shapes(arrays), Diagnostics(**header["diagnostics"])
    first, channels, components = (
        header[k] for k in ("format_1", "channel_names", "component_names")
    )
    sound = [
        header["version"] in (1, 2, 3),
        all(arrays[name].shape == shape for name, shape in shapes.items()),
        all(np.isfinite(arrays[name]).all() for name in shapes if name != "limits"),
        all((arrays[name] > 0).all() for name in _POSITIVE),
        all((arrays[name] >= 0).all() for name in _NOT_NEGATIVE),
        arrays["varying"].dtype == bool,
        (arrays["alpha"] >= LEAST_ALPHA).all(),
        (np.diff(arrays["knots"]) > 0).all(),
        (arrays["limits"][0] < arrays["limits"][1]).all(),
        2 <= len(arrays["corners"]) <= diagnostics.n_components,
        channels is None or len(channels) == len(arrays["varying"]),
        components is None or len(components) == diagnostics.n_components,
        first is None or 0 <= first["brightness"] < np.inf,
        isinstance(header["metadata"], dict),
        str(diagnostics),
    ]
    if not all(sound):
        raise ValueError("It does not hold a valid model.")
    values: dict[str, Any] = {
        _FIELDS.get(name, name): arrays[name] if shape else arrays[name].item()
        for name, shape in shapes.items()
    }
    units = Units(*(values.pop(name) for name in _UNITS))
    model = Model(curves=Curves(*(values.pop(name) for name in _CURVES)), **values)
    whole = FirstModel(model, **first) if first else model
    calibration = (
        Calibration.from_arrays(arrays, len(units.varying)) if "channels" in arrays else None
    )
    parts = (diagnostics, channels, components, header["metadata"], calibration)
    return Stored(header["settings"], units, whole, *parts, header.get("endmember_labels"))
