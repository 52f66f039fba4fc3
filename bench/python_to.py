#!/usr/bin/env python3
"""Times cbx.to beside what a program would write without it, allocation included.

For each workload it prints a line for cbx and one for its peer: the workload, who ran, the median
microseconds until the GPU is idle and until the call returns, and the number of repetitions.
cbx-bench runs it for its "to" rows. It needs torch, CuPy and safetensors.
"""

import importlib
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

SPIN_SECONDS = 300e-6  # lets cbx's workers fall asleep
shuffler = random.Random(1)

try:
    cbx, cupy, numpy, safetensors, torch = map(
        importlib.import_module, ("cbx", "cupy", "numpy", "safetensors.torch", "torch")
    )
except ModuleNotFoundError as missing:
    print(f"python3 has no {missing.name} package")
    sys.exit(77)


def leaves(value: Any) -> list[Any]:
    if isinstance(value, torch.nn.Module):
        return leaves(value.state_dict())
    if isinstance(value, dict | list):
        contents = value.values() if isinstance(value, dict) else value
        return [leaf for each in contents for leaf in leaves(each)]
    return [value if isinstance(value, torch.Tensor) else torch.from_dlpack(value)]


def compare(
    name: str,
    ours: Callable[[], Any],
    peer: Callable[[], Any],
    repetitions: int,
    reset: Callable[[], None] = lambda: None,
) -> None:
    def run(way: Callable[[], Any]) -> tuple[float, float, Any]:
        reset()
        torch.cuda.synchronize()
        until = time.perf_counter() + SPIN_SECONDS
        while (start := time.perf_counter()) < until:
            pass
        made = way()
        returned = time.perf_counter()
        torch.cuda.synchronize()
        return time.perf_counter() - start, returned - start, made

    ways = {"cbx": ours, "peer": peer}
    found, expected = (leaves(run(way)[2]) for way in ways.values())
    if not all(torch.equal(*pair) for pair in zip(found, expected, strict=True)):
        sys.exit(f"{name}: the results differ")
    del found, expected
    samples: dict[str, list[tuple[float, float]]] = {who: [] for who in ways}
    for _ in range(repetitions):
        for who in shuffler.sample(list(ways), 2):
            samples[who].append(run(ways[who])[:2])
    for who, times in samples.items():
        medians = (f"{statistics.median(each) * 1e6:.1f}" for each in zip(*times, strict=True))
        print(name, who, *medians, repetitions, flush=True)


def upload_each(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: upload_each(each) for key, each in value.items()}
    if isinstance(value, list):
        return [upload_each(each) for each in value]
    return value.to("cuda", non_blocking=True)


def download_each(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: download_each(each) for key, each in value.items()}
    return value.cpu()


def compare_downloads(name: str, state: Any) -> None:
    compare(name, lambda: cbx.to(state, "cpu"), lambda: download_each(state), 3)


def compare_uploads(name: str, model: Any, repetitions: int, dtype: object = None) -> None:
    """Takes a model on the host, and leaves it there."""
    on_host = [(each, each.data) for each in model.parameters()]

    def reset() -> None:
        for parameter, data in on_host:
            parameter.data = data

    compare(
        name,
        lambda: cbx.to(model, "cuda", dtype=dtype),
        lambda: model.to("cuda", dtype),
        repetitions,
        reset,
    )
    reset()


def time_batches() -> None:
    def sample(size: int) -> dict[str, Any]:
        labels = torch.randint(80, (size,))
        return {"boxes": torch.rand(size, 4), "labels": labels, "features": torch.rand(size, 16)}

    batch = [sample(shuffler.randint(1, 60)) for _ in range(400)]
    compare("batch", lambda: cbx.to(batch, "cuda"), lambda: upload_each(batch), 31)
    compare(
        "packed-batch", lambda: cbx.to(batch, "cuda", packed=True), lambda: upload_each(batch), 31
    )
    three = [torch.rand(32768).pin_memory() for _ in range(3)]
    compare("three-pinned", lambda: cbx.to(three, "cuda"), lambda: upload_each(three), 201)


def time_cupy() -> None:
    arrays = [numpy.full(256, n, "float32") for n in range(512)]
    compare("cupy-up", lambda: cbx.to(arrays, "cuda"), lambda: list(map(cupy.asarray, arrays)), 31)
    there = cbx.to(arrays, "cuda")
    compare("cupy-down", lambda: cbx.to(there, "cpu"), lambda: [each.get() for each in there], 31)


def time_gpt2() -> None:
    """It has GPT-2's shapes: 124 million parameters."""
    layers = [torch.nn.TransformerEncoderLayer(768, 12, 3072, device="cuda") for _ in range(12)]
    embeddings = [torch.nn.Embedding(size, 768, device="cuda") for size in (50257, 1024)]
    model = torch.nn.ModuleList(embeddings + layers).cpu()
    compare_uploads("gpt2-up", model, 7)
    compare_uploads("gpt2-up-to-bfloat16", model, 5, torch.bfloat16)
    with tempfile.NamedTemporaryFile(suffix=".safetensors") as file:
        safetensors.save_file(dict(sorted(model.state_dict().items())), file.name)
        compare(
            "safetensors",
            lambda: dict(sorted(cbx.to(safetensors.load_file(file.name), "cuda").items())),
            lambda: dict(sorted(safetensors.load_file(file.name, device="cuda").items())),
            5,
        )
    weights = cbx.to(layers[0].state_dict(), "cpu", pinned=True)
    compare("pinned-layer", lambda: cbx.to(weights, "cuda"), lambda: upload_each(weights), 31)
    compare_downloads("gpt2-down", model.cuda().state_dict())
    optimizer = torch.optim.AdamW(model.parameters())
    for parameter in model.parameters():
        parameter.grad = torch.rand_like(parameter)
    optimizer.step()
    compare_downloads("adamw-down", optimizer.state_dict()["state"])


def time_experts() -> None:
    """It has 1.1 billion parameters of bfloat16: 20 layers, each with 32 experts of its own."""
    nn, there = torch.nn, {"device": "cuda", "dtype": torch.bfloat16}

    def matrices(count: int, rows: int) -> Any:
        return nn.ModuleList(nn.Linear(1024, rows, bias=False, **there) for _ in range(count))

    def layer() -> Any:
        experts = nn.ModuleList(matrices(3, 512) for _ in range(32))
        norms = [nn.LayerNorm(1024, **there) for _ in range(2)]
        return nn.ModuleList([matrices(4, 768), matrices(1, 32), experts, *norms])

    model = nn.ModuleList([nn.Embedding(49152, 1024, **there), *(layer() for _ in range(20))])
    compare_downloads("experts-down", model.state_dict())
    compare_uploads("experts-up", cbx.to(model, "cpu"), 3)


if __name__ == "__main__":
    if not torch.cuda.is_available():
        print("torch sees no GPU")
        sys.exit(77)
    time_batches()
    time_cupy()
    time_gpt2()
    time_experts()
