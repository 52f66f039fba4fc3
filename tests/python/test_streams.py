"""Which stream a copy takes, and how long its memory lives."""

import contextlib
import gc
import sys
import threading
import time
import weakref
from types import SimpleNamespace

import cbx
import numpy as np
import pytest
from fakes import FakeCuPy, FakeTorch, OnlyCudaInterface, OnlyDLPack
from support import (
    ROOT,
    captured,
    eventually,
    fetched,
    gate,
    in_context,
    noise,
    placed,
    run_python,
    same,
)

pytestmark = pytest.mark.on("stand_in", "gpu")
VALUES = noise(64)


@pytest.fixture(params=[True, False], ids=["exchange", "capsules"])
def torch(request, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", FakeTorch(request.param))
    return sys.modules["torch"]


@pytest.fixture
def cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", FakeCuPy())
    return sys.modules["cupy"]


def blank(space="pinned", device=None):
    return placed(np.zeros_like(VALUES), space, device)


def assert_queued_in(handle, src, device=0, **options):
    """Downloads `src`, which holds VALUES, and checks that it waits behind this stream."""
    dst = blank()
    with gate(handle, device):
        cbx.copy(dst, src, **options)
        for each in range(cbx.device_count()):
            if (handle, device) != (0, each):
                with in_context(each):
                    cbx.synchronize()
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


def test_a_plan_follows_the_current_stream_and_holds_its_memory(torch, stream):
    dst, src = torch.Tensor(blank("device")), VALUES.copy()
    alive, plan = weakref.ref(src), cbx.Plan(dst, src, order="stream")
    torch.streams[0] = stream.handle
    with gate(stream.handle):
        plan.launch()
        del plan, src
        cbx.synchronize()
        assert alive() is not None
        assert not fetched(dst.storage).any()
    eventually(lambda: alive() is None)
    same(fetched(dst.storage), VALUES)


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
        assert_queued_in(0, torch.Tensor(there), device=1)
        assert_queued_in(0, there, device=1)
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


@pytest.mark.parametrize("planned", [False, True])
def test_memory_lives_until_the_stream_has_passed_and_no_longer(planned, stream):
    dst, src, memory = blank("device"), VALUES.copy(), cbx.empty(1)
    alive = weakref.ref(src)
    with gate(stream.handle):
        if planned:
            cbx.Plan(dst, src, order="stream").launch(stream=stream)
        else:
            cbx.copy([dst], [src], stream=stream, order="stream")
        del src
        cbx.copy(memory, b"x")
        time.sleep(0.06)
        assert alive() is not None
    eventually(lambda: alive() is None)  # with no further call
    same(fetched(dst), VALUES)


def test_memory_is_let_go_after_the_watcher_has_rested(torch, stream):
    dst, torch.streams[0] = torch.Tensor(blank("device")), stream.handle
    for _ in range(2):
        src = VALUES.copy()
        alive = weakref.ref(src)
        with gate(stream.handle):
            cbx.copy(dst, src, order="stream")
            del src
            assert alive() is not None
        eventually(lambda alive=alive: alive() is None)
        time.sleep(0.1)


@pytest.mark.parametrize("given", [False, True], ids=["current", "given"])
def test_a_refused_copy_holds_nothing(given, torch, stream):
    dst, src = torch.Tensor(blank("device")), bytearray(VALUES)
    torch.streams[0] = stream.handle
    with gate(stream.handle):
        with pytest.raises(cbx.InvalidArgumentError, match="overlap"):
            cbx.copy([dst, dst], [src, src], stream=stream if given else None, check=True)
        gc.collect()
        src.clear()


def test_a_held_stream_does_not_delay_anothers_memory(stream):
    dst, other_dst, pinned, src = blank("device"), blank("device"), blank(), VALUES.copy()
    alive = weakref.ref(src)
    with gate(stream.handle):
        cbx.copy(dst, pinned, stream=stream)
        cbx.copy(other_dst, src, stream=cbx.Stream())
        del src
        eventually(lambda: alive() is None)


def test_a_buffer_cannot_be_resized_in_flight(stream):
    dst, src = blank("device"), bytearray(VALUES)
    with gate(stream.handle):
        cbx.copy(dst, src, stream=stream, order="stream")
        with pytest.raises(BufferError):
            src.clear()


@pytest.mark.parametrize("call", [cbx.copy, cbx.Plan])
def test_storages_are_held_though_their_tensors_take_others(call, torch, stream):
    memory, dsts = cbx.empty((300, 8)), list(cbx.empty((300, 8), space="pinned"))
    tensors = [torch.Tensor(row) for row in memory]
    alive = [weakref.ref(tensor.storage) for tensor in tensors]
    with gate(stream.handle):
        made = call(dsts, tensors, stream=stream)
        for tensor in tensors:
            tensor.storage = tensor.lent = None
        assert all(each() is not None for each in alive)
    del made
    eventually(lambda: all(each() is None for each in alive))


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


def test_tensors_that_are_refused(torch):
    plain, tensor = cbx.empty(4, "complex64"), torch.Tensor(cbx.empty(4, "complex64"))
    tensor.requires_grad = True
    cbx.copy(plain, tensor)
    with pytest.raises(ValueError, match=r"dst: it requires grad"):
        cbx.copy(tensor, plain)
    torch.grad_enabled = False
    cbx.copy(tensor, plain)
    tensor.freed = True
    with pytest.raises(ValueError, match="src: its storage has been freed"):
        cbx.copy(plain, tensor)
    tensor.conj = True
    with pytest.raises(ValueError, match=r"src: its conjugate or negative bit"):
        cbx.copy(plain, tensor)
    wrapper = type("Wrapper", (torch.Tensor,), {"__torch_dispatch__": print})
    with pytest.raises(TypeError, match="src: a Wrapper has no memory of its own"):
        cbx.copy(plain, wrapper(plain))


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


def test_exit_and_fork_with_work_in_flight():
    done = run_python(
        "-Wignore::DeprecationWarning",
        "-c",
        """
import os, sys, cbx
stream, device = cbx.Stream(), cbx.empty(1 << 22)
plan, mapping = cbx.Plan(device, bytes(1 << 22)), cbx.Mapping([(bytearray(8), "to")])
cbx.copy(bytearray(1 << 22), device, stream=stream, order="stream")
if os.fork() == 0:
    del plan, mapping, stream
    try:
        cbx.copy(device[:1], b"x")
    except cbx.UnsupportedError as error:
        print("forked" in str(error), flush=True)
    os._exit(0)
os.wait()
cbx.copy(bytearray(1 << 22), device, stream=stream, order="stream")
""",
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "True\n", "")


@pytest.mark.parametrize(
    "step",
    [
        "cbx.copy(device, host, stream=stream)",
        "cbx.copy(rows[:4], rows[4:], stream=stream)",
        "cbx.copy([Slow(row) for row in rows], host_rows, stream=stream)",
        "cbx.copy(tensor, host)",
        "cbx.copy(device, host[1:])",
    ],
    ids=["in_the_library", "reading", "finalizing", "current_stream", "refused"],
)
def test_exit_while_daemon_threads_copy(step):
    program = f"""
import contextlib, sys, threading, time, cbx, fakes
sys.modules["torch"] = torch = fakes.FakeTorch(exchange=False)
stream, device, host = cbx.Stream(), cbx.empty(64), bytes(64)
rows, host_rows, tensor = list(cbx.empty((8, 64))), [host] * 8, torch.Tensor(device)

class Slow(fakes.OnlyCudaInterface):
    def __del__(self, sleep=time.sleep):
        sleep(0.001)

def copy():
    while True:
        with contextlib.suppress(cbx.InvalidArgumentError):
            {step}

sys.setswitchinterval(1e-6)
for _ in range(16):
    threading.Thread(target=copy, daemon=True).start()
time.sleep(0.1)
"""
    done = run_python("-c", program, cwd=ROOT / "tests" / "python")
    assert (done.returncode, done.stderr) == (0, "")
