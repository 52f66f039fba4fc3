"""Where memory lives, and who can use it there."""

from typing import Literal

from . import _core, _flight
from ._constants import ACCESSES, EXECUTOR_HOST, SPACES, Access, Space
from ._devices import DeviceLike, number_of
from ._eager import eager
from ._layout import ArrayLike

Executor = DeviceLike | Literal["host"]


def _code_of(executor: Executor) -> int:
    return EXECUTOR_HOST if str(executor) in ("host", "cpu") else number_of(executor, "executor")


@eager
def space_of(array: ArrayLike) -> Space:
    """The space of an array's first element, as the driver has it."""
    held = _core.Operands()
    return SPACES.words[_core.pointer_space(held.add(array, "array", False, None)[0])[0]]


@eager
def can_use(executor: Executor, array: ArrayLike) -> Access:
    """Whether the host, or a device's kernels, can use an array where it lies.

    "none" means that it must be copied, and "remote" that each access crosses a bus.
    """
    held = _core.Operands()
    address = held.add(array, "array", False, None)[0]
    return ACCESSES.words[_core.can_use(_code_of(executor), address)]


def can_use_space(executor: Executor, space: Space, device: DeviceLike = 0) -> Access:
    """As `can_use`, for memory that is yet to be allocated on `device`."""
    code = SPACES.code(space, "space")
    return ACCESSES.words[_core.can_use_space(_code_of(executor), code, number_of(device))]


@eager
def trim() -> None:
    """Gives back the memory that cbx has cached. May wait for the whole device."""
    _flight.catch_up()
    _core.trim()
