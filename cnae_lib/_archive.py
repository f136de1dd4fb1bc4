"""A fitted model as one .npz file: ``header``, a JSON text with the version, and plain arrays."""

import json
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import numpy as np

Header = dict[str, Any]
Arrays = dict[str, Any]
T = TypeVar("T")


def write(path: str | PathLike, header: Header, arrays: Arrays) -> None:
    """Write to exactly `path`, whole or not at all."""
    text = json.dumps(header, default=_plain)
    with TemporaryDirectory(dir=Path(path).parent) as folder:
        draft = Path(folder) / "model.npz"
        np.savez_compressed(draft, header=text, **arrays)
        draft.replace(path)


def _plain(value: object) -> object:
    if (plain := np.asarray(value).tolist()) is value:
        raise TypeError(f"A {type(value).__name__} cannot be saved. Use text, numbers or lists.")
    return plain


def read(path: str | PathLike, kind: str, newest: int, build: Callable[[Header, Arrays], T]) -> T:
    """Return what `build` makes of the file. Any error that it raises means a damaged file."""
    with open(path, "rb") as file:
        try:
            with np.load(file, allow_pickle=False) as archive:
                header = json.loads(archive["header"].item())
                # A CNAE's file names its kind under "format", and an Unmixer's need not name it.
                found = header.get("kind", header.get("format", "Unmixer"))
                if found == kind and not (version := header["version"]) > newest:
                    return build(header, dict(archive))
        except MemoryError:
            raise
        except Exception as error:  # A damaged archive can raise almost anything.
            raise ValueError(
                f"{path} is not a saved {kind}, or is damaged. Give a file that its save wrote."
            ) from error
    if found != kind:
        raise ValueError(f"{path} is not a saved {kind}. Open it in Python, with {found}.load.")
    raise ValueError(
        f"{path} has format version {version}, and this release reads up to {newest}. "
        "Upgrade cnae_lib."
    )
