"""What cbx takes as an array, and what it learns about one."""

import math
from typing import Any, NamedTuple, Protocol

from . import _core
from ._errors import refusal

ON_HOST = -1


class _DLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


class _Buffer(Protocol):
    def __buffer__(self, flags: int, /) -> memoryview: ...


class _HostInterface(Protocol):
    @property
    def __array_interface__(self) -> Any: ...


class _CudaInterface(Protocol):
    @property
    def __cuda_array_interface__(self) -> Any: ...


ArrayLike = _DLPack | _Buffer | _HostInterface | _CudaInterface


class Layout(NamedTuple):
    address: int
    dtype: str
    itemsize: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    device: int
    read_only: bool

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.itemsize


# What the extension is told about an array: the fields of a Layout, whose strides may be None for
# C order; whether it is known to be plain device memory; and what keeps it alive, which for a
# cbx.Array is its Usage.
Description = tuple[int, str, int, tuple[int, ...], Any, int, bool, bool, object]


def add_dense(
    held: _core.Operands, array: object, name: str, written: bool, item: int | None = None
) -> Layout:
    """Adds an array whose elements must fill one range."""
    fields = held.add(array, name, written, item)
    if not fields[7]:
        raise refusal(f"{name if item is None else f'{name}[{item}]'} is not contiguous", item)
    return Layout(*fields[:7])


def add_word(held: _core.Operands, array: object, name: str, size: int, written: bool) -> int:
    """Adds an array of one integer, and returns its address. That of None is 0."""
    if array is None:
        return 0
    found = add_dense(held, array, name, written)
    if found.dtype not in (f"int{8 * size}", f"uint{8 * size}") or found.nbytes != size:
        raise refusal(
            f"{name} must be one {8 * size}-bit integer, not {found.dtype} of shape {found.shape}"
        )
    return found.address


def name_of(dtype: object) -> str:
    """Takes a name, or a type of NumPy's or torch's."""
    return getattr(dtype, "__name__", None) or str(dtype).removeprefix("torch.")


# DLPack's code and bits for each type that has a name.
DTYPES: dict[str, tuple[int, int]] = {
    **{f"int{bits}": (0, bits) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (1, bits) for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (2, bits) for bits in (16, 32, 64)},
    **{f"complex{bits}": (5, bits) for bits in (32, 64, 128)},
    "bfloat16": (4, 16),
    "bool": (6, 8),
    "float8_e3m4": (7, 8),
    "float8_e4m3": (8, 8),
    "float8_e4m3b11fnuz": (9, 8),
    "float8_e4m3fn": (10, 8),
    "float8_e4m3fnuz": (11, 8),
    "float8_e5m2": (12, 8),
    "float8_e5m2fnuz": (13, 8),
    "float8_e8m0fnu": (14, 8),
}

# The array interfaces' names for the types that they have.
TYPESTRS = {
    name: f"{'|' if bits == 8 else '<'}{'iuf--cb'[code]}{bits // 8}"
    for name, (code, bits) in DTYPES.items()
    if code in (0, 1, 2, 5, 6) and name != "complex32"
}
