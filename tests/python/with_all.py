"""The real torch, CuPy, Numba and PyG together, on a GPU."""

import contextlib

import cbx
import cupy
import numba.cuda
import numpy as np
import pytest
import torch
import torch_geometric
from properties import EVERY, check_copies_against_assignment, check_sequences
from support import fetched, gate, noise, placed, same

STALL_CYCLES = 10**6


@pytest.fixture(autouse=True)
def gpu():
    if not torch.cuda.is_available():
        pytest.exit("skipped: torch sees no GPU", 77)
    cbx.warm_up()


def test_copies_are_assignments(reading):
    check_copies_against_assignment(EVERY, 100)


def test_sequences_of_copies_leave_what_torch_does():
    torchs = [torch.cuda.default_stream(), torch.cuda.Stream(), torch.cuda.Stream()]
    cupys = [cupy.cuda.Stream.null, *(cupy.cuda.Stream(non_blocking=True) for _ in range(2))]

    class World:
        def __init__(self):
            self.models = [torch.full((4,), 100 * n, dtype=torch.int32) for n in range(7)]
            first = [model.numpy().copy() for model in self.models]
            self.arrays = [
                self.models[0].cuda(),
                self.models[1].pin_memory(),
                cupy.asarray(first[2]),
                placed(first[3]),
                placed(first[4], "pinned"),
                self.models[5].pin_memory().numpy(),
                first[6],
            ]
            self.in_torch = {0: self.arrays[0], 1: self.arrays[1]}
            self.in_torch |= {n: torch.from_dlpack(self.arrays[n]) for n in (3, 4, 5)}
            self.in_cupy = {2: self.arrays[2], 3: cupy.from_dlpack(self.arrays[3])}
            torch.cuda.synchronize()

        def switch(self, name, number):
            if name == "torch":
                torchs[number].wait_stream(torch.cuda.current_stream())
                torch.cuda.set_stream(torchs[number])
            else:
                cupys[number].wait_event(cupy.cuda.get_current_stream().record())
                cupys[number].use()

        def stall(self, name):
            handle = cupy.cuda.get_current_stream().ptr
            theirs = torch.cuda.ExternalStream(handle) if handle else torchs[0]
            with torch.cuda.stream(theirs if name == "cupy" else None):
                torch.cuda._sleep(STALL_CYCLES)

        def compute(self, name, number):
            # The frameworks do not order their work with each other, so each has its own arrays.
            if name == "cupy" and number in self.in_cupy:
                self.in_cupy[number] += 1
            elif name == "torch" and number != 3 and number in self.in_torch:
                tensor = self.in_torch[number]
                tensor.copy_(tensor.to("cuda", non_blocking=True) + 1, non_blocking=True)
            else:
                return False
            return True

    @contextlib.contextmanager
    def make_world():
        try:
            yield World()
        finally:
            torch.cuda.synchronize()
            torch.cuda.set_stream(torchs[0])
            cupys[0].use()

    check_sequences(make_world, 150)


def test_a_pinned_tensor_is_read_after_torch_has_filled_it():
    src, pinned, dst = (
        torch.ones(99).cuda(),
        torch.zeros(99).pin_memory(),
        cupy.zeros(99, "float32"),
    )
    torch.cuda.synchronize()
    side = torch.cuda.Stream()
    with gate(side.cuda_stream), torch.cuda.stream(side):
        pinned.copy_(src, non_blocking=True)
        cbx.copy(dst, pinned)
    assert dst.get().all()


def test_a_side_stream_overlaps_the_default_one_though_cupy_is_imported():
    dsts, side = [torch.zeros(99).cuda() for _ in range(2)], torch.cuda.Stream()
    srcs = [torch.ones(99).pin_memory(), np.ones(99, "float32")]
    torch.cuda.synchronize()
    with gate(0), torch.cuda.stream(side):
        cbx.copy(dsts, srcs)
        side.synchronize()
    assert all(each.all() for each in dsts)


@pytest.mark.parametrize("make", [numba.cuda.device_array, numba.cuda.mapped_array])
def test_numbas_stream_is_awaited(make):
    theirs, src, dst = numba.cuda.stream(), placed(noise(64)), placed(np.zeros(64, "uint8"))
    array = make(64, "uint8", stream=theirs)
    handle = array.__cuda_array_interface__["stream"]
    with gate(handle):
        cbx.copy(array, src, stream=handle)
        cbx.copy(dst, array)
    same(fetched(dst), noise(64))


def test_pygs_edge_index():
    edges = torch.tensor([[0, 1, 2], [1, 2, 0]])
    dst = torch_geometric.EdgeIndex(torch.zeros_like(edges, device="cuda"))
    cbx.copy(dst, torch_geometric.EdgeIndex(edges))
    assert dst.tolist() == edges.tolist()
