"""Loads the library ahead of the extension, which then binds to it by its soname."""

import ctypes
import os

_MAJOR_VERSION = 1


def _dotted(version: int) -> str:
    return f"{version // 10000}.{version // 100 % 100}.{version % 100}"


def _load() -> str:
    named = os.environ.get("CBX_LIBRARY", "").strip().strip("'\"")
    if named:
        path = named
        where = f"{path} (from CBX_LIBRARY)"
        advice = "Set CBX_LIBRARY to a current libcbx.so.1, or unset it to use the package's own."
    else:
        path = where = os.path.join(os.path.dirname(__file__), "libcbx.so.1")
        advice = "Install the package again with pip, or set CBX_LIBRARY to a libcbx.so.1."
    try:
        found = int(ctypes.CDLL(path).cbx_version())
    except (OSError, AttributeError) as cause:
        raise ImportError(f"cannot load cbx's library {where}: {cause}. {advice}") from None
    try:
        # Binding to a library without the symbols' versions would end the process.
        if found // 10000 != _MAJOR_VERSION:
            raise ImportError(f"it needs version {_MAJOR_VERSION}")
        from . import _core
    except ImportError as cause:
        raise ImportError(
            f"this package cannot use cbx {_dotted(found)} at {where}: {cause}. {advice}"
        ) from None
    # The two differ if the process had loaded another copy before.
    found = min(found, _core.version())
    if found // 100 < _core.header_version // 100:
        raise ImportError(
            f"cbx {_dotted(found)} at {where} is too old: this package needs "
            f"{_dotted(_core.header_version // 100 * 100)}. {advice}"
        )
    return _dotted(_core.version())


version = _load()
