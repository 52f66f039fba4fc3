"""The copy calls."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from . import _core, _flight
from ._eager import eager
from ._errors import refusal
from ._events import EventLike, Events
from ._indices import Axis, Indices, pack_indices, read_blocks
from ._layout import ArrayLike, add_dense, add_word
from ._options import Options, Report, pack_options
from ._streams import StreamLike, peek

if TYPE_CHECKING:
    from typing_extensions import Unpack

Arrays = ArrayLike | Iterable[ArrayLike]


@eager
def copy(
    dsts: Arrays, srcs: Arrays, *, stream: StreamLike | None = None, **options: Unpack[Options]
) -> Report:
    """Copies an array to another, or each array of a list to the one beside it in another.

    The two of a pair have one shape and type, and any strides. No destination may overlap another
    or a source. The copy is queued in `stream`, by default the framework's current one, and the
    arrays may be dropped as soon as the call returns. Pageable memory is finished with on return,
    and so is a copy with no device memory in it.
    """
    with _core.Pairs(dsts, srcs) as pairs:
        return _flight.held.submit((pairs,), stream, pairs.copy, pack_options(options, pairs))


@eager
def explain(
    dsts: Arrays, srcs: Arrays, *, stream: StreamLike | None = None, **options: Unpack[Options]
) -> str:
    """Says in words how `copy` would move the arrays, and copies nothing."""
    with _core.Pairs(dsts, srcs) as pairs:
        packed = pack_options(options, pairs)
        return peek((pairs,), stream, lambda handle: pairs.explain(packed, handle))


@eager
def copy_indexed(
    dsts: Arrays,
    srcs: Arrays,
    dst_indices: Indices = None,
    src_indices: Indices = None,
    *,
    axis: Axis = 0,
    events: Iterable[EventLike] | None = None,
    status: ArrayLike | None = None,
    stream: StreamLike | None = None,
    **options: Unpack[Options],
) -> Report:
    """Does `dst[dst_indices] = src[src_indices]` for each pair of arrays. None means 0, 1, 2, ...

    The indices are Python's integers, or vectors of int32 or int64, and are never negative. Those
    on the host are checked and read before return. Those on the device are read in stream order;
    one that is out of range moves nothing and sets `status`, one int32 in device or pinned memory.

    `axis` numbers the blocks: in every array, or as (in dsts, in srcs). The arrays may have any
    strides. `events` divide the pairs into equal groups, which move in order, and each event is
    recorded once its group has arrived.
    """
    after = Events(events)
    with read_blocks(dsts, srcs, axis) as blocks, _core.Operands() as numbers:
        indices = pack_indices(numbers, dst_indices, src_indices, status)
        return _flight.held.submit(
            (blocks, numbers),
            stream,
            lambda packed, at: blocks.copy(indices, after.handles(at), packed, at),
            pack_options(options, blocks),
        )


@eager
def explain_indexed(
    dsts: Arrays,
    srcs: Arrays,
    dst_indices: Indices = None,
    src_indices: Indices = None,
    *,
    axis: Axis = 0,
    events: Iterable[EventLike] | None = None,
    status: ArrayLike | None = None,
    stream: StreamLike | None = None,
    **options: Unpack[Options],
) -> str:
    """Says in words how `copy_indexed` would move the blocks, and copies nothing."""
    after = Events(events)
    with read_blocks(dsts, srcs, axis) as blocks, _core.Operands() as numbers:
        indices = pack_indices(numbers, dst_indices, src_indices, status)
        packed = pack_options(options, blocks)
        return peek(
            (blocks, numbers),
            stream,
            lambda at: blocks.explain(indices, after.handles(at, recorded=False), packed, at),
        )


@eager
def copy_device_list(
    chunks: ArrayLike,
    count: ArrayLike | None = None,
    *,
    stream: StreamLike | None = None,
    **options: Unpack[Options],
) -> Report:
    """Copies a list that the GPU reads in stream order, so that a kernel may write it.

    Each row of `chunks` is three 64-bit integers: destination, source and size in bytes. `count` is
    one 64-bit integer, the number of rows to use. The addresses cannot be checked, and the memory
    that they point to is not kept alive.
    """
    with _core.Operands() as held:
        rows = add_dense(held, chunks, "chunks", False)
        if (
            rows.dtype not in ("int64", "uint64")
            or rows.shape[1:] != (3,)
            or (rows.shape[0] > 1 and rows.strides != (24, 8))
        ):
            raise refusal(
                "chunks must be rows of three 64-bit integers in C order, "
                f"not {rows.dtype} of shape {rows.shape} and strides {rows.strides}"
            )
        used = add_word(held, count, "count", 8, False)
        return _flight.held.submit(
            (held,),
            stream,
            lambda packed, at: _core.copy_device_list(
                rows.address, used, rows.shape[0], packed, at
            ),
            pack_options(options, held),
            finishes=False,
        )
