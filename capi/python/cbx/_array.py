"""cbx's own arrays: memory in any space, that other libraries can view without a copy."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from types import EllipsisType
from typing import Any, SupportsIndex

from . import _core, _flight
from ._constants import MAX_RANK, SPACES, Space
from ._devices import DeviceLike, on_device
from ._eager import eager
from ._errors import refusal
from ._layout import DTYPES, ON_HOST, TYPESTRS, ArrayLike, Description, Layout, add_dense, name_of
from ._owned import Owned
from ._streams import LEGACY_STREAM, Place, place_of

Shape = int | Sequence[int]
Index = SupportsIndex | slice | EllipsisType

_DLPACK_CPU, _DLPACK_CUDA = 1, 2


class Array:
    """A strided view of memory, from `empty`, `pin`, `Array.from_address` or a `Mapping`.

    It can be sliced and copied. To compute, pass it to `numpy.asarray`, `torch.from_dlpack` or
    `cupy.asarray`, which share its memory. It remembers the copies that are still using it, so
    that such a view, and a copy that names no stream, come after them.
    """

    __slots__ = ("__weakref__", "_layout", "_owner", "_plain", "_space", "_usage")

    def __init__(
        self,
        layout: Layout,
        space: Space,
        owner: object,
        usage: _core.Usage | None = None,
        plain: bool = False,
    ) -> None:
        self._layout = layout
        self._space = space
        self._owner = owner
        self._usage = _core.Usage() if usage is None else usage
        self._plain = plain  # it lies within device memory that cbx allocated

    @staticmethod
    def from_address(
        address: int,
        shape: Shape,
        dtype: object = "uint8",
        *,
        strides: Sequence[int] | None = None,
        read_only: bool = False,
        owner: object = None,
    ) -> Array:
        """Views memory by its address, with strides in bytes, and keeps `owner` alive."""
        layout = _c_order(shape, dtype)._replace(address=address, read_only=read_only)
        if not 0 <= address < 2**64 or (address == 0 and layout.nbytes):
            raise refusal(f"address is {address:#x}")
        if strides is not None:
            if len(strides) != len(layout.shape):
                raise refusal(f"strides {tuple(strides)} do not fit shape {layout.shape}")
            layout = layout._replace(strides=tuple(map(operator.index, strides)))
        space, device = _core.pointer_space(address)
        usage = owner._usage if isinstance(owner, Array) else None
        return Array(layout._replace(device=device), SPACES.words[space], owner, usage)

    def _live_layout(self) -> Layout:
        if self._usage.ended and self._layout.address:
            raise refusal("the mapping that held this array has ended")
        return self._layout

    def _describe(self, written: bool) -> Description:
        return (*self._live_layout(), self._plain, self._usage)

    def _lend_to(self, stream: int) -> None:
        """Has another library's stream wait for the work so far on this array."""
        consumer = place_of(stream, self._layout.device)
        _core.order_places(Place(0, self._layout.device), consumer)
        if self._usage.home is not None:
            _core.order_places(self._usage.home, consumer)
        self._usage.order_before(consumer)

    def _lent_address(self) -> int:
        if self._usage.base is not None:
            self._usage.base.verify()
        return self.address

    @property
    def address(self) -> int:
        """Of the first element."""
        return self._live_layout().address

    @property
    def dtype(self) -> str:
        return self._layout.dtype

    @property
    def itemsize(self) -> int:
        return self._layout.itemsize

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def strides(self) -> tuple[int, ...]:
        """In bytes."""
        return self._layout.strides

    @property
    def nbytes(self) -> int:
        return self._layout.nbytes

    @property
    def space(self) -> Space:
        return self._space

    @property
    def device(self) -> int | None:
        """None for pageable and pinned memory."""
        return None if self._layout.device == ON_HOST else self._layout.device

    def __repr__(self) -> str:
        place = self.space if self.device is None else f"{self.space} {self.device}"
        return f"<cbx.Array {self.shape} of {self.dtype}, {place}>"

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no dimensions has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: Index | tuple[Index, ...]) -> Array:
        """A view, by integers, slices and an ellipsis."""
        keys = list(key) if isinstance(key, tuple) else [key]
        rest = next((at for at, each in enumerate(keys) if each is ...), len(keys))
        del keys[rest : rest + 1]
        if len(keys) > len(self.shape):
            raise IndexError(f"{len(keys)} indices for an array of shape {self.shape}")
        keys[rest:rest] = [slice(None)] * (len(self.shape) - len(keys))
        address, shape, strides = self.address, [], []
        for each, extent, stride in zip(keys, self.shape, self.strides, strict=True):
            if isinstance(each, EllipsisType):
                raise IndexError("an index can have only one ellipsis")
            if isinstance(each, slice):
                chosen = range(extent)[each]
                address += chosen.start * stride if chosen else 0
                shape.append(len(chosen))
                strides.append(chosen.step * stride if len(chosen) > 1 else stride)
            elif -extent <= (index := operator.index(each)) < extent:
                address += index % extent * stride
            else:
                raise IndexError(f"index {index} is out of range for a dimension of {extent}")
        layout = self._layout._replace(
            address=address if self.address else 0, shape=tuple(shape), strides=tuple(strides)
        )
        return Array(layout, self._space, self._owner, self._usage, self._plain)

    def _on_real_gpu(self) -> bool:
        return self.device is not None and not _core.on_host_back_end()

    def _interface(self) -> dict[str, Any]:
        if self.dtype not in TYPESTRS:
            raise AttributeError(f"the array interfaces have no name for {self.dtype}")
        return {
            "version": 3,
            "data": (self._lent_address(), self._layout.read_only),
            "typestr": TYPESTRS[self.dtype],
            "shape": self.shape,
            "strides": self.strides,
        }

    @property
    def __array_interface__(self) -> dict[str, Any]:
        if self._space == "device" and self._on_real_gpu():
            raise AttributeError("device memory has no host interface")
        return self._interface()

    def __array__(self, *arguments: object, **keywords: object) -> Any:
        # Reached only with no interface. NumPy would otherwise make an array of Array objects.
        raise TypeError(f"NumPy cannot view {self!r}; copy it with cbx.copy")

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not self._on_real_gpu():
            raise AttributeError("host memory has no CUDA interface")
        interface = self._interface()
        self._lend_to(LEGACY_STREAM)
        return {**interface, "stream": LEGACY_STREAM}

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_DLPACK_CUDA, self._layout.device) if self._on_real_gpu() else (_DLPACK_CPU, 0)

    def __dlpack__(self, *, stream: int | None = None, **keywords: Any) -> Any:
        if self.dtype not in DTYPES or any(step % self.itemsize for step in self.strides):
            raise BufferError(f"DLPack cannot describe {self.dtype} with strides {self.strides}")
        address = self._lent_address()
        if stream != -1 and self._on_real_gpu():
            self._lend_to(stream or LEGACY_STREAM)
        lend = _core.lend_read_only if self._layout.read_only else _core.lend
        strides = tuple(step // self.itemsize for step in self.strides)
        device_type, device = self.__dlpack_device__()
        lent = lend(self, address, DTYPES[self.dtype], self.shape, strides, device_type, device)
        return lent.__dlpack__(**keywords)


def _c_order(shape: Shape, dtype: object) -> Layout:
    name = name_of(dtype)
    if name not in DTYPES:
        raise refusal(f"dtype is {dtype!r}; choose from {', '.join(DTYPES)}")
    itemsize = DTYPES[name][1] // 8
    extents = tuple(map(operator.index, shape if isinstance(shape, Sequence) else (shape,)))
    if len(extents) > MAX_RANK or min(extents, default=0) < 0:
        raise refusal(f"shape is {extents}; give at most {MAX_RANK} sizes, none negative")
    if math.prod(extents) * itemsize >= 2**63:
        raise refusal(f"shape {extents} is too large")
    strides = tuple(math.prod(extents[axis + 1 :]) * itemsize for axis in range(len(extents)))
    return Layout(0, name, itemsize, extents, strides, ON_HOST, False)


@eager
def empty(
    shape: Shape,
    dtype: object = "uint8",
    *,
    space: Space = "device",
    device: DeviceLike | None = None,
) -> Array:
    """Allocates an array in C order. `dtype` is a name such as "float32", or NumPy's or torch's.

    Freeing it may wait for the whole device, as cudaFree does, so allocate once and slice.
    """
    layout = _c_order(shape, dtype)
    _flight.catch_up()
    with on_device(device):
        memory = Owned(_core.alloc(layout.nbytes, SPACES.code(space, "space")), _core.free)
        home = _core.device_current() if space in ("device", "managed") else ON_HOST
    layout = layout._replace(address=memory.handle, device=home)
    return Array(layout, space, memory, plain=space == "device")


def read_to_view(array: ArrayLike, name: str) -> tuple[Layout, _core.Usage]:
    """Reads a contiguous array for an Array that will view it. The Usage keeps it alive."""
    held, usage = _core.Operands(), _core.Usage()
    layout = add_dense(held, array, name, False)
    held.make_lasting()
    usage.base = held
    return layout, usage


@eager
def pin(array: ArrayLike) -> Array:
    """Pins a contiguous host array where it lies, for as long as the result or a view of it lives.

    Unpinning may wait for the whole device.
    """
    layout, usage = read_to_view(array, "array")
    if layout.device != ON_HOST:
        raise refusal("array is on a device, and only host memory can be pinned")
    if not layout.nbytes:
        return Array(layout, "pinned", None, usage)
    _core.host_register(layout.address, layout.nbytes)
    return Array(layout, "pinned", Owned(layout.address, _core.host_unregister, usage), usage)
