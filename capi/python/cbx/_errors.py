"""The exceptions."""


class Error(Exception):
    """A failure of cbx. Nothing was queued, unless `status` is "partial".

    `status` is the C status in lower case, such as "driver". `item` is the position of the list
    entry at fault, or None.
    """

    status: str = "internal"
    item: int | None = None


class InvalidArgumentError(Error, ValueError, TypeError):
    """Bad input: a mismatch of shape or type, a read-only destination, an unknown option."""

    status = "invalid_argument"


class OutOfMemoryError(Error, MemoryError):
    """Host, pinned or device memory ran out."""

    status = "out_of_memory"


class UnsupportedError(Error):
    """A valid request that this driver, device or state cannot serve."""

    status = "unsupported"


class TimedOutError(Error, TimeoutError):
    """A ring's call ran out of time."""

    status = "timeout"


STATUSES = (
    "ok",
    "invalid_argument",
    "out_of_memory",
    "unsupported",
    "no_device",
    "driver",
    "partial",
    "not_ready",
    "timeout",
    "internal",
)
_CLASSES = {each.status: each for each in Error.__subclasses__()}


def error_for(code: int, message: str, item: int | None) -> Error:
    status = STATUSES[code] if code < len(STATUSES) else f"status {code}"
    error = _CLASSES.get(status, Error)(message)
    error.status, error.item = status, item
    return error


def refusal(message: str, item: int | None = None) -> Error:
    return error_for(STATUSES.index("invalid_argument"), message, item)
