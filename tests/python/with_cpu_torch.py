"""The real torch: all that needs no GPU. Where torch has one, the tensors are tried there too."""

import logging
import warnings

import cbx
import numpy as np
import pytest
import torch
from cbx import _core, _frameworks
from properties import TORCH, check_copies_against_assignment
from support import fetched, same
from torch.utils._python_dispatch import TorchDispatchMode

pytestmark = pytest.mark.usefixtures("reading")
DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
anywhere = pytest.mark.parametrize("device", DEVICES)


def test_copies_are_assignments():
    check_copies_against_assignment(TORCH)


@anywhere
def test_the_records_of_a_checked_release_agree_with_its_methods(device, reading):
    release = torch.__version__.partition("+")[0]
    checked = reading == "records" and release in _frameworks.CHECKED_TORCH
    assert _frameworks.torch_of(torch).use_records() == checked
    if not checked:
        return
    whole = torch.ones(77, device=device)
    for tensor, guarded in (
        (whole, False),
        (whole[5::2], False),
        (torch._neg_view(whole), False),
        (torch.nn.Parameter(whole.double()), False),
        (torch.from_dlpack(whole), False),
        (torch.frombuffer(bytearray(9), dtype=torch.uint8), False),
        (whole.clone()._lazy_clone(), True),
    ):
        storage = tensor.untyped_storage()
        found = _core.torch_records_of(tensor, storage)
        keys = torch._C._dispatch_keys(tensor).raw_repr()
        assert found[:4] == (tensor._cdata, storage._cdata, storage._cdata, keys)
        assert found[4] == (tensor.requires_grad or tensor._is_view())
        assert found[6:] == (storage.nbytes(), storage.resizable(), guarded)
        assert found[5] == storage.data_ptr()


def resized(device, size):
    whole = torch.ones(64, device=device)
    view = whole[16:20]
    whole.untyped_storage().resize_(size)
    return view


class Wrapper(torch.Tensor):
    """As DTensor is, and PyG's EdgeIndex."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, inner):
        made = cls._make_wrapper_subclass(cls, inner.shape, dtype=inner.dtype, device=inner.device)
        made.inner = inner
        return made

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return operator(*(getattr(each, "inner", each) for each in args), **kwargs or {})


class OpenWrapper(Wrapper):
    def as_tensor(self):
        return self.inner


class ComputingWrapper(Wrapper):
    def as_tensor(self):
        return self.inner.clone()


def fake(device):
    with torch._subclasses.FakeTensorMode():
        return torch.ones(4, device=device)


def complex_ones(device):
    return torch.ones(4, dtype=torch.complex64, device=device)


UNREADABLE = {
    "freed": (lambda device: resized(device, 0), "storage has been freed"),
    "shrunk": (lambda device: resized(device, 79), "storage has shrunk"),
    "conjugate": (lambda device: complex_ones(device).conj(), "conjugate or negative"),
    "imaginary": (lambda device: complex_ones(device).conj().imag, "conjugate or negative"),
    "negative": (lambda device: torch._neg_view(torch.ones(4, device=device)), "or negative"),
    "sparse": (lambda device: torch.ones(4, device=device).to_sparse(), "sparse_coo"),
    "meta": (lambda device: torch.ones(4, device="meta"), "meta tensor"),
    "nested": (lambda device: torch.nested.nested_tensor([torch.ones(4)]), "nested"),
    "mkldnn": (lambda device: torch.ones(4).to_mkldnn(), "mkldnn"),
    "quantized": (
        lambda device: torch.quantize_per_tensor(torch.ones(4), 0.1, 0, torch.qint8),
        "quantized",
    ),
    "zeros": (lambda device: torch._efficientzerotensor(4, device=device), "no memory"),
    "fake": (fake, "no memory"),
    "functional": (
        lambda device: torch._to_functional_tensor(torch.ones(4, device=device)),
        "no memory",
    ),
    "wrapper": (lambda device: Wrapper(torch.ones(4, device=device)), "no memory"),
    "computed": (lambda device: ComputingWrapper(torch.ones(4, device=device)), "no memory"),
}


@anywhere
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", UNREADABLE)
def test_a_tensor_that_its_memory_does_not_hold_is_refused_in_one_line(kind, device):
    make, words = UNREADABLE[kind]
    fine = [torch.ones(4, device=device) for _ in range(20)]
    lists = [*fine, make(device)], [each.clone() for each in (*fine, fine[0])]
    for name, (dsts, srcs) in ("dsts", lists), ("srcs", lists[::-1]):
        with pytest.raises(cbx.InvalidArgumentError, match=rf"\A{name}\[20\]: .*{words}.*\Z"):
            cbx.copy(dsts, srcs)


def test_a_tensor_under_vmap_is_refused():
    with pytest.raises(cbx.InvalidArgumentError, match=r"\Asrc: .*no memory.*\Z"):
        torch.vmap(lambda row: cbx.copy(torch.ones(4), row))(torch.ones(2, 4))


@anywhere
def test_subclasses_with_plain_memory(device):
    class Tagged(torch.Tensor):
        pass

    class Dispatching(torch.Tensor):
        __torch_function__ = torch._C._disabled_torch_function_impl

        @classmethod
        def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
            with torch._C._DisableTorchDispatch():
                return operator(*args, **kwargs or {})

    def subclass(kind):
        return lambda tensor: torch.Tensor._make_subclass(kind, tensor)

    for wrap in subclass(Tagged), subclass(Dispatching), OpenWrapper:
        dst, src = torch.zeros(4, device=device), torch.arange(4.0)
        cbx.copy(wrap(dst), wrap(src))
        assert torch.equal(dst.cpu(), src)


CHANGES = {
    "freed": lambda tensor: tensor.untyped_storage().resize_(0),
    "moved": lambda tensor: tensor.resize_(1000),
}


def lasting_calls(tensor):
    """Each gives a function that uses the tensor's memory again."""
    other = cbx.empty(64, "float32")
    yield r"srcs\[0\]", cbx.Plan([other], [tensor]).launch
    yield "dst", cbx.Plan(tensor, other).launch
    indexed = cbx.IndexedPlan(other, tensor)
    yield "src", lambda: indexed.launch([0])
    mapping = cbx.Mapping([(tensor, "tofrom")])
    yield r"variables\[0\]", mapping.unmap
    view = mapping.arrays[0] if tensor.is_cuda else cbx.pin(tensor)
    yield "src: .*array", lambda: cbx.copy(other, view)


@anywhere
@pytest.mark.parametrize("change", CHANGES)
def test_a_storage_that_changes_is_noticed_at_each_use(change, device):
    tensor = torch.ones(64, device=device)
    calls = list(lasting_calls(tensor))
    CHANGES[change](tensor)
    for name, call in calls:
        with pytest.raises(ValueError, match=rf"\A{name}: its storage has been {change}"):
            call()


def test_a_plan_notices_a_tensor_that_was_shared_with_another_process():
    host = torch.ones(64)
    plan = cbx.Plan(cbx.empty(64, "float32"), host)
    host.share_memory_()  # as a torch.multiprocessing queue does
    with pytest.raises(ValueError, match="src: its storage has been moved"):
        plan.launch()


@anywhere
def test_a_plan_keeps_the_memory_that_a_tensor_had(device):
    src, dst = torch.ones(64, device=device), cbx.empty(64, "float32")
    plan = cbx.Plan(dst, src)
    src.data = torch.zeros(64, device=device)
    del src
    plan.launch()
    same(fetched(dst), np.ones(64, "float32"))


@anywhere
def test_a_lazy_clone_is_not_written_through(device):
    dst, src = torch.zeros(4, device=device), torch.ones(4)
    plan = cbx.Plan(dst, src)
    clone = getattr(dst, "_lazy_clone", dst.clone)()
    try:
        plan.launch()
    except cbx.InvalidArgumentError as error:
        assert "dst: its storage has been moved" in str(error)
        cbx.copy(dst, src)
    assert dst.all()
    assert not clone.any()


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(4, requires_grad=True),
        lambda: torch.ones(8, requires_grad=True)[4:],
        lambda: torch.ones(4, requires_grad=True) * 2,
        lambda: torch.nn.Parameter(torch.ones(4, device=DEVICES[-1])),
    ],
)
def test_a_destination_that_requires_grad_needs_no_grad(make):
    dst = make()
    version = dst._version
    with pytest.raises(cbx.InvalidArgumentError, match=r"dsts\[1\]: it requires grad"):
        cbx.copy([torch.ones(4), dst], [torch.ones(4), torch.ones(4)])
    with torch.no_grad():
        cbx.copy(dst, torch.full((4,), 5.0, requires_grad=True))
    assert (dst.sum().item(), dst._version) == (20, version)


def test_a_long_list_follows_each_tensors_requires_grad():
    dsts, srcs = [torch.zeros(4, device=DEVICES[-1]) for _ in range(99)], list(torch.rand(99, 4))
    dsts[70].requires_grad_()
    with pytest.raises(cbx.InvalidArgumentError, match=r"dsts\[70\]: it requires grad"):
        cbx.copy(dsts, srcs)
    dsts[70].requires_grad_(False)
    srcs[50] = srcs[50].numpy()
    cbx.copy(dsts, srcs)
    same(torch.stack(dsts).cpu().numpy(), np.stack(srcs))


class Recording(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.seen.append(operator)
        return operator(*args, **kwargs or {})


def test_a_copy_shows_a_dispatch_mode_no_operator():
    dst, src = torch.zeros(5 << 20, device=DEVICES[-1])[:4], torch.ones(4)
    if dst.is_cuda:
        torch.cuda._sleep(10**7)  # so that the large storage is handed to record_stream
    with Recording() as mode:
        cbx.copy(dst, src)
    assert mode.seen == []
    assert dst.all()


def test_torchs_names_for_devices_and_streams():
    assert cbx.empty(1, torch.float32, device=torch.device("cuda", 0)).device == 0
    assert cbx.can_use(torch.device("cpu"), torch.ones(1)) == "native"
    with pytest.raises(ValueError, match="stream is a stream of the device cpu"):
        cbx.copy([], [], stream=torch.Stream(stream_id=0, device_index=0, device_type=0))


@pytest.mark.parametrize("reading", ["records"], indirect=True)
def test_torch_compile_has_nothing_to_warn_of(caplog, capfd):
    def step(x, dsts, srcs, plan):
        doubled = x * 2
        cbx.copy([dsts[0]], [doubled])
        # More kinds of arguments than the compiler would compile one function for.
        for count in range(1, len(dsts)):
            cbx.copy(dsts[count:], srcs[count:])
        plan.launch()
        cbx.synchronize()
        return dsts[0] + dsts[-1]

    def short_step(x, dst):
        cbx.copy(dst, x + 1)
        return dst * 2

    dsts = [torch.zeros(4, device=DEVICES[-1]) for _ in range(12)]
    srcs, x = [torch.ones(4) for _ in dsts], torch.ones(4, device=DEVICES[-1])
    plan = cbx.Plan(dsts[-1], torch.full((4,), 7.0))
    steps = [torch.compile(each, backend="eager") for each in (step, short_step)]
    with warnings.catch_warnings(record=True) as caught, caplog.at_level(logging.WARNING):
        warnings.simplefilter("always", UserWarning)
        for value in 1, 2:
            assert (steps[0](x * value, dsts, srcs, plan) == 2 * value + 7).all()
            assert (steps[1](x * value, dsts[1]) == 2 * value + 2).all()
    assert [str(each.message) for each in caught if each.category is UserWarning] == []
    assert (caplog.text, capfd.readouterr().err) == ("", "")
