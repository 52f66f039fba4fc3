"""Streams: cbx's own, and those of other libraries."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

from . import _core, _flight
from ._devices import DeviceLike, on_device
from ._eager import eager
from ._errors import refusal
from ._frameworks import torch_of
from ._layout import ON_HOST
from ._owned import Owned

Result = TypeVar("Result")

# CUDA's handles up to the second mean a default stream of whichever context is current.
LEGACY_STREAM = 1
_PER_THREAD_STREAM = 2


class _CudaStream(Protocol):
    def __cuda_stream__(self) -> tuple[int, int]: ...


class _TorchStream(Protocol):
    @property
    def cuda_stream(self) -> int: ...


class _TorchGenericStream(Protocol):
    @property
    def stream_id(self) -> int: ...


class _CuPyStream(Protocol):
    @property
    def ptr(self) -> int: ...


StreamLike = int | _CudaStream | _TorchStream | _TorchGenericStream | _CuPyStream


class Place(NamedTuple):
    """A stream's handle and device, and what keeps the handle valid."""

    stream: int
    device: int
    owner: object = None


def place_of(stream: Any, device: int = ON_HOST) -> Place:
    """A default stream, or None, is that of its own device, else of `device`, else the current."""
    if isinstance(stream, Place):
        return stream
    handle: object
    if (torch := sys.modules.get("torch")) and isinstance(stream, getattr(torch, "Stream", ())):
        stream = _cuda_stream_of(torch, stream)
        torch_of(torch).note_stream(stream)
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


def _cuda_stream_of(torch: Any, stream: Any) -> object:
    """torch.accelerator's streams are of a base class that has no handle."""
    if isinstance(stream, torch.cuda.Stream):
        return stream
    if stream.device.type != "cuda":
        raise refusal(f"stream is a stream of the device {stream.device}; give a CUDA stream")
    return torch.cuda.Stream(
        stream_id=stream.stream_id, device_index=stream.device_index, device_type=stream.device_type
    )


def choose_place(arrays: tuple[_core.Operands, ...], stream: StreamLike | None) -> Place:
    """The stream that a copy between these arrays would take."""
    handle, device, framework = _core.choose_place(arrays, stream)
    return Place(handle, device, framework.current_stream(device) if framework else stream)


def peek(
    arrays: tuple[_core.Operands, ...], stream: StreamLike | None, ask: Callable[[int], Result]
) -> Result:
    """Calls `ask` with the stream that a copy would take. It must queue nothing."""
    place = choose_place(arrays, stream)
    with on_device(place.device):
        return ask(place.stream)


class Stream:
    """A stream that does not block on the default stream, for programs with no framework.

    Dropping it lets its work finish.
    """

    def __init__(self, device: DeviceLike | None = None) -> None:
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

    @eager
    def done(self) -> bool:
        """Whether all its work has finished."""
        return _core.stream_done(self.handle)

    def synchronize(self) -> None:
        synchronize(self)

    @eager
    def wait_stream(self, other: StreamLike) -> None:
        """Makes later work in this stream wait for the work so far in another. Not for captures."""
        _core.order_places(place_of(other, self.device), place_of(self))


@eager
def synchronize(stream: StreamLike | None = None) -> None:
    """Waits for a stream, and lets go of the arrays that its copies held.

    With none, it waits for the current device's default stream, and for the copies that this
    thread has made without naming a stream.
    """
    place = place_of(stream)
    with on_device(place.device):
        _core.stream_sync(place.stream)
    if stream is None:
        _core.await_unnamed_copies()
    _flight.catch_up()


@eager
def warm_up(stream: StreamLike | None = None) -> None:
    """Loads cbx's kernels and first staging for the stream's device, so that no copy has to."""
    place = place_of(stream)
    with on_device(place.device):
        _core.warm_up(place.stream)
