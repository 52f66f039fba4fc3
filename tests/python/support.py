"""Arrays, gates and graphs for the tests."""

import contextlib
import ctypes
import functools
import gc
import subprocess
import sys
import threading
import time
from pathlib import Path

import cbx
import numpy as np
from cbx._devices import _call_driver as cuda
from cbx._devices import _primary_context

ROOT = Path(__file__).resolve().parents[2]
DEADLINE = 10


def noise(shape, dtype="uint8", seed=0):
    return np.random.default_rng(seed).integers(1, 100, shape).astype(dtype)


VALUES = noise(64)


def placed(values, space="device", device=None):
    array = cbx.empty(values.shape, values.dtype, space=space, device=device)
    cbx.copy(array, values)
    with in_context(device):
        cbx.synchronize()
    return array


def blank(space="pinned", device=None):
    return placed(np.zeros_like(VALUES), space, device)


def alias(array):
    """A view that cbx cannot tell from other memory, for work that it must not know about."""
    return cbx.Array.from_address(array.address, array.shape, array.dtype, owner=[array])


def fetched(array, stream=None):
    values = np.empty(array.shape, array.dtype)
    cbx.copy(values, array, stream=stream)
    return values


def same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


def stand_in_controls():
    """The functions of controls.hpp that these tests use."""

    class Controls(ctypes.Structure):
        _fields_ = [
            ("take_census", ctypes.c_void_p),
            ("work_queued", ctypes.c_void_p),
            ("calls_of", ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_char_p)),
        ]

    return Controls.in_dll(ctypes.CDLL("libcuda.so.1"), "stand_in_controls")


def eventually(condition):
    deadline = time.monotonic() + DEADLINE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def run_python(*arguments, **options):
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, timeout=120, **options
    )


def run_example(name):
    done = run_python(ROOT / "docs" / "examples" / name)
    assert (done.returncode, done.stderr) == (0, "")


@contextlib.contextmanager
def in_context(device):
    if device is None:
        yield
        return
    cuda("cuCtxPushCurrent", 4000, _primary_context(device))
    try:
        yield
    finally:
        cuda("cuCtxPopCurrent", 4000, ctypes.byref(ctypes.c_void_p()))


@functools.cache
def _gate_words():
    words = np.asarray(cbx.empty(1024, "uint32", space="pinned"))
    words[:] = 0
    return iter(words.reshape(-1, 1))


@contextlib.contextmanager
def gate(handle, device=0):
    """Holds a stream's later work back for a `with` block, which must not wait for it."""
    # Freeing memory would wait.
    cbx._flight.catch_up()
    gc.collect()
    word = next(_gate_words())
    watchdog = threading.Timer(DEADLINE, word.fill, [1])
    with in_context(device):
        address = ctypes.c_uint64(word.ctypes.data)
        cuda("cuStreamWaitValue32", 11070, ctypes.c_void_p(handle), address, 1, 0)
    watchdog.start()
    try:
        yield
        assert word[0] == 0, "something waited for the gated stream"
    finally:
        watchdog.cancel()
        word[0] = 1


@contextlib.contextmanager
def captured(stream):
    """Captures a `with` block, and gives a function that replays it and waits."""
    gc.collect()
    handle = ctypes.c_void_p(stream.handle)
    graph, executable = ctypes.c_void_p(), ctypes.c_void_p()

    def replay():
        with in_context(0):
            cuda("cuGraphInstantiateWithFlags", 11040, ctypes.byref(executable), graph, None)
            cuda("cuGraphLaunch", 10000, executable, handle)
            stream.synchronize()
            cuda("cuGraphExecDestroy", 10000, executable)

    with in_context(0):
        cuda("cuStreamBeginCapture", 10010, handle, 0)
        try:
            yield replay
        finally:
            cuda("cuStreamEndCapture", 10000, handle, ctypes.byref(graph))
