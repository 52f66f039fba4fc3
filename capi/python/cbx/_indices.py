"""The block numbers of an indexed copy, and the axis that they count along."""

import array
import operator
from collections.abc import Iterable
from typing import Any, NamedTuple

from . import _core
from ._errors import refusal
from ._layout import ON_HOST, ArrayLike, Layout, add_word

Indices = ArrayLike | Iterable[int] | None
Axis = int | tuple[int, int]


class IndexList(NamedTuple):
    address: int = 0
    stride: int = 0
    itemsize: int = 8
    device: int = ON_HOST


class PackedIndices(NamedTuple):
    dst: IndexList = IndexList()
    src: IndexList = IndexList()
    length: int = 0
    status: int = 0


def read_blocks(dsts: object, srcs: object, axis: Any) -> _core.Blocks:
    try:
        dst_axis, src_axis = map(operator.index, axis if isinstance(axis, tuple) else (axis, axis))
    except (TypeError, ValueError):
        raise refusal(f"axis is {axis!r}; give an integer, or one for each side") from None
    if max(abs(dst_axis), abs(src_axis)) >= 2**31:
        raise refusal(f"axis is {axis!r}, which no array has")
    return _core.Blocks(dsts, srcs, dst_axis, src_axis)


def _add_list(held: _core.Operands, indices: object, name: str) -> tuple[IndexList, int | None]:
    """Gives the list and its length."""
    if indices is None:
        return IndexList(), None
    if (listed := _core.as_list(indices)) is not None:
        try:
            indices = array.array("q", listed)
        except (TypeError, OverflowError) as cause:
            raise refusal(f"{name}: {cause}") from None
    found = Layout(*held.add(indices, name, False, None)[:7])
    if found.dtype not in ("int32", "int64") or len(found.shape) != 1:
        raise refusal(
            f"{name} must be a vector of int32 or int64, not {found.dtype} of shape {found.shape}"
        )
    stride = found.strides[0] if found.shape[0] > 1 else found.itemsize
    if stride == 0:
        raise refusal(f"{name} is a broadcast of one index; make it contiguous")
    return IndexList(found.address, stride, found.itemsize, found.device), found.shape[0]


def pack_indices(
    held: _core.Operands, dst_indices: Indices, src_indices: Indices, status: ArrayLike | None
) -> PackedIndices:
    """`held` must be for these alone, since the copy's order does not apply to them."""
    held.read_during_call()
    dst, dst_length = _add_list(held, dst_indices, "dst_indices")
    src, src_length = _add_list(held, src_indices, "src_indices")
    length = src_length if dst_length is None else dst_length
    if length is None:
        raise refusal("give dst_indices, src_indices or both")
    if src_length not in (None, length):
        raise refusal(f"dst_indices has {length} indices, but src_indices has {src_length}")
    return PackedIndices(dst, src, length, add_word(held, status, "status", 4, True))
