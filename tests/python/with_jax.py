"""The real JAX, on a GPU: a framework that cbx reads through DLPack alone."""

import os

import cbx
import numpy as np
import pytest
from support import gate, noise, same

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
def test_its_arrays_are_sources_only(platform, stream):
    values = noise((5, 7), "float32")
    array = jax.device_put(values, jax.devices(platform)[0])
    for where in None, stream:
        found = np.zeros_like(values)
        cbx.copy(found, array, stream=where)
        same(found, values)
    with pytest.raises(ValueError, match="dst is read-only"):
        cbx.copy(array, values)


def test_an_array_can_be_donated_after_cbx_has_synchronized(stream):
    values, pinned = noise(64, "float32"), cbx.empty(64, "float32", space="pinned")
    step = jax.jit(lambda x: x + 1, donate_argnums=0)
    array = step(jax.device_put(values)).block_until_ready()
    with gate(0):
        cbx.copy(pinned, array)
    cbx.synchronize()
    same(np.asarray(step(array)), values + 2)
    assert array.is_deleted()
    same(np.asarray(pinned), values + 1)
