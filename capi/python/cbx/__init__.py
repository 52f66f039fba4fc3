"""Many small copies between host and GPU, at close to the speed of one large copy.

`cbx.to(value, "cuda")` moves a model, a checkpoint or a batch.

`cbx.copy(dsts, srcs)` takes two arrays, or two lists of them, from torch, CuPy, NumPy or anything
with DLPack or the buffer protocol. With no GPU everything runs on the host.
"""

from ._library import version as __version__

# isort: split
from . import _readers  # noqa: F401  (the extension looks it up by name)
from ._array import Array, empty, pin
from ._constants import Access, Kind, Mode, Order, Route, Space
from ._copy import copy, copy_device_list, copy_indexed, explain, explain_indexed
from ._devices import Capabilities, DeviceLike, capabilities, current_device, device_count
from ._errors import (
    Error,
    InvalidArgumentError,
    OutOfMemoryError,
    TimedOutError,
    UnsupportedError,
)
from ._events import Event, EventLike
from ._layout import ArrayLike
from ._mapping import Mapping, Variable
from ._options import Options, Report
from ._plans import IndexedPlan, Plan
from ._ring import Ring, RingInfo, RingResult
from ._settings import Counters, Setting, counters, get_setting, set_setting, settings
from ._spaces import can_use, can_use_space, space_of, trim
from ._streams import Stream, StreamLike, synchronize, warm_up
from ._to import to

__all__ = [
    "Access",
    "Array",
    "ArrayLike",
    "Capabilities",
    "Counters",
    "DeviceLike",
    "Error",
    "Event",
    "EventLike",
    "IndexedPlan",
    "InvalidArgumentError",
    "Kind",
    "Mapping",
    "Mode",
    "Options",
    "Order",
    "OutOfMemoryError",
    "Plan",
    "Report",
    "Ring",
    "RingInfo",
    "RingResult",
    "Route",
    "Setting",
    "Space",
    "Stream",
    "StreamLike",
    "TimedOutError",
    "UnsupportedError",
    "Variable",
    "__version__",
    "can_use",
    "can_use_space",
    "capabilities",
    "copy",
    "copy_device_list",
    "copy_indexed",
    "counters",
    "current_device",
    "device_count",
    "empty",
    "explain",
    "explain_indexed",
    "get_setting",
    "pin",
    "set_setting",
    "settings",
    "space_of",
    "synchronize",
    "to",
    "trim",
    "warm_up",
]
