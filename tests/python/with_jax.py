"""The real JAX, on a GPU: a framework that cbx reads through DLPack alone."""

import os

import cbx
import numpy as np
import pytest
from support import noise, same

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
