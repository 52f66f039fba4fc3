"""cbx.to on real models from transformers, and with CuPy, on a GPU."""

import copy
import runpy

import cbx
import cupy
import numpy as np
import pytest
import torch
from cbx import _frameworks
from support import ROOT, gate, noise, same

MIB = 1 << 20


@pytest.fixture(autouse=True)
def gpu():
    if not torch.cuda.is_available():
        pytest.exit("skipped: torch sees no GPU", 77)
    cbx.warm_up()


def built(name):
    import transformers

    torch.manual_seed(0)
    sizes = {"vocab_size": 300, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    if name == "mixtral":
        sizes |= {"intermediate_size": 96, "num_key_value_heads": 2}
    config = transformers.AutoConfig.for_model(name, **sizes)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


@pytest.mark.parametrize("dtype", [None, torch.bfloat16])
@pytest.mark.parametrize("name", ["gpt2", "mixtral"])
def test_a_model_gives_the_same_logits_and_trains(name, dtype):
    ours = built(name)
    theirs = copy.deepcopy(ours)
    cbx.to(ours, "cuda", dtype=dtype)
    theirs.to("cuda", dtype)
    tokens = torch.randint(300, (2, 16))
    batch = cbx.to({"input_ids": tokens, "labels": tokens}, "cuda")
    outputs = [model(**batch, use_cache=False) for model in (ours, theirs)]
    assert torch.equal(outputs[0].logits, outputs[1].logits)
    assert (ours.lm_head.weight is ours.get_input_embeddings().weight) == (name == "gpt2")

    before = cbx.to(ours.state_dict(), "cpu")
    for model, output in zip((ours, theirs), outputs, strict=True):
        output.loss.backward()
        torch.optim.SGD(model.parameters(), lr=0.5).step()
    after = cbx.to(ours.state_dict(), "cpu")
    assert not torch.equal(after["lm_head.weight"], before["lm_head.weight"])
    # Gradients are summed in no fixed order.
    for key, expected in theirs.state_dict().items():
        torch.testing.assert_close(after[key], expected.cpu(), atol=1e-2 if dtype else 1e-5, rtol=0)

    with torch.no_grad():
        output = cbx.to(ours(tokens.cuda(), use_cache=False), "cpu")
    assert type(output) is type(outputs[0])
    assert output.logits.is_cpu and output["logits"] is output.logits


@pytest.mark.parametrize("up", [False, True])
def test_a_conversion_takes_bounded_memory(up):
    src = torch.ones(4, 40 * MIB, device="cpu" if up else "cuda")
    given = [src[:3], src[3]]
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()
    moved = cbx.to(given, "cuda" if up else "cpu", dtype=torch.float16)
    cbx.synchronize()
    assert torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated() <= 82 * MIB
    assert all(each.dtype == torch.float16 and each.all() for each in moved)


def test_results_other_than_pageable_ones_come_in_stream_order():
    side, src = torch.cuda.Stream(), torch.ones(99).pin_memory()

    def there_and_back():
        return cbx.to(cbx.to([src, src[:9]], "cuda"), "cpu", pinned=True)

    with torch.cuda.stream(side):
        there_and_back()
        cbx.synchronize()
        with gate(side.cuda_stream):
            moved = there_and_back()
            src.fill_(2)
    cbx.synchronize()
    assert all(each.is_pinned() and (each == 2).all() for each in moved)


@pytest.mark.parametrize("pool", ["torch", "cupy"])
@pytest.mark.parametrize("on_side", [False, True])
def test_a_few_pinned_tensors_may_be_dropped_at_once(on_side, pool):
    def pinned(value):
        if pool == "torch":
            return torch.full((999,), value).pin_memory()
        memory = cupy.cuda.alloc_pinned_memory(999 * 4)
        return torch.from_numpy(np.frombuffer(memory, "float32", 999)).fill_(value)

    stream = torch.cuda.Stream() if on_side else torch.cuda.default_stream()
    with torch.cuda.stream(stream):
        # Both pools must have blocks to spare, since making one would wait for the gate.
        cbx.to([pinned(0.0) for _ in range(12)], "cuda")
        cbx.synchronize()
        batch, calls = {"x": pinned(1.0), "y": [pinned(2.0), "text"]}, cbx.counters().calls
        with gate(stream.cuda_stream):
            batch = cbx.to(batch, "cuda")
            others = [pinned(9.0) for _ in range(8)]
    cbx.synchronize()
    assert (batch["x"] == 1).all() and (batch["y"][0] == 2).all() and len(others) == 8
    by_torch = pool == "torch" and not on_side and _frameworks.torch_of(torch).use_records()
    assert cbx.counters().calls - calls == (0 if by_torch else 1)


def test_record_stream_protects_a_result():
    moved, side = cbx.to(torch.ones(MIB), "cuda"), torch.cuda.Stream()
    address = moved.data_ptr()
    cbx.synchronize()
    with gate(side.cuda_stream):
        moved.record_stream(side)
        del moved
        others = [torch.empty(MIB, device="cuda") for _ in range(8)]
    assert address not in [each.data_ptr() for each in others]


@pytest.mark.parametrize("pinned", [False, True])
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("dtype", [None, "float16"])
def test_numpy_goes_up_as_cupy_and_comes_down_as_numpy(dtype, packed, pinned):
    values = noise((4, 6), "float32")
    given = [values, values.T, values[:0], values[0, 0, ...], noise(5, "int16")]
    up = cbx.to(given, "cuda", dtype=dtype, packed=packed)
    down = cbx.to(up, "cpu", dtype=dtype and "float64", packed=packed, pinned=pinned)
    cbx.synchronize()
    for there, back, each in zip(up, down, given, strict=True):
        converts = dtype and each.dtype.kind == "f"
        assert (type(there), type(back)) == (cupy.ndarray, np.ndarray)
        same(there.get(), each.astype("float16" if converts else each.dtype))
        same(back, each.astype("float64" if converts else each.dtype))
    assert cbx.space_of(down[0]) == ("pinned" if pinned else "pageable")


def test_the_recipes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "docs" / "examples" / "python_recipes.py"))
