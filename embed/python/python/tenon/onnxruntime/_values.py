"""`OrtValue`, and the element types. All memory is the CPU's, so a value is a NumPy array, a list or `None`."""

from __future__ import annotations

import ctypes
import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tenon._native import onnx_element_types
from tenon.onnxruntime._errors import refuse


class ElementType(NamedTuple):
    code: int
    tensor_type: str
    dtype: np.dtype[Any]


@functools.cache
def element_types() -> list[ElementType]:
    return [ElementType(code, f"tensor({name})", dtype) for code, name, dtype in onnx_element_types()]


def element_type(choice: Any) -> ElementType:
    """The type that ONNX's number for it, or anything that NumPy takes for a dtype, stands for."""
    for element in element_types():
        if (element.code == choice) if isinstance(choice, int) else (element.dtype == np.dtype(choice)):
            return element
    raise RuntimeError(f"{choice!r} is no element type that Tenon has")


def numeric_dtype(choice: Any) -> np.dtype[Any]:
    """The dtype of memory that a program lays out as ONNX Runtime does."""
    element = element_type(choice)
    if element.dtype.kind == "O":
        raise RuntimeError("only tensors of numbers can be made in this way, not of strings")
    if element.dtype.name in ("int2", "uint2", "int4", "uint4", "float4_e2m1fn"):
        refuse(f"the packed layout of a {element.tensor_type}")
    return element.dtype


def require_cpu(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise RuntimeError(f"Tenon has only the CPU's memory, and none on {device_type!r}")


def array_at(address: int, shape: Sequence[int], choice: Any) -> NDArray[Any]:
    """An array on the program's own memory, which it must keep alive."""
    dtype = numeric_dtype(choice)
    extents = [operator.index(extent) for extent in shape]
    if any(extent < 0 for extent in extents):
        raise RuntimeError(f"a tensor cannot have the shape {extents}")
    size = math.prod(extents) * dtype.itemsize
    if size == 0:
        return np.empty(extents, dtype)
    if address == 0:
        raise RuntimeError("the address of a tensor's memory is null")
    memory = memoryview((ctypes.c_char * size).from_address(address))
    return np.frombuffer(memory, dtype).reshape(extents)


class OrtValue:
    """An input or output. It shares the memory of the array that it is made from."""

    def __init__(self, content: Any, declared_type: str = "") -> None:
        self._content = content
        # Only an array tells its own type.
        self._declared_type = declared_type

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        require_cpu(device_type)
        return cls(np.asarray(numpy_obj, numeric_dtype(numpy_obj.dtype), order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: NDArray[Any], onnx_element_type: int) -> OrtValue:
        """Takes the bits of `data` for those of another type of the same width."""
        dtype = numeric_dtype(onnx_element_type)
        if dtype.itemsize != data.itemsize:
            raise RuntimeError(f"the bits of {data.dtype} cannot stand for {dtype}")
        return cls(np.asarray(data, order="C").view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        require_cpu(device_type)
        return cls(np.zeros(shape, numeric_dtype(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any) -> OrtValue:
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def numpy(self) -> NDArray[Any]:
        if not isinstance(self._content, np.ndarray):
            raise RuntimeError(f"the value, of type {self.data_type()}, holds no tensor")
        return self._content

    def has_value(self) -> bool:
        return self._content is not None

    def is_tensor(self) -> bool:
        return self.data_type().startswith("tensor(")

    def is_tensor_sequence(self) -> bool:
        return self.data_type().startswith("seq(tensor(")

    def is_sparse_tensor(self) -> bool:
        return False

    def data_type(self) -> str:
        if isinstance(self._content, np.ndarray):
            return element_type(self._content.dtype).tensor_type
        return without_optional(self._declared_type)

    def element_type(self) -> int:
        return element_type(self.numpy().dtype).code

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def update_inplace(self, data: NDArray[Any] | OrtValue) -> None:
        source = np.asarray(data)
        target = self.numpy()
        if source.dtype != target.dtype or source.size != target.size:
            raise RuntimeError(f"{describe(source)} does not fit a value that is {describe(target)}")
        target[...] = source.reshape(target.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **keywords: Any) -> Any:
        return self.numpy().__dlpack__(**keywords)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()


def without_optional(onnx_type: str) -> str:
    return onnx_type.removeprefix("optional(")[:-1] if onnx_type.startswith("optional(") else onnx_type


def describe(value: Any) -> str:
    return f"{value.dtype}{list(value.shape)}" if isinstance(value, np.ndarray) else "no tensor"
