"""Indexed blocks, device-side lists and plans."""

import weakref

import cbx
import numpy as np
import pytest
from support import eventually, fetched, noise, placed, same


def needs_kernels(test):
    if "kernel" in cbx.capabilities().routes:
        return test
    return pytest.mark.skip(reason="kernels are off")(test)


def planned(dsts, srcs, *indices, **keywords):
    with cbx.IndexedPlan(dsts, srcs) as plan:
        return plan.launch(*indices, **keywords)


both_ways = pytest.mark.parametrize("copy_indexed", [cbx.copy_indexed, planned])


@both_ways
@pytest.mark.parametrize(
    ("to", "source"),
    [
        ([4, 0, 2], (1, 1, 7)),
        (np.array([4, 0, 2], "int32"), [1, 1, 7]),
        (None, np.array([5, 3])),
        (range(4, 1, -1), None),
        ([], []),
    ],
)
def test_indexed_blocks_move_as_in_numpy(copy_indexed, to, source):
    srcs = [noise((8, 3, 5), "float16"), noise((16, 7), "int64")[::2]]
    expected = [np.zeros((5, 3, 5), "float16"), np.zeros((6, 7), "int64")]
    dsts = [placed(each) for each in expected]
    copy_indexed(dsts, srcs, to, source)
    count = len(source if to is None else to)
    for dst, src, model in zip(dsts, srcs, expected, strict=True):
        model[list(range(count) if to is None else to)] = src[
            list(range(count) if source is None else source)
        ]
        same(fetched(dst), model)


@needs_kernels
@both_ways
def test_indices_on_the_device(copy_indexed):
    values = noise((4, 32))
    dst, src = placed(np.zeros((3, 32), "uint8")), placed(values, "pinned")
    status = placed(np.zeros(1, "int32"))
    copy_indexed(dst, src, None, placed(np.array([3, 9, 1])), status=status)
    same(fetched(dst), np.stack([values[3], np.zeros(32, "uint8"), values[1]]))
    assert fetched(status)[0] == 1


BLOCKS = np.zeros((4, 6), "uint8")


@both_ways
@pytest.mark.parametrize(
    ("src", "indices", "message"),
    [
        (BLOCKS, ([4], [0]), "4"),
        (BLOCKS, ([0], [-1]), "-1"),
        (BLOCKS, ([0, 1], [0]), "dst_indices has 2 of int64, but src_indices has 1"),
        (BLOCKS, (None, None), "give dst_indices"),
        (BLOCKS, ([0.5], None), "dst_indices: "),
        (BLOCKS, (np.zeros(1, "uint8"), None), "must be a vector of int32 or int64"),
        (BLOCKS, (np.arange(4)[::2], None), "dst_indices is not contiguous"),
        (BLOCKS[:, :5], ([0], [0]), r"dst has blocks of shape \(6,\), but src has \(5,\)"),
        (np.zeros((4, 12), "uint8")[:, ::2], ([0], [0]), "must be contiguous"),
        (BLOCKS[::-1], ([0], [0]), "src: its blocks overlap or run backwards"),
        (np.uint8(0), ([0], [0]), "src has no dimension to index"),
    ],
)
def test_bad_indexed_copies(copy_indexed, src, indices, message):
    with pytest.raises(cbx.InvalidArgumentError, match=message):
        copy_indexed(cbx.empty((4, 6)), src, *indices)


@needs_kernels
def test_a_list_on_the_device():
    values = noise((3, 40))
    dst, src = placed(np.zeros_like(values)), placed(values)
    rows = np.array([(dst[n].address, src[2 - n].address, 40) for n in range(3)], "uint64")
    cbx.copy_device_list(placed(rows), placed(np.array([2])))
    same(fetched(dst), np.stack([values[2], values[1], np.zeros(40, "uint8")]))
    cbx.copy_device_list(placed(rows))
    same(fetched(dst), values[::-1])
    with pytest.raises(ValueError, match="rows of three"):
        cbx.copy_device_list(rows.T)
    with pytest.raises(ValueError, match="count must be one 64-bit integer"):
        cbx.copy_device_list(placed(rows), placed(np.array([2], "int32")))


@pytest.mark.parametrize("step", [1, 2])
def test_a_plan_moves_the_data_as_it_is_at_each_launch(step, stream):
    values, device = np.zeros((20, 12), "int32"), cbx.empty((20, 12 // step), "int32")
    plan = cbx.Plan(list(device), list(values[:, ::step]))
    for seed, where in enumerate([None, stream]):
        values[:] = noise(values.shape, "int32", seed)
        assert plan.launch(stream=where).routes
        same(fetched(device, where), values[:, ::step])


@needs_kernels
@pytest.mark.parametrize("route", ["async", "kernel"])
@pytest.mark.parametrize("form", ["strided", "indexed", "plan", "strided plan", "indexed plan"])
def test_an_explanation_names_the_route_that_the_copy_takes(form, route):
    dst, src = placed(np.zeros((8, 32), "uint8")), placed(noise((8, 32)), "pinned")
    arguments = (dst[::2], src[::2]) if "strided" in form else (dst, src)
    indices = ([5, 1], [0, 2]) if "indexed" in form else ()
    if "plan" in form:
        plan = (cbx.IndexedPlan if indices else cbx.Plan)(*arguments, route=route)
        calls, arguments, options = (plan.explain, plan.launch), indices, {}
    else:
        calls = (cbx.explain_indexed, cbx.copy_indexed) if indices else (cbx.explain, cbx.copy)
        arguments, options = arguments + indices, {"route": route}
    text = calls[0](*arguments, **options)
    assert not fetched(dst).any()
    assert calls[1](*arguments, **options).routes == {route}
    assert [each for each in ("async", "kernel") if f"{each}:" in text] == [route]


def test_an_explanation_refuses_what_the_copy_would():
    dst, plan = cbx.empty((4, 6)), cbx.IndexedPlan(cbx.empty((4, 6)), BLOCKS)
    for explain in plan.explain, lambda indices: cbx.explain_indexed(dst, BLOCKS, indices):
        with pytest.raises(cbx.InvalidArgumentError, match="9"):
            explain([9])
    plan.close()
    with pytest.raises(ValueError, match="closed"):
        plan.explain([0])


def test_a_plan_holds_its_arrays_until_it_is_closed():
    src, dst = noise(8), cbx.empty(8)
    alive = weakref.ref(src)
    with cbx.Plan(dst, src) as plan:
        del src
        plan.launch()
        assert alive() is not None
    eventually(lambda: alive() is None)
    same(fetched(dst), noise(8))
    with pytest.raises(ValueError, match="closed"):
        plan.launch()


def test_a_plan_on_the_host_is_finished_on_return():
    src, dst = placed(noise(8), "pinned"), cbx.empty(8, space="pinned")
    cbx.Plan(dst, src).launch()
    same(np.asarray(dst), noise(8))
