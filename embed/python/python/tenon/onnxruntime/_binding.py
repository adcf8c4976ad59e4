"""`IOBinding`: inputs and outputs that stay bound from run to run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tenon.onnxruntime._options import RunOptions
from tenon.onnxruntime._values import OrtValue, array_at, describe, require_cpu

if TYPE_CHECKING:
    from tenon.onnxruntime._session import InferenceSession


class IOBinding:
    """Inputs are read where they lie, when a run starts. An output that has memory of yours is copied there."""

    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._inputs: dict[str, Any] = {}
        # `None` is an output that each run allocates.
        self._targets: dict[str, OrtValue | None] = {}
        self._results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        if name not in self._session._input_types:
            raise RuntimeError(f"the model has no input {name!r}")
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue)

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        require_cpu(device_type)
        self.bind_cpu_input(name, array_at(buffer_ptr, shape, element_type))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        require_cpu(device_type)
        if buffer_ptr is None:
            self._targets[name] = None
            self._results.pop(name, None)
        elif element_type is None or shape is None:
            raise ValueError("an output with a buffer_ptr needs its element_type and shape too")
        else:
            self.bind_ortvalue_output(name, OrtValue(array_at(buffer_ptr, shape, element_type)))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._targets[name] = ortvalue
        self._results[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were first bound."""
        return [self._results.get(name, OrtValue(None)) for name in self._targets]

    def copy_outputs_to_cpu(self) -> list[Any]:
        contents = [value._content for value in self.get_outputs()]
        return [content.copy() if isinstance(content, np.ndarray) else content for content in contents]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """The CPU has nothing to wait for."""

    def synchronize_outputs(self) -> None:
        """The CPU has nothing to wait for."""

    def _run(self, run_options: RunOptions | None) -> None:
        if not self._targets:
            raise ValueError("no output is bound")
        values = self._session._run_for_values(list(self._targets), self._inputs, run_options)
        results = {}
        copies: list[tuple[NDArray[Any], NDArray[Any]]] = []
        for (name, target), value in zip(self._targets.items(), values, strict=True):
            results[name] = value if target is None else target
            if target is None:
                continue
            source = value.numpy()
            buffer = target.numpy()
            if (source.dtype, source.shape) != (buffer.dtype, buffer.shape):
                raise ValueError(f"output {name!r} is {describe(source)}, but is bound to {describe(buffer)}")
            copies.append((buffer, source))
        # Only now, so that a run that fails writes nothing.
        for buffer, source in copies:
            buffer[...] = source
        self._results = results
