"""The options of a copy, and its report."""

from typing import NamedTuple, TypedDict

from . import _core
from ._constants import FLAG_CHECK, FLAG_NO_KERNEL, ORDERS, ROUTES, SPACES, Order, Route, Space
from ._errors import refusal
from ._layout import ArrayLike, add_dense

PackedOptions = tuple[int, int, int, int, int, int, int]


class Options(TypedDict, total=False):
    """The keyword arguments of every copy and plan. cbx.h has their exact meanings."""

    order: Order  # when host memory is touched
    dst_space: Space  # a promise about every destination, which spares questions to the driver
    src_space: Space
    route: Route  # a preference; the Report says what ran
    check: bool  # also refuse overlaps and false promises
    no_kernel: bool  # for a GPU that is full of compute
    fresh: ArrayLike  # a destination block whose uncovered bytes the caller gives up


class Report(NamedTuple):
    """What one call did; see cbx_report in cbx.h."""

    routes: frozenset[Route]
    transfers: int
    batch_calls: int
    kernel_launches: int
    runs: int
    coalesced_chunks: int
    staged_bytes: int


_core.report_as(Report, tuple(map(ROUTES.words_of_bits, range(1 << len(ROUTES.codes)))))


def pack_options(options: Options, held: _core.Operands) -> PackedOptions:
    if not options:
        return 0, 0, 0, 0, 0, 0, 0
    if unknown := options.keys() - Options.__optional_keys__:
        known = ", ".join(Options.__annotations__)
        raise refusal(f"there is no option {min(unknown)!r}; the options are {known}")
    fresh = options.get("fresh")
    block = None if fresh is None else add_dense(held, fresh, "fresh", True)
    return (
        ORDERS.code(options.get("order", "auto"), "order"),
        SPACES.code(options.get("dst_space", "unknown"), "dst_space"),
        SPACES.code(options.get("src_space", "unknown"), "src_space"),
        ROUTES.code(options.get("route", "auto"), "route"),
        (FLAG_CHECK if options.get("check") else 0)
        | (FLAG_NO_KERNEL if options.get("no_kernel") else 0),
        block.address if block else 0,
        block.nbytes if block else 0,
    )
