import gc
import os

import cbx
import pytest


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


@pytest.fixture
def stream():
    made = cbx.Stream()
    cbx.warm_up(made)
    yield made
    made.synchronize()
