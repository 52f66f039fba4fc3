"""Mapping variables. A copy on the device stands for the kernel."""

import cbx
import numpy as np
import pytest
from support import fetched, gate, noise, placed, same


def test_each_kind_moves_its_own_way():
    to, back, both, scratch = (noise((2, 3), "float32", seed) for seed in range(4))
    variables = [(to, "to"), (back, "from"), cbx.Variable(both, alignment=256), (scratch, "alloc")]
    with cbx.Mapping(variables) as mapping:
        on_to, on_back, on_both, on_scratch = mapping.arrays
        assert on_both.address % 256 == 0
        cbx.copy([on_back, on_scratch], [on_both, on_to])
        cbx.copy(on_both, on_scratch)
        cbx.copy(on_to, on_back)
    for found, seed in (to, 0), (back, 2), (both, 0), (scratch, 3):
        same(found, noise((2, 3), "float32", seed))
    with pytest.raises(ValueError, match="src: the mapping that held this array has ended"):
        cbx.copy(to, on_to)
    with pytest.raises(ValueError, match="has ended"):
        mapping.unmap()


def test_small_variables_go_up_as_one_transfer():
    mapping = cbx.Mapping([(noise(32, seed=n), "to") for n in range(16)], route="coalesce")
    assert (mapping.report.transfers, mapping.report.runs) == (1, 1)
    same(fetched(mapping.arrays[9]), noise(32, seed=9))


def test_the_table_values_and_device_arrays():
    resident = placed(noise(8))
    variables = [(b"abc", "to"), (np.int32(77), "value"), (resident, "tofrom")]
    with cbx.Mapping(variables, table=True) as mapping:
        assert list(fetched(mapping.table)) == [mapping.arrays[0].address, 77, resident.address]
        assert fetched(mapping.arrays[1]) == 77
        assert mapping.arrays[2].address == resident.address
        assert mapping.update("from", [1, 2]).transfers == 0


def test_updates():
    first, second = noise(8, seed=1), noise(8, seed=2)
    with cbx.Mapping([(first, "to"), (second, "to"), (b"fixed", "to")]) as mapping:
        first[:] = second[:] = 0
        mapping.update("to", [0])
        mapping.update("from", [])
        assert not second.any()
        mapping.update("from", [1])
        assert not fetched(mapping.arrays[0]).any()
        with pytest.raises(ValueError, match=r"variables\[2\] is read-only"):
            mapping.update("from")
        with pytest.raises(ValueError, match="no variable 3"):
            mapping.update("to", [3])
    same(second, noise(8, seed=2))


def test_an_exception_discards():
    values = noise(8)
    with pytest.raises(KeyError), cbx.Mapping([(values, "tofrom")]) as mapping:
        cbx.copy(mapping.arrays[0], bytes(8))
        raise KeyError
    same(values, noise(8))


@pytest.mark.on("stand_in", "gpu")
def test_a_deferred_variable_is_touched_in_stream_order(stream):
    values, seen, sevens = np.zeros(8, "uint8"), cbx.empty(8), placed(np.full(8, 7, "uint8"))
    variables = [cbx.Variable(values, "tofrom", "deferred")]
    cbx.Mapping(variables, stream=stream).discard()
    with gate(stream.handle):
        with cbx.Mapping(variables, stream=stream) as mapping:
            cbx.copy(seen, mapping.arrays[0], stream=stream)
            cbx.copy(mapping.arrays[0], sevens, stream=stream)
        values[:] = 3
    stream.synchronize()
    assert (list(fetched(seen)), list(values)) == ([3] * 8, [7] * 8)


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        ((b"abc", "from"), r"variables\[1\] is read-only"),
        ((noise(8)[::2], "to"), r"variables\[1\] is not contiguous"),
        ((b"abc", "up"), r"the kind of variables\[1\] is 'up'"),
        (noise(8), r"variables\[1\] must be a cbx.Variable"),
        ((bytes(9), "value"), "variable 1"),
        (cbx.Variable(b"abc", "to", alignment=3), "variable 1"),
    ],
)
def test_bad_variables(variable, message):
    with pytest.raises(ValueError, match=message) as caught:
        cbx.Mapping([(b"fine", "to"), variable])
    assert caught.value.item == 1


def test_a_plan_does_not_outlive_the_mapping_of_its_arrays():
    source = np.ones(100)
    with cbx.Mapping([(source, "to")]) as mapped:
        plan = cbx.Plan(mapped.arrays[0][:50], source[50:])
        plan.launch()
    with pytest.raises(ValueError, match=r"a mapping that held .* has ended"):
        plan.launch()
