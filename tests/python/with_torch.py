"""The real torch, on a GPU. with_cpu_torch.py has what needs none."""

import gc
import os
import runpy

import cbx
import numpy as np
import pytest
import torch
from support import ROOT, eventually, fetched, gate, noise, placed, run_python, same

MIB = 1 << 20


@pytest.fixture(autouse=True)
def gpu(reading):
    if not torch.cuda.is_available():
        pytest.exit("skipped: torch sees no GPU", 77)
    cbx.warm_up()


def stall():
    """Keeps the current stream busy for some tens of milliseconds."""
    torch.cuda._sleep(5 * 10**7)


@pytest.mark.parametrize("pinned", [False, True])
def test_lists_of_every_type(pinned):
    dtypes = [torch.bool, torch.int8, torch.bfloat16, torch.float8_e4m3fn, torch.complex64]
    srcs = [(torch.rand(n + 1, 7) * 9).to(dtypes[n % 5]) for n in range(100)]
    dsts = [torch.empty_like(each, device="cuda") for each in srcs]
    backs = [torch.empty_like(each, pin_memory=pinned) for each in srcs]
    cbx.copy(dsts, [each.pin_memory() for each in srcs] if pinned else srcs)
    cbx.copy(backs, dsts)
    torch.cuda.current_stream().synchronize()
    for src, dst, back in zip(srcs, dsts, backs, strict=True):
        assert torch.equal(dst.cpu().view(torch.uint8), src.view(torch.uint8))
        assert torch.equal(back.view(torch.uint8), src.view(torch.uint8))


def test_a_paged_cache_is_offloaded_and_reloaded_layer_by_layer():
    runpy.run_path(str(ROOT / "docs" / "examples" / "python_kv_cache.py"))


@pytest.mark.parametrize("side_stream", [False, True])
@pytest.mark.parametrize("kind", [torch.cuda.Event, lambda: torch.Event("cuda")])
def test_events_that_were_never_recorded(kind, side_stream):
    src, dst = torch.rand(2, 5, 8).pin_memory(), torch.zeros(2, 5, 8, device="cuda")
    events, reader = [kind(), kind()], torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream() if side_stream else None):
        stall()
        cbx.explain_indexed(list(dst), list(src), range(5), events=events)
        assert events[0].query()
        cbx.copy_indexed(list(dst), list(src), range(5), events=events)
        assert not events[0].query()
    with torch.cuda.stream(reader):
        for layer, event in enumerate(events):
            event.wait(reader)
            assert torch.equal(dst[layer].cpu(), src[layer])


def test_new_events_order_the_streams_of_a_capture():
    src, dst = torch.zeros(4, 5, 8).pin_memory(), torch.zeros(4, 5, 8, device="cuda")
    seen, mapping = torch.zeros_like(dst), torch.arange(10, device="cuda").reshape(5, 2) // 2
    plan, events = cbx.IndexedPlan(list(dst), list(src)), [torch.cuda.Event() for _ in range(4)]
    graph, copies = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.graph(graph):
        copies.wait_stream(torch.cuda.current_stream())
        plan.launch(mapping[:, 1], events=events, stream=copies)
        for layer, event in enumerate(events):
            event.wait()
            seen[layer] = dst[layer] + 1
        torch.cuda.current_stream().wait_stream(copies)
    src.uniform_()
    graph.replay()
    assert torch.equal(seen.cpu(), src + 1)


def test_views():
    src = torch.rand(6, 8, 10)
    for view in lambda t: t[1:, ::2, 3], lambda t: t.permute(2, 0, 1), lambda t: t[2, 3, 4]:
        dst, expected = torch.zeros_like(src, device="cuda"), torch.zeros_like(src)
        view(expected).copy_(view(src))
        cbx.copy(view(dst), view(src).contiguous().numpy())
        assert torch.equal(dst.cpu(), expected)


def test_the_current_stream_is_used():
    side, src, dst = torch.cuda.Stream(), torch.ones(99).cuda(), torch.zeros(99).pin_memory()
    for keywords, current in ({}, side), ({"stream": side}, None):
        dst.zero_()
        with gate(side.cuda_stream), torch.cuda.stream(current):
            cbx.copy(dst, src, **keywords)
            torch.cuda.default_stream().synchronize()
            assert not dst.any()
        side.synchronize()
        assert dst.all()


@pytest.mark.parametrize("swap", [False, True], ids=["dropped", "given_other_memory"])
def test_the_caching_allocators_do_not_reuse_memory_in_flight(swap):
    side = torch.cuda.Stream()
    on_device, pinned = torch.ones(1 << 16).cuda(), torch.ones(1 << 16).pin_memory()
    dsts = [torch.empty_like(on_device), torch.empty_like(on_device)]
    addresses = {on_device.data_ptr(), pinned.data_ptr()}
    torch.cuda.synchronize()
    with gate(side.cuda_stream):
        cbx.copy(dsts, [on_device, pinned], stream=side)
        if swap:
            on_device.data, pinned.data = torch.empty(0, device="cuda"), torch.empty(0)
        else:
            del on_device, pinned
        others = [torch.empty_like(dsts[0]) for _ in range(4)]
        others += [torch.empty(1 << 16, pin_memory=True) for _ in range(4)]
        assert not addresses & {each.data_ptr() for each in others}
    side.synchronize()
    assert all(each.all() for each in dsts)


def test_graph_capture():
    srcs = [torch.zeros(50).pin_memory() for _ in range(40)]
    dsts = torch.zeros(40, 50, device="cuda")
    plan, graph = cbx.Plan(list(dsts[20:]), srcs[20:]), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        cbx.copy(list(dsts[:20]), srcs[:20])
        plan.launch()
        total = dsts.sum()
    for value in 1, 2:
        for src in srcs:
            src.fill_(value)
        graph.replay()
        assert total.item() == 2000 * value


def test_indexed_blocks_with_indices_from_a_kernel():
    caches = [torch.rand(64, 16, 8, device="cuda").half() for _ in range(3)]
    spills = [torch.zeros(5, 16, 8).half().pin_memory() for _ in caches]
    chosen = torch.randperm(64, device="cuda")[:5]
    cbx.copy_indexed(spills, caches, src_indices=chosen)
    torch.cuda.synchronize()
    for spill, cache in zip(spills, caches, strict=True):
        assert torch.equal(spill, cache[chosen].cpu())


def test_torch_computes_on_cbxs_arrays():
    array = cbx.empty((4, 6), torch.bfloat16)
    view = torch.from_dlpack(array[:, ::2])
    assert (view.data_ptr(), view.stride(), view.is_cuda) == (array.address, (6, 2), True)
    values = noise(9, "float32")
    with cbx.Mapping([(values, "tofrom")]) as mapping:
        torch.from_dlpack(mapping.arrays[0]).mul_(2)
    same(values, noise(9, "float32") * np.float32(2))


def test_the_example():
    runpy.run_path(str(ROOT / "docs" / "examples" / "python_torch.py"))


def by_plan(dst, src):
    cbx.Plan(dst, src).launch()


def by_index(dst, src):
    cbx.copy_indexed(dst.view(1, -1), src.view(1, -1), [0])


@pytest.mark.parametrize("copy", [cbx.copy, by_plan, by_index])
@pytest.mark.parametrize(("size", "side"), [(128, False), (128, True), (5, False)])
def test_offloading_takes_no_more_memory_than_in_torch(size, side, copy):
    pinned = torch.ones(size * MIB, dtype=torch.uint8).pin_memory()

    def peak_of(copy):
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        total = 0
        stall()
        for _ in range(64):
            layer = torch.empty_like(pinned, device="cuda")
            copy(layer, pinned)
            total += layer[::MIB].sum()
            del layer
        assert total.item() == 64 * size
        return torch.cuda.max_memory_reserved()

    with torch.cuda.stream(torch.cuda.Stream() if side else None):
        torchs = peak_of(lambda dst, src: dst.copy_(src, non_blocking=True))
        assert peak_of(copy) <= torchs + 64 * MIB


@pytest.mark.parametrize("planned", [False, True])
@pytest.mark.parametrize("kind", ["own", "imported", "external stream", "cbx's stream"])
def test_a_dropped_tensor_is_not_overwritten_in_flight(kind, planned, stream):
    side = {
        "external stream": torch.cuda.ExternalStream(stream.handle),
        "cbx's stream": stream,
    }.get(kind, torch.cuda.Stream())
    src, dst = torch.ones(8 * MIB, device="cuda"), torch.zeros(8 * MIB).pin_memory()
    if kind == "imported":
        src = torch.from_dlpack(src)
    torch.empty_like(src).fill_(7)  # Loading a kernel would wait.
    cbx.synchronize()
    gc.collect()
    before = torch.cuda.memory_allocated()
    with gate(cbx._streams.place_of(side).stream):
        cbx.Plan(dst, src).launch(stream=side) if planned else cbx.copy(dst, src, stream=side)
        del src
        assert (torch.cuda.memory_allocated() < before) == (kind == "own")
        others = [torch.empty(8 * MIB, device="cuda").fill_(7) for _ in range(4)]
        torch.cuda.default_stream().synchronize()
        del others
    cbx.synchronize(side)
    assert (dst == 1).all()
    eventually(lambda: torch.cuda.memory_allocated() < before)


def test_synchronize_waits_for_a_copy_in_the_current_stream():
    src, dst = torch.ones(99).cuda(), torch.zeros(99).pin_memory()
    with torch.cuda.stream(torch.cuda.Stream()):
        stall()
        cbx.copy(dst, src)
        cbx.synchronize()
    assert dst.all()


@pytest.mark.parametrize("reader", ["inside", "outside", "dlpack", "interface"])
def test_cbxs_array_is_read_after_it_was_written(reader):
    array, src = placed(np.zeros(99, "float32")), torch.ones(99).cuda()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        stall()
        cbx.copy(array, src)
        if reader == "inside":
            assert fetched(array).all()
    if reader == "dlpack":
        with torch.cuda.stream(torch.cuda.Stream()):
            assert torch.from_dlpack(array).cpu().all()
    elif reader == "interface":
        assert torch.as_tensor(array, device="cuda").cpu().all()
    assert fetched(array).all()


def test_a_mapping_follows_torchs_work_on_its_arrays():
    values = np.ones(99, "float32")
    with torch.cuda.stream(torch.cuda.Stream()), cbx.Mapping([(values, "tofrom")]) as mapping:
        view = torch.from_dlpack(mapping.arrays[0]).mul_(2)
        stall()
        view.mul_(2)
    assert (values == 4).all()


def test_an_accelerator_stream():
    side, src, dst = (
        torch.Stream(device="cuda"),
        torch.ones(99).cuda(),
        torch.zeros(99).pin_memory(),
    )
    torch.cuda.synchronize()
    with side:
        given, handle = torch.accelerator.current_stream(), torch.cuda.current_stream().cuda_stream
    with gate(handle):
        cbx.copy(dst, src, stream=given)
        cbx.synchronize()
        assert not dst.any()
    given.synchronize()
    assert dst.all()


@pytest.mark.parametrize("reading", ["records"], indirect=True)
def test_with_cudas_own_allocator():
    program = """
import cbx, torch
x, out = torch.ones(1000, device="cuda"), torch.zeros(1000).pin_memory()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = x * 2
plan = cbx.Plan(out, y)
graph.replay()
plan.launch()
cbx.synchronize()
assert (out == 2).all()

side, src = torch.cuda.Stream(), x * 3
torch.cuda.synchronize()
with torch.cuda.stream(side):
    torch.cuda._sleep(10**8)
    cbx.copy(out, src)
del src
other = x * 4
cbx.synchronize()
assert (out == 3).all()
"""
    settings = {**os.environ, "PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
    done = run_python("-c", program, env=settings)
    assert done.returncode == 0, done.stderr
