"""The real CuPy, on a GPU."""

import cbx
import cupy
import numpy as np
import pytest
from fakes import OnlyCudaInterface, OnlyDLPack
from support import eventually, fetched, gate, noise, placed, same


@pytest.mark.parametrize("dtype", ["bool", "float16", "complex128", "int32"])
@pytest.mark.parametrize("key", [np.s_[:], np.s_[::-1, 1::2], np.s_[2, 3, ...], np.s_[:0]])
def test_views(dtype, key):
    values, expected = noise((6, 8), dtype), np.zeros((6, 8), dtype)
    device = cupy.asarray(expected)
    cbx.copy([device[key]], [values[key]])
    expected[key] = values[key]
    same(device.get(), expected)


def test_managed_arrays_and_cupys_own_protocols():
    values, found = noise(64), np.zeros((3, 64), "uint8")
    managed = cupy.ndarray(64, "uint8", cupy.cuda.malloc_managed(64))
    device = cupy.asarray(values)
    cbx.copy(managed, device)
    cbx.copy(list(found), [managed, OnlyDLPack(device), OnlyCudaInterface(device)])
    same(found, np.stack([values] * 3))


@pytest.mark.parametrize("size", [4096, 17 << 20])
def test_the_current_stream_is_used_and_the_pool_does_not_reuse_memory_in_flight(size):
    side, pool = cupy.cuda.Stream(non_blocking=True), cupy.get_default_memory_pool()
    src = cupy.asarray(np.resize(noise(4096), size))[:4096]
    dst = np.asarray(placed(np.zeros(4096, "uint8"), "pinned"))
    address = src.data.ptr
    cbx.warm_up(side)
    cbx.synchronize()
    with gate(side.ptr):
        with side:
            cbx.copy(dst, src)
        del src
        others = [cupy.empty(size, "uint8") for _ in range(4)]
        assert address not in [each.data.ptr for each in others]
        cbx.synchronize(0)
        assert not dst.any()
        held = pool.used_bytes()
    eventually(lambda: pool.used_bytes() == held - size)
    same(dst, noise(4096))


@pytest.mark.parametrize("kind", ["pool", "async"])
@pytest.mark.parametrize("side", [False, True])
def test_memory_is_reused_at_once_in_the_stream_that_allocated_it(side, kind):
    stream = cupy.cuda.Stream(non_blocking=True) if side else cupy.cuda.Stream.null
    allocate = cupy.cuda.MemoryPool().malloc if kind == "pool" else cupy.cuda.malloc_async
    size = 17 << 20  # more than cbx would hold to save itself the question
    src, dsts = placed(noise((8, 64)), "pinned"), cbx.empty((8, 64))
    cbx.warm_up(stream)
    addresses = set()
    with stream, cupy.cuda.using_allocator(allocate):
        cupy.empty(size, "uint8")
        with gate(stream.ptr):
            for row in range(8):
                layer = cupy.empty(size, "uint8")[:64]
                cbx.copy(layer, src[row])
                cbx.copy(dsts[row], layer)
                addresses.add(layer.data.ptr)
                del layer
    knows_stream = kind == "async" or cupy.__version__ in cbx._frameworks.CHECKED_CUPY
    assert len(addresses) == (1 if knows_stream else 8)
    same(fetched(dsts), noise((8, 64)))


def test_system_memory_is_read_in_stream_order():
    # The CPU can use it with or without HMM, so a copy in stream order stands for the kernel.
    system = cupy.ndarray(64, "uint8", cupy.cuda.memory.malloc_system(64))
    src, dst, side = placed(noise(64)), cbx.empty(64), cupy.cuda.Stream(non_blocking=True)
    for _ in range(2):  # The first allocates the staging.
        cbx.copy(system, np.zeros(64, "uint8"))
        cbx.copy(dst, system)
    cbx.synchronize()
    with side, gate(side.ptr):
        cbx.copy(system, src)
        cbx.copy(dst, system)
    same(fetched(dst), noise(64))


def test_cupys_devices():
    assert cbx.empty(1, device=cupy.cuda.Device(0)).device == 0


def test_cupy_shares_cbxs_arrays_and_streams():
    array, stream = placed(noise((4, 6))), cbx.Stream()
    for view in cupy.asarray, cupy.from_dlpack:
        assert view(array).data.ptr == array.address
        same(view(array).get(), noise((4, 6)))
    if hasattr(cupy.cuda.Stream, "from_external"):  # new in CuPy 14
        assert cupy.cuda.Stream.from_external(stream).ptr == stream.handle


def test_events_between_layers():
    values = noise((2, 5, 8))
    src, dst = placed(values, "pinned"), cupy.zeros((2, 5, 8), "uint8")
    events = [cupy.cuda.Event(disable_timing=True), cupy.cuda.Event()]
    copies = cupy.cuda.Stream(non_blocking=True)
    cupy.cuda.Device().synchronize()
    with gate(copies.ptr):
        cbx.copy_indexed(list(dst), list(src), range(5), events=events, stream=copies)
        assert not events[0].done
    for layer, event in enumerate(events):
        event.synchronize()
        same(dst[layer].get(), values[layer])
    with pytest.raises(cbx.InvalidArgumentError, match="give an event"):
        cbx.copy_indexed(dst, src, [0], events=[copies])
