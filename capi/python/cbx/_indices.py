"""The block numbers of an indexed copy."""

import array
from collections.abc import Iterable
from typing import Any

from . import _core
from ._errors import refusal
from ._layout import ArrayLike, Layout, add_dense, add_word

Indices = ArrayLike | Iterable[int] | None
PackedIndices = tuple[int, int, int, int, int]


def pack_indices(
    held: _core.Operands, dst_indices: Indices, src_indices: Indices, status: ArrayLike | None
) -> PackedIndices:
    """`held` must be for these alone, since the copy's order does not apply to them."""
    held.read_during_call()
    given: dict[str, Any] = {"dst_indices": dst_indices, "src_indices": src_indices}
    listed = {name: _core.as_list(indices) for name, indices in given.items()}
    found: dict[str, Layout] = {}
    for name, indices in given.items():
        if indices is not None and listed[name] is None:
            found[name] = side = add_dense(held, indices, name, False)
            if side.dtype not in ("int32", "int64") or len(side.shape) != 1:
                raise refusal(
                    f"{name} must be a vector of int32 or int64, "
                    f"not {side.dtype} of shape {side.shape}"
                )
    # Python's integers take the type of the other side.
    typecode = "i" if any(side.itemsize == 4 for side in found.values()) else "q"
    for name, indices in listed.items():
        if indices is not None:
            try:
                numbers = array.array(typecode, indices)
            except (TypeError, OverflowError) as cause:
                raise refusal(f"{name}: {cause}") from None
            found[name] = add_dense(held, numbers, name, False)
    if not found:
        raise refusal("give dst_indices, src_indices or both")
    dst, src = found.get("dst_indices"), found.get("src_indices")
    if dst and src and (dst.dtype, dst.shape) != (src.dtype, src.shape):
        raise refusal(
            f"dst_indices has {dst.shape[0]} of {dst.dtype}, "
            f"but src_indices has {src.shape[0]} of {src.dtype}"
        )
    either = next(iter(found.values()))
    return (
        either.itemsize,
        dst.address if dst else 0,
        src.address if src else 0,
        either.shape[0],
        add_word(held, status, "status", 4, True),
    )
