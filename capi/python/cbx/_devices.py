"""Devices, and making one current for the length of a call."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from typing import NamedTuple

from . import _core
from ._constants import ACCESSES, BACKENDS, EXECUTOR_HOST, ROUTES, SPACES, Backend, Route
from ._errors import STATUSES, error_for, refusal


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


def capabilities(device: int | None = None) -> Capabilities:
    """Describes a device, by default the current one."""
    found = _core.device_capabilities(current_device() if device is None else device)
    return Capabilities(
        BACKENDS.words[found[0]], found[1], ROUTES.words_of_bits(found[2]), *found[3:]
    )


@functools.cache
def on_host_back_end() -> bool:
    # Unlike the capabilities, this starts no context and loads nothing.
    return _core.can_use_space(EXECUTOR_HOST, SPACES.codes["device"], 0) != ACCESSES.codes["none"]


_STAY = contextlib.nullcontext()


def on_device(device: int | None) -> contextlib.AbstractContextManager[None]:
    """Makes a device current, unless it is None.

    A default stream's handle, and a new event, stream or allocation, belong to the thread's
    context. An array need not, and the C ABI never changes the context, so that is done here.
    """
    if device is None or device == _core.device_current():
        return _STAY
    if device not in range(count := device_count()):
        raise refusal(f"device is {device!r}, but the devices are numbered 0 to {count - 1}")
    return _in_primary_context(device)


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
