"""Which stream a copy takes, and which others it is ordered with."""

import contextlib
import threading
from types import SimpleNamespace

import cbx
import numpy as np
import pytest
from fakes import OnlyCudaInterface, OnlyDLPack
from support import (
    VALUES,
    alias,
    blank,
    captured,
    eventually,
    fetched,
    gate,
    in_context,
    noise,
    placed,
    same,
)

pytestmark = pytest.mark.on("stand_in", "gpu")


def assert_queued_in(handle, src, device=0, **options):
    """Downloads `src`, which holds VALUES, and checks that it waits behind this stream."""
    dst = blank()
    with gate(handle, device):
        cbx.copy(dst, src, **options)
        for each in range(cbx.device_count()):
            if (handle, device) != (0, each):
                with in_context(each):
                    cbx.synchronize(0)
        assert not np.asarray(dst).any()
    with in_context(device):
        cbx.synchronize(handle)
    eventually(lambda: np.asarray(dst).all())
    same(np.asarray(dst), VALUES)


@pytest.mark.parametrize(
    "spell",
    [
        lambda stream: stream,
        lambda stream: stream.handle,
        lambda stream: SimpleNamespace(cuda_stream=stream.handle),
        lambda stream: SimpleNamespace(ptr=stream.handle),
    ],
)
def test_a_given_stream(spell, stream):
    assert_queued_in(stream.handle, placed(VALUES), stream=spell(stream))


def test_the_current_stream(torch, cupy, stream):
    torch.streams[0] = cupy.streams[0] = stream.handle
    assert_queued_in(stream.handle, torch.Tensor(placed(VALUES)))
    assert_queued_in(stream.handle, cupy.ndarray(placed(VALUES)))


def test_a_given_stream_beats_the_current_one(torch, stream):
    other, dst, src = cbx.Stream(), blank(), torch.Tensor(placed(VALUES))
    torch.streams[0] = other.handle
    with gate(other.handle):
        cbx.copy(dst, src, stream=stream)
        stream.synchronize()
        same(np.asarray(dst), VALUES)


def test_two_frameworks_streams_are_joined_before_and_after(torch, cupy, stream):
    other = cbx.Stream()
    torch.streams[0], cupy.streams[0] = stream.handle, other.handle
    dst, src = torch.Tensor(blank("device")), cupy.ndarray(placed(VALUES))
    for held, follower in (other, stream), (stream, other):
        with gate(held.handle):
            cbx.copy(dst, src)
            assert not follower.done()
        follower.synchronize()
    same(fetched(dst.storage), VALUES)


@pytest.mark.on("stand_in")
def test_arrays_on_a_device_that_is_not_current(torch):
    there, far = placed(VALUES, device=1), cbx.Stream(device=1)
    assert (there.device, far.device) == (1, 1)
    with in_context(0):
        for src in torch.Tensor(there), there:
            dst = np.zeros_like(VALUES)
            with gate(0, device=1):
                cbx.copy(dst, src, order="stream")
                cbx.synchronize(0)
                assert not dst.any()
            cbx.synchronize()
            same(dst, VALUES)
        assert_queued_in(far.handle, there, device=1, stream=far)
        assert cbx.current_device() == 0


def test_other_producers_are_told_the_stream(stream):
    src = OnlyDLPack(placed(VALUES))
    same(fetched_from(src, stream), VALUES)
    assert src.told[-1] == stream.handle
    assert_queued_in(
        stream.handle, OnlyCudaInterface(src.array, stream.handle), stream=cbx.Stream()
    )


def fetched_from(src, stream):
    found = np.empty_like(VALUES)
    cbx.copy(found, src, stream=stream)
    return found


@pytest.mark.parametrize("busy", [False, True])
def test_a_pinned_array_among_pageable_ones_keeps_its_order(busy, stream):
    device, pinned, table = placed(VALUES), blank(), cbx.empty((101, 64))
    hosts = [*np.zeros((50, 64), "uint8"), pinned, *np.zeros((50, 64), "uint8")]
    with gate(stream.handle) if busy else contextlib.nullcontext():
        cbx.copy(pinned, device, stream=stream)
        if not busy:
            stream.synchronize()
        cbx.copy(list(table), hosts, stream=stream)
    same(fetched(table[50], stream), VALUES)
    np.asarray(pinned)[:] = 0
    cbx.copy(hosts, list(table), stream=stream)
    stream.synchronize()
    same(np.asarray(pinned), VALUES)


def test_a_host_copy_follows_its_stream_and_is_finished_on_return(stream):
    device, middle, last = placed(VALUES), blank(), blank()
    copier = threading.Thread(target=lambda: cbx.copy(last, middle, stream=stream))
    with gate(stream.handle):
        cbx.copy(middle, device, stream=stream)
        copier.start()
        copier.join(0.05)  # This thread runs, so the other has let go of the GIL.
        assert copier.is_alive()
    copier.join()
    same(np.asarray(last), VALUES)


def test_capture(stream):
    src, middle, dst = blank(), blank("device"), blank()
    with captured(stream) as replay:
        cbx.copy(middle, src, stream=stream)
        with pytest.raises(cbx.UnsupportedError, match="cannot be captured"):
            cbx.copy(dst, src, stream=stream)
        with pytest.raises(cbx.UnsupportedError):
            cbx.copy(middle, VALUES, stream=stream)
        cbx.copy(dst, middle, stream=stream)
    for seed in 1, 2:
        np.asarray(src)[:] = noise(64, seed=seed)
        replay()
        same(np.asarray(dst), noise(64, seed=seed))


def is_idle(handle, device=0):
    with in_context(device):
        return cbx._core.stream_done(handle)


def test_synchronize_waits_for_this_threads_unnamed_copies(torch, stream):
    dst, src, torch.streams[0] = blank(), torch.Tensor(placed(VALUES)), stream.handle
    seen = []

    def copy_and_wait():
        cbx.copy(dst, src)
        cbx.synchronize()
        seen.append(np.array(dst))

    copier = threading.Thread(target=copy_and_wait)
    with gate(stream.handle):
        copier.start()
        copier.join(0.05)
        assert copier.is_alive()
        cbx.copy(dst[:0], src.storage[:0], stream=stream)
        cbx.synchronize()  # Neither another thread's copy nor a named one holds this up.
    copier.join()
    same(seen[0], VALUES)


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("space", ["device", "pinned"])
def test_an_array_remembers_its_copies(space, named, torch, stream):
    array, dst, src = blank(space), blank("device"), torch.Tensor(placed(VALUES), own=True)
    with gate(stream.handle):
        torch.streams[0] = 0 if named else stream.handle
        cbx.copy(array[:], src, stream=stream if named else None)
        torch.streams[0] = 0
        cbx.copy(dst, array[:])
        assert not is_idle(0)
    same(fetched(dst), VALUES)


def test_a_named_stream_waits_for_no_other(torch, stream):
    array, other, src = blank("device"), cbx.Stream(), placed(VALUES)
    torch.streams[0] = other.handle
    with gate(other.handle):
        cbx.copy(array[:32], src[:32], stream=other)
        cbx.copy(array[32:], src[32:], stream=stream)
        stream.synchronize()


@pytest.mark.parametrize("framework", ["torch", "cupy"])
@pytest.mark.parametrize("wrap", [lambda array: array, np.asarray], ids=["cbx", "numpy"])
def test_memory_of_no_framework_follows_them_all(framework, wrap, torch, cupy, stream):
    pinned, dst, src = blank(), blank("device"), placed(VALUES)
    {"torch": torch, "cupy": cupy}[framework].streams[0] = stream.handle
    with gate(stream.handle):
        cbx.copy(alias(pinned), src, stream=stream)
        cbx.copy(dst, wrap(pinned))
        assert not is_idle(0)
    same(fetched(dst), VALUES)
    with gate(0):
        cbx.copy(dst, wrap(pinned))
        assert not stream.done()


@pytest.mark.parametrize("default", [False, True])
def test_a_pinned_tensor_follows_torchs_stream(default, torch, cupy, stream):
    pinned, memory, src, other = blank(), blank("device"), placed(VALUES), cbx.Stream()
    busy = torch.streams[0] = 0 if default else stream.handle
    cupy.streams[0] = other.handle
    with gate(busy):
        cbx.copy(alias(pinned), src, stream=busy)
        cbx.copy(cupy.ndarray(memory, "Memory"), torch.Tensor(pinned, own=True))
        assert not other.done()
    same(fetched(memory, other), VALUES)


@pytest.mark.parametrize("pinned", [False, True])
def test_an_idle_frameworks_default_stream_is_not_joined(pinned, torch, cupy, stream):
    memory, torch.streams[0] = blank("device"), stream.handle
    src = torch.Tensor(placed(VALUES, "pinned"), own=True) if pinned else VALUES
    cbx.copy(torch.Tensor(memory, own=True), src)
    with gate(0):
        cbx.copy(torch.Tensor(memory, own=True), src)
        stream.synchronize()
    same(fetched(memory), VALUES)


def test_an_imported_tensor_follows_the_default_stream_of_its_maker(torch, cupy, stream):
    src, dst, torch.streams[0] = torch.Tensor(placed(VALUES)), blank("device"), stream.handle
    with gate(0):
        cbx.copy(torch.Tensor(dst, own=True), src)
        assert not stream.done()


@pytest.mark.on("stand_in")
def test_pinned_memory_follows_the_stream_of_another_device(torch):
    pinned, far, src = blank(), blank("device", 1), placed(VALUES)
    with in_context(0), gate(0):
        cbx.copy(alias(pinned), src, stream=0)
        cbx.copy(torch.Tensor(far, own=True), torch.Tensor(pinned, own=True))
        assert not is_idle(0, 1)
    same(fetched(far), VALUES)


@pytest.mark.parametrize("consumer", ["default", "other", "interface"])
def test_an_export_waits_for_the_arrays_copies(consumer, stream):
    array, src, other = blank("device"), placed(VALUES), cbx.Stream()
    with gate(stream.handle):
        cbx.copy(array, src, stream=stream)
        array.__dlpack__(stream=-1)
        assert is_idle(0) and other.done()
        if consumer == "interface":
            handle = array.__cuda_array_interface__["stream"]
        else:
            handle = other.handle if consumer == "other" else None
            array.__dlpack__(stream=handle)
        assert not is_idle(handle or 0)
    same(fetched(alias(array), handle or 0), VALUES)


def test_a_plan_tells_producers_the_stream_at_each_launch():
    src = OnlyDLPack(placed(VALUES))
    plan = cbx.Plan(blank("device"), src)
    src.told.clear()
    plan.launch()
    assert src.told == [1]


def test_the_cuda_interface_of_host_memory_counts(stream):
    class Mapped(np.ndarray):
        __cuda_array_interface__ = property(lambda self: {"stream": stream.handle})

    pinned, dst = placed(VALUES, "pinned"), blank("device")
    described = {**pinned.__array_interface__, "stream": stream.handle}
    for src in np.asarray(pinned).view(Mapped), SimpleNamespace(__cuda_array_interface__=described):
        with gate(stream.handle):
            cbx.copy(dst, src)
            assert not is_idle(0)
        same(fetched(dst), VALUES)


@pytest.mark.on("stand_in")
@pytest.mark.parametrize("wrap", [OnlyDLPack, lambda array: OnlyCudaInterface(array, 1)])
def test_a_producers_default_stream_is_that_of_its_own_device(wrap):
    near, far = blank("device"), wrap(placed(VALUES, device=1))
    with in_context(0), gate(0, device=1):
        cbx.copy(near, far)
        assert not is_idle(0)
    same(fetched(near), VALUES)


def test_a_mappings_arrays_follow_its_stream_and_it_follows_them(stream):
    values, seen, other = np.zeros_like(VALUES), blank("device"), cbx.Stream()
    variable, src = cbx.Variable(values, "from", "deferred"), placed(VALUES)
    cbx.Mapping([variable], stream=stream).unmap()
    mapping = cbx.Mapping([variable], stream=stream)
    with gate(stream.handle):
        cbx.copy(alias(mapping.arrays[0]), src, stream=stream)  # as a kernel would
        cbx.copy(seen, mapping.arrays[0])
        assert not is_idle(0)
    same(fetched(seen), VALUES)
    stream.synchronize()
    with gate(other.handle):
        cbx.copy(mapping.arrays[0][::-1], src, stream=other)
        mapping.unmap()
        assert not stream.done()
    stream.synchronize()
    same(values, VALUES[::-1])


@pytest.mark.parametrize("end", [cbx.Mapping.unmap, cbx.Mapping.discard])
def test_a_mapping_ends_after_the_work_in_the_current_stream(end, torch, stream):
    mapping = cbx.Mapping([(VALUES, "to")])
    cbx.synchronize()
    torch.streams[0] = stream.handle
    with gate(stream.handle):
        end(mapping)
        assert not is_idle(0)
