"""The interface of `onnx.backend`, so that ONNX's own test runner can drive Tenon. It needs the `onnx` package."""

from collections.abc import Mapping
from typing import Any

import onnx
from onnx.backend.base import Backend, BackendRep, namedtupledict

from tenon._native import Model

__all__ = ["is_compatible", "prepare", "run_model", "supports_device"]

_OPTIONS = ("threads", "backend", "specialize", "numerics")


class _Prepared(BackendRep):
    def __init__(self, model: Model) -> None:
        self._model = model
        self._names = [port.name for port in model.outputs]
        self._outputs: Any = namedtupledict("Outputs", self._names)

    def run(self, inputs: Any, **kwargs: Any) -> Any:
        """Takes a mapping, a list in the graph's order, or one array. The outputs go by position and by name."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, (list, tuple)) else [inputs]
            inputs = dict(zip(self._model._positional_names(len(values)), values, strict=True))
        outputs = self._model.run(inputs)
        return self._outputs(*(outputs[name] for name in self._names))


def supports_device(device: str) -> bool:
    return device.partition(":")[0] == "CPU"


def prepare(model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
    """Compiles a model. The keywords `threads`, `backend`, `specialize` and `numerics` are those of `tenon.Model`."""
    if not supports_device(device):
        raise ValueError(f"Tenon runs on the CPU, not on {device}")
    return _Prepared(Model(model.SerializeToString(), **{key: kwargs[key] for key in _OPTIONS if key in kwargs}))


def run_model(model: onnx.ModelProto, inputs: Any, device: str = "CPU", **kwargs: Any) -> Any:
    return prepare(model, device, **kwargs).run(inputs)


is_compatible = Backend.is_compatible
