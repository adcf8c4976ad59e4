"""ONNX Runtime's exceptions. As there, each derives from `Exception` alone."""

from typing import NoReturn


class Fail(Exception):
    """A run failed or was terminated."""


class InvalidArgument(Exception):
    """An input, the name of an output or a setting is wrong."""


class NoSuchFile(Exception):
    """There is no file at the model's path."""


class RuntimeException(Exception):
    """A fault in Tenon."""


class InvalidProtobuf(Exception):
    """The file is no ONNX model."""


class NotImplemented(Exception):
    """ONNX Runtime has something that Tenon lacks."""


class InvalidGraph(Exception):
    """The model is malformed, or has an operator that Tenon lacks."""


# Tenon never raises these, but programs name them in `except` clauses.
class DeviceReset(Exception): ...


class EngineError(Exception): ...


class EPFail(Exception): ...


class ModelLoadCanceled(Exception): ...


class ModelLoaded(Exception): ...


class ModelRequiresCompilation(Exception): ...


class NoModel(Exception): ...


class NotFound(Exception): ...


INVALID_ARGUMENT = 2
_NOT_IMPLEMENTED = 9

_BY_CODE: dict[int, tuple[type[Exception], str]] = {
    1: (Fail, "FAIL"),
    INVALID_ARGUMENT: (InvalidArgument, "INVALID_ARGUMENT"),
    3: (NoSuchFile, "NO_SUCHFILE"),
    6: (RuntimeException, "RUNTIME_EXCEPTION"),
    7: (InvalidProtobuf, "INVALID_PROTOBUF"),
    _NOT_IMPLEMENTED: (NotImplemented, "NOT_IMPLEMENTED"),
    10: (InvalidGraph, "INVALID_GRAPH"),
}


def from_code(code: int, message: str) -> Exception:
    """The message opens as ONNX Runtime's do, since programs look for the code's name in it."""
    kind, name = _BY_CODE[code]
    return kind(f"[ONNXRuntimeError] : {code} : {name} : {message}")


def refuse(what: str) -> NoReturn:
    raise from_code(_NOT_IMPLEMENTED, f"Tenon does not support {what}")
