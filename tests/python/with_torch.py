"""The real torch, on a GPU."""

import runpy

import cbx
import numpy as np
import pytest
import torch
from cbx import _readers
from support import ROOT, eventually, gate, noise, same
from torch.utils._python_dispatch import TorchDispatchMode


@pytest.fixture(autouse=True, params=["exchange", "capsules"])
def reading(request, monkeypatch):
    """Also reads tensors as it must before torch 2.10."""
    if not torch.cuda.is_available():
        pytest.exit("skipped: torch sees no GPU", 77)
    if request.param == "capsules":
        monkeypatch.setattr(torch.Tensor, "__dlpack_c_exchange_api__", None, raising=False)
    _readers.reader_for.cache_clear()
    cbx.warm_up()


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
        held = torch.cuda.memory_allocated()
    eventually(lambda: torch.cuda.memory_allocated() == held - dsts[0].nbytes)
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


def freed_view():
    whole = torch.ones(8, device="cuda")
    view = whole[4:]
    whole.untyped_storage().resize_(0)
    return view


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (freed_view, "storage has been freed"),
        (lambda: torch.ones(4, dtype=torch.complex64).conj(), "conjugate or negative"),
        (lambda: torch.ones(4, dtype=torch.complex64).conj().imag, "conjugate or negative"),
        (lambda: torch.ones(1, dtype=torch.complex64).conj().imag, "conjugate or negative"),
        (lambda: torch.ones(4).to_sparse(), ""),
        (lambda: torch.ones(4, device="meta"), ""),
        (lambda: torch.ones(4, requires_grad=True), "requires grad"),
        (lambda: torch.ones(8, requires_grad=True)[4:], "requires grad"),
        (lambda: torch.ones(4, requires_grad=True) * 2, "requires grad"),
        (lambda: torch.nn.Parameter(torch.ones(4, device="cuda")), "requires grad"),
        (lambda: torch.ones(4).half(), "has type float16"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(cbx.InvalidArgumentError, match=rf"dsts\[1\].*{message}"):
        cbx.copy([torch.ones(4), make()], [torch.ones(4), torch.ones(4)])


def test_a_long_list_follows_each_tensors_requires_grad():
    dsts, srcs = [torch.zeros(4, device="cuda") for _ in range(99)], list(torch.rand(99, 4))
    dsts[70].requires_grad_()
    with pytest.raises(cbx.InvalidArgumentError, match=r"dsts\[70\]: it requires grad"):
        cbx.copy(dsts, srcs)
    dsts[70].requires_grad_(False)
    srcs[50] = srcs[50].numpy()
    cbx.copy(dsts, srcs)
    same(torch.stack(dsts).cpu().numpy(), np.stack(srcs))


def test_the_first_copy_shows_a_dispatch_mode_no_operator():
    class Recording(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            seen.append(operator)
            return operator(*args, **kwargs or {})

    seen, dst, src = [], torch.zeros(4, device="cuda"), torch.ones(4)
    with Recording():
        cbx.copy(dst, src)
    assert seen == []
    assert dst.all()


def test_parameters_under_no_grad():
    weight = torch.nn.Parameter(torch.zeros(4, device="cuda"))
    with torch.no_grad():
        cbx.copy(weight, torch.ones(4, requires_grad=True))
    assert weight.sum().item() == 4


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
