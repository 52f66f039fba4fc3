"""Moves a model, a checkpoint or a batch in one call."""

import functools
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from . import _core, _flight
from ._copy import copy
from ._devices import DeviceLike, device_count, number_of
from ._eager import eager
from ._errors import refusal
from ._kinds import CUPY, NUMPY, Group, Kind, Spec, is_floating, kind_named_by, torch_kind
from ._layout import DTYPES, ON_HOST, name_of
from ._nests import Opener
from ._options import pack_options
from ._spaces import space_of

Value = TypeVar("Value")

# The most device memory that a conversion takes for elements of the type that crosses the bus.
CONVERSION_BYTES = 64 << 20


@eager
def to(
    value: Value,
    device: DeviceLike | None = None,
    *,
    dtype: object = None,
    like: object = None,
    pinned: bool = False,
    packed: bool = False,
) -> Value:
    """Moves every array in `value` to a device, and returns the same structure.

    `value` is an array, a torch module or optimizer, or a nest of dicts, lists, tuples and
    dataclasses. Modules and optimizers change in place. Other leaves, and arrays that are there
    already, pass through. `device` is "cpu", "cuda", "cuda:1" and so on, or None to move nothing.

    `dtype` converts the floating-point arrays. NumPy arrays go to a GPU as CuPy's, or as those of
    `like`: torch, cupy, cbx or an array of theirs. `pinned` pins the results on the host. `packed`
    makes the results views of shared blocks, which is faster.

    Results in pageable memory are ready on return, and the others in the current stream's order.
    """
    torch = sys.modules.get("torch")
    started = torch is not None and torch.cuda.is_initialized()
    target = _target_of(device, torch if started else None)
    is_plain = dtype is None and like is None and not packed
    if is_plain and started and target is not None and target != ON_HOST:
        moved = torch_kind(torch).upload_few_pinned(value, target)
        if moved is not None:
            return cast(Value, moved)
    move = _Move(target, dtype, like, pinned)
    opener = Opener(to_gpu=move.target != ON_HOST)
    nest = _core.Nest(value, opener, packed)
    results = [move.prepare(Group._make(fields)) for fields in nest.groups()]
    move.run(nest)
    moved = nest.rebuild(results)
    opener.commit(move.move_tensor)
    return cast(Value, moved)


def _target_of(device: DeviceLike | None, torch: Any) -> int | None:
    """`torch` is None until it has started CUDA."""
    if device is None:
        return None
    name = str(device)
    if name in ("cpu", "cpu:0"):
        return ON_HOST
    # torch does not start a device until it is used, so the driver may not know its choice yet.
    if name == "cuda" and torch:
        return int(torch._C._cuda_getDevice())  # The public call takes several times as long.
    if (number := number_of(device)) not in range(count := device_count()):
        raise refusal(f"device is {device!r}, but the devices are numbered 0 to {count - 1}")
    return number


class _Move:
    def __init__(self, target: int | None, dtype: object, like: object, pinned: bool) -> None:
        self.target, self._pinned = target, pinned
        self._dtype = None if dtype is None else name_of(dtype)
        if self._dtype is not None and not is_floating(self._dtype):
            raise refusal(f"dtype is {dtype!r}; give a floating-point type, such as 'float16'")
        self._numpy_goes_to = CUPY if like is None else kind_named_by(like)
        self._dsts: list[Any] = []
        self._copied: list[int] = []  # the groups that fill them
        self._others: list[Callable[[], object]] = []

    def move_tensor(self, tensor: Any) -> Any:
        kind = torch_kind(sys.modules["torch"])
        return kind.move_special(tensor, self.target, self._dtype, self._pinned)

    def prepare(self, group: Group) -> list[Any]:
        """Makes the group's results, for `run` to fill."""
        arrays, kind = group.arrays, group.kind
        dtype = None if group.keeps_type else self._dtype
        if group.special:
            return [kind.move_special(each, self.target, dtype, self._pinned) for each in arrays]
        if dtype == group.dtype or not is_floating(group.dtype):
            dtype = None
        device = group.device if self.target is None else self.target
        spec = Spec(device, dtype, self._pinned and device == ON_HOST)
        if kind is NUMPY and group.dtype not in DTYPES:
            if arrays[0].dtype.kind in "biufc" and device != ON_HOST:
                raise refusal(f"a GPU has no type {group.dtype}, which a NumPy array in value has")
            return arrays  # strings, dates and records
        if device == group.device and dtype is None:
            return self._pin(group, spec) if spec.pinned else arrays
        return self._make(group, spec)

    def _pin(self, group: Group, spec: Spec) -> list[Any]:
        pageable = [each for each in group.arrays if space_of(each) == "pageable"]
        if len(pageable) == len(group.arrays):
            return self._make(group, spec)
        if not pageable:
            return group.arrays
        made = group.kind.like(pageable, spec)
        self._others.append(functools.partial(copy, made, pageable))
        table = dict(zip(map(id, pageable), made, strict=True))
        return [table.get(id(each), each) for each in group.arrays]

    def _make(self, group: Group, spec: Spec) -> list[Any]:
        arrays, kind = group.arrays, group.kind
        if kind is NUMPY and spec.device != ON_HOST:
            kind = self._numpy_goes_to
        elif kind is CUPY and spec.device == ON_HOST:
            kind = NUMPY
        made = kind.packed_like(group, spec) if group.families else kind.like(arrays, spec)
        if spec.dtype is None:
            self._dsts += made
            self._copied.append(group.number)
        else:
            self._others.append(functools.partial(_convert, made, kind, spec, group))
        return made

    def run(self, nest: _core.Nest) -> None:
        if self._dsts:
            with _core.Pairs(self._dsts, nest.sources(self._copied)) as pairs:
                _flight.held.submit((pairs,), None, pairs.copy, pack_options({}, pairs))
        for fill in self._others:
            fill()


def _convert(dsts: list[Any], kind: Kind, spec: Spec, group: Group) -> None:
    """Fills arrays from those of a group, which have another type, on a GPU if either is."""
    if spec.device == group.device:
        for dst, src in zip(dsts, group.arrays, strict=True):
            kind.assign(dst, src)
        return
    going_down = spec.device == ON_HOST
    crossing = spec.dtype if going_down and spec.dtype else group.dtype
    most = CONVERSION_BYTES // (DTYPES[crossing][1] // 8)
    for to, sources in _batches(dsts, group.arrays, most):
        if going_down:
            staged = group.kind.like(sources, Spec(group.device, crossing))
            for dst, src in zip(staged, sources, strict=True):
                group.kind.assign(dst, src)
            copy(to, staged)
        else:
            staged = kind.like(sources, Spec(spec.device))
            copy(staged, sources)
            for dst, src in zip(to, staged, strict=True):
                kind.assign(dst, src)
        del staged, dst, src  # so that the next batch can have their memory


def _batches(dsts: list[Any], srcs: list[Any], most: int) -> Iterator[tuple[list[Any], list[Any]]]:
    """Lists of destinations and sources, or parts of them, with at most so many elements in all."""
    batch: tuple[list[Any], list[Any]] = [], []
    elements = 0
    for whole in zip(dsts, srcs, strict=True):
        for dst, src in _parts(*whole, most):
            if elements + math.prod(dst.shape) > most:
                yield batch
                batch, elements = ([], []), 0
            batch[0].append(dst)
            batch[1].append(src)
            elements += math.prod(dst.shape)
    yield batch


def _parts(dst: Any, src: Any, most: int) -> Iterator[tuple[Any, Any]]:
    if (elements := math.prod(dst.shape)) <= most:
        yield dst, src
        return
    # Cutting the slowest dimension leaves the parts contiguous.
    strides = dst.stride() if hasattr(dst, "stride") else dst.strides
    axis = max((at for at, size in enumerate(dst.shape) if size > 1), key=strides.__getitem__)
    step = max(most // (elements // dst.shape[axis]), 1)
    for first in range(0, dst.shape[axis], step):
        key = (*[slice(None)] * axis, slice(first, first + step))
        yield from _parts(dst[key], src[key], most)
