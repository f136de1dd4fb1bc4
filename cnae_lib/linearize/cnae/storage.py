"""A fitted CNAE as one .npz file of plain arrays.

A file holds ``header``, a JSON text with the format's name and version and whatever is not an
array, and the arrays under their own names. A change to either needs a new version, and a step in
`read` that brings older files up to it.
"""

from collections.abc import Callable
from os import PathLike
from typing import TypeVar

import numpy as np

from cnae_lib import _archive
from cnae_lib._archive import Arrays, Header

FORMAT, VERSION = "CNAE", 2
Groups = dict[str, Arrays]
Model = TypeVar("Model")


def write(path: str | PathLike, header: Header, groups: Groups) -> None:
    """Store each array as ``group/name``."""
    arrays = {f"{g}/{name}": array for g in groups for name, array in groups[g].items()}
    _archive.write(path, {"format": FORMAT, "version": VERSION} | header, arrays)


def read(path: str | PathLike, build: Callable[[Header, Groups], Model]) -> Model:
    """Return what `build` makes of the file's header and groups, in the present format."""

    def from_arrays(header: Header, arrays: Arrays) -> Model:
        groups: Groups = {}
        for key, array in arrays.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = array
        if header["version"] == 1:
            _from_format_1(header, groups)
        return build(header, groups)

    return _archive.read(path, FORMAT, VERSION, from_arrays)


def _from_format_1(header: Header, groups: Groups) -> None:
    """Format 1 kept the training range among the weights, and the fixed scale's even if unused."""
    weights = groups["weights"]
    groups["units"]["seen"] = np.hstack([weights["anchors"], weights.pop("limits")])
    if not header["recipe"]["fix_scale"]:
        del weights["anchors"], weights["anchor_weights"], weights["level"]
