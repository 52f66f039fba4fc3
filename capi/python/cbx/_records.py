"""Names for NumPy's types, and whether its records can be written whole."""

import functools
import sys
from typing import Any

HOLDS_OBJECTS = "it holds references to Python objects, which cannot be copied as bytes"


@functools.lru_cache(maxsize=256)
def name_dtype(dtype: Any) -> str:
    if getattr(dtype, "hasobject", False):
        raise TypeError(HOLDS_OBJECTS)
    return sys.intern(str(dtype))


def check_fields(array: Any, written: bool) -> bool:
    """Whether writing whole elements could change fields that the array does not show.

    If it could and the array is to be written, this raises.
    """
    dtype = getattr(array, "dtype", None)
    if not getattr(dtype, "names", None) or not _has_gaps(dtype, but_padding=False):
        return False
    owner = getattr(array, "base", array)
    if owner is None:
        return False
    # NumPy compares the types of a view and its owner by their fields.
    whole = getattr(owner, "dtype", None)
    if owner is not array and getattr(whole, "names", None) and whole == dtype:
        hides = check_fields(owner, False)
    else:
        hides = _has_gaps(dtype, but_padding=True) or _overlaps_other_fields(dtype, whole)
    if hides and written:
        raise TypeError(
            "its elements have bytes outside their fields, as a view of some fields has; "
            "copy the whole records, or each field on its own"
        )
    return hides


def _fields_of(dtype: Any) -> list[tuple[Any, int]]:
    return sorted((dtype.fields[name][:2] for name in dtype.names), key=lambda field: field[1])


def _has_gaps(dtype: Any, but_padding: bool) -> bool:
    # A view of some fields of an aligned record is called aligned too, but its alignment is 1.
    padded = but_padding and dtype.isalignedstruct and dtype.alignment > 1
    end = 0
    for field, offset in _fields_of(dtype):
        if offset - end >= (field.alignment if padded else 1):
            return True
        if field.base.names and _has_gaps(field.base, but_padding):
            return True
        end = max(end, offset + field.itemsize)
    return bool(dtype.itemsize - end >= (dtype.alignment if padded else 1))


def _overlaps_other_fields(dtype: Any, whole: Any) -> bool:
    """Whether the owner's records, of the same size, have fields in the view's padding."""
    return bool(
        getattr(whole, "names", None)
        and whole.itemsize == dtype.itemsize
        and _bytes_in_fields(whole) - _bytes_in_fields(dtype)
    )


def _bytes_in_fields(dtype: Any) -> set[int]:
    if not dtype.base.names:
        return set(range(dtype.itemsize))
    record = dtype.base
    one = {offset + at for field, offset in _fields_of(record) for at in _bytes_in_fields(field)}
    return {first + at for first in range(0, dtype.itemsize, record.itemsize) for at in one}
