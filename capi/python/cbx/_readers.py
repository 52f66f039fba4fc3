"""How each type of array is read. The extension asks once for each type in a call."""

import functools
import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _core
from ._array import Array
from ._frameworks import Framework, cupy_of, torch_of
from ._layout import DTYPES, ON_HOST, TYPESTRS
from ._streams import LEGACY_STREAM, order_streams

_NAME_OF_DLPACK = {pair: name for name, pair in DTYPES.items()}
_NAME_OF_TYPESTR = {typestr: name for name, typestr in TYPESTRS.items()}
_HOLDS_OBJECTS = "it holds references to Python objects, which cannot be copied as bytes"


class Reader(NamedTuple):
    describe: Callable[[Any], object]  # gives a DLPack capsule or the fields of a Layout
    framework: Framework | None = None
    order: Callable[[Any, int], None] | None = None  # has a stream wait for the array's producer
    inspect: Callable[[Any, bool], None] | None = None
    exchange: object = None  # DLPack's C table, which spares `describe`
    tries_buffer: bool = False  # so does the buffer protocol
    known_records: bool = False  # see torch_records.hpp
    grad_enabled: Callable[[], bool] = bool


@functools.lru_cache(maxsize=256)
def reader_for(kind: Any) -> Reader:
    if Array in kind.__mro__:
        return Reader(Array._live_layout)
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and torch.Tensor in kind.__mro__:
        if kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            raise TypeError(f"a {kind.__name__} has no memory of its own; pass a plain tensor")
        framework = torch_of(torch)
        return Reader(
            framework.export,
            framework,
            inspect=framework.inspect,
            exchange=getattr(kind, "__dlpack_c_exchange_api__", None),
            known_records=framework.has_known_records(),
            grad_enabled=torch.is_grad_enabled,
        )
    if cupy and cupy.ndarray in kind.__mro__:
        return Reader(_describe_cupy, cupy_of(cupy))
    if kind.__module__.partition(".")[0] in ("jax", "jaxlib"):
        return Reader(_describe_immutable, order=_order)
    return Reader(_describe, order=_order, tries_buffer=True)


def name_dlpack_type(code: int, bits: int, lanes: int) -> str:
    if bits * lanes % 8 or not bits * lanes:
        raise TypeError(f"its elements have {bits * lanes} bits, which is not whole bytes")
    name = _NAME_OF_DLPACK.get((code, bits), f"DLPack type {code} of {bits} bits")
    return name if lanes == 1 else f"{lanes} x {name}"


def name_buffer_type(array: Any, struct_format: str) -> str:
    if "O" in re.sub(":[^:]*:", "", struct_format):
        raise TypeError(_HOLDS_OBJECTS)
    return _name_dtype(array.dtype) if hasattr(array, "dtype") else repr(struct_format)


@functools.lru_cache(maxsize=256)
def _name_dtype(dtype: Any) -> str:
    if getattr(dtype, "hasobject", False):
        raise TypeError(_HOLDS_OBJECTS)
    if _hides_fields(dtype):
        raise TypeError(
            "its elements have bytes outside their fields, as a view of some fields has; "
            "copy the whole records, or each field on its own"
        )
    return sys.intern(str(dtype))


def _hides_fields(dtype: Any) -> bool:
    """Whether a record has gaps other than those that alignment explains."""
    if not getattr(dtype, "names", None):
        return False
    end = 0
    for field, offset, *_ in sorted((dtype.fields[n] for n in dtype.names), key=lambda f: f[1]):
        if offset - end >= (field.alignment if dtype.isalignedstruct else 1):
            return True
        end = max(end, offset + field.itemsize)
    return bool(dtype.itemsize - end >= dtype.alignment)


# Faster than either of CuPy's protocols, and it serves every type and stride.
def _describe_cupy(array: Any) -> object:
    data, name = array.data, _name_dtype(array.dtype)
    device = max(data.device_id, 0)
    return data.ptr, name, array.itemsize, array.shape, array.strides, device, False


def _describe(array: Any) -> object:
    if (interface := getattr(array, "__array_interface__", None)) and isinstance(
        interface.get("data"), tuple
    ):
        return _describe_interface(array, interface, on_device=False)
    if hasattr(array, "__dlpack__"):
        return _export(array, None)
    if interface := getattr(array, "__cuda_array_interface__", None):
        return _describe_interface(array, interface, on_device=True)
    raise TypeError(
        f"a {type(array).__name__} is not an array: it has no DLPack, buffer or array interface"
    )


def _describe_interface(array: Any, interface: dict[str, Any], on_device: bool) -> object:
    typestr = interface["typestr"]
    if interface.get("mask") is not None:
        raise TypeError("it has a mask")
    if typestr[1:2] == "O":
        raise TypeError(_HOLDS_OBJECTS)
    name = _NAME_OF_TYPESTR.get(typestr) or _name_dtype(getattr(array, "dtype", typestr))
    itemsize = int(typestr[2:].partition("[")[0]) * (4 if typestr[1] == "U" else 1)
    address, read_only = interface["data"]
    device = _core.pointer_space(address)[1] if on_device and address else ON_HOST
    shape, strides = tuple(interface["shape"]), interface.get("strides")
    return address or 0, name, itemsize, shape, strides, device, bool(read_only), interface


# JAX's arrays must not change, but its capsules do not say so.
def _describe_immutable(array: Any) -> object:
    held = _core.Operands()
    return (*held.add(_Exporter(array), "its buffer", False, None)[:6], True, held)


class _Exporter:
    def __init__(self, array: Any) -> None:
        self.__dlpack__ = array.__dlpack__


def _export(array: Any, stream: int | None) -> object:
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 1))
    except TypeError:
        return array.__dlpack__(stream=stream)


def _order(array: Any, stream: int) -> None:
    if hasattr(array, "__dlpack__"):
        # The first export has ordered the default stream already.
        if stream > LEGACY_STREAM:
            _export(array, stream)
    elif producer := array.__cuda_array_interface__.get("stream"):
        order_streams(producer, stream)
