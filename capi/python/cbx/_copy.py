"""The copy calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from . import _core, _flight
from ._errors import refusal
from ._indices import Indices, pack_indices
from ._layout import ArrayLike, add_dense, add_word
from ._options import Options, Report, pack_options
from ._streams import StreamLike
from ._submit import choose_places, peek, submit, submit_at

if TYPE_CHECKING:
    from typing_extensions import Unpack

Arrays = ArrayLike | Sequence[ArrayLike]


def copy(
    dsts: Arrays, srcs: Arrays, *, stream: StreamLike | None = None, **options: Unpack[Options]
) -> Report:
    """Copies an array to another, or each array of a list to the one beside it in another.

    The two of a pair have one shape and type, and any strides. No destination may overlap another
    or a source. The copy is queued in `stream`, by default the framework's current one, and the
    arrays' memory stays alive until the stream has passed it. Pageable memory is finished with on
    return, and so is a copy with no device memory in it.
    """
    pairs = _core.Pairs(dsts, srcs)
    packed = pack_options(options, pairs)
    if stream is None and (report := _flight.held.try_at_home(pairs, pairs.copy, packed)):
        return report
    return submit((pairs,), stream, lambda handle: pairs.copy(packed, handle))


def explain(
    dsts: Arrays, srcs: Arrays, *, stream: StreamLike | None = None, **options: Unpack[Options]
) -> str:
    """Says in words how `copy` would move contiguous arrays, and copies nothing."""
    pairs = _core.Pairs(dsts, srcs)
    packed = pack_options(options, pairs)
    return peek(pairs, stream, lambda handle: pairs.explain(packed, handle))


def copy_indexed(
    dsts: Arrays,
    srcs: Arrays,
    dst_indices: Indices = None,
    src_indices: Indices = None,
    *,
    status: ArrayLike | None = None,
    stream: StreamLike | None = None,
    **options: Unpack[Options],
) -> Report:
    """Does `dst[dst_indices] = src[src_indices]` for each pair of arrays. None means 0, 1, 2, ...

    The indices are Python's integers, or vectors of int32 or int64, and are never negative. Those
    on the host are checked and read before return. Those on the device are read in stream order;
    one that is out of range moves nothing and sets `status`, one int32 in device or pinned memory.
    """
    blocks = _core.Blocks(dsts, srcs)
    indices = pack_indices(blocks, dst_indices, src_indices, status)
    packed = pack_options(options, blocks)
    return submit((blocks,), stream, lambda handle: blocks.copy(indices, packed, handle))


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
    held = _core.Operands()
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
    packed = pack_options(options, held)
    return submit_at(
        choose_places(held.homes(), stream),
        (held,),
        lambda handle: _core.copy_device_list(rows.address, used, rows.shape[0], packed, handle),
    )
