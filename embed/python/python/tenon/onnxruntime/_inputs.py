"""What ONNX Runtime takes for an input, as what Tenon takes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenon.onnxruntime._errors import INVALID_ARGUMENT, from_code
from tenon.onnxruntime._values import OrtValue, element_types, without_optional

STRINGS = "tensor(string)"


def convert(value: Any, onnx_type: str) -> Any:
    if isinstance(value, OrtValue):
        return value._content
    onnx_type = without_optional(onnx_type)
    if value is None:
        return None
    if onnx_type == STRINGS:
        return _strings(value)
    if isinstance(value, list):
        # Unlike an array, a list is cast to the declared type, whatever that loses.
        for element in element_types():
            if element.tensor_type == onnx_type:
                return np.asarray(value, element.dtype)
    return value


def split_map(name: str, value: Any) -> tuple[list[Any], list[Any]]:
    """The keys and the values of a dictionary."""
    if not isinstance(value, Mapping):
        raise from_code(INVALID_ARGUMENT, f"input {name!r} takes a dictionary, not a {type(value).__name__}")
    return list(value.keys()), list(value.values())


def _strings(value: Any) -> NDArray[Any]:
    """Any object stands for its `str`, as the `None` or NaN in a column of a data frame does."""
    array = value if isinstance(value, np.ndarray) else np.asarray(value, object)
    if array.dtype.kind != "O" or set(map(type, array.flat)) <= {str, bytes}:
        return array
    items = [item if isinstance(item, bytes) else str(item) for item in array.flat]
    return np.array(items, object).reshape(array.shape)
