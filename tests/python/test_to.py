"""cbx.to on nests of NumPy's and cbx's arrays. with_cpu_torch_to.py has torch's."""

import dataclasses
import sys
from collections import OrderedDict, UserDict, defaultdict, namedtuple

import cbx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from properties import seeded
from support import fetched, noise, placed, same

Point = namedtuple("Point", "x y")


@dataclasses.dataclass(frozen=True, slots=True)
class Record:
    first: object
    second: object


class Row(list):
    pass


def arrays(shape, dtype, transposed):
    made = noise(shape, dtype, seed=sum(shape))
    return made.T if transposed else made


LEAVES = st.sampled_from([None, 3, "text", b"bytes", np.float32(1)]) | st.builds(
    arrays,
    st.lists(st.integers(0, 4), max_size=3).map(tuple),
    st.sampled_from(["uint8", "float32", "int64"]),
    st.booleans(),
).map(np.asarray)


def containers(inner):
    lists, dicts = st.lists(inner, max_size=4), st.dictionaries(st.integers(0, 5), inner)
    return st.one_of(
        *(lists.map(kind) for kind in (list, tuple, Row)),
        *(dicts.map(kind) for kind in (dict, OrderedDict, UserDict)),
        dicts.map(lambda items: defaultdict(list, items)),
        *(st.builds(kind, inner, inner) for kind in (Point, Record)),
    )


def pairs_of_leaves(found, given):
    """Also checks that the two have the same containers."""
    if not isinstance(given, dict | UserDict | list | tuple | Record):
        return [(found, given)]
    assert type(found) is type(given)
    if isinstance(given, Record):
        found, given = (found.first, found.second), (given.first, given.second)
    elif isinstance(given, dict | UserDict):
        assert list(found) == list(given)
        found, given = found.values(), given.values()
    return [pair for each in zip(found, given, strict=True) for pair in pairs_of_leaves(*each)]


@seeded(40)
@given(st.recursive(LEAVES, containers, max_leaves=12), st.booleans(), st.booleans())
def test_a_nest_goes_up_and_comes_down_as_it_was(nest, packed, pinned):
    up = cbx.to(nest, "cuda", like=cbx, packed=packed)
    down = cbx.to(up, "cpu", packed=packed, pinned=pinned)
    for moved, space in (up, "device"), (down, "pinned" if pinned else "pageable"):
        for found, leaf in pairs_of_leaves(moved, nest):
            if isinstance(leaf, np.ndarray):
                assert found.space == space
                same(fetched(found), leaf)
            else:
                assert found is leaf


def test_what_is_there_already_passes_through():
    values, device = noise(4), placed(noise(4))
    words, objects = np.array(["a"]), np.array([None])
    host = [values, values[:], words, objects]
    assert list(map(id, cbx.to(host, "cpu"))) == list(map(id, host))
    there = [device, device[:], words, objects]
    assert list(map(id, cbx.to(there, "cuda", like=cbx))) == list(map(id, there))


def test_what_was_one_stays_one_and_moves_once():
    values, before = noise((4, 4)), cbx.counters().bytes
    shared = [values]
    nest = [shared, shared, values[:], values.T, values[:2]]
    moved = cbx.to(nest, "cuda", like=cbx)
    assert moved[0] is moved[1]
    assert moved[0][0] is moved[2]
    assert cbx.counters().bytes - before == 16 + 16 + 8
    for found, given_view in zip(moved[2:], nest[2:], strict=True):
        same(fetched(found), given_view)


def test_pinning_and_converting_on_the_host():
    pinned, values = np.asarray(placed(noise(4, "float32"), "pinned")), noise(4, "float32")
    kept, made = cbx.to([pinned, values], "cpu", pinned=True)
    assert kept is pinned
    assert (type(made), cbx.space_of(made)) == (np.ndarray, "pinned")
    same(made, values)
    half, whole = cbx.to([values, noise(4, "int32")], dtype=np.float16)
    same(half, values.astype("float16"))
    same(whole, noise(4, "int32"))


@pytest.mark.on("stand_in")
def test_arrays_move_between_devices():
    near, far = placed(noise(9)), placed(noise(9, seed=1), device=1)
    moved = cbx.to([near, far], "cuda:1")
    assert (moved[0].device, moved[1]) == (1, far)
    same(fetched(moved[0]), noise(9))


def cycle():
    inner = []
    inner.append({"up": inner})
    return [1, inner]


def deep(levels):
    return [deep(levels - 1)] if levels else 0


def test_the_deepest_nest():
    assert cbx.to(deep(100), "cpu") == deep(100)


@pytest.mark.parametrize(
    ("value", "options", "message"),
    [
        (cycle(), {}, r"value\[1\]\[0\]\['up'\] is a container that it is itself inside"),
        (deep(101), {}, "nested more than 100 deep"),
        ({"a": Point(1, np.ones((1,) * 16))}, {}, r"value\['a'\]\[1\]: it has 16 dimensions"),
        (noise(4, ">f4"), {}, "a GPU has no type >f4"),
        (noise(4), {"like": None}, "CuPy's, which is not installed"),
        (noise(4), {"like": np}, "like is a module"),
        ([], {"device": "cuda:9"}, "the devices are numbered"),
        ([], {"device": "meta"}, "device is 'meta'"),
        ([], {"dtype": "int32"}, "give a floating-point type"),
        (noise(4, "float32"), {"dtype": "float16"}, "cbx.Array cannot be converted"),
    ],
)
def test_refusals(value, options, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(cbx.InvalidArgumentError, match=message):
        cbx.to(value, **{"device": "cuda", "like": cbx, **options})
