"""A fitted CNAE as one .npz file of plain arrays.

A file holds ``header``, a JSON text with the format's name and version and whatever is not an
array, and the arrays under their own names. A change to either needs a new version, and a step in
`read` that brings older files up to it.
"""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from lzma import LZMAError
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile

import numpy as np

FORMAT, VERSION = "CNAE", 2


def write(path: str | PathLike, header: dict[str, Any], groups: dict[str, dict[str, Any]]) -> None:
    """Write to exactly `path`, whole or not at all. An array is named ``group/name``."""
    arrays = {f"{g}/{name}": array for g in groups for name, array in groups[g].items()}
    text = json.dumps({"format": FORMAT, "version": VERSION} | header, default=_plain)
    with TemporaryDirectory(dir=Path(path).parent) as folder:
        np.savez_compressed(Path(folder, "draft.npz"), header=text, **arrays)
        Path(folder, "draft.npz").replace(path)


def _plain(value: object) -> object:
    """Settings may be NumPy's numbers or arrays, ranges, or a torch device."""
    numeric = isinstance(value, np.generic | np.ndarray | range)
    return np.asarray(value).tolist() if numeric else str(value)


@contextmanager
def read(path: str | PathLike) -> Iterator[tuple[dict[str, Any], dict[str, dict[str, np.ndarray]]]]:
    """Give the header and the groups of arrays. If they cannot be used, the file is blamed."""
    faults = (BadZipFile, EOFError, LookupError, RuntimeError, TypeError, ValueError, zlib.error)
    content = Path(path).read_bytes()  # Past this point an OSError comes from the content.
    try:
        with np.load(BytesIO(content), allow_pickle=False) as stored:
            arrays = dict(stored)
        header = json.loads(arrays.pop("header").item())
        if header["format"] != FORMAT:
            raise ValueError(f"Its format is {header['format']!r}.")
        if (version := header["version"]) <= VERSION:
            groups: dict[str, dict[str, np.ndarray]] = {}
            for key, array in arrays.items():
                group, name = key.split("/")
                groups.setdefault(group, {})[name] = array
            if version == 1:
                _from_format_1(header, groups)
            yield header, groups
            return
    except (*faults, OSError, LZMAError, SyntaxError, TokenError) as error:
        message = f"{path} is not a saved CNAE, or is damaged. Give a file that CNAE.save wrote."
        raise ValueError(message) from error
    raise ValueError(
        f"{path} is in format {version}, and this release reads up to {VERSION}. Upgrade cnae_lib."
    )


def _from_format_1(header: dict[str, Any], groups: dict[str, dict[str, np.ndarray]]) -> None:
    """Format 1 kept the training range among the weights, and the fixed scale's even if unused."""
    weights = groups["weights"]
    groups["units"]["seen"] = np.hstack([weights["anchors"], weights.pop("limits")])
    if not header["recipe"]["fix_scale"]:
        del weights["anchors"], weights["anchor_weights"], weights["level"]
