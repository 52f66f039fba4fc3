"""The kinds of array that `to` moves, and how to make new ones of each."""

import functools
import importlib
import math
import sys
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from . import _core
from ._array import Array, empty
from ._errors import refusal
from ._frameworks import torch_of
from ._layout import DTYPES, ON_HOST, name_of


class Spec(NamedTuple):
    """What new arrays are to be."""

    device: int
    dtype: str | None = None  # None is that of the arrays that they are made for
    pinned: bool = False


class Group(NamedTuple):
    """Arrays that are treated alike. Those that are the same view of one memory appear once."""

    number: int
    arrays: list[Any]
    kind: "Kind"
    special: bool  # they are left to their framework, and the next two are unknown
    device: int
    dtype: str
    keeps_type: bool
    # Only if they are to be packed: how many elements they have, and the positions and first
    # dimensions of each set of them that differ in nothing else.
    elements: int
    families: list[tuple[list[int], list[int]]]


class Kind(ABC):
    name: str

    @abstractmethod
    def new(self, shape: tuple[int, ...], dtype: str, spec: Spec) -> Any:
        """An array in C order."""

    def like(self, arrays: list[Any], spec: Spec) -> list[Any]:
        """An array for each of these, which have one type."""
        dtype = spec.dtype or name_of(arrays[0].dtype)
        return [self.new(each.shape, dtype, spec) for each in arrays]

    def packed_like(self, group: Group, spec: Spec) -> list[Any]:
        """As `like`, for arrays in C order, but views of one block."""
        arrays = group.arrays
        block = self.new((group.elements,), spec.dtype or name_of(arrays[0].dtype), spec)
        views, end = [], 0
        for each in arrays:
            first, end = end, end + math.prod(each.shape)
            views.append(self.reshape(block[first:end], each.shape))
        return views

    def reshape(self, vector: Any, shape: tuple[int, ...]) -> Any:
        return vector.reshape(shape)

    def assign(self, dst: Any, src: Any) -> None:
        """Converts the elements of an array into another beside it."""
        dst[...] = src

    def is_special(self, array: Any) -> bool:
        """Whether an array that cbx cannot read is valid, and is for `move_special`."""
        return False

    def move_special(self, array: Any, device: int | None, dtype: str | None, pinned: bool) -> Any:
        return array


class TorchKind(Kind):
    name = "torch"

    def __init__(self, torch: Any) -> None:
        self.torch = torch
        self.device = functools.cache(self._device)

    def _device(self, number: int) -> object:
        return self.torch.device("cpu") if number == ON_HOST else self.torch.device("cuda", number)

    @functools.cached_property
    def _pinned_example(self) -> object:
        """A tensor from the pinned pool, or None if the extension cannot tell which others are."""
        torch = self.torch
        if not torch_of(torch).use_records():
            return None
        with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
            return torch.empty(0, device="cpu", pin_memory=True)

    def upload_few_pinned(self, value: object, device: int) -> object:
        """None unless `value` suits the short cut of few_pinned.cpp. CUDA has been started."""
        if (example := self._pinned_example) is None:
            return None
        return _core.upload_few_pinned(value, example, self.device(device), device)

    def _dtype(self, name: str | None) -> object:
        if name is not None and not hasattr(self.torch, name):
            raise refusal(f"torch has no type {name}")
        return name and getattr(self.torch, name)

    def new(self, shape: tuple[int, ...], dtype: str, spec: Spec) -> Any:
        device = self.device(spec.device)
        return self.torch.empty(
            shape, dtype=self._dtype(dtype), device=device, pin_memory=spec.pinned
        )

    def like(self, arrays: list[Any], spec: Spec) -> list[Any]:
        if not isinstance(arrays[0], self.torch.Tensor):
            return super().like(arrays, spec)
        # This is where most of the time goes, and each keyword adds to it.
        empty_like, device = self.torch.empty_like, self.device(spec.device)
        if spec.dtype is None and not spec.pinned:
            return [empty_like(each, device=device) for each in arrays]
        dtype, pinned = self._dtype(spec.dtype), spec.pinned
        return [empty_like(each, device=device, dtype=dtype, pin_memory=pinned) for each in arrays]

    def packed_like(self, group: Group, spec: Spec) -> list[Any]:
        if group.kind is not self:
            return super().packed_like(group, spec)
        arrays = group.arrays
        block = self.new((group.elements,), spec.dtype or name_of(arrays[0].dtype), spec)
        made: list[Any] = [None] * len(arrays)
        first = 0
        # A split makes each view several times as fast as any other call. Its "unsafe" form gives
        # each a version counter of its own, which is right since nothing else uses the block.
        for positions, rows in group.families:
            shape = arrays[positions[0]].shape
            whole = (sum(rows), *shape[1:]) if shape else (len(rows),)
            strides = [math.prod(whole[axis + 1 :]) for axis in range(len(whole))]
            joined = block.as_strided(whole, strides, first)
            first += math.prod(whole)
            if shape:
                views = joined.unsafe_split_with_sizes(rows)
            else:
                views = [each.squeeze_() for each in joined.unsafe_split(1)]
            for position, view in zip(positions, views, strict=True):
                made[position] = view
        return made

    def assign(self, dst: Any, src: Any) -> None:
        dst.copy_(src)

    def is_special(self, array: Any) -> bool:
        is_dense = array.layout == self.torch.strided and not array.is_nested
        return bool(not is_dense or array.is_quantized or array.is_conj() or array.is_neg())

    def move_special(self, array: Any, device: int | None, dtype: str | None, pinned: bool) -> Any:
        moved = array.to(
            device=None if device is None else self.device(device),
            dtype=self._dtype(dtype) if array.is_floating_point() else None,
        )
        return moved.pin_memory() if pinned and moved.is_cpu else moved


class NumPyKind(Kind):
    name = "NumPy"

    def new(self, shape: tuple[int, ...], dtype: str, spec: Spec) -> Any:
        numpy, cupy = sys.modules["numpy"], sys.modules.get("cupy")
        element = _numpy_type(dtype, self)
        if not spec.pinned:
            return numpy.empty(shape, element)
        size = max(math.prod(shape) * element.itemsize, 1)
        # CuPy keeps a pool, where the driver takes milliseconds for each block.
        memory = cupy.cuda.alloc_pinned_memory(size) if cupy else empty(size, space="pinned")
        return numpy.ndarray(shape, element, memory if cupy else numpy.asarray(memory))

    def like(self, arrays: list[Any], spec: Spec) -> list[Any]:
        if spec.pinned:
            return super().like(arrays, spec)
        element = _numpy_type(spec.dtype or name_of(arrays[0].dtype), self)
        new = sys.modules["numpy"].empty
        return [new(each.shape, element) for each in arrays]

    def is_special(self, array: Any) -> bool:
        return bool(array.dtype.hasobject)


class CuPyKind(Kind):
    name = "CuPy"

    @functools.cached_property
    def cupy(self) -> Any:
        try:
            return importlib.import_module("cupy")
        except ImportError:
            raise refusal(
                "NumPy arrays go to a GPU as CuPy's, which is not installed; "
                "give like=torch or like=cbx"
            ) from None

    def new(self, shape: tuple[int, ...], dtype: str, spec: Spec) -> Any:
        with self.cupy.cuda.Device(spec.device):
            return self.cupy.ndarray(shape, _numpy_type(dtype, self))

    def like(self, arrays: list[Any], spec: Spec) -> list[Any]:
        element = _numpy_type(spec.dtype or name_of(arrays[0].dtype), self)
        with self.cupy.cuda.Device(spec.device):
            return [self.cupy.ndarray(each.shape, element) for each in arrays]

    def assign(self, dst: Any, src: Any) -> None:
        with dst.device:
            dst[...] = src


def _numpy_type(name: str, kind: Kind) -> Any:
    try:
        return sys.modules["numpy"].dtype(name)
    except TypeError:
        raise refusal(f"{kind.name} has no type {name}") from None


class OwnKind(Kind):
    name = "cbx"

    def new(self, shape: tuple[int, ...], dtype: str, spec: Spec) -> Any:
        if spec.device != ON_HOST:
            return empty(shape, dtype, device=spec.device)
        return empty(shape, dtype, space="pinned" if spec.pinned else "pageable")

    def reshape(self, vector: Any, shape: tuple[int, ...]) -> Any:
        return Array.from_address(vector.address, shape, vector.dtype, owner=vector)

    def assign(self, dst: Any, src: Any) -> None:
        raise refusal("a cbx.Array cannot be converted to another type; use torch's or CuPy's")


NUMPY, CUPY, OWN = NumPyKind(), CuPyKind(), OwnKind()
torch_kind = functools.cache(TorchKind)


def kind_named_by(like: object) -> Kind:
    """Takes an array, its class or its package."""
    source = like if isinstance(like, type) else type(like)
    names = [getattr(like, "__name__", ""), *(each.__module__ for each in source.__mro__)]
    for package in (name.partition(".")[0] for name in names):
        if package in ("torch", "cupy", "cbx"):
            return {"cupy": CUPY, "cbx": OWN}.get(package) or torch_kind(sys.modules["torch"])
    raise refusal(f"like is a {type(like).__name__}; give torch, cupy, cbx or an array of theirs")


def is_floating(dtype: str) -> bool:
    return dtype in DTYPES and "float" in dtype
