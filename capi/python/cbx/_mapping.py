"""Host variables that share one device block around a kernel."""

from __future__ import annotations

import operator
import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple

from . import _core
from ._array import Array
from ._constants import KINDS, MODES, Kind, Mode, Route
from ._devices import on_device
from ._errors import refusal
from ._layout import ON_HOST, ArrayLike, Layout, add_dense
from ._options import Options, Report, pack_options
from ._owned import Owned
from ._spaces import space_of
from ._streams import Place, StreamLike, place_of
from ._submit import choose_places, submit_at

if TYPE_CHECKING:
    from typing_extensions import Self


class Variable(NamedTuple):
    """A contiguous array and how to map it; see cbx_variable in cbx.h.

    `mode` defaults to "device" for an array on a device, which is passed through, else to "host".
    """

    array: ArrayLike
    kind: Kind = "tofrom"
    mode: Mode | None = None
    alignment: int = 0


def _discard(place: Place) -> Callable[[int], None]:
    def release(mapping: int) -> None:
        with on_device(place.device):
            _core.mapping_discard(mapping, place.stream)

    return release


class Mapping:
    """Gives variables one device block and one upload, as `omp target map` does.

    A variable is a `Variable`, or a pair of an array and its kind. Leaving a `with` block unmaps,
    or discards after an exception. Dropping a mapping and all its arrays discards it. Later calls
    use the stream that this one did, unless they are given another.
    """

    arrays: tuple[Array, ...]
    """The device copy of each variable. Views of them must not be used after the mapping ends."""

    table: Array | None
    """If asked for: each variable's device address, or its value, as uint64 on the device."""

    report: Report
    """Of the upload."""

    def __init__(
        self,
        variables: Iterable[Variable | tuple[ArrayLike, Kind]],
        *,
        table: bool = False,
        stream: StreamLike | None = None,
        route: Route = "auto",
        no_kernel: bool = False,
    ) -> None:
        self._held = held = _core.Operands()
        self._options = pack_options(Options(route=route, no_kernel=no_kernel), held)
        self._lock = threading.Lock()
        self._read_only: set[int] = set()  # among those that an update moves
        layouts = []
        packed: list[tuple[int, int, int, int, int]] = []
        passed_through = {}
        for item, given in enumerate(variables):
            name = f"variables[{item}]"
            if not isinstance(given, tuple) or not 1 <= len(given) <= len(Variable._fields):
                raise refusal(f"{name} must be a cbx.Variable, or an array and its kind", item)
            array, kind, mode, alignment = Variable(*given)
            if not 0 <= alignment < 2**32:
                raise refusal(f"the alignment of {name} is {alignment}", item)
            layout = add_dense(held, array, "variables", kind in ("from", "tofrom"), item)
            mode = mode or ("host" if layout.device == ON_HOST else "device")
            if mode == "device" and kind != "value":
                passed_through[item] = array
            kind_code = KINDS.code(kind, f"the kind of {name}", item)
            mode_code = MODES.code(mode, f"the mode of {name}", item)
            if layout.read_only and kind != "value" and mode != "device":
                self._read_only.add(item)
            layouts.append(layout)
            packed.append((layout.address, layout.nbytes, alignment, kind_code, mode_code))

        self._places = choose_places(held.homes(), stream)
        place = self._places[0]
        handle, addresses, table_address, report = submit_at(
            self._places, (held,), lambda at: _core.map(packed, table, self._options, at)
        )
        self._owned = Owned(handle, _discard(place), held)
        self._ended = False
        self.report = report

        def on_the_device(layout: Layout, address: int) -> Array:
            moved = Layout(address, *layout[1:5], place.device, False)
            return Array(moved, "device", self._owned)

        self.arrays = tuple(
            Array(layout, space_of(passed_through[item]), held)
            if item in passed_through
            else on_the_device(layout, address)
            for item, (layout, address) in enumerate(zip(layouts, addresses, strict=True))
        )
        entries = Layout(0, "uint64", 8, (len(packed),), (8,), ON_HOST, False)
        self.table = on_the_device(entries, table_address) if table else None

    def update(
        self,
        direction: Literal["to", "from"],
        indices: Iterable[int] | None = None,
        *,
        stream: StreamLike | None = None,
    ) -> Report:
        """Copies variables again, whatever their kinds. By default it copies all of them."""
        if direction not in ("to", "from"):
            raise refusal(f"direction is {direction!r}; choose from 'to', 'from'")
        count = len(self.arrays)
        chosen = list(range(count) if indices is None else map(operator.index, indices))
        for item in chosen:
            if not 0 <= item < count:
                raise refusal(f"there is no variable {item}; the mapping has {count}")
            if direction == "from" and item in self._read_only:
                raise refusal(f"variables[{item}] is read-only", item)
        code = KINDS.codes[direction]
        return self._run(
            stream,
            lambda mapping, at: _core.mapping_update(mapping, code, chosen, self._options, at),
        )

    def unmap(self, *, stream: StreamLike | None = None) -> Report:
        """Downloads the "from" and "tofrom" variables, and frees the block in stream order."""

        def end(mapping: int, at: int) -> Report:
            report = _core.unmap(mapping, self._options, at)
            self._forget()
            return report

        return self._run(stream, end)

    def discard(self, *, stream: StreamLike | None = None) -> None:
        """Frees the block in stream order and downloads nothing. Does nothing if it has ended."""
        with self._lock:
            if not self._ended:
                _discard(self._places_for(stream)[0])(self._owned.handle)
                self._forget()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *rest: object) -> None:
        try:
            if failure is None and not self._ended:
                self.unmap()
        finally:
            self.discard()

    def _forget(self) -> None:
        self._owned.handle = 0
        self._ended = True

    def _places_for(self, stream: StreamLike | None) -> list[Place]:
        return self._places if stream is None else [place_of(stream, self._places[0].device)]

    def _run(self, stream: StreamLike | None, work: Callable[[int, int], Report]) -> Report:
        with self._lock:
            if self._ended:
                raise refusal("the mapping has ended")
            return submit_at(
                self._places_for(stream),
                (self._held,),
                lambda at: work(self._owned.handle, at),
                self._owned,
            )
