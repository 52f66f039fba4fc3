"""Host variables that share one device block around a kernel."""

from __future__ import annotations

import operator
import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

from . import _core, _flight
from ._array import Array, read_to_view
from ._constants import KINDS, MODES, Kind, Mode, Route
from ._devices import on_device
from ._eager import eager
from ._errors import Error, refusal
from ._layout import ON_HOST, ArrayLike, Layout, add_dense
from ._options import Options, Report, pack_options
from ._owned import Owned
from ._spaces import space_of
from ._streams import Place, StreamLike, choose_place, place_of

if TYPE_CHECKING:
    from typing_extensions import Self

Result = TypeVar("Result")


class Variable(NamedTuple):
    """A contiguous array and how to map it; see cbx_variable in cbx.h.

    `mode` defaults to "device" for an array on a device, which is passed through, else to "host".
    """

    array: ArrayLike
    kind: Kind = "tofrom"
    mode: Mode | None = None
    alignment: int = 0


def _discard_when_dropped(
    held: _core.Operands, block: _core.Usage, place: Place
) -> Callable[[int], None]:
    def attempt(mapping: int) -> bool:
        try:
            with on_device(place.device):
                block.order_before(place)
                _core.mapping_discard(mapping, place.stream)
        except Error:
            return False
        return True

    # A finalizer can run while a capture keeps the stream from taking work.
    def release(mapping: int) -> None:
        with held:
            if not attempt(mapping):
                _flight.held.postpone(lambda: attempt(mapping))

    return release


def _passed_through(array: ArrayLike) -> Array:
    if isinstance(array, Array):
        return array
    layout, usage = read_to_view(array, "its array")
    return Array(layout, space_of(array), None, usage)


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

    @eager
    def __init__(
        self,
        variables: Iterable[Variable | tuple[ArrayLike, Kind]],
        *,
        table: bool = False,
        stream: StreamLike | None = None,
        route: Route = "auto",
        no_kernel: bool = False,
    ) -> None:
        self._held = _core.Operands()
        self._options = pack_options(Options(route=route, no_kernel=no_kernel), self._held)
        self._lock = threading.Lock()
        self._read_only: set[int] = set()  # among those that an update moves
        self._named = stream is not None
        self._block = _core.Usage()
        try:
            self._map(variables, table, stream)
        except BaseException:
            self._held.let_go()
            raise

    def _map(
        self,
        variables: Iterable[Variable | tuple[ArrayLike, Kind]],
        table: bool,
        stream: StreamLike | None,
    ) -> None:
        held, block = self._held, self._block
        touched_later = False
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
                passed_through[item] = _passed_through(array)
            kind_code = KINDS.code(kind, f"the kind of {name}", item)
            mode_code = MODES.code(mode, f"the mode of {name}", item)
            if layout.read_only and kind != "value" and mode != "device":
                self._read_only.add(item)
            touched_later |= mode != "host" and layout.device == ON_HOST
            layouts.append(layout)
            packed.append((layout.address, layout.nbytes, alignment, kind_code, mode_code))

        held.make_lasting()
        if not touched_later:
            held.read_during_call()
        self._place = block.home = place = choose_place((held,), stream)
        held.add_usage(block, place.device)
        handle, addresses, table_address, report = _flight.held.submit(
            (held,),
            stream,
            lambda options, at: _core.map(packed, table, options, at),
            self._options,
            finishes=False,
            home=place,
        )
        self._owned = Owned(handle, _discard_when_dropped(held, block, place), held)
        self.report = report

        def on_the_device(layout: Layout, address: int) -> Array:
            moved = Layout(address, *layout[1:5], place.device, False)
            return Array(moved, "device", self._owned, block, plain=True)

        self.arrays = tuple(
            passed_through[item] if item in passed_through else on_the_device(layout, address)
            for item, (layout, address) in enumerate(zip(layouts, addresses, strict=True))
        )
        entries = Layout(0, "uint64", 8, (len(packed),), (8,), ON_HOST, False)
        self.table = on_the_device(entries, table_address) if table else None

    @eager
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
        with self._lock:
            return self._run(
                self._held,
                stream,
                lambda mapping, at: _core.mapping_update(mapping, code, chosen, self._options, at),
            )

    @eager
    def unmap(self, *, stream: StreamLike | None = None) -> Report:
        """Downloads the "from" and "tofrom" variables, and frees the block in stream order."""
        with self._lock:
            return self._end(
                self._held, stream, lambda mapping, at: _core.unmap(mapping, self._options, at)
            )

    @eager
    def discard(self, *, stream: StreamLike | None = None) -> None:
        """Frees the block in stream order and downloads nothing. Does nothing if it has ended."""
        with self._lock:
            if not self._block.ended:
                # It touches no variable, so it must not be refused for one that has moved.
                block_alone = _core.Operands()
                block_alone.add_usage(self._block, self._place.device)
                self._end(block_alone, stream, _core.mapping_discard)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *rest: object) -> None:
        try:
            if failure is None and not self._block.ended:
                self.unmap()
        finally:
            self.discard()

    def _end(
        self, held: _core.Operands, stream: StreamLike | None, work: Callable[[int, int], Result]
    ) -> Result:
        def end(mapping: int, at: int) -> Result:
            self._block.order_before(place_of(at))
            result = work(mapping, at)
            self._owned.handle = 0
            self._block.ended, self._block.home = True, None
            return result

        try:
            return self._run(held, stream, end)
        finally:
            if self._block.ended:
                self._held.let_go()

    def _run(
        self, held: _core.Operands, stream: StreamLike | None, work: Callable[[int, int], Result]
    ) -> Result:
        if self._block.ended:
            raise refusal("the mapping has ended")
        named = None if stream is None else place_of(stream, self._place.device)
        if named is None and self._named:
            named = self._place
            self._block.order_before(named)
        return _flight.held.submit(
            (held,), named, work, self._owned.handle, finishes=False, home=self._place
        )
