"""The real CuPy, on a GPU."""

import cbx
import cupy
import numpy as np
import pytest
from fakes import OnlyCudaInterface, OnlyDLPack
from support import eventually, gate, noise, placed, same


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


def test_the_current_stream_is_used_and_the_pool_does_not_reuse_memory_in_flight():
    side, pool = cupy.cuda.Stream(non_blocking=True), cupy.get_default_memory_pool()
    src, dst = cupy.asarray(noise(4096)), np.asarray(placed(np.zeros(4096, "uint8"), "pinned"))
    address = src.data.ptr
    cbx.warm_up(side)
    cbx.synchronize()
    with gate(side.ptr):
        with side:
            cbx.copy(dst, src)
        del src
        others = [cupy.empty(4096, "uint8") for _ in range(4)]
        assert address not in [each.data.ptr for each in others]
        cbx.synchronize()
        assert not dst.any()
        held = pool.used_bytes()
    eventually(lambda: pool.used_bytes() == held - 4096)
    same(dst, noise(4096))


def test_cupy_shares_cbxs_arrays_and_streams():
    array, stream = placed(noise((4, 6))), cbx.Stream()
    for view in cupy.asarray, cupy.from_dlpack:
        assert view(array).data.ptr == array.address
        same(view(array).get(), noise((4, 6)))
    assert cupy.cuda.Stream.from_external(stream).ptr == stream.handle
