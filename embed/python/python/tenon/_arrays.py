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
    if declared is not None and not hasattr(value, "__array__") and array.dtype.kind in "biuf":
        converted = array.astype(declared)
        if "float" in declared.name or np.array_equal(converted, array):
            array = converted
    return np.asarray(array, dtype=array.dtype.newbyteorder("="), order="C")
