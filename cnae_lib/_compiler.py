"""How Numba compiles the kernels, and where it keeps them."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast
from zlib import crc32

from numba import njit

Function = TypeVar("Function", bound=Callable)
# Sums may be reordered, but NaN and infinity keep their meaning. No kernel allocates, so Numba's
# runtime is off, and with it the counting of references to every view of an array.
_OPTIONS: dict = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_INTERNAL: dict = {"no_cpython_wrapper": True}  # Python never calls these, which saves compiling.


def compiled(function: Function) -> Function:
    """Compile a function that kernels call."""
    return cast(Function, njit(**_OPTIONS, **_INTERNAL)(function))


def inlined(function: Function) -> Function:
    """Compile a function into each kernel that calls it, which then skips unused results."""
    return cast(Function, njit(forceinline=True, **_OPTIONS, **_INTERNAL)(function))


def cached(function: Function) -> Function:
    """Compile a function that Python calls, and keep the result on disk."""
    # Numba misses a change to a callee in another file, so the name carries its folder's checksum.
    files = [Path(__file__), *sorted(Path(function.__code__.co_filename).parent.glob("*.py"))]
    sources = b"".join(map(Path.read_bytes, files))
    function.__qualname__ += f"_{crc32(sources):x}"
    try:
        return cast(Function, njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return cast(Function, njit(nogil=True, **_OPTIONS)(function))
