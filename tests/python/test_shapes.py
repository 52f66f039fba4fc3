"""Indexed blocks, device-side lists and plans."""

import weakref

import cbx
import numpy as np
import pytest
from support import captured, eventually, fetched, gate, noise, placed, same


def needs_kernels(test):
    if "kernel" in cbx.capabilities().routes:
        return test
    return pytest.mark.skip(reason="kernels are off")(test)


def planned(dsts, srcs, *indices, axis=0, **keywords):
    with cbx.IndexedPlan(dsts, srcs, axis=axis) as plan:
        return plan.launch(*indices, **keywords)


def fixed(dsts, srcs, *indices, events=None, **keywords):
    with cbx.IndexedPlan(dsts, srcs, *indices, **keywords) as plan:
        return plan.launch(events=events, stream=keywords.get("stream"))


every_way = pytest.mark.parametrize("copy_indexed", [cbx.copy_indexed, planned, fixed])


@every_way
@pytest.mark.parametrize(
    ("to", "source"),
    [
        ([4, 0, 2], (1, 1, 7)),
        (np.array([4, 0, 2], "int32"), [1, 1, 7]),
        (None, np.array([5, 3])),
        (range(4, 1, -1), None),
        (np.array([[4, 9], [0, 9]], "int32")[:, 0], np.array([7, 9, 1])[::-2]),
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
@every_way
def test_indices_on_the_device(copy_indexed):
    values = noise((4, 32))
    dst, src = placed(np.zeros((3, 32), "uint8")), placed(values, "pinned")
    status = placed(np.zeros(1, "int32"))
    copy_indexed(dst, src, None, placed(np.array([3, 9, 1])), status=status)
    same(fetched(dst), np.stack([values[3], np.zeros(32, "uint8"), values[1]]))
    assert fetched(status)[0] == 1


@every_way
@pytest.mark.parametrize("seed", range(12))
def test_any_layout_moves_as_in_numpy(copy_indexed, seed):
    random = np.random.default_rng(seed)
    block = random.integers(1, 9, random.integers(4))
    dtype = random.choice(["uint8", "float16", "float32", "complex128"])

    def tensor(blocks, values):
        """A view with its blocks along any axis, of an array whose axes lie in any order."""
        axis = int(random.integers(len(block) + 1))
        shape = np.insert(block, axis, blocks)
        order, steps = random.permutation(len(shape)), random.choice([1, 1, 2, -1], len(shape))
        whole = values(tuple((shape * abs(steps))[order]), dtype)
        window = tuple(slice(None, None, step) for step in steps)
        return whole, lambda array: array.transpose(np.argsort(order))[window], axis

    (expected, dst_of, dst_axis), (src, src_of, src_axis) = tensor(7, np.zeros), tensor(9, noise)
    mapping = np.stack([random.permutation(7)[:5], random.integers(9, size=5)], axis=1)
    dst, model = placed(expected), dst_of(expected)
    offset = model.ctypes.data - expected.ctypes.data
    view = cbx.Array.from_address(
        dst.address + offset, model.shape, dtype, strides=model.strides, owner=dst
    )
    axes = dst_axis, src_axis - len(block) - 1
    copy_indexed(view, src_of(src), mapping[:, 0], mapping.astype("int32")[:, 1], axis=axes)
    np.moveaxis(model, dst_axis, 0)[mapping[:, 0]] = np.moveaxis(src_of(src), src_axis, 0)[
        mapping[:, 1]
    ]
    same(fetched(dst), expected)


@needs_kernels
@every_way
def test_columns_of_two_widths_on_the_device(copy_indexed):
    values, mapping = noise((2, 4, 6)), np.array([[2, 3], [0, 1]])
    dst, expected = placed(np.zeros_like(values)), np.zeros_like(values)
    columns = placed(mapping)[:, 0], placed(mapping.astype("int32"))[:, 1]
    copy_indexed(dst, placed(values, "pinned"), *columns, axis=1)
    expected[:, [2, 0]] = values[:, [3, 1]]
    same(fetched(dst), expected)


@needs_kernels
def test_a_plan_copies_fixed_host_indices_and_holds_those_on_the_device():
    values, to, source = noise((9, 4)), np.array([1, 0]), placed(np.array([8, 2]))
    dst = placed(np.zeros((2, 4), "uint8"))
    plan = cbx.IndexedPlan(dst, placed(values), to, source)
    cbx.copy(source, np.array([5, 7]))
    to[:] = -1
    host_list, device_list = weakref.ref(to), weakref.ref(source)
    del to, source
    assert plan.launch().kernel_launches == 1
    same(fetched(dst), values[[7, 5]])
    assert (host_list() is None, device_list() is None) == (True, False)
    with pytest.raises(cbx.InvalidArgumentError, match="are fixed"):
        plan.launch([0, 1])


@every_way
def test_each_event_follows_its_group(copy_indexed, stream):
    values = noise((4, 3, 8))
    dst, events = placed(np.zeros_like(values)), [cbx.Event(), cbx.Event()]
    given = (each for each in (events[0], events[1].handle))
    copy_indexed(list(dst), list(placed(values, "pinned")), [2, 1, 0], events=given, stream=stream)
    reader = cbx.Stream()
    for group, event in enumerate(events):
        event.wait(reader)
        same(
            fetched(dst[2 * group : 2 * group + 2], reader), values[2 * group : 2 * group + 2, ::-1]
        )
        assert event.done()


@pytest.mark.on("stand_in", "gpu")
def test_events_wait_for_the_stream_and_order_a_capture(stream):
    values = noise((2, 3, 8))
    dst, seen = placed(np.zeros_like(values)), placed(np.zeros_like(values))
    src = placed(np.zeros_like(values), "pinned")
    plan = cbx.IndexedPlan(list(dst), list(src))
    events, joined, reader = [cbx.Event(), cbx.Event()], cbx.Event(), cbx.Stream()
    cbx.warm_up()
    with gate(stream.handle):
        assert plan.explain([0], events=events).count("is recorded") == 2
        assert events[0].done()
        plan.launch([0], events=events, stream=stream)
        assert not events[0].done()
    events[1].synchronize()
    with captured(stream) as replay:
        plan.launch(range(3), events=events, stream=stream)
        for layer, event in enumerate(events):
            event.wait(reader)
            cbx.copy(seen[layer], dst[layer], stream=reader)
        joined.record(reader)
        joined.wait(stream)
    np.asarray(src)[:] = values
    replay()
    same(fetched(seen), values)


BLOCKS = np.zeros((4, 6), "uint8")


@every_way
@pytest.mark.parametrize(
    ("src", "indices", "message"),
    [
        (BLOCKS, ([4], [0]), "4"),
        (BLOCKS, ([0], [-1]), "-1"),
        (BLOCKS, ([0, 1], [0]), "dst_indices has 2 indices, but src_indices has 1"),
        (BLOCKS, (None, None), "give dst_indices"),
        (BLOCKS, ([0.5], None), "dst_indices: "),
        (BLOCKS, (np.zeros(1, "uint8"), None), "must be a vector of int32 or int64"),
        (BLOCKS, (None, np.broadcast_to(1, 2)), "src_indices is a broadcast"),
        (BLOCKS[:, :5], ([0], [0]), r"dst has blocks of shape \(6,\), but src has \(5,\)"),
        (np.uint8(0), ([0], [0]), "src has no dimension to index"),
    ],
)
def test_bad_indexed_copies(copy_indexed, src, indices, message):
    with pytest.raises(cbx.InvalidArgumentError, match=message):
        copy_indexed(cbx.empty((4, 6)), src, *indices)


@every_way
@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        (lambda: {"axis": 2}, r"dsts\[0\] has no axis 2"),
        (lambda: {"axis": (0, -3)}, r"srcs\[0\] has no axis -3"),
        (lambda: {"axis": (0, 1)}, r"has blocks of shape \(6,\), but srcs\[0\] has \(4,\)"),
        (lambda: {"axis": (0, 0, 0)}, "give an integer, or one for each side"),
        (lambda: {"axis": 2**70}, "which no array has"),
        (lambda: {"events": cbx.Event()}, "give a list of events"),
        (lambda: {"events": [cbx.Event(), None]}, r"events\[1\] is None"),
        (lambda: {"events": [cbx.Stream()]}, "give an event of cbx"),
        (lambda: {"events": [cbx.Event()] * 3}, "3 events do not divide 2 tensor pairs"),
    ],
)
def test_bad_axes_and_events(copy_indexed, keywords, message):
    dst = placed(np.zeros((2, 4, 6), "uint8"))
    with pytest.raises(cbx.InvalidArgumentError, match=message):
        copy_indexed(list(dst), [BLOCKS + 1] * 2, [0], **keywords())
    assert not fetched(dst).any()


@pytest.mark.on("stand_in")
def test_an_event_of_another_device_is_refused():
    with pytest.raises(cbx.InvalidArgumentError, match=r"events\[0\] is of device 1"):
        cbx.copy_indexed(cbx.empty((4, 6)), BLOCKS, [0], events=[cbx.Event(1)])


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
