#!/usr/bin/env python3
"""Times the copies of Python frameworks that know nothing of cbx, and checks their bytes.

Prints a line for each workload whose framework is installed: its name, the median microseconds
until the GPU is idle, and the number of repetitions. cbx-bench runs it with and without cbx-run.
"""

import importlib
import importlib.util
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

REPETITIONS = 5
ARRAY_WORDS = 64 << 20  # of 4 bytes


def measure(
    name: str,
    work: Callable[[], Any],
    wait: Callable[[], Any],
    is_right: Callable[[Any], Any],
    prepare: Callable[[], Any] = lambda: None,
) -> None:
    times = []
    for repetition in range(REPETITIONS + 1):
        prepare()
        wait()
        start = time.perf_counter()
        made = work()
        wait()
        times.append(time.perf_counter() - start)
        if repetition == REPETITIONS and not is_right(made):
            sys.exit(f"{name} left wrong bytes")
        del made
    print(name, f"{statistics.median(times[1:]) * 1e6:.1f}", REPETITIONS, flush=True)


def with_torch(torch: Any, _array: Any) -> None:
    wait = torch.cuda.synchronize
    batch = torch.rand(256, 3, 224, 224)
    measure("torch_batch", batch.cuda, wait, lambda made: torch.equal(made.cpu(), batch))

    layers = [torch.nn.TransformerEncoderLayer(1024, 16, 4096, device="cuda") for _ in range(20)]
    model = torch.nn.Sequential(*layers)
    original = {name: tensor.clone() for name, tensor in model.state_dict().items()}

    def download() -> dict[str, Any]:
        return {name: tensor.cpu() for name, tensor in model.state_dict().items()}

    def is_original(state: dict[str, Any]) -> bool:
        return all(torch.equal(state[name].cuda(), tensor) for name, tensor in original.items())

    def is_loaded(_made: Any) -> bool:
        return is_original(model.state_dict())

    def blank() -> None:
        for parameter in model.parameters():
            parameter.data.zero_()

    def put_on_host() -> None:
        blank()
        for name, parameter in model.named_parameters():
            parameter.data = saved[name]

    measure("torch_state_dict", download, wait, is_original)
    saved = download()
    measure("torch_load", lambda: model.load_state_dict(saved), wait, is_loaded, blank)
    measure("torch_model", model.cuda, wait, is_loaded, put_on_host)


def with_cupy(cupy: Any, array: Any) -> None:
    wait = cupy.cuda.Device().synchronize
    device = cupy.zeros_like(array)

    def is_right(made: Any) -> Any:
        return (cupy.asnumpy(made) == array).all()

    measure("cupy_set", lambda: device.set(array), wait, lambda _made: is_right(device))
    measure("cupy_get", device.get, wait, is_right)
    measure("cupy_asarray", lambda: cupy.asarray(array), wait, is_right)


def with_numba(_numba: Any, array: Any) -> None:
    cuda = importlib.import_module("numba.cuda")
    measure(
        "numba_to_device",
        lambda: cuda.to_device(array),
        cuda.synchronize,
        lambda made: (made.copy_to_host() == array).all(),
    )


def with_jax(jax: Any, array: Any) -> None:
    gpu = jax.devices("gpu")[0]
    measure(
        "jax_device_put",
        lambda: jax.device_put(array, gpu).block_until_ready(),
        lambda: None,
        lambda made: (jax.device_get(made) == array).all(),
    )


def main() -> None:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    for name, workloads in [
        ("torch", with_torch),
        ("cupy", with_cupy),
        ("numba", with_numba),
        ("jax", with_jax),
    ]:
        if importlib.util.find_spec(name) and importlib.util.find_spec("numpy"):
            array = importlib.import_module("numpy").arange(ARRAY_WORDS, dtype="int32")
            workloads(importlib.import_module(name), array)


if __name__ == "__main__":
    main()
