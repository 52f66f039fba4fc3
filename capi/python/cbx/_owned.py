"""The owner of one of the library's handles."""

import os
import sys
from collections.abc import Callable

from . import _core


class Owned:
    """Releases a handle when the last reference goes, and only then lets go of `keeps`.

    A call holds a reference while it runs, so closing in one thread cannot free a handle under
    another. At exit and in a forked child the driver may be gone, and nothing is released.
    """

    __slots__ = ("_keeps", "_process", "_release", "handle")

    # Module globals may have been cleared by the time that a finalizer runs.
    _finalizing = staticmethod(sys.is_finalizing)
    _getpid = staticmethod(os.getpid)
    _never_free = staticmethod(_core.never_free)

    def __init__(self, handle: int, release: Callable[[int], None], keeps: object = None) -> None:
        self.handle = handle
        self._release = release
        self._keeps = keeps
        self._process = os.getpid()

    def __del__(self) -> None:
        if not self.handle:
            return
        released = False
        try:
            if not self._finalizing() and self._getpid() == self._process:
                self._release(self.handle)
                released = True
        finally:
            if not released and self._keeps is not None:
                self._never_free(self._keeps)
