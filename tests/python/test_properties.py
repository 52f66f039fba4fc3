"""The property tests, with no real framework."""

import contextlib
import ctypes

import cbx
import numpy as np
import pytest
from properties import PLAIN, check_copies_against_assignment, check_sequences
from support import alias, cuda, in_context, placed


def test_copies_are_assignments():
    check_copies_against_assignment(PLAIN)


@pytest.mark.on("stand_in")
@pytest.mark.parametrize("torch", [True], indirect=True)
def test_sequences_of_copies_see_no_stale_byte(torch, cupy):
    frameworks = {"torch": torch, "cupy": cupy}
    streams = {name: [0, cbx.Stream(), cbx.Stream()] for name in frameworks}

    @ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    def increment(address):
        np.ctypeslib.as_array((ctypes.c_int32 * 4).from_address(address))[:] += 1

    class World:
        def __init__(self):
            self.models = [np.full(4, 100 * n, "int32") for n in range(7)]
            spaces = ["device", "pinned", "device", "device", "pinned", "pinned", "pageable"]
            self.memory = list(map(placed, self.models, spaces))
            hidden = list(map(alias, self.memory))
            self.arrays = [
                torch.Tensor(hidden[0], own=True),
                torch.Tensor(hidden[1], own=True),
                cupy.ndarray(hidden[2], "Memory"),
                *self.memory[3:5],
                *map(np.asarray, hidden[5:]),
            ]

        def handle(self, name):
            return frameworks[name].streams.get(0, 0)

        def switch(self, name, number):
            new = getattr(streams[name][number], "handle", 0)
            cbx._core.order_places((self.handle(name), 0), (new, 0))
            frameworks[name].streams[0] = new

        def stall(self, name):
            """The stand-in runs no work until something waits for it."""

        def compute(self, name, number):
            if number not in {"torch": (0, 1, 4), "cupy": (2, 3, 5)}[name]:
                return False
            stream, address = map(ctypes.c_void_p, (self.handle(name), self.memory[number].address))
            cuda("cuLaunchHostFunc", 10000, stream, increment, address)
            return True

    @contextlib.contextmanager
    def make_world():
        world = World()
        try:
            with in_context(0):
                yield world
        finally:
            for name in frameworks:
                cbx.synchronize(world.handle(name))

    check_sequences(make_world, 60)
