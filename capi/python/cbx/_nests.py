"""The containers that `to` looks into, other than plain dicts, lists and tuples."""

import copy
import dataclasses
import functools
import sys
from collections import UserDict, defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ._array import Array
from ._kinds import CUPY, NUMPY, OWN, Kind, torch_kind


class Opened(NamedTuple):
    keys: Sequence[object]  # for errors
    contents: Sequence[object]
    rebuild: Callable[[list[Any]], object]
    keeps_type: bool = False  # `dtype=` does not apply inside


@functools.lru_cache(maxsize=256)
def _sort(kind: type) -> tuple[Kind | None, bool, bool, Callable[[], bool]]:
    torch, cupy, numpy = map(sys.modules.get, ("torch", "cupy", "numpy"))
    if torch and issubclass(kind, torch.Tensor):
        # A subclass may have state of its own, which only its `to` can carry over.
        plain = kind in (torch.Tensor, torch.nn.Parameter)
        return torch_kind(torch), False, plain, torch.is_grad_enabled
    if numpy and issubclass(kind, numpy.ndarray):
        return NUMPY, False, kind in (numpy.ndarray, numpy.memmap), bool
    if cupy and issubclass(kind, cupy.ndarray):
        return CUPY, False, True, bool
    if issubclass(kind, Array):
        return OWN, False, True, bool
    opens = issubclass(kind, dict | UserDict | list | tuple) or dataclasses.is_dataclass(kind)
    in_place = bool(torch and issubclass(kind, torch.nn.Module | torch.optim.Optimizer))
    return None, opens or in_place, False, bool


def _first(contents: list[Any]) -> object:
    return contents[0]


def _open_mapping(mapping: Any, contents: Sequence[object]) -> Opened:
    keys = list(mapping)

    def rebuild(moved: list[Any]) -> object:
        made = copy.copy(mapping)  # with its attributes, such as a state_dict's `_metadata`
        for key, each in zip(keys, moved, strict=True):
            made[key] = each
        return made

    return Opened(keys, contents, rebuild)


def _open_sequence(sequence: Any) -> Opened:
    def rebuild(moved: list[Any]) -> object:
        if isinstance(sequence, list):
            made = copy.copy(sequence)
            made[:] = moved
            return made
        if all(new is old for new, old in zip(moved, sequence, strict=True)):
            return sequence
        return getattr(type(sequence), "_make", type(sequence))(moved)

    contents = list(sequence)
    if type(sequence).__name__ == "PackedSequence":
        contents[1] = _untouched(contents[1])  # torch needs its batch sizes on the CPU
    return Opened(range(len(contents)), contents, rebuild)


def _open_dataclass(record: Any) -> Opened:
    names = [field.name for field in dataclasses.fields(record) if hasattr(record, field.name)]

    def rebuild(moved: list[Any]) -> object:
        made = copy.copy(record)
        for name, each in zip(names, moved, strict=True):
            object.__setattr__(made, name, each)  # It may be frozen.
        return made

    return Opened(names, [getattr(record, name) for name in names], rebuild)


def _untouched(value: object) -> Opened:
    return Opened((), (), lambda _: value)


class _Module:
    """The tensors of a module, found in one walk, since it can have thousands of submodules."""

    def __init__(self, module: Any) -> None:
        self._module = module
        self._parameters: list[tuple[Any, str, Any]] = []  # a module's table, a key and its tensor
        self._buffers: list[tuple[Any, str, Any]] = []
        self._leaves: list[tuple[Any, Any]] = []  # a parameter or gradient, and its data
        self._positions: dict[int, int] = {}  # in the next two, by a tensor's id
        self.names: list[str] = []
        self.contents: list[Any] = []
        self._has_own_apply = False
        usual_apply = sys.modules["torch"].nn.Module._apply
        modules = list(module.named_modules())
        for prefix, each in modules:
            self._has_own_apply |= getattr(each._apply, "__func__", None) is not usual_apply
            for key, tensor in each._parameters.items():
                self._parameters.append((each._parameters, key, tensor))
                if self._add(name := f"{prefix}.{key}" if prefix else key, tensor, True):
                    self._add(f"{name}.grad", tensor.grad, True)
        for prefix, each in modules:
            for key, tensor in each._buffers.items():
                if tensor is not None:
                    self._buffers.append((each._buffers, key, tensor))
                    self._add(f"{prefix}.{key}" if prefix else key, tensor, False)

    def _add(self, name: str, tensor: Any, is_leaf: bool) -> bool:
        if tensor is None or id(tensor) in self._positions:
            return False
        self._positions[id(tensor)] = len(self.contents)
        self.names.append(name)
        self.contents.append(tensor.data if is_leaf else tensor)
        if is_leaf:
            self._leaves.append((tensor, self.contents[-1]))
        return True

    def apply(self, moved: list[Any], move_other: Callable[[Any], Any]) -> None:
        def look_up(tensor: Any) -> Any:
            position = self._positions.get(id(tensor))
            return move_other(tensor) if position is None else moved[position]

        if self._has_own_apply or not self._can_take_data(moved):
            self._module._apply(look_up)
            return
        # All that `_apply` would do here, without its cost for each submodule.
        for tensor, _ in self._leaves:
            tensor.data = look_up(tensor)
        for table, key, tensor in self._buffers:
            table[key] = look_up(tensor)

    def _can_take_data(self, moved: list[Any]) -> bool:
        """Whether `_apply` would give each parameter new data, rather than replace or swap it."""
        torch = sys.modules["torch"]
        future, plain = torch.__future__, (torch.nn.Parameter, torch.Tensor)
        swaps = getattr(future, "get_swap_module_params_on_conversion", bool)
        if future.get_overwrite_module_params_on_conversion() or swaps():
            return False
        return all(
            type(tensor) in plain
            and torch._has_compatible_shallow_copy_type(tensor, moved[self._positions[id(tensor)]])
            for tensor, _ in self._leaves
        )

    def undo(self) -> None:
        for table, key, tensor in self._parameters + self._buffers:
            table[key] = tensor
        for tensor, data in self._leaves:
            tensor.data = data


class Opener:
    """Opens the containers of one call. Modules and optimizers change only in `commit`."""

    def __init__(self, to_gpu: bool) -> None:
        self._to_gpu = to_gpu
        self._modules: list[tuple[_Module, list[Any]]] = []
        self._states: list[tuple[Any, Any]] = []

    @staticmethod
    def sort(kind: type) -> tuple[Kind | None, bool, bool, bool]:
        """The kind of array; whether it opens; whether cbx may read it; whether autograd is on."""
        array_kind, opens, readable, has_autograd = _sort(kind)
        return array_kind, opens, readable, has_autograd()

    def open(self, value: Any) -> Opened:
        if isinstance(value, Opened):
            return value
        torch = sys.modules.get("torch")
        if torch and isinstance(value, torch.nn.Module):
            return self._open_module(value)
        if torch and isinstance(value, torch.optim.Optimizer):
            return self._open_optimizer(value)
        if isinstance(value, list | tuple):
            return _open_sequence(value)
        if not isinstance(value, dict | UserDict):
            return _open_dataclass(value)
        if torch and _is_optimizer_state_dict(value):
            inner = {"state": self._open_state(value["state"], value["param_groups"])}
            if self._to_gpu:
                inner["param_groups"] = _untouched(copy.deepcopy(value["param_groups"]))
            return _open_mapping(value, [inner.get(key, each) for key, each in value.items()])
        # An optimizer's `state` attribute.
        if torch and type(value) is defaultdict and _maps(value, torch.Tensor, dict):
            return self._open_state(value, [])
        return _open_mapping(value, list(value.values()))

    def _open_state(self, state: Any, param_groups: list[dict[str, Any]]) -> Opened:
        """As `load_state_dict`, it leaves step counters on the CPU unless kernels read them."""
        read_by_kernels = {
            each
            for group in param_groups
            if group.get("capturable") or group.get("fused")
            for each in group["params"]
        }

        def open_step(parameter: object, step: Any) -> Opened:
            stays = self._to_gpu and getattr(step, "is_cpu", True)
            if stays and parameter not in read_by_kernels:
                return _untouched(step)
            return Opened([0], [step], _first, keeps_type=True)

        def open_entry(parameter: object, entry: Any) -> Opened:
            items = entry.items()
            contents = [
                open_step(parameter, each) if key == "step" else each for key, each in items
            ]
            return _open_mapping(entry, contents)

        entries = [open_entry(*at) if isinstance(at[1], dict) else at[1] for at in state.items()]
        return _open_mapping(state, entries)

    def _open_optimizer(self, optimizer: Any) -> Opened:
        def rebuild(moved: list[Any]) -> object:
            self._states.append((optimizer.state, moved[0]))
            return optimizer

        state = self._open_state(optimizer.state, optimizer.param_groups)
        return Opened(["state"], [state], rebuild)

    def _open_module(self, module: Any) -> Opened:
        tensors = _Module(module)

        def rebuild(moved: list[Any]) -> object:
            self._modules.append((tensors, moved))
            return module

        return Opened(tensors.names, tensors.contents, rebuild)

    def commit(self, move_other: Callable[[Any], Any]) -> None:
        """Gives the modules and optimizers their new tensors: all of them, or none.

        A module's own `_apply` may have further tensors, which go to `move_other`.
        """
        try:
            for tensors, moved in self._modules:
                tensors.apply(moved, move_other)
        except BaseException:
            for tensors, _ in self._modules:
                tensors.undo()
            raise
        for state, moved in self._states:
            state.update(moved)


def _maps(mapping: Any, keys: type, values: type) -> bool:
    return all(isinstance(key, keys) and isinstance(each, values) for key, each in mapping.items())


def _is_optimizer_state_dict(value: Any) -> bool:
    groups = value.get("param_groups")
    return (
        isinstance(value.get("state"), dict)
        and isinstance(groups, list)
        and all(isinstance(group, dict) and "params" in group for group in groups)
    )
