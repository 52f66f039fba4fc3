"""How long a copy's memory is held."""

import ctypes
import gc
import mmap
import time
import weakref
from types import SimpleNamespace

import cbx
import numpy as np
import pytest
from support import (
    ROOT,
    VALUES,
    blank,
    captured,
    cuda,
    eventually,
    fetched,
    gate,
    in_context,
    placed,
    run_python,
    same,
)

pytestmark = pytest.mark.on("stand_in", "gpu")


def test_a_plan_follows_the_current_stream_and_holds_its_memory(torch, stream):
    dst, src = torch.Tensor(blank("device")), VALUES.copy()
    alive, plan = weakref.ref(src), cbx.Plan(dst, src, order="stream")
    torch.streams[0] = stream.handle
    with gate(stream.handle):
        plan.launch()
        del plan, src
        cbx.synchronize(0)
        assert alive() is not None
        assert not fetched(dst.storage, 0).any()
    eventually(lambda: alive() is None)
    same(fetched(dst.storage), VALUES)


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


def by_plan(dst, src, stream=None, **options):
    cbx.Plan(dst, src, **options).launch(stream=stream)


def by_index(dst, src, **options):
    cbx.copy_indexed(dst, src, range(64), **options)


def by_mapping(dst, src, stream):
    with cbx.Mapping([(src, "to")], stream=stream) as mapping:
        cbx.copy(dst, mapping.arrays[0], stream=stream)
    return mapping


@pytest.mark.parametrize("copy", [cbx.copy, by_plan, by_index, by_mapping])
def test_a_source_that_has_been_read_is_let_go(copy, stream):
    dst = blank("device")
    copy(dst, bytes(64), stream=stream)
    with gate(stream.handle), mmap.mmap(-1, 64) as pages:
        pages[:] = VALUES.tobytes()
        made = copy(dst, pages, stream=stream)
    same(fetched(dst), VALUES)
    del made


@pytest.mark.parametrize(
    ("order", "pageable_held", "pinned_held"),
    [("auto", False, True), ("during_call", False, False), ("stream", True, True)],
)
def test_each_source_of_a_list_is_held_as_its_order_needs(
    order, pageable_held, pinned_held, stream
):
    table, pinned = cbx.empty((200, 64)), placed(VALUES, "pinned")
    srcs = [VALUES.copy() if n % 2 else np.asarray(pinned) for n in range(200)]
    alive = [weakref.ref(each) for each in srcs]
    cbx.copy(list(table), srcs, stream=stream, order=order)
    stream.synchronize()
    with gate(stream.handle):
        cbx.copy(list(table), srcs, stream=stream, order=order)
        del srcs
        assert [each() is not None for each in alive] == [pinned_held, pageable_held] * 100
    stream.synchronize()
    assert not any(each() is not None for each in alive)
    same(fetched(table), np.stack([VALUES] * 200))


@pytest.mark.parametrize("call", [cbx.copy, cbx.Plan])
def test_an_error_does_not_hold_the_arrays(call):
    pages = mmap.mmap(-1, 64)
    with pytest.raises(ValueError, match="overlap"), pages:
        call([blank("device")] * 2, [pages, pages], check=True)
    assert pages.closed


def is_held_after(copy, make, stream, /, **options):
    """Whether a download in the gated stream holds the memory that `make` turns into a source."""
    size = 17 << 20  # more than cbx would hold to save itself the question
    dst, whole = cbx.empty(size, space="pinned"), cbx.empty(size)
    cbx.copy(whole[-64:], VALUES)
    cbx.synchronize()
    memory = whole[:]
    alive, src = weakref.ref(memory), make(memory)
    with gate(stream.handle):
        copy(dst, src, **options)
        del src, memory
        held = alive() is not None
    stream.synchronize()
    same(np.asarray(dst[-64:]), VALUES)
    assert alive() is None
    return held


@pytest.mark.parametrize("copy", [cbx.copy, by_plan])
@pytest.mark.parametrize("named", [False, True])
def test_torchs_own_memory_is_left_to_its_allocator(named, copy, torch, stream):
    torch.streams[0] = 0 if named else stream.handle
    given = torch.Stream(stream.handle) if named else None
    assert not is_held_after(copy, lambda memory: torch.Tensor(memory, True), stream, stream=given)
    assert [handle for _, handle in torch.recorded] == [stream.handle]


def test_small_tensors_are_held_up_to_a_limit_over_all_calls(torch, stream):
    rows, dst, torch.streams[0] = cbx.empty((40, 1 << 20)), cbx.empty(1 << 20), stream.handle
    for _ in range(2):
        cbx.synchronize()
        torch.recorded.clear()
        with gate(stream.handle):
            for row in rows:
                cbx.copy(dst, torch.Tensor(row, own=True))
            assert [address for address, _ in torch.recorded] == [row.address for row in rows[15:]]
        stream.synchronize()


@pytest.mark.parametrize("cause", ["imported", "pluggable", "external", "foreign stream"])
def test_what_record_stream_cannot_protect_is_held(cause, torch, stream):
    torch.streams[0] = 0 if cause == "foreign stream" else stream.handle
    torch.backend = "pluggable" if cause == "pluggable" else "native"
    torch.external = {stream.handle} if cause == "external" else set()
    own = cause != "imported"
    assert is_held_after(cbx.copy, lambda memory: torch.Tensor(memory, own), stream, stream=stream)
    assert not torch.recorded


def test_cupys_memory_is_held_unless_the_stream_allocated_it(cupy, stream):
    cupy.streams[0] = stream.handle
    for allocated_in, held in (stream.handle, False), (0, True), (None, True):

        def make(memory, allocated_in=allocated_in):
            return cupy.ndarray(memory, "Memory", allocated_in)

        assert is_held_after(cbx.copy, make, stream) == held


def test_a_mapping_that_is_dropped_during_a_capture_is_freed_later(monkeypatch):
    handle, freed, discard = ctypes.c_void_p(), [], cbx._core.mapping_discard
    monkeypatch.setattr(cbx._core, "mapping_discard", lambda *given: freed.append(discard(*given)))
    with in_context(0):
        cuda("cuStreamCreate", 2000, ctypes.byref(handle), 0)
    blocking = SimpleNamespace(handle=handle.value, synchronize=lambda: cbx.synchronize(0))
    mapping, dst, src = cbx.Mapping([(VALUES, "to")]), blank("device"), placed(VALUES)
    with captured(blocking) as replay:
        del mapping
        cbx.copy(dst, src, stream=blocking.handle)
        assert not freed
    cbx.synchronize()
    assert len(freed) == 1
    replay()
    same(fetched(dst, blocking.handle), VALUES)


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
