"""Copies that are read and checked once, and launched many times."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from . import _core, _flight
from ._constants import SPACES
from ._copy import Arrays
from ._eager import eager
from ._errors import refusal
from ._events import EventLike, Events
from ._indices import Axis, IndexList, Indices, PackedIndices, pack_indices, read_blocks
from ._layout import ON_HOST, ArrayLike, add_word
from ._options import Options, Report, pack_options
from ._owned import Owned
from ._streams import StreamLike, peek

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


def _destroy(arrays: _core.Operands) -> Callable[[int], None]:
    def release(plan: int) -> None:
        with arrays:
            _core.plan_destroy(plan)

    return release


def _hold_if_on_device(arrays: _core.Operands, given: Indices, name: str, found: IndexList) -> None:
    """The library goes by the memory's space, and a NumPy array may be in managed memory."""
    if found.address and (
        found.device != ON_HOST
        or SPACES.words[_core.pointer_space(found.address)[0]] in ("device", "managed")
    ):
        arrays.add(given, name, False, None)


class _Planned:
    _parts: tuple[Owned, _core.Operands] | None

    def _make(self, arrays: _core.Operands, make: Callable[[], int]) -> None:
        try:
            handle = make()
        except BaseException:
            arrays.let_go()
            raise
        self._parts = Owned(handle, _destroy(arrays)), arrays

    def _open(self) -> tuple[Owned, _core.Operands]:
        if (parts := self._parts) is None:
            raise refusal("the plan is closed")
        return parts

    @eager
    def close(self) -> None:
        """Lets go of the arrays. It does not wait, and launches in flight are safe."""
        self._parts = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Plan(_Planned):
    """A `copy` with its arrays and options fixed. Each launch moves the data as it is then.

    It keeps the memory that the arrays have now, and a launch is refused if that has since been
    freed or moved. `stream` only names the device.
    """

    @eager
    def __init__(
        self,
        dsts: Arrays,
        srcs: Arrays,
        *,
        stream: StreamLike | None = None,
        **options: Unpack[Options],
    ) -> None:
        pairs = _core.Pairs(dsts, srcs)

        def make() -> int:
            packed = pack_options(options, pairs)
            return peek((pairs,), stream, lambda at: pairs.plan(packed, at))

        self._make(pairs, make)

    @eager
    def launch(self, *, stream: StreamLike | None = None) -> Report:
        """Copies, in the stream that `copy` would choose now."""
        plan, arrays = self._open()
        return _flight.held.submit((arrays,), stream, _core.plan_launch, plan.handle)

    @eager
    def explain(self, *, stream: StreamLike | None = None) -> str:
        """Says in words how `launch` would move the arrays, and copies nothing."""
        plan, arrays = self._open()
        return peek((arrays,), stream, lambda at: _core.plan_explain(plan.handle, None, [], at))


class IndexedPlan(_Planned):
    """A `copy_indexed` with its arrays and options fixed, and new indices at each launch.

    If it is given indices itself, those are fixed too, and a launch takes none. Lists on the host
    are copied now, to the device where a kernel can use them there. Lists on the device, and
    `status`, are held and used at each launch.
    """

    @eager
    def __init__(
        self,
        dsts: Arrays,
        srcs: Arrays,
        dst_indices: Indices = None,
        src_indices: Indices = None,
        *,
        axis: Axis = 0,
        status: ArrayLike | None = None,
        stream: StreamLike | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._fixed = any(each is not None for each in (dst_indices, src_indices, status))
        blocks = read_blocks(dsts, srcs, axis)

        def make() -> int:
            packed = pack_options(options, blocks)
            with _core.Operands() as numbers:
                fixed = None
                if self._fixed:
                    fixed = pack_indices(numbers, dst_indices, src_indices, status)
                    _hold_if_on_device(blocks, dst_indices, "dst_indices", fixed.dst)
                    _hold_if_on_device(blocks, src_indices, "src_indices", fixed.src)
                    add_word(blocks, status, "status", 4, True)
                return peek((blocks,), stream, lambda at: blocks.plan(fixed, packed, at))

        self._make(blocks, make)

    def _pack(
        self, held: _core.Operands, dst: Indices, src: Indices, status: ArrayLike | None
    ) -> PackedIndices:
        if not self._fixed:
            return pack_indices(held, dst, src, status)
        if dst is not None or src is not None or status is not None:
            raise refusal("the plan's indices and status are fixed, so a launch takes neither")
        return PackedIndices()

    @eager
    def launch(
        self,
        dst_indices: Indices = None,
        src_indices: Indices = None,
        *,
        events: Iterable[EventLike] | None = None,
        status: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Report:
        """Copies these blocks, in the stream that `copy_indexed` would choose now."""
        plan, arrays = self._open()
        after = Events(events)
        with _core.Operands() as numbers:
            return _flight.held.submit(
                (arrays, numbers),
                stream,
                lambda indices, at: _core.plan_launch_indexed(
                    plan.handle, indices, after.handles(at), at
                ),
                self._pack(numbers, dst_indices, src_indices, status),
            )

    @eager
    def explain(
        self,
        dst_indices: Indices = None,
        src_indices: Indices = None,
        *,
        events: Iterable[EventLike] | None = None,
        status: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> str:
        """Says in words how `launch` would move these blocks, and copies nothing."""
        plan, arrays = self._open()
        after = Events(events)
        with _core.Operands() as numbers:
            indices = self._pack(numbers, dst_indices, src_indices, status)
            return peek(
                (arrays, numbers),
                stream,
                lambda at: _core.plan_explain(
                    plan.handle, indices, after.handles(at, recorded=False), at
                ),
            )
