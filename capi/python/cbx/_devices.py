"""Devices, and making one current for the length of a call."""

import contextlib
import ctypes
import functools
import operator
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol, SupportsIndex

from . import _core
from ._constants import BACKENDS, ROUTES, Backend, Route
from ._errors import STATUSES, error_for, refusal


class _TorchDevice(Protocol):
    @property
    def type(self) -> str: ...


class _CuPyDevice(Protocol):
    @property
    def id(self) -> int: ...


DeviceLike = SupportsIndex | str | _TorchDevice | _CuPyDevice


class Capabilities(NamedTuple):
    """What a device and its driver can do; see cbx_capabilities in cbx.h."""

    backend: Backend
    driver_version: int
    routes: frozenset[Route]
    compute_capability: int
    multiprocessors: int
    numa_node: int
    memory_bytes: int
    name: str
    why_no_batch: str
    why_no_kernel: str


def device_count() -> int:
    """The number of devices. The host back end has one."""
    return _core.device_count()


def current_device() -> int:
    """The device of this thread's CUDA context, which torch and CuPy set; else 0."""
    return _core.device_current()


def number_of(device: Any, name: str = "device") -> int:
    """Takes a number, "cuda", "cuda:1", or a device of torch or CuPy. None is the current one."""
    if hasattr(given := getattr(device, "id", device), "__index__"):
        return operator.index(given)
    if (spelled := re.fullmatch(r"cuda(?::(\d+))?", str(device))) or device is None:
        return int(spelled[1]) if spelled and spelled[1] else current_device()
    raise refusal(
        f"{name} is {device!r}; give a GPU's number, 'cuda:N', or a device of torch or CuPy"
    )


def capabilities(device: DeviceLike | None = None) -> Capabilities:
    """Describes a device, by default the current one."""
    found = _core.device_capabilities(number_of(device))
    return Capabilities(
        BACKENDS.words[found[0]], found[1], ROUTES.words_of_bits(found[2]), *found[3:]
    )


def has_current_context() -> bool:
    context = ctypes.c_void_p()
    _call_driver("cuCtxGetCurrent", 4000, ctypes.byref(context))
    return bool(context.value)


_STAY = contextlib.nullcontext()


def on_device(device: DeviceLike | None) -> contextlib.AbstractContextManager[None]:
    """Makes a device current, unless it is None.

    A default stream's handle, and a new event, stream or allocation, belong to the thread's
    context. An array need not, and the C ABI never changes the context, so that is done here.
    """
    if device is None or (number := number_of(device)) == _core.device_current():
        return _STAY
    if number not in range(count := device_count()):
        raise refusal(f"device is {device!r}, but the devices are numbered 0 to {count - 1}")
    return _in_primary_context(number)


@contextlib.contextmanager
def _in_primary_context(device: int) -> Iterator[None]:
    _call_driver("cuCtxPushCurrent", 4000, _primary_context(device))
    try:
        yield
    finally:
        _call_driver("cuCtxPopCurrent", 4000, ctypes.byref(ctypes.c_void_p()))


# Never released, as in the library: the last release would free everything in the context.
@functools.cache
def _primary_context(device: int) -> ctypes.c_void_p:
    handle, context = ctypes.c_int(), ctypes.c_void_p()
    _call_driver("cuDeviceGet", 2000, ctypes.byref(handle), device)
    _call_driver("cuDevicePrimaryCtxRetain", 7000, ctypes.byref(context), handle)
    return context


@functools.cache
def _entry_point(name: str, version: int) -> "ctypes._CFunctionType":
    address = ctypes.c_void_p()
    result = ctypes.CDLL("libcuda.so.1").cuGetProcAddress_v2(
        name.encode(), ctypes.byref(address), version, ctypes.c_uint64(1), None
    )
    if result or not address.value:
        raise error_for(STATUSES.index("driver"), f"the driver has no {name}", None)
    return ctypes.CFUNCTYPE(ctypes.c_int)(address.value)


def _call_driver(name: str, version: int, *arguments: object) -> None:
    if result := _entry_point(name, version)(*arguments):
        raise error_for(STATUSES.index("driver"), f"{name} failed with CUDA error {result}", None)
