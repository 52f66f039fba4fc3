#!/usr/bin/env python3
"""Times the upload of 1,024 pageable torch tensors of 1 KiB, by cbx and by torch's best ways.

Prints a line for each: its name, the median microseconds to the stream synchronised and to the
call's return, and the number of repetitions. cbx-bench runs it as its "python" row.
"""

import importlib
import random
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, NoReturn

COUNT = 1024
FLOATS = 256
REPETITIONS = 31
SPIN_SECONDS = 300e-6  # lets cbx's workers fall asleep


def skip(reason: str) -> NoReturn:
    print(reason)
    sys.exit(77)


def need(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        skip(f"python3 has no {module} package")


def main() -> None:
    cbx, torch = need("cbx"), need("torch")
    if not torch.cuda.is_available():
        skip("torch sees no GPU")
    srcs = [torch.empty(FLOATS) for _ in range(COUNT)]
    dsts = [torch.empty(FLOATS, device="cuda") for _ in range(COUNT)]
    # Neighbours in the lists are not neighbours in memory, so no two chunks merge.
    shuffler = random.Random(1)
    shuffler.shuffle(srcs)
    shuffler.shuffle(dsts)
    plan = cbx.Plan(dsts, srcs)
    contenders: dict[str, Callable[[], Any]] = {
        "lists": lambda: cbx.copy(dsts, srcs),
        "plan": plan.launch,
        "foreach": lambda: torch._foreach_copy_(dsts, srcs, non_blocking=True),
        "cat": lambda: torch.cat(srcs).to("cuda", non_blocking=True).split(FLOATS),
    }
    stream = torch.cuda.current_stream()

    def run(name: str, checked: bool) -> tuple[float, float]:
        if checked:
            for src in srcs:
                src.uniform_()
        until = time.perf_counter() + SPIN_SECONDS
        while (start := time.perf_counter()) < until:
            pass
        made = contenders[name]()
        returned = time.perf_counter()
        stream.synchronize()
        finished = time.perf_counter()
        if checked and not torch.equal(
            torch.cat(made if name == "cat" else dsts).cpu(), torch.cat(srcs)
        ):
            sys.exit(f"{name} left wrong bytes")
        return finished - start, returned - start

    for name in contenders:
        run(name, checked=True)
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in contenders}
    for repetition in range(1, REPETITIONS + 1):
        for name in shuffler.sample(list(contenders), len(contenders)):
            samples[name].append(run(name, checked=repetition == REPETITIONS))
    for name, times in samples.items():
        medians = (f"{statistics.median(each) * 1e6:.1f}" for each in zip(*times, strict=True))
        print(name, *medians, len(times))


if __name__ == "__main__":
    main()
