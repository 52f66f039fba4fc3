import gc
import os
import sys

import cbx
import pytest
from cbx import _frameworks, _readers
from fakes import FakeCuPy, FakeTorch
from support import cuda, in_context


def pytest_sessionstart():
    try:
        cbx.device_count()
    except cbx.Error as error:
        if error.status != "no_device":
            raise
        pytest.exit(f"skipped: {error}", 77)


def pytest_collection_modifyitems(config, items):
    backend = cbx.capabilities().backend
    target = (
        "host" if backend == "host" else "stand_in" if "STAND_IN_DRIVER" in os.environ else "gpu"
    )
    others = [
        item for item in items if any(target not in mark.args for mark in item.iter_markers("on"))
    ]
    config.hook.pytest_deselected(items=others)
    items[:] = [item for item in items if item not in others]
    # Tests that hold a stream collect garbage first; this makes that quick.
    gc.freeze()


@pytest.fixture(autouse=True)
def nothing_in_flight():
    """Freeing what an earlier test's copies held would wait for a later test's gated stream."""
    yield
    if cbx.capabilities().backend != "host":
        for device in range(cbx.device_count() if "STAND_IN_DRIVER" in os.environ else 1):
            with in_context(device):
                cuda("cuCtxSynchronize", 2000)
    cbx.synchronize()


@pytest.fixture(params=[True, False], ids=["exchange", "attributes"])
def torch(request, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", FakeTorch(request.param))
    return sys.modules["torch"]


@pytest.fixture(params=["records", "methods", "attributes"])
def reading(request, monkeypatch):
    """For the real torch: also reads tensors as it must in unchecked releases, and before 2.10."""
    if request.param != "records":
        monkeypatch.setattr(_frameworks, "CHECKED_TORCH", {})
    if request.param == "attributes":
        tensor = sys.modules["torch"].Tensor
        monkeypatch.setattr(tensor, "__dlpack_c_exchange_api__", None, raising=False)
    _readers.reader_for.cache_clear()
    yield request.param
    _readers.reader_for.cache_clear()


@pytest.fixture
def cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", FakeCuPy())
    return sys.modules["cupy"]


@pytest.fixture
def stream():
    made = cbx.Stream()
    cbx.warm_up(made)
    yield made
    made.synchronize()
