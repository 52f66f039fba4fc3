"""cbx.copy: what it moves, and what it refuses."""

import array
import ctypes
import mmap
import pickle
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import cbx
import numpy as np
import pytest
from fakes import OnlyArrayInterface, OnlyDLPack, OnlyOldDLPack
from support import eventually, fetched, noise, placed, same

SPACES = ["pageable", "pinned", "device", "managed"]


@pytest.mark.parametrize("src_space", SPACES)
@pytest.mark.parametrize("dst_space", SPACES)
def test_lists_move_between_all_spaces(dst_space, src_space, stream):
    values = noise(4096)
    src, dst = placed(values, src_space), placed(np.zeros_like(values), dst_space)
    pieces = [slice(start, start + start % 61) for start in range(0, 4096, 64)]
    cbx.copy([dst[each] for each in pieces], tuple(src[each] for each in pieces), stream=stream)
    expected = np.zeros_like(values)
    for each in pieces:
        expected[each] = values[each]
    same(fetched(dst, stream), expected)


def random_slices(rng, shape):
    steps = [rng.choice([1, 1, 2, -1, -2]) for _ in shape]
    starts = [rng.randrange(2) + (2 * n if s < 0 else 0) for n, s in zip(shape, steps, strict=True)]
    return tuple(
        slice(start, start + n * step if start + n * step >= 0 else None, step)
        for start, n, step in zip(starts, shape, steps, strict=True)
    )


@pytest.mark.parametrize("seed", range(30))
def test_strided_arrays_move_as_in_numpy(seed):
    rng = random.Random(seed)
    shape = [rng.randint(1, 5) for _ in range(rng.randint(1, 4))]
    dtype = rng.choice(["uint8", "float16", "float32", "int64", "complex128"])
    whole = [2 * extent + 2 for extent in shape]
    values = np.asarray(noise(whole, dtype, seed), order=rng.choice("CF"))
    there, back = random_slices(rng, shape), random_slices(rng, shape)
    device = placed(np.zeros(whole, dtype), rng.choice(["device", "pinned"]))
    before, after = cbx.empty(3), cbx.empty(3)

    cbx.copy([before, device[there], after], [b"abc", values[back], b"xyz"], check=True)
    expected = np.zeros(whole, dtype)
    expected[there] = values[back]
    same(fetched(device), expected)
    assert (bytes(fetched(before)), bytes(fetched(after))) == (b"abc", b"xyz")

    found, expected = np.zeros_like(values), np.zeros_like(values)
    expected[back] = values[back]
    cbx.copy(found[back], device[there])
    same(found, expected)


def test_transposes_and_broadcasts():
    device = cbx.empty((3, 4), "int32")
    for source in noise((4, 3), "int32").T, np.broadcast_to(noise(4, "int32"), (3, 4)):
        cbx.copy(device, source)
        same(fetched(device), source)


def test_arrays_in_one_order_are_one_chunk_whatever_the_order():
    src = noise((3, 4, 5)).transpose(1, 2, 0)
    dst = np.empty_like(src)
    before = cbx.counters()
    assert cbx.explain(dst, src)
    cbx.copy(dst, src)
    assert cbx.counters().chunks == before.chunks + 1
    same(dst, src)


def test_scalars_and_empty_things():
    scalar = cbx.empty((), "float64")
    cbx.copy([scalar, cbx.empty((0, 3))], [np.float64(2.5), np.empty((3, 0), "uint8").T])
    assert fetched(scalar) == 2.5
    assert cbx.copy([], []).transfers == 0


@pytest.mark.parametrize(
    ("make", "dtype"),
    [
        (lambda: bytearray(32), "uint8"),
        (lambda: mmap.mmap(-1, 32), "uint8"),
        (lambda: array.array("l", [0] * 4), "int64"),
        (lambda: array.array("q", [0] * 4), "int64"),
        (lambda: (ctypes.c_float * 8)(), "float32"),
        (lambda: memoryview(bytearray(32)).cast("H"), "uint16"),
    ],
)
def test_buffers(make, dtype):
    buffer = make()
    values = noise(32 // np.dtype(dtype).itemsize, dtype)
    cbx.copy(buffer, placed(values))
    assert bytes(buffer) == values.tobytes()


@pytest.mark.parametrize("wrap", [OnlyDLPack, OnlyOldDLPack, OnlyArrayInterface])
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "float16", "complex64"])
def test_protocols_agree_on_types_and_strides(wrap, dtype):
    values, found = noise((4, 6), dtype), np.zeros((4, 3), dtype)
    device = cbx.empty((4, 3), dtype)
    cbx.copy(device, wrap(values[::-1, ::2]))
    cbx.copy(wrap(found), device)
    same(found, values[::-1, ::2])


@pytest.mark.parametrize("dtype", ["datetime64[ms]", ">f4", "U3", [("O", "i4"), ("y", "f8")]])
def test_other_types_move_between_their_like(dtype):
    values, found = noise(6, dtype), np.zeros(3, dtype)
    cbx.copy(found, values[::2])
    same(found, values[::2])
    with pytest.raises(TypeError, match="has type"):
        cbx.copy(np.zeros(6, "float32"), values)


def read_only():
    values = np.zeros(4, "float32")
    values.flags.writeable = False
    return values


FOUR = np.ones(4, "float32")


@pytest.mark.parametrize(
    ("dst", "src", "message"),
    [
        (FOUR, np.ones(5, "float32"), r"dsts\[2\] has shape \(4,\), but srcs\[2\] has \(5,\)"),
        (FOUR, np.ones((4, 1), "float32"), r"srcs\[2\] has \(4, 1\)"),
        (FOUR, np.ones(4, "int32"), r"dsts\[2\] has type float32, but srcs\[2\] has int32"),
        (read_only(), FOUR, r"dsts\[2\] is read-only"),
        (OnlyDLPack(read_only()), FOUR, r"dsts\[2\] is read-only"),
        (OnlyArrayInterface(read_only()), FOUR, r"dsts\[2\] is read-only"),
        (b"abcd", b"abcd", r"dsts\[2\] is read-only"),
        (FOUR, None, r"srcs\[2\]: a NoneType is not an array"),
        (FOUR, [1.0] * 4, r"srcs\[2\]: a list is not an array"),
        (np.empty(4, object), np.empty(4, object), r"dsts\[2\]: it holds references"),
        (np.empty(4, "M8[s],O"), FOUR, r"dsts\[2\]: it holds references"),
        (FOUR, np.ones((1,) * 16), r"srcs\[2\]: it has 16 dimensions"),
        (np.lib.stride_tricks.as_strided(FOUR, (4,), (0,)), np.ones(4, "float32"), " 2: "),
    ],
)
def test_a_bad_item_is_named_and_nothing_moves(dst, src, message):
    untouched = np.zeros((2, 4), "float32")
    with pytest.raises(cbx.InvalidArgumentError, match=message) as caught:
        cbx.copy([*untouched, dst], [FOUR, FOUR, src])
    assert caught.value.item == 2
    assert not untouched.any()


@pytest.mark.parametrize(
    ("dsts", "srcs", "options", "message"),
    [
        ([FOUR], FOUR, {}, "dsts is a list and srcs is not"),
        ([FOUR], [], {}, "dsts has 1 arrays, but srcs has 0"),
        (None, FOUR, {}, "dst: a NoneType"),
        ([], [], {"order": "soon"}, "order is 'soon'; choose from 'auto', 'stream'"),
        ([], [], {"rout": "batch"}, "no option 'rout'"),
        ([], [], {"stream": "main"}, "stream is 'main'"),
        ([], [], {"fresh": FOUR[::2]}, "fresh is not contiguous"),
    ],
)
def test_bad_arguments(dsts, srcs, options, message):
    with pytest.raises(ValueError, match=message) as caught:
        cbx.copy(dsts, srcs, **options)
    assert caught.value.item is None


def test_the_librarys_errors_carry_their_item_and_survive_pickling():
    device = cbx.empty(8)
    with pytest.raises(cbx.Error, match="overlap") as caught:
        cbx.copy([cbx.empty(4), device[:4], device[2:6]], [b"abcd"] * 3, check=True)
    again = pickle.loads(pickle.dumps(caught.value))
    assert (type(again), again.status) == (cbx.InvalidArgumentError, "invalid_argument")
    assert again.item in (1, 2)


def test_options_reach_the_library():
    block = placed(np.full(256, 7, "uint8"))
    dsts, srcs = [block[:8], block[64:72]], [noise(8), noise(8)]
    assert cbx.copy(dsts, srcs, route="async").routes == {"async"}
    assert "kernel" not in cbx.copy(dsts, srcs, route="kernel", no_kernel=True).routes
    assert cbx.copy(dsts, srcs, route="coalesce").runs == 0
    report = cbx.copy(dsts, srcs, route="coalesce", fresh=block)
    assert report == cbx.Report(frozenset({"coalesce"}), 1, 0, 0, 1, 2, 72)
    cbx.copy(dsts, srcs, dst_space="device", src_space="pageable", check=True)
    with pytest.raises(ValueError, match="promise"):
        cbx.copy(dsts, srcs, src_space="device", check=True)


def test_explain_follows_the_options_and_copies_nothing():
    device = placed(np.zeros(64, "uint8"))
    assert "coalesce" in cbx.explain([device[:32], device[32:]], [noise(32)] * 2, route="coalesce")
    assert not fetched(device).any()


def test_calls_leave_no_references():
    values, device = noise(8), cbx.empty(8)
    before = sys.getrefcount(values), sys.getrefcount(device)
    cbx.copy([device], [values])
    with pytest.raises(ValueError, match="shape"):
        cbx.copy([device, device], [values, b"a"])
    eventually(lambda: (sys.getrefcount(values), sys.getrefcount(device)) == before)


def test_threads_copy_at_once():
    def work(seed):
        stream, device = cbx.Stream(), cbx.empty((16, 100))
        for turn in range(20):
            values = noise((16, 100), seed=100 * seed + turn)
            cbx.copy(list(device), list(values), stream=stream)
            same(fetched(device, stream), values)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


@pytest.mark.parametrize("align", [False, True])
@pytest.mark.parametrize("chosen", [["x", "z"], ["x", "y"], ["y", "z"]])
def test_a_view_of_some_fields_is_refused(align, chosen):
    kind = np.dtype([("x", "u1"), ("y", "f8"), ("z", "f8")], align=align)
    dst, src = np.zeros(3, kind), np.ones(3, kind)
    with pytest.raises(ValueError, match="bytes outside their fields"):
        cbx.copy(dst[chosen], src[chosen])
    cbx.copy(dst, src)
    assert (dst == src).all()


PERSON = np.dtype([("id", "i4"), ("age", "i4"), ("mass", "f8")], align=True)
PADDED = np.dtype([("id", "i4"), ("mass", "f8")], align=True)


@pytest.mark.parametrize(
    "view",
    [
        lambda people: people[["id", "mass"]],
        lambda people: people.view(PADDED),
        lambda people: people.view([("inner", PADDED)]),
        lambda people: np.frombuffer(people.data.cast("B"))[:].view(PERSON)[["id", "mass"]],
        lambda people: memoryview(people[["id", "mass"]]),
    ],
)
def test_fields_that_hide_in_what_looks_like_padding_are_kept(view):
    old, new = np.zeros(3, PERSON), np.ones(3, PERSON)
    for call in (
        lambda: cbx.copy([view(old)], [view(new)]),
        lambda: cbx.copy_indexed([view(old)], [view(new)], [0]),
        lambda: cbx.Mapping([(view(old), "from")]),
        lambda: cbx.Mapping([(view(old), "to")]).update("from"),
    ):
        with pytest.raises(ValueError, match=r"\[0\].*(outside their fields|read-only)"):
            call()
    assert not old["age"].any()


def test_records_with_true_padding_are_copied():
    people = np.ones(3, PERSON)
    src = people[["id", "mass"]]
    for dst in np.zeros(6, PADDED)[::2], np.zeros(48, "uint8").view(PADDED), np.zeros_like(src)[:]:
        cbx.copy(dst, src)
        assert (dst == src).all()


def test_any_ordered_iterable_is_a_list():
    values, table = {"a": noise(4, seed=1), "b": noise(4, seed=2)}, cbx.empty((2, 4))
    cbx.copy(iter(table), values.values())
    found = np.zeros((2, 4), "uint8")
    cbx.Plan((row for row in found), map(table.__getitem__, [1, 0])).launch()
    same(found, np.stack([values["b"], values["a"]]))
    cbx.copy_indexed(found, table, (n for n in (0, 1)), {0: 1, 1: 1}.values())
    same(found, np.stack([values["b"]] * 2))
    for unordered in values, {b"abcd"}:
        with pytest.raises(ValueError, match="dsts is a list and srcs is not"):
            cbx.copy(list(table), unordered)


def test_an_error_is_one_line():
    class Broken:
        def __dlpack__(self, **keywords):
            raise RuntimeError("the cause\nframe #0\nframe #1")

    with pytest.raises(ValueError, match=r"\Asrc: the cause\Z"):
        cbx.copy(FOUR, Broken())
