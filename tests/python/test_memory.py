"""cbx's own arrays, and memory spaces."""

import gc
import mmap
import weakref
from types import SimpleNamespace

import cbx
import numpy as np
import pytest
from support import eventually, fetched, noise, placed, same


@pytest.mark.parametrize("space", ["pageable", "pinned", "device", "managed"])
def test_an_array_knows_itself(space):
    array = cbx.empty((2, 3), np.float32, space=space)
    assert (array.shape, array.strides, array.dtype) == ((2, 3), (12, 4), "float32")
    assert (array.nbytes, array.itemsize, len(array)) == (24, 4, 2)
    assert array.space == cbx.space_of(array) == space
    assert array.device == (0 if space in ("device", "managed") else None)
    assert space in repr(array)


@pytest.mark.parametrize(
    "key", [1, -1, np.s_[1:], np.s_[..., 2], np.s_[::-1, ..., ::3], np.s_[0, 1, 2], np.s_[5:], ()]
)
def test_slices_are_numpys(key):
    values = noise((3, 4, 5), "int16")
    array = placed(values, "pinned")
    same(np.asarray(array[key]), values[key])
    same(np.from_dlpack(array[key]), values[key])


@pytest.mark.parametrize("key", [3, -4, (0, 0, 0), (..., ...)])
def test_bad_indices(key):
    with pytest.raises(IndexError):
        cbx.empty((3, 4))[key]


@pytest.mark.parametrize("view", [np.asarray, np.from_dlpack])
def test_a_view_shares_and_holds_the_memory(view):
    array = cbx.empty(4, space="pinned")
    alive, address, seen = weakref.ref(array), array.address, view(array)
    del array
    gc.collect()
    assert alive() is not None
    assert seen.ctypes.data == address
    del seen
    assert alive() is None


@pytest.mark.on("stand_in", "gpu")
def test_numpy_cannot_view_device_memory():
    with pytest.raises(TypeError, match=r"cbx\.copy"):
        np.asarray(cbx.empty(4))
    assert cbx.empty(4).__dlpack_device__() == (2, 0)
    assert cbx.can_use("host", cbx.empty(4)) == cbx.can_use_space("host", "device") == "none"
    assert cbx.can_use(0, cbx.empty(4, space="pinned")) == "remote"


@pytest.mark.on("host")
@pytest.mark.parametrize("space", ["device", "managed"])
def test_with_no_gpu_all_memory_is_the_hosts(space):
    array = placed(noise(4), space)
    same(np.from_dlpack(array), noise(4))
    assert array.__dlpack_device__() == (1, 0)
    assert not hasattr(array, "__cuda_array_interface__")


def test_executors_use_their_own_memory():
    assert cbx.can_use(0, cbx.empty(4)) == cbx.can_use_space(0, "device") == "native"
    assert cbx.can_use("host", b"abcd") == "native"
    with pytest.raises(ValueError, match="executor is 'gpu'"):
        cbx.can_use("gpu", b"abcd")


@pytest.mark.parametrize(
    "spell", [int, np.int64, "cuda:{}".format, lambda n: SimpleNamespace(id=n)]
)
def test_devices_are_named_as_the_frameworks_name_them(spell):
    last = cbx.device_count() - 1
    assert cbx.empty(1, device=spell(last)).device == cbx.Stream(spell(last)).device == last
    assert cbx.capabilities(spell(last)) == cbx.capabilities(last)
    assert cbx.can_use_space(spell(last), "device", spell(last)) == "native"
    assert cbx.empty(1, device="cuda").device == cbx.current_device()


def test_from_address():
    values = noise((4, 4), "int32")
    memory = placed(values)
    view = cbx.Array.from_address(memory.address, 4, "int32", strides=[20], read_only=True)
    assert (view.space, view.device) == ("device", 0)
    same(fetched(view), values.diagonal())
    with pytest.raises(ValueError, match="dst is read-only"):
        cbx.copy(view, values[0])
    host = cbx.Array.from_address(values.ctypes.data, 4, read_only=True, owner=values)
    assert not np.from_dlpack(host).flags.writeable


def test_a_view_past_its_allocation_is_refused():
    memory = cbx.empty(256)
    view = cbx.Array.from_address(memory.address, 1 << 22)
    with pytest.raises(ValueError, match="past its device allocation"):
        cbx.copy(view, bytes(1 << 22))


def test_pinning_lasts_as_long_as_its_views():
    pages = mmap.mmap(-1, 8192)
    view = cbx.pin(pages)[:4]
    assert cbx.space_of(pages) == view.space == "pinned"
    cbx.copy(view, b"abcd")
    assert pages[:4] == b"abcd"
    del view
    eventually(lambda: cbx.space_of(pages) == "pageable")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: cbx.empty(-1), ValueError, "none negative"),
        (lambda: cbx.empty(1, "real"), ValueError, "dtype is 'real'"),
        (lambda: cbx.empty(1, space="gpu"), ValueError, "space is 'gpu'"),
        (lambda: cbx.empty(1, device=99), ValueError, "device is 99"),
        (lambda: cbx.empty(1, device="cpu"), ValueError, "device is 'cpu'; give a GPU"),
        (lambda: cbx.empty((2**40, 2**40)), ValueError, "too large"),
        (lambda: cbx.empty(2**62), MemoryError, "cannot allocate"),
        (lambda: cbx.pin(cbx.empty(1)), ValueError, "only host memory"),
        (lambda: cbx.Array.from_address(0, 1), ValueError, "address is 0x0"),
        (lambda: cbx.Array.from_address(8, 1, strides=(1, 1)), ValueError, "do not fit"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
