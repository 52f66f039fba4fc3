"""Commands to cbx's built-in resident kernel, with no driver call."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple, TypeVar, cast

from . import _core
from ._constants import (
    ACCESSES,
    OPCODES,
    OUTCOMES,
    RING_FOREVER,
    RING_INDEPENDENT,
    RING_NO_RESULT,
    RING_STATES,
    Opcode,
    Outcome,
    RingState,
)
from ._devices import DeviceLike, on_device
from ._eager import eager
from ._errors import TimedOutError, refusal
from ._layout import ArrayLike, Layout, add_dense
from ._owned import Owned

if TYPE_CHECKING:
    from typing_extensions import Buffer, Self

Result = TypeVar("Result")

# A long wait returns to Python this often, so that Ctrl-C is seen.
_SLICE_SECONDS = 0.1
_BYTES_PER_THREAD = 16


class RingResult(NamedTuple):
    ticket: int
    outcome: Outcome
    data: bytes


class RingInfo(NamedTuple):
    """A ring's state; see cbx_ring_info in cbx.h."""

    state: RingState
    capacity: int
    max_size: int
    buffer_size: int
    threads: int
    idle_us: int
    pushed: int
    completed: int
    results_owed: int
    silent_failures: int
    launches: int


@dataclasses.dataclass
class _Loan:
    arrays: _core.Operands
    ticket: float = math.inf  # until the push returns


class Ring:
    """Commands run once, in the order of their tickets, and results come back in that order.

    A ring is ordered with no stream: finish earlier work on an array before a command names it.
    Arrays stay alive until their command is known to have run. Timeouts are in seconds, and None
    never ends. A push waits while the ring is full, and results that are not taken fill it.

    Zero stands for a default; see cbx_ring_options in cbx.h. The kernel leaves the GPU after
    `idle` seconds without work, or never if that is None, and the next push brings it back.
    """

    def __init__(
        self,
        *,
        capacity: int = 0,
        max_size: int = 0,
        buffer_size: int = 0,
        threads: int = 0,
        idle: float | None = 0,
        device: DeviceLike | None = None,
    ) -> None:
        idle_us = RING_FOREVER if idle is None else math.ceil(idle * 1e6)
        self._loans: deque[_Loan] = deque()
        self._releasing = threading.Lock()
        with on_device(device):
            self._device = _core.device_current()
            handle = _core.ring_create(capacity, max_size, buffer_size, threads, idle_us)
        self._owned: Owned | None = Owned(handle, _core.ring_destroy, self._loans)
        self._limits = self.info()

    def echo(self, data: Buffer, *, timeout: float | None = None) -> int:
        """Pushes a command whose result is `data`, and returns its ticket."""
        payload = bytes(memoryview(data))
        return self._push("echo", payload, 0, 1, len(payload), timeout)

    @eager
    def copy(
        self,
        dst: ArrayLike,
        src: ArrayLike,
        *,
        independent: bool = False,
        result: bool = True,
        timeout: float | None = None,
    ) -> int:
        """Pushes a copy between contiguous arrays that the GPU reaches, and returns its ticket.

        Neighbours that are `independent` may run together.
        """
        held = _core.Operands()
        to, source = self._add(held, dst, "dst", True), self._add(held, src, "src", False)
        if (to.dtype, to.shape) != (source.dtype, source.shape):
            raise refusal(
                f"dst is {to.dtype} of shape {to.shape}, "
                f"but src is {source.dtype} of shape {source.shape}"
            )
        strides = zip(to.shape, to.strides, source.strides, strict=True)
        if to.nbytes and any(extent > 1 and ours != theirs for extent, ours, theirs in strides):
            raise refusal("dst and src have their dimensions in different orders")
        if abs(to.address - source.address) < to.nbytes:
            raise refusal("dst and src overlap")
        payload = _core.ring_copy_payload(to.address, source.address, to.nbytes)
        return self._lend(held, "copy", payload, to.nbytes, independent, result, timeout)

    @eager
    def fill(
        self,
        dst: ArrayLike,
        pattern: ArrayLike,
        *,
        independent: bool = False,
        result: bool = True,
        timeout: float | None = None,
    ) -> int:
        """As `copy`, but repeats a pattern of 1, 2, 4 or 8 bytes, such as `numpy.float32(1)`."""
        unit = bytes(memoryview(cast("Buffer", pattern)))
        if len(unit) not in (1, 2, 4, 8):
            raise refusal(f"pattern has {len(unit)} bytes; give 1, 2, 4 or 8")
        held = _core.Operands()
        to = self._add(held, dst, "dst", True)
        word = int.from_bytes(unit * (8 // len(unit)), "little")
        payload = _core.ring_fill_payload(to.address, word, to.nbytes)
        return self._lend(held, "fill", payload, to.nbytes, independent, result, timeout)

    @eager
    def poll(self) -> RingResult | None:
        """Takes the oldest result, if it has arrived."""
        ring = self._open()
        return self._accept(_core.ring_take(ring.handle, 0))

    def wait(self, timeout: float | None = None) -> RingResult:
        """Takes the oldest result."""
        result = self._accept(self._patiently(_core.ring_take, timeout, self._has_no_more))
        assert result is not None
        return result

    def drain(self, timeout: float | None = None) -> None:
        """Waits until every command so far has run."""
        self._patiently(_core.ring_drain, timeout)
        self._release(self.info().completed)

    @contextlib.contextmanager
    def paused(self, timeout: float | None = None) -> Iterator[None]:
        """Keeps the kernel off the GPU for a `with` block. Commands pushed meanwhile wait."""
        ring = self._open()
        self._patiently(_core.ring_pause, timeout)
        try:
            yield
        finally:
            _core.ring_resume(ring.handle)

    def stop(self, timeout: float | None = None) -> None:
        """Refuses new commands for good and finishes the rest. Results can still be taken."""
        self._patiently(_core.ring_stop, timeout)
        self._release(self.info().completed)

    @eager
    def info(self) -> RingInfo:
        ring = self._open()
        found = _core.ring_get_info(ring.handle)
        return RingInfo(RING_STATES.words[found[0]], *found[1:])

    def close(self) -> None:
        """Frees the ring. Commands in flight may not run: `stop` first, as `with` does."""
        self._owned = None
        self._loans = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *rest: object) -> None:
        try:
            if failure is None and self._owned is not None:
                self.stop()
        finally:
            self.close()

    def _open(self) -> Owned:
        if (ring := self._owned) is None:
            raise refusal("the ring is closed")
        return ring

    def _has_no_more(self) -> bool:
        info = self.info()
        return info.state == "stopped" and not info.results_owed

    @eager
    def _patiently(
        self,
        attempt: Callable[[int, int], Result],
        timeout: float | None,
        hopeless: Callable[[], bool] = bool,
    ) -> Result:
        left = math.inf if timeout is None else timeout
        deadline = time.monotonic() + left
        while True:
            ring = self._open()
            try:
                return attempt(ring.handle, max(1, int(min(left, _SLICE_SECONDS) * 1e6)))
            except TimedOutError:
                if hopeless():
                    raise
            if (left := deadline - time.monotonic()) <= 0:
                raise TimedOutError(f"gave up on the ring after {timeout} s: {self.info()}")

    # A pointer that the kernel cannot use would end the CUDA context.
    def _add(self, held: _core.Operands, array: ArrayLike, name: str, written: bool) -> Layout:
        found = add_dense(held, array, name, written)
        held.make_lasting()
        held.check_reachable()
        held.verify()
        if found.nbytes and any(
            ACCESSES.words[_core.can_use(self._device, address)] == "none"
            for address in (found.address, found.address + found.nbytes - 1)
        ):
            raise refusal(
                f"{name} is in memory that device {self._device} cannot reach; "
                "use its own, managed or pinned memory"
            )
        return found

    def _push(
        self,
        opcode: Opcode,
        payload: bytes,
        flags: int,
        threads: int,
        room: int,
        timeout: float | None,
    ) -> int:
        code = OPCODES.codes[opcode]
        return self._patiently(
            lambda ring, us: _core.ring_push(ring, code, payload, flags, threads, room, us), timeout
        )

    def _lend(
        self,
        held: _core.Operands,
        opcode: Opcode,
        payload: bytes,
        size: int,
        independent: bool,
        result: bool,
        timeout: float | None,
    ) -> int:
        if len(self._loans) > self._limits.capacity:
            self._release(self.info().completed)
        flags = (RING_INDEPENDENT if independent else 0) | (0 if result else RING_NO_RESULT)
        threads = min(size // _BYTES_PER_THREAD, self._limits.threads)
        loan = _Loan(held)
        self._loans.append(loan)
        try:
            loan.ticket = ticket = self._push(opcode, payload, flags, threads, 0, timeout)
        except BaseException:
            # An interrupt may have come just after the push went through.
            loan.ticket = self.info().pushed - 1 if self._owned else -1
            raise
        return ticket

    def _accept(self, found: tuple[int, int, bytes] | None) -> RingResult | None:
        if found is None:
            return None
        self._release(found[0] + 1)
        return RingResult(found[0], OUTCOMES.words[found[1]], found[2])

    def _release(self, completed: int) -> None:
        loans, returned = self._loans, []
        with self._releasing:
            while loans and loans[0].ticket < completed:
                returned.append(loans.popleft())
