"""Events: cbx's own, and those of other libraries."""

import sys
from collections.abc import Iterable
from typing import Any, Protocol

from . import _core
from ._devices import DeviceLike, current_device, on_device
from ._eager import eager
from ._errors import refusal
from ._layout import ON_HOST
from ._owned import Owned
from ._streams import LEGACY_STREAM, StreamLike, place_of


class Event:
    """An event, for programs with no framework. It counts as done until it is recorded."""

    def __init__(self, device: DeviceLike | None = None) -> None:
        with on_device(device):
            self._owned = Owned(_core.event_create(), _core.event_destroy)
            self._device = current_device()

    @property
    def handle(self) -> int:
        """The CUevent."""
        return self._owned.handle

    @property
    def device(self) -> int:
        return self._device

    @eager
    def record(self, stream: StreamLike | None = None) -> None:
        """Marks the work so far in a stream, by default the default stream of its device."""
        place = place_of(stream, self.device)
        with on_device(place.device):
            _core.event_record(self.handle, place.stream)

    @eager
    def wait(self, stream: StreamLike | None = None) -> None:
        """Makes later work in a stream wait for it. The caller does not wait."""
        place = place_of(stream, self.device)
        with on_device(place.device):
            _core.stream_wait_event(place.stream, self.handle)

    @eager
    def done(self) -> bool:
        """Whether the work that it marks has finished."""
        return _core.event_done(self.handle)

    @eager
    def synchronize(self) -> None:
        _core.event_sync(self.handle)


class _TorchEvent(Protocol):
    def record(self, stream: Any = ...) -> None: ...


class _CuPyEvent(Protocol):
    @property
    def ptr(self) -> int: ...


EventLike = Event | int | _TorchEvent | _CuPyEvent


def _torch_handle(event: Any) -> int | None:
    """It is 0 until the event is first recorded, and None if this is no event of torch's."""
    if (torch := sys.modules.get("torch")) is None:
        return None
    if isinstance(event, torch.cuda.Event):
        return int(event.cuda_event)
    if hasattr(event, "event_id") and event.device.type == "cuda":
        return int(event.event_id)
    return None


def _read(event: Any, name: str) -> tuple[int, int]:
    """The event's handle, and its device if that is known."""
    if isinstance(event, Event):
        return event.handle, event.device
    if (handle := _torch_handle(event)) is not None:
        return handle, event.device.index if handle else ON_HOST
    # A CuPy stream has a `ptr` too, and so has its memory.
    is_cupys = hasattr(event, "record") and not hasattr(event, "wait_event")
    handle = event if type(event) is int else getattr(event, "ptr", None) if is_cupys else None
    if not isinstance(handle, int) or not 0 < handle < 2**64:
        raise refusal(f"{name} is {event!r}; give an event of cbx, torch or CuPy, or a handle")
    return handle, ON_HOST


class Events:
    """The events of one indexed copy."""

    def __init__(self, events: Iterable[EventLike] | None) -> None:
        if events is not None and not isinstance(events, Iterable):
            raise refusal(f"events is {events!r}; give a list of events")
        self._events: list[Any] = [] if events is None else list(events)
        self._found = [_read(each, f"events[{item}]") for item, each in enumerate(self._events)]

    def handles(self, stream: int, recorded: bool = True) -> list[int]:
        """For a copy in this stream. An explanation has them checked, but not `recorded`."""
        if not self._found:
            return []
        device = _core.stream_device(stream)
        for item, (_, own) in enumerate(self._found):
            if own not in (ON_HOST, device):
                raise refusal(f"events[{item}] is of device {own}, but the copy is on {device}")
        return [
            handle or (self._create(event, stream, device) if recorded else 1)
            for event, (handle, _) in zip(self._events, self._found, strict=True)
        ]

    @staticmethod
    def _create(event: Any, stream: int, device: int) -> int:
        """torch makes an event when it is first recorded. The copy's own record replaces this."""
        cuda = sys.modules["torch"].cuda
        is_legacy = stream <= LEGACY_STREAM
        event.record(
            cuda.default_stream(device) if is_legacy else cuda.ExternalStream(stream, device)
        )
        return _torch_handle(event) or 0
