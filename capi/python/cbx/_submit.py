"""Chooses the stream for some arrays, and queues work on them there."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from . import _core, _flight
from ._devices import on_device, on_host_back_end
from ._errors import Error, UnsupportedError
from ._frameworks import Framework
from ._layout import ON_HOST
from ._streams import Place, StreamLike, order_places, place_of

Homes = list[tuple[Framework | None, int]]
Result = TypeVar("Result")


def check_reachable(homes: Homes) -> None:
    if on_host_back_end() and any(framework and device != ON_HOST for framework, device in homes):
        raise UnsupportedError("CBX_BACKEND is host, which cannot reach an array on a real GPU")


def choose_places(homes: Homes, stream: StreamLike | None) -> list[Place]:
    """The stream to work in, then any other that is current for one of the arrays."""
    check_reachable(homes)
    first_device = ON_HOST
    for _, device in homes:
        if first_device == ON_HOST:
            first_device = device
    if stream is not None:
        return [place_of(stream, first_device)]
    places = [
        _current_place(framework, device)
        for framework, device in homes
        if framework and device != ON_HOST
    ]
    if places:
        return places
    for framework, _ in homes:
        if framework and (current := framework.current_device()) != ON_HOST:
            return [_current_place(framework, current if first_device == ON_HOST else first_device)]
    return [place_of(None, first_device)]


def _current_place(framework: Framework, device: int) -> Place:
    stream, owner = framework.current_stream(device)
    return Place(stream, device, owner)


def peek(held: _core.Operands, stream: StreamLike | None, ask: Callable[[int], Result]) -> Result:
    """Calls `ask` with the stream that a copy would use. It must queue nothing."""
    place = choose_places(held.homes(), stream)[0]
    with on_device(place.device):
        return ask(place.stream)


def submit(
    groups: tuple[_core.Operands, ...],
    stream: StreamLike | None,
    work: Callable[[int], Result],
    keeps: object = None,
) -> Result:
    """Queues a copy between these arrays, and finishes it if none of them is on a device."""
    homes = groups[0].homes()
    for group in groups[1:]:
        homes += [home for home in group.homes() if home not in homes]
    places = choose_places(homes, stream)
    if not homes or any(device != ON_HOST for _, device in homes):
        return submit_at(places, groups, work, keeps)

    def finish(handle: int) -> Result:
        if _core.stream_capturing(handle):
            raise UnsupportedError(
                "a copy with no device memory in it is finished on return, so it cannot be captured"
            )
        result = work(handle)
        _core.stream_sync(handle)
        return result

    return submit_at(places, groups, finish, keeps)


def submit_at(
    places: Sequence[Place],
    groups: tuple[_core.Operands, ...],
    work: Callable[[int], Result],
    keeps: object = None,
) -> Result:
    """Queues work in the first place, in order with the others, and keeps its memory alive."""
    here, *others = places
    with on_device(here.device):
        for group in groups:
            if (awaited := group.awaited()) and not _core.stream_capturing(here.stream):
                for order, array in awaited:
                    order(array, here.stream)
        for other in others:
            order_places(other, here)
        queued = True
        try:
            return work(here.stream)
        except Error as error:
            queued = error.status == "partial"
            raise
        finally:
            if queued:
                _flight.held.hold(here.stream, here.device, groups, keeps)
                for other in others:
                    order_places(here, other)
