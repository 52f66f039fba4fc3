"""Copies that are read and checked once, and launched many times."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from . import _core, _flight
from ._copy import Arrays
from ._eager import eager
from ._errors import refusal
from ._indices import Indices, pack_indices
from ._layout import ArrayLike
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


class _Planned:
    _read: type[_core.Pairs | _core.Blocks]

    @eager
    def __init__(
        self,
        dsts: Arrays,
        srcs: Arrays,
        *,
        stream: StreamLike | None = None,
        **options: Unpack[Options],
    ) -> None:
        arrays = self._read(dsts, srcs)
        try:
            packed = pack_options(options, arrays)
            handle = peek((arrays,), stream, lambda at: arrays.plan(packed, at))
        except BaseException:
            arrays.let_go()
            raise
        self._parts: tuple[Owned, _core.Operands] | None = Owned(handle, _destroy(arrays)), arrays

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

    _read = _core.Pairs

    @eager
    def launch(self, *, stream: StreamLike | None = None) -> Report:
        """Copies, in the stream that `copy` would choose now."""
        plan, arrays = self._open()
        return _flight.held.submit((arrays,), stream, _core.plan_launch, plan.handle)

    @eager
    def explain(self, *, stream: StreamLike | None = None) -> str:
        """Says in words how `launch` would move the arrays, and copies nothing."""
        plan, arrays = self._open()
        return peek((arrays,), stream, lambda at: _core.plan_explain(plan.handle, None, at))


class IndexedPlan(_Planned):
    """A `copy_indexed` with its arrays and options fixed, and new indices at each launch."""

    _read = _core.Blocks

    @eager
    def launch(
        self,
        dst_indices: Indices = None,
        src_indices: Indices = None,
        *,
        status: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> Report:
        """Copies these blocks, in the stream that `copy_indexed` would choose now."""
        plan, arrays = self._open()
        with _core.Operands() as numbers:
            return _flight.held.submit(
                (arrays, numbers),
                stream,
                lambda indices, handle: _core.plan_launch_indexed(plan.handle, indices, handle),
                pack_indices(numbers, dst_indices, src_indices, status),
            )

    @eager
    def explain(
        self,
        dst_indices: Indices = None,
        src_indices: Indices = None,
        *,
        status: ArrayLike | None = None,
        stream: StreamLike | None = None,
    ) -> str:
        """Says in words how `launch` would move these blocks, and copies nothing."""
        plan, arrays = self._open()
        with _core.Operands() as numbers:
            indices = pack_indices(numbers, dst_indices, src_indices, status)
            return peek(
                (arrays, numbers), stream, lambda at: _core.plan_explain(plan.handle, indices, at)
            )
