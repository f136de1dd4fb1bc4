"""A fitted Unmixer as one .npz file of plain arrays.

A file holds the header, the arrays that `_shapes` lists, and any calibration's. A change needs a
new version, and a step in `migrated` that brings older files up to it.
"""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from cnae_lib._archive import Arrays, Header
from cnae_lib._channel_labels import by_label, record_labels, recorded_labels
from cnae_lib.calibration.fitted import Calibration
from cnae_lib.linearize.splines.curves import Curves
from cnae_lib.linearize.splines.units import Units
from cnae_lib.unmixer.diagnostics import Diagnostics
from cnae_lib.unmixer.format_1 import FirstModel, upgraded
from cnae_lib.unmixer.model import Model
from cnae_lib.unmixer.request import checked_request
from cnae_lib.unmixer.sides import LEAST_ALPHA

if TYPE_CHECKING:
    from cnae_lib.unmixer.estimator import Unmixer

U = TypeVar("U", bound="Unmixer")
VERSION = 4
_UNITS, _CURVES = ("varying", "shift", "scale"), ("knots", "slopes", "starts")
_POSITIVE = ("scale", "slopes", "variance", "weights", "variance_inflation")
_NOT_NEGATIVE = ("level", "side_width", "brightness", "parameter_variance")


def _shapes(arrays: Arrays) -> dict[str, tuple[int, ...]]:
    """Return every array's name, and the shape that the others imply for it."""
    (K, M), (C, knots) = arrays["corners"].shape, arrays["knots"].shape
    return (
        dict.fromkeys(_UNITS, (len(arrays["varying"]),))
        | {"knots": (C if C == 1 else M, knots), "slopes": (C, knots + 1), "starts": (C,)}
        | {"corners": (K, int(arrays["varying"].sum())), "nuisance": (len(arrays["nuisance"]), M)}
        | {"variance": (M,), "limits": (2, M), "alpha": (K,), "weights": (K,)}
        | {"parameter_variance": (K + 1, K), "variance_inflation": ()}
        | dict.fromkeys(("noise_in_data", "side_width", "brightness", "level"), ())
    )


def contents(unmixer: "Unmixer") -> tuple[Header, Arrays]:
    settings, channels = unmixer._saved_settings(), recorded_labels(unmixer)
    if (given := unmixer.endmembers) is not None:
        settings["endmembers"] = np.asarray(by_label(given, channels), dtype=float)
    model, first = unmixer._model, None
    if isinstance(model, FirstModel):
        first = {"noise_aware": model.noise_aware, "brightness": model.brightness}
    header = {
        "settings": settings,
        "diagnostics": asdict(unmixer.diagnostics_),
        "channel_names": channels,
        "component_names": unmixer._names,
        "metadata": unmixer.metadata_,
        "format_1": first,
        "endmember_labels": [*map(str, given.index)] if isinstance(given, pd.DataFrame) else None,
    }
    fields = unmixer._units._asdict() | vars(unmixer._record) | vars(unmixer._record.curves)
    arrays = {name: fields[name] for name in _shapes(fields)}
    arrays |= unmixer._calibration.arrays() if unmixer._calibration else {}
    return header, arrays


def migrated(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    """Return a file's contents as the present format holds them."""
    if header["version"] == 1:
        header, arrays = upgraded(header, arrays)
    if header["version"] <= 2:
        header["endmember_labels"] = None
    if header["version"] in (2, 3):
        arrays["side_width"] = arrays.pop("blur")
        arrays["variance_inflation"] = arrays.pop("caution")
        arrays["parameter_variance"] = arrays.pop("doubt")
    return header, arrays


def restored(cls: type[U], header: Header, arrays: Arrays) -> U:
    shapes, diagnostics = _shapes(arrays), Diagnostics(**header["diagnostics"])
    first, channels, names = header["format_1"], header["channel_names"], header["component_names"]
    sound = [
        header["version"] in range(1, VERSION + 1),
        all(arrays[name].shape == shape for name, shape in shapes.items()),
        all(np.isfinite(arrays[name]).all() for name in shapes if name != "limits"),
        all((arrays[name] > 0).all() for name in _POSITIVE),
        all((arrays[name] >= 0).all() for name in _NOT_NEGATIVE),
        arrays["varying"].dtype == bool,
        (arrays["alpha"] >= LEAST_ALPHA).all(),
        (np.diff(arrays["knots"]) > 0).all(),
        (arrays["limits"][0] < arrays["limits"][1]).all(),
        2 <= len(arrays["corners"]) <= diagnostics.n_components + diagnostics.calibrated,
        channels is None or len(channels) == len(arrays["varying"]),
        names is None or len(names) == diagnostics.n_components,
        first is None or 0 <= first["brightness"] < np.inf,
        isinstance(header["metadata"], dict),
        str(diagnostics),
    ]
    if not all(sound):
        raise ValueError("It does not hold a valid model.")
    values: dict[str, Any] = {
        name: arrays[name] if shape else arrays[name].item() for name, shape in shapes.items()
    }
    units = Units(*(values.pop(name) for name in _UNITS))
    model = Model(curves=Curves(*(values.pop(name) for name in _CURVES)), **values)
    M, unmixer = len(units.varying), cls(**header["settings"])
    calibration = Calibration.from_arrays(arrays, M) if "channels" in arrays else None
    unmixer._adopt(units, FirstModel(model, **first) if first else model, diagnostics, calibration)
    unmixer._names, unmixer.metadata_ = names, header["metadata"]
    if labels := header["endmember_labels"]:
        unmixer.endmembers = pd.DataFrame(unmixer.endmembers, labels)
    # Saved endmembers are in the channels' order, so they are checked before those have labels.
    checked_request(unmixer, names, diagnostics.n_components * diagnostics.calibrated)
    record_labels(unmixer, channels)
    return unmixer
