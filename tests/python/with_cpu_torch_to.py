"""cbx.to against torch's own `to`. With no GPU, the tensors made for one are on the CPU."""

import copy
import gc
import io
import weakref

import cbx
import numpy as np
import pytest
import torch
from cbx import _core, _frameworks, _kinds, _to

HAS_GPU = torch.cuda.is_available()
GPU = "cuda" if HAS_GPU else "cpu"
both_forms = pytest.mark.parametrize("packed", [False, True])


@pytest.fixture(autouse=True)
def stand_in_for_the_gpu(monkeypatch):
    if not HAS_GPU:
        monkeypatch.setattr(_kinds.torch_kind(torch), "device", lambda number: torch.device("cpu"))


def assert_alike(found, expected):
    assert (type(found), found.dtype, found.device) == (
        type(expected),
        expected.dtype,
        expected.device,
    )
    assert (found.shape, found.requires_grad) == (expected.shape, expected.requires_grad)
    assert torch.equal(found, expected)


def tensors():
    torch.manual_seed(0)
    image = torch.rand(2, 3, 4, 5)
    return [
        image,
        image.clone(memory_format=torch.channels_last),
        image.transpose(1, 3),
        image[:, ::2, 1:],
        image[0, 0, 0, 0],
        image[:0],
        torch.rand(3).expand(2, 3),
        torch.rand(7).double(),
        torch.rand(7).bfloat16(),
        torch.rand(5) > 0.5,
        torch.arange(9),
        torch.rand(3, dtype=torch.complex64),
    ]


def torchs(tensor, device, dtype=None):
    return tensor.to(device, dtype if tensor.is_floating_point() else None, copy=True)


@both_forms
@pytest.mark.parametrize("limit", [_to.CONVERSION_BYTES, 24])
@pytest.mark.parametrize("dtype", [None, torch.float16, torch.float64])
@pytest.mark.parametrize("start", sorted({"cpu", GPU}))
@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_tensors_arrive_as_from_their_own_to(device, start, dtype, limit, packed, monkeypatch):
    monkeypatch.setattr(_to, "CONVERSION_BYTES", limit)
    given = [each.to(start) for each in tensors()]
    end = GPU if device == "cuda" else "cpu"
    for found, each in zip(cbx.to(given, device, dtype=dtype, packed=packed), given, strict=True):
        if start == device and (dtype in (None, each.dtype) or not each.is_floating_point()):
            assert found is each
            continue
        expected = torchs(each, end, dtype)
        assert_alike(found, expected)
        assert found.stride() == expected.stride() or not found.numel()


def test_results_are_ordinary_tensors():
    moved = cbx.to([torch.ones(4), torch.ones(6)], "cuda")
    assert [each.untyped_storage().nbytes() for each in moved] == [16, 24]
    assert not any(each._is_view() or each._version for each in moved)
    moved[0].add_(1).resize_(100)
    torch.save(moved[1], file := io.BytesIO())
    file.seek(0)
    assert torch.load(file).tolist() == [1] * 6


def test_packed_results_share_a_block_for_each_type():
    moved = cbx.to([torch.ones(4), torch.arange(3), torch.ones(2, 3)], "cuda", packed=True)
    assert [each.untyped_storage().nbytes() for each in moved] == [40, 24, 40]
    assert moved[2].untyped_storage().data_ptr() == moved[0].untyped_storage().data_ptr()


def test_packed_results_are_apart():
    shapes = [(2, 3), (), (5,), (1, 3), (), (4, 3), (2, 2, 3), (1,), (3, 1), (7, 3)]
    given = [torch.rand(shape) for shape in shapes]
    moved = cbx.to(given, "cuda", packed=True)
    weight = torch.ones((), device=GPU, requires_grad=True)
    product = (moved[0] * weight).sum()
    for number, each in enumerate(moved[1:], 1):
        each.add_(number)
    product.backward()  # It would object if the first shared a version counter with the others.
    for number, (found, each) in enumerate(zip(moved, given, strict=True)):
        assert_alike(found, each.to(GPU) + number)


@both_forms
@pytest.mark.parametrize("like", [torch, torch.Tensor, torch.ones(1)])
def test_numpy_arrays_go_up_as_like_says(like, packed):
    values = np.arange(12.0).reshape(3, 4)
    given = [values, values[::-1], np.arange(3)]
    for dtype in None, torch.bfloat16:
        moved = cbx.to(given, "cuda", like=like, dtype=dtype, packed=packed)
        for found, each in zip(moved, given, strict=True):
            assert_alike(found, torchs(torch.tensor(each.copy()), GPU, dtype))


def test_a_tensor_in_a_graph_moves_differentiably():
    leaf = torch.ones(3, requires_grad=True)
    middle, moved_leaf = cbx.to([leaf * 2, leaf], "cuda", dtype=torch.float64)
    (middle + moved_leaf).sum().backward()
    assert leaf.grad.tolist() == [3] * 3
    assert len(set(map(id, cbx.to([leaf, leaf], dtype=torch.float64)))) == 1
    with torch.no_grad():
        assert not cbx.to(leaf, "cuda").requires_grad


def test_tensors_that_cbx_cannot_read_are_left_to_torch():
    class Tagged(torch.Tensor):
        pass

    conjugate = torch.tensor([1 + 2j]).conj()
    given = [torch.eye(3).to_sparse(), conjugate, torch.ones(2).as_subclass(Tagged)]
    for found, each in zip(cbx.to(given, "cuda", dtype=torch.float64), given, strict=True):
        assert_alike(found.to_dense(), torchs(each, GPU, torch.float64).to_dense())


@pytest.mark.skipif(not _frameworks.torch_of(torch).use_records(), reason="records are unchecked")
def test_which_values_take_the_short_cut_for_few_pinned_tensors(monkeypatch):
    """Here ordinary memory stands for the pinned pool, and the meta device for a GPU."""
    framework = _frameworks.torch_of(torch)
    monkeypatch.setattr(framework, "current_handle", lambda device: 0)

    def uploaded(value):
        return _core.upload_few_pinned(value, torch.ones(1), torch.device("meta"), 0)

    one, other, shrunk = torch.ones(2), torch.arange(6).view(2, 3).T, torch.ones(4)
    moved = uploaded({"x": [one, None], "y": (other, "text", 1, 2.0)})
    assert (moved["x"][1:], moved["y"][1:]) == ([None], ("text", 1, 2.0))
    assert moved["x"][0].is_meta and moved["y"][0].stride() == other.stride()
    assert len(uploaded([torch.ones(1) for _ in range(8)])) == 8

    shrunk.untyped_storage().resize_(8)
    cycle = [one]
    cycle.insert(0, cycle)
    for value in (
        [torch.ones(1) for _ in range(9)],
        [one, one[:]],
        [one, torch.from_numpy(np.ones(2))],
        [one, np.ones(2)],
        [one, shrunk],
        [one, torch.eye(2).to_sparse()],
        [one, torch.nn.Parameter(other.float())],
        {"state": {0: {"step": one}}, "param_groups": []},
        ["text"],
        cycle,
    ):
        assert uploaded(value) is None
    monkeypatch.setattr(framework, "current_handle", lambda device: 64)
    assert uploaded(one) is None


def test_a_packed_sequence_keeps_its_batch_sizes_on_the_cpu():
    given = torch.nn.utils.rnn.pack_sequence([torch.ones(3), torch.ones(2)])
    moved = cbx.to(given, "cuda")
    assert (type(moved), moved.data.device.type) == (type(given), GPU)
    assert moved.batch_sizes is given.batch_sizes
    assert moved.data is not given.data


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embed, self.head = torch.nn.Embedding(9, 4), torch.nn.Linear(4, 9)
        self.norm, self.memory = torch.nn.BatchNorm1d(4), torch.nn.GRU(4, 4)
        self.head.weight = self.embed.weight
        self.head.bias.requires_grad_(False)
        self.register_buffer("same_mean", self.norm.running_mean)

    def forward(self, tokens):
        return self.head(self.memory(self.norm(self.embed(tokens)))[0])


def train(model, optimizer=None):
    model(torch.arange(6, device=model.head.bias.device)).square().sum().backward()
    if optimizer:
        optimizer.step()


@both_forms
@pytest.mark.parametrize("dtype", [None, torch.float64])
def test_a_module_moves_in_place(dtype, packed):
    model, twin = Model(), Model()
    for each in model, twin:
        train(each)
    parameters, old = list(model.parameters()), model.embed.weight.data
    assert cbx.to(model, "cuda", dtype=dtype, packed=packed) is model
    twin.to(GPU, dtype)
    assert list(map(id, model.parameters())) == list(map(id, parameters))
    assert model.embed.weight.data_ptr() != old.data_ptr()
    assert model.head.weight is model.embed.weight
    assert model.same_mean is model.norm.running_mean
    for found, expected in zip(model.parameters(), twin.parameters(), strict=True):
        assert_alike(found, expected)
        if expected.grad is not None:
            assert_alike(found.grad, expected.grad)
    for name, found in model.named_buffers():
        assert_alike(found, twin.get_buffer(name))
    train(model)


@pytest.mark.parametrize("replace", [False, True])
def test_a_module_with_no_apply_of_its_own(replace, monkeypatch):
    monkeypatch.setattr(torch.__future__, "_overwrite_module_params_on_conversion", replace)
    model, twin = Model(), Model()
    for each in model, twin:
        train(each)
        del each.memory
    old, twins_old = model.embed.weight, twin.embed.weight
    cbx.to(model, "cuda", dtype=torch.float64)
    twin.to(GPU, torch.float64)
    assert (model.embed.weight is old) == (twin.embed.weight is twins_old) == (not replace)
    assert_alike(model.embed.weight.grad, twin.embed.weight.grad)
    for name, found in model.state_dict(keep_vars=True).items():
        assert_alike(found, twin.state_dict(keep_vars=True)[name])


def test_a_modules_old_tensors_are_freed_at_once():
    model = torch.nn.BatchNorm1d(4)
    old = weakref.ref(model.running_mean)
    gc.disable()
    try:
        cbx.to(model, "cuda")
        assert old() is None
    finally:
        gc.enable()


def test_the_tied_entries_of_a_state_dict_stay_one():
    state = Model().state_dict()
    moved = cbx.to(state, "cuda")
    assert (type(moved), list(moved), moved._metadata) == (
        type(state),
        list(state),
        state._metadata,
    )
    assert moved["head.weight"] is moved["embed.weight"]
    for key, each in state.items():
        assert_alike(moved[key], torchs(each, GPU))


class Stubborn(torch.nn.Linear):
    def _apply(self, function):
        raise KeyError("no")


def freed_layer():
    layer = torch.nn.Linear(2, 2)
    layer.bias.untyped_storage().resize_(0)
    return layer


@pytest.mark.parametrize(
    ("last", "error", "message"),
    [
        (lambda: Stubborn(2, 2), KeyError, "no"),
        (freed_layer, ValueError, r"value\[1\]\['1.bias'\]: its storage has been freed"),
        (lambda: torch.nn.Linear(2, 2, device="meta"), ValueError, "meta tensor"),
    ],
)
def test_after_an_error_modules_are_as_they_were(last, error, message):
    first, second = Model(), torch.nn.Sequential(Model(), last())
    train(first)

    def addresses():
        held = [*first.parameters(), *first.buffers(), *second[0].state_dict().values()]
        return [(each.data_ptr(), each.dtype) for each in (*held, first.embed.weight.grad)]

    before = addresses()
    with pytest.raises(error, match=message):
        cbx.to([first, second], "cuda", dtype=torch.float64)
    assert addresses() == before


@pytest.mark.parametrize("form", ["optimizer", "state", "state_dict"])
@pytest.mark.parametrize("capturable", [False, True])
def test_an_optimizers_state_goes_where_load_state_dict_puts_it(capturable, form):
    model = Model()
    optimizer = torch.optim.AdamW(model.parameters())
    train(model, optimizer)
    # The state alone does not say how the optimizer was set up.
    optimizer.param_groups[0]["capturable"] = capturable and form != "state"
    twin_model = copy.deepcopy(model).to(GPU, torch.float64)
    twin = torch.optim.AdamW(twin_model.parameters())
    twin.load_state_dict(copy.deepcopy(optimizer.state_dict()))

    given = {"optimizer": optimizer, "state": optimizer.state}.get(form) or optimizer.state_dict()
    moved = cbx.to((model, given), "cuda", dtype=torch.float64)[1]
    state = moved["state"] if form == "state_dict" else getattr(moved, "state", moved)
    assert len(state) == len(twin.state) > 0
    for found, expected in zip(state.values(), twin.state.values(), strict=True):
        assert list(found) == list(expected)
        for key in found:
            assert_alike(found[key], expected[key])
    if form == "optimizer" and not capturable:
        assert moved is optimizer
        train(model, optimizer)
