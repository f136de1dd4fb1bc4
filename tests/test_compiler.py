"""Numba's cache can be damaged or full, and Ctrl+C can come while a kernel compiles."""

import ctypes
import errno
import signal

import numba
import pytest
from numba.core import caching, event

from cnae_lib._compiler import cached


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


def new_kernel():
    """Return the kernel as a new process would have it, with nothing compiled in memory."""

    def shifted(x):
        return x + 0x1234567

    return cached(shifted)


def with_another_constant(content):
    """Change the machine code's constant, or some other bits if the file does not show it."""
    constant, middle = (0x1234567).to_bytes(4, "little"), len(content) // 2
    if constant in content:
        return content.replace(constant, bytes(4))
    return content[:middle] + bytes(4) + content[middle + 4 :]


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.nbi", lambda content: b""),
        ("*.nbi", lambda content: content[:-20]),
        ("*.nbc", lambda content: b""),
        ("*.nbc", with_another_constant),
    ],
)
def test_a_damaged_cache_is_replaced(tmp_path, pattern, damage):
    new_kernel()(1)
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    assert new_kernel()(1) == 0x1234568
    assert (later := new_kernel())(1) == 0x1234568
    assert later.stats.cache_hits


@pytest.mark.parametrize("step", ["_save_index", "_save_data"])
def test_a_failed_write_costs_only_a_compilation(tmp_path, monkeypatch, step):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    # The code for integers stays behind, under the name that the code for floats will get.
    new_kernel()(1)
    next(tmp_path.rglob("*.nbi")).unlink()
    with monkeypatch.context() as patch:
        patch.setattr(caching.IndexDataCacheFile, step, full)
        assert new_kernel()(0.5) == 0x1234567 + 0.5
    assert new_kernel()(0.5) == 0x1234567 + 0.5


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("when", ["on_start", "on_end"])
def test_an_interrupt_inside_a_callback_from_c_is_not_lost(request, stop, when):
    before = signal.signal(stop, signal.default_int_handler)  # As the command sets it.
    request.addfinalizer(lambda: signal.signal(stop, before))

    class Sender(event.RecordingListener):
        pass

    from_c = ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(stop))
    setattr(Sender, when, lambda *_: from_c())
    kernel = new_kernel()
    with event.install_listener("numba:compile", Sender()), pytest.raises(KeyboardInterrupt):
        kernel(1)
    assert bool(kernel.signatures) == (when == "on_end")  # An early one cuts the compilation short.
    assert signal.getsignal(stop) is signal.default_int_handler
    assert kernel(1) == 0x1234568
