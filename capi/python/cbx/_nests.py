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


class Opener:
    """Opens the containers of one call. Modules and optimizers change only in `commit`."""

    def __init__(self, to_gpu: bool) -> None:
        self._to_gpu = to_gpu
        self._modules: list[tuple[Any, list[Any], list[Any]]] = []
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
        parameters = dict(module.named_parameters())
        parameters |= {
            f"{name}.grad": each.grad for name, each in parameters.items() if each.grad is not None
        }
        buffers = dict(module.named_buffers())

        def rebuild(moved: list[Any]) -> object:
            self._modules.append((module, [*parameters.values(), *buffers.values()], moved))
            return module

        contents = [*(each.data for each in parameters.values()), *buffers.values()]
        return Opened([*parameters, *buffers], contents, rebuild)

    def commit(self, move_other: Callable[[Any], Any]) -> None:
        """Gives the modules and optimizers their new tensors: all of them, or none.

        A module's own `_apply` may have further tensors, which go to `move_other`.
        """
        if not self._modules and not self._states:
            return
        undos = [_snapshot(module) for module, _, _ in self._modules]
        try:
            for module, olds, news in self._modules:
                table = dict(zip(map(id, olds), news, strict=True))
                module._apply(functools.partial(_look_up, table, move_other))
        except BaseException:
            for undo in undos:
                undo()
            raise
        for state, moved in self._states:
            state.update(moved)


def _look_up(table: dict[int, Any], move_other: Callable[[Any], Any], tensor: Any) -> Any:
    return table[id(tensor)] if id(tensor) in table else move_other(tensor)


def _snapshot(module: Any) -> Callable[[], None]:
    tables = [table for each in module.modules() for table in (each._parameters, each._buffers)]
    entries = [dict(table) for table in tables]
    tensors = [each for p in module.parameters() for each in (p, p.grad) if each is not None]
    datas = [each.data for each in tensors]

    def undo() -> None:
        for table, saved in zip(tables, entries, strict=True):
            table.update(saved)
        for tensor, data in zip(tensors, datas, strict=True):
            tensor.data = data

    return undo


def _maps(mapping: Any, keys: type, values: type) -> bool:
    return all(isinstance(key, keys) and isinstance(each, values) for key, each in mapping.items())


def _is_optimizer_state_dict(value: Any) -> bool:
    groups = value.get("param_groups")
    return (
        isinstance(value.get("state"), dict)
        and isinstance(groups, list)
        and all(isinstance(group, dict) and "params" in group for group in groups)
    )
