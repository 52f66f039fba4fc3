"""How each type of array is read. The extension asks once for each type in a call."""

import functools
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any, NamedTuple

from . import _core
from ._array import Array
from ._constants import SPACES
from ._devices import has_current_context
from ._frameworks import Framework, cupy_of, loaded_framework, torch_of
from ._layout import DTYPES, ON_HOST, TYPESTRS, Description
from ._records import HOLDS_OBJECTS, check_fields, name_dtype
from ._streams import LEGACY_STREAM, Place, place_of

# The extension finds these here too.
__all__ = ["has_current_context", "loaded_framework", "place_of"]

_NAME_OF_DLPACK = {pair: name for name, pair in DTYPES.items()}
_NAME_OF_TYPESTR = {typestr: name for name, typestr in TYPESTRS.items()}


class Reader(NamedTuple):
    describe: Callable[[Any, bool], object]  # gives a DLPack capsule or a Description
    framework: Framework | None = None
    order: Callable[[Any, int, int, int, bool], None] | None = None  # as `_order`
    unwrap: Callable[[Any], object] | None = None
    exchange: object = None  # DLPack's C table, which spares `describe`
    is_torch: bool = False
    is_cupy: bool = False  # `describe` is then asked only about the type of its elements
    tries_buffer: bool = False  # the buffer protocol spares `describe` too
    orders_buffers: bool = False  # `order` is needed even then
    known_records: bool = False  # see torch_records.hpp
    grad_enabled: Callable[[], bool] = bool


@functools.lru_cache(maxsize=256)
def reader_for(kind: Any) -> Reader:
    if Array in kind.__mro__:
        return Reader(Array._describe)
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and torch.Tensor in kind.__mro__:
        framework = torch_of(torch)
        may_wrap = kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
        return Reader(
            framework.describe,
            framework,
            unwrap=framework.unwrap if may_wrap else None,
            exchange=getattr(kind, "__dlpack_c_exchange_api__", None),
            is_torch=True,
            known_records=framework.use_records(),
            grad_enabled=torch.is_grad_enabled,
        )
    if cupy and cupy.ndarray in kind.__mro__:
        return Reader(_name_cupy_type, cupy_of(cupy), is_cupy=True)
    if kind.__module__.partition(".")[0] in ("jax", "jaxlib"):
        return Reader(_describe_immutable, order=_order)
    # Numba's managed and mapped arrays are NumPy's, with a stream.
    has_stream = hasattr(kind, "__cuda_array_interface__")
    return Reader(_describe, order=_order, tries_buffer=True, orders_buffers=has_stream)


def is_list_of_arrays(value: object) -> bool:
    """For what has no buffer and no DLPack. A set has no order, and a dict would give its keys."""
    return (
        isinstance(value, Iterable)
        and not isinstance(value, str | Mapping | Set)
        and not hasattr(value, "__array_interface__")
        and not hasattr(value, "__cuda_array_interface__")
    )


def name_dlpack_type(code: int, bits: int, lanes: int) -> str:
    if bits * lanes % 8 or not bits * lanes:
        raise TypeError(f"its elements have {bits * lanes} bits, which is not whole bytes")
    name = _NAME_OF_DLPACK.get((code, bits), f"DLPack type {code} of {bits} bits")
    return name if lanes == 1 else f"{lanes} x {name}"


def name_buffer_type(array: Any, struct_format: str, written: bool) -> tuple[str, bool]:
    """Also says whether the array must be treated as read-only."""
    if "O" in re.sub(":[^:]*:", "", struct_format):
        raise TypeError(HOLDS_OBJECTS)
    name = name_dtype(array.dtype) if hasattr(array, "dtype") else repr(struct_format)
    return name, check_fields(array.obj if isinstance(array, memoryview) else array, written)


def _name_cupy_type(array: Any, written: bool) -> tuple[str, bool]:
    return name_dtype(array.dtype), check_fields(array, written)


def _describe(array: Any, written: bool) -> object:
    if (interface := getattr(array, "__array_interface__", None)) and isinstance(
        interface.get("data"), tuple
    ):
        return _describe_interface(array, interface, written, on_device=False)
    if hasattr(array, "__dlpack__"):
        return _export(array, None)
    if interface := getattr(array, "__cuda_array_interface__", None):
        return _describe_interface(array, interface, written, on_device=True)
    raise TypeError(
        f"a {type(array).__name__} is not an array: it has no DLPack, buffer or array interface"
    )


def _describe_interface(
    array: Any, interface: dict[str, Any], written: bool, on_device: bool
) -> Description:
    typestr = interface["typestr"]
    if interface.get("mask") is not None:
        raise TypeError("it has a mask")
    if typestr[1:2] == "O":
        raise TypeError(HOLDS_OBJECTS)
    name = _NAME_OF_TYPESTR.get(typestr) or name_dtype(getattr(array, "dtype", typestr))
    itemsize = int(typestr[2:].partition("[")[0]) * (4 if typestr[1] == "U" else 1)
    address, read_only = interface["data"]
    read_only = check_fields(array, written) or bool(read_only)
    device = _device_of(address) if on_device and address else ON_HOST
    shape, strides = tuple(interface["shape"]), interface.get("strides")
    return address or 0, name, itemsize, shape, strides, device, read_only, False, interface


def _device_of(address: int) -> int:
    """For memory that kernels use. The driver calls it pageable if it is system memory."""
    space, device = _core.pointer_space(address)
    if SPACES.words[space] == "pageable" and not _core.on_host_back_end():
        return _core.device_current()
    return device


# JAX's arrays must not change, but its capsules do not say so.
def _describe_immutable(array: Any, written: bool) -> Description:
    held = _core.Operands()
    return (*held.add(_Exporter(array), "its buffer", False, None)[:6], True, False, held)


class _Exporter:
    def __init__(self, array: Any) -> None:
        self.__dlpack__ = array.__dlpack__


def _export(array: Any, stream: int | None) -> object:
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 1))
    except TypeError:
        return array.__dlpack__(stream=stream)


def _order(array: Any, own_device: int, stream: int, device: int, just_read: bool) -> None:
    """Has a stream on `device` wait for the work of the array's producer."""
    here = Place(stream, device)
    if own_device != ON_HOST and hasattr(array, "__dlpack__"):
        # DLPack's streams are those of the array's own device, and reading it named the default.
        told = stream if stream and own_device == device else LEGACY_STREAM
        if told != LEGACY_STREAM or not just_read:
            _export(array, told)
        _core.order_places(Place(told, own_device), here)
    elif producer := getattr(array, "__cuda_array_interface__", {}).get("stream"):
        _core.order_places(place_of(producer, own_device), here)
