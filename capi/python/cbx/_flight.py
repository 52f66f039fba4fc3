"""Keeps memory alive until its stream has passed the copies that use it.

What cannot be left to a framework's allocator is kept by a reference: no allocator hands out a
block that an array holds. References go at the next call, or soon after from a thread, so that the
last copy of a phase does not hold its arrays for good. A stream callback could not drop them:
freeing may call CUDA.
"""

import atexit
import contextlib
import os
import threading

from . import _core

# The thread takes the GIL each time that it looks, so it looks seldom.
_POLL_SECONDS = 0.02


class _Watcher:
    def __init__(self) -> None:
        self.held = _core.Flight(self._wake)
        self._starting = threading.Lock()  # taken for good by whoever starts the thread
        self._woken = threading.Event()
        self._exiting = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="cbx-release", daemon=True)
        # Copies can still be running while the interpreter shuts down.
        _core.never_free(self)

    def _wake(self) -> None:
        self._woken.set()
        if self._starting.acquire(blocking=False):
            with contextlib.suppress(RuntimeError):  # too late in the process's life
                self._thread.start()

    def stop(self) -> None:
        self._exiting.set()
        self._woken.set()
        if self._thread.is_alive():
            self._thread.join()

    def _watch(self) -> None:
        while not self._exiting.wait(_POLL_SECONDS):
            self.held.collect()
            self._woken.clear()
            if self.held.may_rest() and not self._exiting.is_set():
                self._woken.wait()


_watcher = _Watcher()
held = _watcher.held


def catch_up() -> None:
    """Frees whatever is no longer needed."""
    held.collect()
    held.retry()


def _start_afresh() -> None:
    global _watcher, held
    _watcher = _Watcher()
    held = _watcher.held


os.register_at_fork(after_in_child=_start_afresh)
atexit.register(lambda: _watcher.stop())
