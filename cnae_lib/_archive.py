"""A fitted model as one .npz file: ``header``, a JSON text with the version, and plain arrays."""

import json
from abc import ABC, abstractmethod
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

Header = dict[str, Any]
Arrays = dict[str, Any]


class Saveable(BaseEstimator, ABC):
    _kind: ClassVar[str]
    _version: ClassVar[int]

    def save(self, path: str | PathLike) -> None:
        """Write the fitted model to one .npz file, which holds no pickle.

        Parameters
        ----------
        path : str or path
            The file to write, under exactly this name, and whole or not at all.
        """
        check_is_fitted(self)
        header, arrays = self._contents()
        text = json.dumps({"version": self._version} | header, default=_plain)
        with TemporaryDirectory(dir=Path(path).parent) as folder:
            draft = Path(folder) / "model.npz"
            np.savez_compressed(draft, header=text, **arrays)
            draft.replace(path)

    @classmethod
    def load(cls, path: str | PathLike) -> Self:
        """Read a model that `save` wrote, in this release or an earlier one.

        Parameters
        ----------
        path : str or path
            The .npz file.

        Returns
        -------
        estimator
            The fitted model.
        """
        kind, newest = cls._kind, cls._version
        with open(path, "rb") as file:
            try:
                with np.load(file, allow_pickle=False) as archive:
                    header = json.loads(archive["header"].item())
                    # A CNAE's file names its kind under "format", and an Unmixer's names none.
                    found = header.get("kind", header.get("format", "Unmixer"))
                    if found == kind and not (version := header["version"]) > newest:
                        return cls._restored(header, dict(archive))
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

    @abstractmethod
    def _contents(self) -> tuple[Header, Arrays]: ...

    @classmethod
    @abstractmethod
    def _restored(cls, header: Header, arrays: Arrays) -> Self:
        """Undo `_contents`, of any version. Any error that this raises means a damaged file."""

    def _saved_settings(self) -> Header:
        unsaved = isinstance(self.random_state, np.random.RandomState)
        return self.get_params() | ({"random_state": None} if unsaved else {})


def _plain(value: object) -> object:
    if (plain := np.asarray(value).tolist()) is value:
        raise TypeError(f"A {type(value).__name__} cannot be saved. Use text, numbers or lists.")
    return plain
