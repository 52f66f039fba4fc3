"""Settings and counters."""

from typing import NamedTuple

from . import _core
from ._constants import ORIGINS, Origin


class Setting(NamedTuple):
    """One setting; see cbx_setting in cbx.h."""

    origin: Origin
    per_device: bool
    name: str
    default_value: str
    help: str
    value: str


class Counters(NamedTuple):
    """Totals for the process; see cbx_counters in cbx.h."""

    calls: int
    failed_calls: int
    chunks: int
    bytes: int
    transfers: int
    batch_calls: int
    kernel_launches: int
    runs: int
    coalesced_chunks: int
    staged_bytes: int
    staging_waits: int
    staging_bytes: int
    graph_bytes: int
    scratch_bytes: int = 0


def get_setting(name: str) -> Setting:
    """A setting, by the name of its environment variable."""
    found = _core.setting_get(name)
    return Setting(ORIGINS.words[found[0]], *found[1:])


def set_setting(name: str, value: str | int | bool | None) -> None:
    """Changes a setting for later calls. None goes back to the environment or the default."""
    if value is None:
        _core.setting_reset(name)
    else:
        _core.setting_set(name, str(int(value) if isinstance(value, bool) else value))


def settings() -> dict[str, Setting]:
    """Every setting, by name."""
    found: dict[str, Setting] = {}
    while (name := _core.setting_name(len(found))) is not None:
        found[name] = get_setting(name)
    return found


def counters() -> Counters:
    return Counters._make(_core.counters_get())
