"""How Numba compiles the kernels, and where it keeps them.

The option `_nrt` and the cache's classes are private to Numba, so pyproject.toml allows no version
newer than the one tested.
"""

import pickle
import signal
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import current_thread, main_thread
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import caching, event, serialize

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
    function.__qualname__ += f"_{zlib.crc32(sources):x}"
    kernel: Any = njit(nogil=True, **_OPTIONS)(function)
    if kernel is not function:  # It is the same under NUMBA_DISABLE_JIT.
        kernel.compile = _interruptible()(kernel.compile)
        with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
            kernel._cache = _Cache(function)
    return kernel


class _Checksummed(caching.CompileResultCacheImpl):
    """Damaged machine code would be run as it is. zlib's checksum makes it an error."""

    def reduce(self, result: object) -> bytes:
        return zlib.compress(serialize.dumps(super().reduce(result)))

    def rebuild(self, context: object, payload: bytes) -> object:
        return super().rebuild(context, pickle.loads(zlib.decompress(payload)))


class _Cache(caching.FunctionCache):
    """A cache that cannot be read or written is emptied, and the kernel is compiled again."""

    _impl_class = _Checksummed

    @contextmanager
    def _guard_against_spurious_io_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception:  # A damaged pickle can raise almost anything.
            with suppress(OSError):
                self.flush()


class _Interrupt(event.Listener):
    """Raises a pending KeyboardInterrupt between two passes of the compiler."""

    pending = False

    def note(self, *_: object) -> None:
        self.pending = True

    def on_start(self, _: object = None) -> None:
        if self.pending:
            raise KeyboardInterrupt

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def _interruptible() -> Iterator[None]:
    """Delay Ctrl+C to a safe point, since Python drops an exception in one of LLVM's callbacks."""
    interrupt, usual = _Interrupt(), signal.default_int_handler
    heard = signal.Signals if current_thread() is main_thread() else ()
    stops = [stop for stop in heard if signal.getsignal(stop) is usual]
    try:
        for stop in stops:
            signal.signal(stop, interrupt.note)
        with event.install_listener("numba:run_pass", interrupt):
            yield
    finally:
        for stop in stops:
            signal.signal(stop, usual)
    interrupt.on_start()
