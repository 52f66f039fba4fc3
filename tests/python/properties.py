"""Seeded property tests, which each test file runs with the frameworks that it has."""

import importlib
import math
from typing import NamedTuple

import cbx
import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import fetched, noise, placed, same


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


# ---- One copy against assignment -----------------------------------------------------------------

# NumPy's stand-in for each type that only torch has.
TORCH_TYPES = {"bfloat16": "uint16"}
TYPES = ["bool", "int8", "uint8", "int16", "float16", "int32", "float32", "int64", "complex128"]


def geometry(view, block):
    """Where a NumPy view lies in its block, in bytes."""
    return view.ctypes.data - block.ctypes.data if view.size else 0, view.shape, view.strides


# Each of these copies a NumPy block to its own memory. It gives the same view of that copy, and a
# function that reads the whole copy back.
def in_numpy(block, view, dtype):
    offset, shape, strides = geometry(view, block)
    own = block.copy()
    return np.ndarray(shape, view.dtype, own, offset, strides), lambda: own


def in_cbx(space):
    def hold(block, view, dtype):
        offset, shape, strides = geometry(view, block)
        own = placed(block, space)
        if view.shape == block.shape and view.flags.c_contiguous and dtype == own.dtype:
            return own, lambda: fetched(own)
        made = cbx.Array.from_address(
            own.address + offset, shape, dtype, strides=strides, owner=own
        )
        return made, lambda: fetched(own)

    return hold


def in_torch(place):
    def hold(block, view, dtype):
        torch = importlib.import_module("torch")
        offset, shape, strides = geometry(view, block)
        own = torch.tensor(block.view("uint8"))
        own = own.pin_memory() if place == "pinned" else own.to(place)
        steps = [stride // view.itemsize for stride in strides]
        made = own.view(getattr(torch, dtype)).as_strided(shape, steps, offset // view.itemsize)
        return made, lambda: own.cpu().numpy().view(block.dtype)

    return hold


def in_cupy(block, view, dtype):
    cupy = importlib.import_module("cupy")
    offset, shape, strides = geometry(view, block)
    own = cupy.asarray(block)
    return cupy.ndarray(shape, view.dtype, own.data + offset, strides), own.get


PLAIN = {"numpy": in_numpy, **{space: in_cbx(space) for space in ("device", "pinned")}}
TORCH = {**PLAIN, "torch cpu": in_torch("cpu")}
EVERY = {**TORCH, "torch cuda": in_torch("cuda"), "torch pinned": in_torch("pinned")}
EVERY |= {"cupy": in_cupy}


@st.composite
def views(draw, shape, dtype, forwards, source):
    """A block, and a view of it that has this shape."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 2] if forwards else [1, 1, 2, -1, -3])) for _ in shape]
    repeats = [source and draw(st.integers(0, 7)) == 7 for _ in shape]
    sizes = [1 if repeats[axis] else shape[axis] for axis in order]
    margins = [draw(st.integers(0, 2)) for _ in shape]
    whole = [max(n * abs(step) + m, 1) for n, step, m in zip(sizes, steps, margins, strict=True)]
    values = noise(math.prod(whole) * np.dtype(dtype).itemsize, seed=draw(st.integers(0, 999)))
    block = (values % 2 if dtype == "bool" else values).view(dtype)
    view = block.reshape(whole)[(*(np.s_[m:] for m in margins), ...)]
    view = view[(*(np.s_[::step] for step in steps), ...)][(*map(slice, sizes), ...)]
    view = view.transpose(np.argsort(order).astype(int))
    return block, np.broadcast_to(view, shape) if source else view


class Side(NamedTuple):
    holder: str
    block: np.ndarray
    view: np.ndarray


@st.composite
def pairs(draw, holders):
    # The last holders are the frameworks that a file is about.
    names = [draw(st.sampled_from([*holders][::-1])) for _ in range(2)]
    has_them = not {"numpy", "cupy"} & set(names)
    dtype = draw(st.sampled_from([*TYPES, *(TORCH_TYPES if has_them else ())]))
    shape = tuple(draw(st.lists(st.sampled_from([2, 1, 3, 5, 17, 0]), max_size=3)))
    stored = TORCH_TYPES.get(dtype, dtype)
    dst, src = (
        Side(name, *draw(views(shape, stored, name.startswith("torch"), source)))
        for name, source in zip(names, (False, True), strict=True)
    )
    return dtype, dst, src


def check_copies_against_assignment(holders, examples=60):
    """Lists of pairs must leave every byte as NumPy's assignment does, and as torch's."""

    @seeded(examples)
    @given(
        st.lists(pairs(holders), min_size=1, max_size=4),
        st.sampled_from(["auto", "async", "batch", "coalesce", "kernel"]),
        st.booleans(),
    )
    def check(listed, route, planned):
        def hold(side, dtype):
            return holders[side.holder](side.block, side.view, dtype)

        dsts, dst_readers = zip(*(hold(dst, dtype) for dtype, dst, _ in listed), strict=True)
        srcs, src_readers = zip(*(hold(src, dtype) for dtype, _, src in listed), strict=True)
        if planned:
            cbx.Plan(dsts, srcs, route=route).launch()
        else:
            cbx.copy(dsts, srcs, route=route)
        cbx.synchronize()
        for item, (dtype, dst, src) in enumerate(listed):
            model, expected = in_numpy(dst.block, dst.view, dtype)
            model[...] = src.view
            found = dst_readers[item]().view("uint8")
            same(found, expected().view("uint8"))
            same(src_readers[item]().view("uint8"), src.block.view("uint8"))
            if dst.holder.startswith("torch") and src.holder.startswith("torch"):
                twin, torchs = hold(dst, dtype)
                twin.copy_(srcs[item])
                same(found, torchs().view("uint8"))

    check()


# ---- Sequences of copies in changing streams -----------------------------------------------------


def check_sequences(make_world, examples):
    """No copy may see a stale byte, whichever streams are current and however busy they are.

    A world has `arrays` of one shape, and `models` of them that get the same steps in order.
    `switch` changes a framework's current stream, and orders only that framework's own two streams.
    `stall` holds one up, and `compute` has the framework increment an array there, if it can.
    """
    framework, number = st.sampled_from(["torch", "cupy"]), st.integers(0, 6)
    steps = st.one_of(
        st.tuples(st.sampled_from(["copy", "plan"]), number, number),
        st.tuples(st.just("copy"), number, number),
        st.tuples(st.just("switch"), framework, st.integers(0, 2)),
        st.tuples(st.just("compute"), framework, number),
    )

    @seeded(examples)
    @given(st.integers(0, 2), st.integers(0, 2), st.lists(steps, min_size=8, max_size=24))
    def check(torchs, cupys, sequence):
        with make_world() as world:
            arrays, models = world.arrays, world.models
            world.switch("torch", torchs)
            world.switch("cupy", cupys)
            for step, first, second in sequence:
                if step == "switch":
                    world.switch(first, second)
                    world.stall(first)
                elif step == "compute":
                    world.stall(first)
                    if world.compute(first, second):
                        models[second] += 1
                elif first != second:
                    if step == "plan":
                        cbx.Plan(arrays[first], arrays[second]).launch()
                    else:
                        cbx.copy(arrays[first], arrays[second])
                    models[first][...] = models[second]
            found = np.zeros((len(arrays), len(models[0])), "int32")
            for row, array in zip(found, arrays, strict=True):
                cbx.copy(row, array)
            assert found.tolist() == [model.tolist() for model in models]

    check()
