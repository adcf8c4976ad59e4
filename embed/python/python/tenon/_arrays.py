"""Turns an input that cannot be borrowed as it stands into an array that can."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_array(value: Any, declared: "np.dtype[Any] | None") -> NDArray[Any]:
    """An array in C order and native byte order.

    Whatever has a dtype keeps it. Python's own numbers, and lists of them, take the declared one, unless that would
    drop a fraction or wrap around.
    """
    array = np.asarray(value)
    if declared is not None and not hasattr(value, "__array__"):
        array = _to_declared(value, array, declared)
    return np.asarray(array, dtype=array.dtype.newbyteorder("="), order="C")


def _to_declared(value: Any, array: NDArray[Any], declared: "np.dtype[Any]") -> NDArray[Any]:
    """`array` is what NumPy makes of `value`, and is returned if the numbers do not fit."""
    if array.dtype.kind == "O":
        # Integers beyond 64 bits, or things that are no numbers.
        is_numeric = all(isinstance(item, (int, float)) for item in array.flat)
        return array.astype(np.float64).astype(declared) if is_numeric and "float" in declared.name else array
    if array.dtype.kind not in "biuf":
        return array
    if "float" in declared.name:
        return array.astype(declared)

    # NumPy makes float64 of integers beside a float, or on both sides of 2 ** 63, and that has lost their low bits.
    exact = np.asarray(value, dtype=object) if array.dtype.kind == "f" and declared.kind in "iu" else array
    try:
        converted = exact.astype(declared)
    except (OverflowError, ValueError):
        return array
    return converted if np.array_equal(converted, exact) else array
