#!/usr/bin/env python3
"""Times cbx.to beside what a program would write without it, allocation included.

Prints a line for each workload: the median microseconds of cbx and of its peer, until the GPU is
idle, and how many times as fast cbx is. It needs a GPU, torch, CuPy and safetensors.
"""

import importlib
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

cbx, cupy, numpy, safetensors, torch = map(
    importlib.import_module, ("cbx", "cupy", "numpy", "safetensors.torch", "torch")
)
SPIN_SECONDS = 300e-6  # lets cbx's workers fall asleep
shuffler = random.Random(1)


def leaves(value: Any) -> list[Any]:
    if isinstance(value, torch.nn.Module):
        return leaves(value.state_dict())
    if isinstance(value, dict | list):
        contents = value.values() if isinstance(value, dict) else value
        return [leaf for each in contents for leaf in leaves(each)]
    return [torch.from_dlpack(value).cpu()]


def compare(
    name: str,
    ours: Callable[[], Any],
    peer: Callable[[], Any],
    repetitions: int,
    reset: Callable[[], None] = lambda: None,
) -> None:
    def run(way: Callable[[], Any]) -> tuple[float, Any]:
        reset()
        torch.cuda.synchronize()
        until = time.perf_counter() + SPIN_SECONDS
        while (start := time.perf_counter()) < until:
            pass
        made = way()
        torch.cuda.synchronize()
        return time.perf_counter() - start, made

    found, expected = (leaves(run(way)[1]) for way in (ours, peer))
    if not all(torch.equal(*pair) for pair in zip(found, expected, strict=True)):
        sys.exit(f"{name}: the results differ")
    times: dict[Callable[[], Any], list[float]] = {ours: [], peer: []}
    for _ in range(repetitions):
        for way in shuffler.sample([ours, peer], 2):
            times[way].append(run(way)[0])
    our_us, peer_us = (statistics.median(each) * 1e6 for each in times.values())
    print(f"{name:28} {our_us:10.1f} {peer_us:10.1f} {peer_us / our_us:6.2f}", flush=True)


def upload_each(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: upload_each(each) for key, each in value.items()}
    if isinstance(value, list):
        return [upload_each(each) for each in value]
    return value.to("cuda", non_blocking=True)


def time_batches() -> None:
    def sample(size: int) -> dict[str, Any]:
        labels = torch.randint(80, (size,))
        return {"boxes": torch.rand(size, 4), "labels": labels, "features": torch.rand(size, 16)}

    batch = [sample(shuffler.randint(1, 60)) for _ in range(400)]
    compare("batch", lambda: cbx.to(batch, "cuda"), lambda: upload_each(batch), 31)
    compare(
        "batch, packed", lambda: cbx.to(batch, "cuda", packed=True), lambda: upload_each(batch), 31
    )
    three = [torch.rand(32768).pin_memory() for _ in range(3)]
    compare("three pinned", lambda: cbx.to(three, "cuda"), lambda: upload_each(three), 201)


def time_cupy() -> None:
    arrays = [numpy.full(256, n, "float32") for n in range(512)]
    compare("CuPy up", lambda: cbx.to(arrays, "cuda"), lambda: list(map(cupy.asarray, arrays)), 31)
    there = cbx.to(arrays, "cuda")
    compare("CuPy down", lambda: cbx.to(there, "cpu"), lambda: [each.get() for each in there], 31)


def time_model() -> None:
    """It has GPT-2's shapes: 124 million parameters."""
    layers = [torch.nn.TransformerEncoderLayer(768, 12, 3072) for _ in range(12)]
    embeddings = [torch.nn.Embedding(size, 768) for size in (50257, 1024)]
    model = torch.nn.ModuleList(embeddings + layers)
    on_host = [each.data for each in model.parameters()]

    def reset() -> None:
        for parameter, data in zip(model.parameters(), on_host, strict=True):
            parameter.data = data

    compare("model", lambda: cbx.to(model, "cuda"), lambda: model.to("cuda"), 7, reset)
    compare(
        "model, to bfloat16",
        lambda: cbx.to(model, "cuda", dtype=torch.bfloat16),
        lambda: model.to("cuda", dtype=torch.bfloat16),
        5,
        reset,
    )
    reset()
    with tempfile.NamedTemporaryFile(suffix=".safetensors") as file:
        safetensors.save_file(dict(sorted(model.state_dict().items())), file.name)
        compare(
            "safetensors",
            lambda: dict(sorted(cbx.to(safetensors.load_file(file.name), "cuda").items())),
            lambda: dict(sorted(safetensors.load_file(file.name, device="cuda").items())),
            5,
        )
    weights = cbx.to(layers[0].state_dict(), "cpu", pinned=True)
    compare("layer, pinned", lambda: cbx.to(weights, "cuda"), lambda: upload_each(weights), 31)
    state = model.cuda().state_dict()
    compare(
        "state_dict, down",
        lambda: cbx.to(state, "cpu"),
        lambda: {key: each.cpu() for key, each in state.items()},
        5,
    )


if __name__ == "__main__":
    time_batches()
    time_cupy()
    time_model()
