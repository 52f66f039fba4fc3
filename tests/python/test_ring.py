"""The ring's built-in kernel, which the stand-in driver cannot run."""

import signal
import threading
import weakref

import cbx
import numpy as np
import pytest
from support import DEADLINE, fetched, noise, placed, same

pytestmark = pytest.mark.on("host", "gpu")


@pytest.fixture
def ring():
    with cbx.Ring(capacity=8) as made:
        yield made


def test_echoes_come_back_in_order(ring):
    payloads = [b"", b"short", bytes(noise(5000))]
    assert ring.poll() is None
    assert [ring.echo(each) for each in payloads] == [0, 1, 2]
    assert [ring.wait(DEADLINE) for _ in payloads] == [
        cbx.RingResult(ticket, "done", each) for ticket, each in enumerate(payloads)
    ]
    ring.echo(b"polled")
    ring.drain(DEADLINE)
    assert ring.poll().data == b"polled"
    info = ring.info()
    assert (info.capacity, info.pushed, info.completed, info.results_owed) == (8, 4, 4, 0)


def test_copy_and_fill(ring):
    values = noise((30, 70), "float32")
    src, dst = placed(values, "pinned"), cbx.empty((30, 70), "float32")
    for row in range(30):
        ring.copy(dst[row], src[row], independent=True, result=False, timeout=DEADLINE)
    ticket = ring.fill(dst[3:5], np.float32(1.5))
    assert ring.wait(DEADLINE) == (ticket, "done", b"")
    values[3:5] = 1.5
    same(fetched(dst), values)


def test_arrays_live_until_their_command_has_run(ring):
    memory = cbx.empty(64)
    view = memory[:]
    alive = weakref.ref(view)
    with ring.paused(DEADLINE):
        assert ring.info().state == "paused"
        ring.fill(view, b"\1", result=False)
        del view
        with pytest.raises(cbx.TimedOutError):
            ring.drain(0.01)
        assert alive() is not None
    ring.drain(DEADLINE)
    assert alive() is None


def test_timeouts_and_endings(ring):
    with pytest.raises(TimeoutError):
        ring.wait(0)
    for _ in range(8):
        ring.echo(b"")
    with pytest.raises(TimeoutError):
        ring.echo(b"", timeout=0.01)
    ring.stop(DEADLINE)
    assert [ring.wait().ticket for _ in range(8)] == list(range(8))
    with pytest.raises(TimeoutError):
        ring.wait()
    ring.close()
    with pytest.raises(ValueError, match="closed"):
        ring.poll()


def test_a_wait_lets_other_threads_and_ctrl_c_through(ring):
    threading.Timer(0.01, ring.echo, [b"late"]).start()
    assert ring.wait(DEADLINE).data == b"late"
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            ring.wait(DEADLINE)
    finally:
        signal.signal(signal.SIGALRM, previous)


def test_bad_commands(ring):
    memory = cbx.empty(16)
    for push, message in [
        (lambda: ring.copy(memory[:4], memory[8:]), r"src is uint8 of shape \(8,\)"),
        (lambda: ring.copy(memory[:8], memory[4:12]), "overlap"),
        (lambda: ring.fill(memory[::2], b"a"), "dst is not contiguous"),
        (lambda: ring.fill(memory, b"abc"), "pattern has 3 bytes"),
        (lambda: ring.fill(b"abc", b"a"), "dst is read-only"),
        (lambda: ring.echo(bytes(1 << 20)), "command 0"),
        (lambda: cbx.Ring(capacity=3), "capacity"),
    ]:
        with pytest.raises(ValueError, match=message):
            push()
    assert ring.info().pushed == 0


@pytest.mark.on("gpu")
def test_pageable_memory_is_refused_unless_the_gpu_reaches_it(ring):
    values = np.zeros(64, "uint8")
    if cbx.can_use(0, values) == "none":
        with pytest.raises(ValueError, match="dst is in memory that device 0 cannot reach"):
            ring.fill(values, b"\1")
    else:
        ring.fill(values, b"\1")
        ring.wait(DEADLINE)
        assert values.all()
