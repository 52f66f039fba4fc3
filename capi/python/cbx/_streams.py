"""Streams: cbx's own, and those of other libraries."""

from typing import Any, NamedTuple, Protocol

from . import _core, _flight
from ._devices import on_device
from ._errors import refusal
from ._layout import ON_HOST
from ._owned import Owned

# CUDA's handles up to the second mean a default stream of whichever context is current.
LEGACY_STREAM = 1
_PER_THREAD_STREAM = 2


class _CudaStream(Protocol):
    def __cuda_stream__(self) -> tuple[int, int]: ...


class _TorchStream(Protocol):
    @property
    def cuda_stream(self) -> int: ...


class _CuPyStream(Protocol):
    @property
    def ptr(self) -> int: ...


StreamLike = int | _CudaStream | _TorchStream | _CuPyStream


class Place(NamedTuple):
    """A stream's handle and device, and what keeps the handle valid."""

    stream: int
    device: int
    owner: object = None


def place_of(stream: Any, device: int = ON_HOST) -> Place:
    """A default stream, or None, is that of its own device, else of `device`, else the current."""
    handle: object
    if stream is None or isinstance(stream, int):
        handle = stream or 0
    elif (protocol := getattr(stream, "__cuda_stream__", None)) is not None:
        handle = (protocol() if callable(protocol) else protocol)[1]
    else:
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", None))
    if not isinstance(handle, int) or not 0 <= handle < 2**64:
        raise refusal(f"stream is {stream!r}; give a stream of cbx, torch or CuPy, or a handle")
    if handle <= _PER_THREAD_STREAM:
        device = getattr(stream, "device_index", device)
        if device != ON_HOST:
            return Place(handle, device, stream)
    return Place(handle, _core.stream_device(handle), stream)


def order_places(first: Place, then: Place) -> None:
    """Makes later work in `then` wait for the work so far in `first`. The caller does not wait."""
    if (first.stream or LEGACY_STREAM, first.device) == (then.stream or LEGACY_STREAM, then.device):
        return
    with on_device(first.device):
        event = Owned(_core.stream_mark(first.stream), _core.event_destroy)
    if event.handle:
        with on_device(then.device):
            # A capture cannot depend on work outside it.
            if not _core.stream_capturing(then.stream):
                _core.stream_wait_event(then.stream, event.handle)


def order_streams(first: StreamLike | None, then: StreamLike | None, device: int = ON_HOST) -> None:
    order_places(place_of(first, device), place_of(then, device))


class Stream:
    """A stream that does not block on the default stream, for programs with no framework.

    Dropping it lets its work finish.
    """

    def __init__(self, device: int | None = None) -> None:
        with on_device(device):
            self._owned = Owned(_core.stream_create(), _core.stream_destroy)

    @property
    def handle(self) -> int:
        """The CUstream."""
        return self._owned.handle

    @property
    def device(self) -> int:
        return _core.stream_device(self.handle)

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle

    def done(self) -> bool:
        """Whether all its work has finished."""
        return _core.stream_done(self.handle)

    def synchronize(self) -> None:
        synchronize(self)

    def wait_stream(self, other: StreamLike) -> None:
        """Makes later work in this stream wait for the work so far in another. Not for captures."""
        order_streams(other, self, self.device)


def synchronize(stream: StreamLike | None = None) -> None:
    """Waits for a stream, by default the current device's default stream."""
    place = place_of(stream)
    with on_device(place.device):
        _core.stream_sync(place.stream)
    _flight.held.collect()


def warm_up(stream: StreamLike | None = None) -> None:
    """Loads cbx's kernels and first staging for the stream's device, so that no copy has to."""
    place = place_of(stream)
    with on_device(place.device):
        _core.warm_up(place.stream)
