"""Copies that are read and checked once, and launched many times."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _core, _flight
from ._array import mapping_owners
from ._copy import Arrays
from ._errors import refusal
from ._indices import Indices, pack_indices
from ._layout import ArrayLike
from ._options import Options, Report, pack_options
from ._owned import Owned
from ._streams import StreamLike
from ._submit import peek, submit

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class _Planned:
    _read: type[_core.Pairs | _core.Blocks]

    def __init__(
        self,
        dsts: Arrays,
        srcs: Arrays,
        *,
        stream: StreamLike | None = None,
        **options: Unpack[Options],
    ) -> None:
        arrays = self._read(dsts, srcs)
        packed = pack_options(options, arrays)
        handle = peek(arrays, stream, lambda handle: arrays.plan(packed, handle))
        self._mappings = mapping_owners(dsts) | mapping_owners(srcs)
        self._parts: tuple[Owned, _core.Operands] | None = Owned(handle, _core.plan_destroy), arrays

    def _open(self) -> tuple[Owned, _core.Operands]:
        if (parts := self._parts) is None:
            raise refusal("the plan is closed")
        for mapping in self._mappings:
            if not mapping.handle:
                raise refusal("a mapping that held one of the plan's arrays has ended")
        return parts

    def close(self) -> None:
        """Lets go of the arrays, once the launches so far have passed. Does not wait."""
        self._parts = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Plan(_Planned):
    """A `copy` with its arrays and options fixed. Each launch moves the data as it is then.

    It keeps the memory that the arrays have now. `stream` only names the device.
    """

    _read = _core.Pairs

    def launch(self, *, stream: StreamLike | None = None) -> Report:
        """Copies, in the stream that `copy` would choose now."""
        plan, arrays = self._open()
        if stream is None and (
            report := _flight.held.try_at_home(arrays, _core.plan_launch, plan.handle)
        ):
            return report
        return submit((arrays,), stream, lambda handle: _core.plan_launch(plan.handle, handle))


class IndexedPlan(_Planned):
    """A `copy_indexed` with its arrays and options fixed, and new indices at each launch."""

    _read = _core.Blocks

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
        held = _core.Operands()
        indices = pack_indices(held, dst_indices, src_indices, status)
        return submit(
            (arrays, held),
            stream,
            lambda handle: _core.plan_launch_indexed(plan.handle, indices, handle),
        )
