"""Exports that load on first use."""

from collections.abc import Callable
from importlib import import_module


def lazy_exports(package: str, homes: dict[str, str]) -> tuple[Callable, Callable]:
    """Return a package's `__getattr__` and `__dir__`. `homes` gives each name's module in it."""

    def load(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{homes[name]}"), name)

    return load, lambda: sorted({*vars(import_module(package)), *homes})
