"""Keeps memory alive until its stream has passed the copies that use it.

A reference is all that it takes: no allocator, caching or not, hands out a block that an array
holds. References go at the next call, or soon after from a thread, so that the last copy of a phase
does not hold its arrays for good. A stream callback could not drop them: freeing may call CUDA.
"""

import atexit
import contextlib
import os
import threading
from collections import deque
from collections.abc import Sequence

from . import _core
from ._errors import Error

# The thread takes the GIL each time that it looks, so it looks seldom.
_POLL_SECONDS = 0.02

_Groups = Sequence[_core.Operands]
_Entry = tuple[int, object]  # an event, and what to keep until it has passed


class _Flight:
    def __init__(self) -> None:
        # Anyone may append to the first. The second, by stream, is the collector's alone.
        self._arrivals: deque[tuple[object, _Entry]] = deque()
        self._queues: dict[object, deque[_Entry]] = {}
        self._collecting = threading.Lock()
        self._starting = threading.Lock()  # taken for good by whoever starts the thread
        self._busy = threading.Event()
        self._exiting = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="cbx-release", daemon=True)
        # Copies can still be running while the interpreter shuts down.
        _core.never_free(self)

    def hold(self, stream: int, device: int, groups: _Groups, keeps: object) -> None:
        self.collect()
        if not (event := _core.stream_mark(stream)):
            return
        try:
            for group in groups:
                group.hold_storages(event)
        finally:
            self._arrivals.append(((stream, device), (event, (groups, keeps))))
            self._wake()

    def _wake(self) -> None:
        if not self._busy.is_set():
            self._busy.set()
            if self._starting.acquire(blocking=False):
                with contextlib.suppress(RuntimeError):  # too late in the process's life
                    self._thread.start()

    # It never waits for the lock, since a finalizer that it sets off may call cbx.
    def collect(self) -> None:
        if not (self._arrivals or self._queues) or not self._collecting.acquire(blocking=False):
            return
        passed = []
        try:
            while self._arrivals:
                stream, entry = self._arrivals.popleft()
                self._queues.setdefault(stream, deque()).append(entry)
            for stream, queue in list(self._queues.items()):
                while queue and _has_passed(queue[0][0]):
                    passed.append(queue.popleft())
                if not queue:
                    del self._queues[stream]
        finally:
            self._collecting.release()
        for event, _ in passed:
            with contextlib.suppress(Error):
                _core.event_destroy(event)

    def stop(self) -> None:
        self._exiting.set()
        self._busy.set()
        if self._thread.is_alive():
            self._thread.join()

    def _watch(self) -> None:
        while not self._exiting.wait(_POLL_SECONDS):
            self.collect()
            if not (self._arrivals or self._queues):
                self._busy.clear()
                if not (self._arrivals or self._queues or self._exiting.is_set()):
                    self._busy.wait()
                self._busy.set()


def _has_passed(event: int) -> bool:
    try:
        return _core.event_done(event)
    except Error as error:
        # A context that has failed runs nothing more. Its error is for the program's next call.
        return error.status == "driver"


_flight = _Flight()


def hold(stream: int, device: int, groups: _Groups, keeps: object) -> None:
    """Keeps arrays and `keeps` until the stream has got this far. Its device must be current."""
    _flight.hold(stream, device, groups, keeps)


def collect() -> None:
    """Lets go of what the streams have passed."""
    _flight.collect()


def _start_afresh() -> None:
    global _flight
    _flight = _Flight()


os.register_at_fork(after_in_child=_start_afresh)
atexit.register(lambda: _flight.stop())
