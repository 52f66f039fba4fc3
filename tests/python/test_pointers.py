"""What cbx believes about a pointer, and what it tells the library."""

import cbx
import numpy as np
import pytest
from support import VALUES, alias, blank, fetched, gate, in_context, placed, same, stand_in_controls

pytestmark = pytest.mark.on("stand_in", "gpu")


def test_tensors_that_are_refused(torch):
    plain, tensor = cbx.empty(4, "complex64"), torch.Tensor(cbx.empty(4, "complex64"))
    tensor.requires_grad = True
    cbx.copy(plain, tensor)
    with pytest.raises(ValueError, match=r"dst: it requires grad"):
        cbx.copy(tensor, plain)
    torch.grad_enabled = False
    cbx.copy(tensor, plain)
    storage = tensor.untyped_storage()
    for storage.size, words in (31, "has shrunk"), (0, "has been freed"):
        with pytest.raises(ValueError, match=f"src: its storage {words}"):
            cbx.copy(plain, tensor)
    tensor.conj = True
    with pytest.raises(ValueError, match=r"src: its conjugate or negative bit"):
        cbx.copy(plain, tensor)


def test_cupy_memory_that_was_freed_by_hand(cupy):
    src = cupy.ndarray(placed(VALUES), "Memory")
    plan = cbx.Plan([blank()], [src])
    src.data.mem.ptr = 0
    for call in plan.launch, lambda: cbx.copy([blank()], [src]):
        with pytest.raises(ValueError, match=r"srcs\[0\]: its memory has been freed"):
            call()


@pytest.fixture
def promised():
    """Says whether copying into `dsts` spares the driver every question about them."""

    def ask(dsts, **options):
        pairs, calls_of = cbx._core.Pairs(dsts, [VALUES] * len(dsts)), stand_in_controls().calls_of
        packed = cbx._options.pack_options({"src_space": "pageable", **options}, pairs)
        pairs.explain(packed, 0)  # The binding asks its own questions only once.
        before = calls_of(b"cuPointerGetAttributes")
        pairs.explain(packed, 0)
        return calls_of(b"cuPointerGetAttributes") == before

    with in_context(0):
        yield ask


@pytest.mark.on("stand_in")
def test_a_side_is_promised_only_if_all_of_it_is_plain_memory_of_the_device(promised, torch, cupy):
    def device(number=0):
        return blank("device", number)

    plain = [device(), torch.Tensor(device(), own=True), cupy.ndarray(device(), "Memory")]
    overlong = cupy.ndarray(device(), "Memory")
    overlong.data.mem.size -= 1
    assert promised(plain)
    assert not promised(plain, check=True)
    for other in (
        device(1),
        torch.Tensor(device(1), own=True),
        cupy.ndarray(device(1), "Memory"),
        alias(device()),
        blank("managed"),
        blank("pinned"),
        torch.Tensor(device()),
        cupy.ndarray(blank("managed"), "ManagedMemory"),
        overlong,
    ):
        assert not promised([other])
        assert not promised([*plain, other])
        assert not promised([other, *plain])


@pytest.mark.on("stand_in")
@pytest.mark.parametrize("planned", [False, True])
@pytest.mark.parametrize("route", ["auto", "kernel", "coalesce"])
@pytest.mark.parametrize("stream_device", [0, 1])
def test_copies_between_two_devices(stream_device, route, planned, torch):
    stream, values = cbx.Stream(stream_device), np.stack([VALUES] * 40)
    src, dst = placed(values, device=0), placed(np.zeros_like(values), device=1)
    dsts, srcs = ([torch.Tensor(row, own=True) for row in each] for each in (dst, src))
    if planned:
        cbx.Plan(dsts, srcs, stream=stream, route=route).launch(stream=stream)
    else:
        cbx.copy(dsts, srcs, stream=stream, route=route)
    same(fetched(dst, stream), values)


@pytest.mark.parametrize("planned", [False, True])
@pytest.mark.parametrize("order", ["auto", "any"])
def test_a_device_array_in_system_memory_is_read_in_stream_order(order, planned, cupy, stream):
    system, dst, src = blank("pageable"), blank("device"), placed(VALUES)
    array, cupy.streams[0] = cupy.ndarray(system, "SystemMemory"), stream.handle
    plan = cbx.Plan(dst, array, order=order)
    with gate(stream.handle):
        cbx.copy(alias(system), src, stream=stream, order="stream")  # as a kernel would
        plan.launch() if planned else cbx.copy(dst, array, order=order)
    same(fetched(dst), VALUES)


def test_system_memory_beside_pageable_arrays(cupy, stream):
    system, dst, found = blank("pageable"), blank("device"), np.zeros_like(VALUES)
    src, cupy.streams[0] = placed(VALUES), stream.handle
    cbx.copy(alias(system), src, stream=stream, order="stream")
    cbx.copy([dst, found], [cupy.ndarray(system, "SystemMemory"), src])
    same(found, VALUES)
    same(fetched(dst), VALUES)
