import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

__version__: str
ORT_VERSION: str
ORT_BUILD_INFO: str
ORT_PROVIDER: str

def run_command(arguments: Sequence[str], python: str) -> int: ...
def onnx_element_types() -> list[tuple[int, str, np.dtype[Any]]]: ...

class Error(Exception):
    kind: Literal["model", "input", "failed", "out_of_memory", "deadline", "cancelled", "internal"]

@final
class CancelHandle:
    def cancel(self) -> None: ...

@final
class Port:
    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> np.dtype[Any] | None: ...
    @property
    def shape(self) -> tuple[int | None, ...] | None: ...
    @property
    def is_list(self) -> bool: ...
    @property
    def is_optional(self) -> bool: ...

@final
class Session:
    def run(
        self,
        inputs: Mapping[str, Any],
        timeout: float | None = None,
        memory_limit: int | None = None,
        *,
        cancel: CancelHandle | None = None,
    ) -> dict[str, Any]: ...
    @property
    def state(self) -> Mapping[str, Any]: ...
    def reset(self) -> None: ...

@final
class Model:
    def __new__(
        cls,
        path: str | os.PathLike[str] | bytes,
        fetch: Sequence[str] | None = None,
        signature: str | None = None,
        threads: int | None = None,
        *,
        feed: Sequence[str] | None = None,
        parameters: str | os.PathLike[str] | None = None,
        backend: Literal["jit", "interp"] = "jit",
        specialize: Literal["off", "background", "eager"] = "background",
        numerics: Literal["default", "strict"] = "default",
        cache: str | os.PathLike[str] | None = None,
    ) -> Self: ...
    @property
    def inputs(self) -> list[Port]: ...
    @property
    def outputs(self) -> list[Port]: ...
    def run(
        self,
        inputs: Mapping[str, Any],
        timeout: float | None = None,
        memory_limit: int | None = None,
        *,
        cancel: CancelHandle | None = None,
    ) -> dict[str, Any]: ...
    def session(self, state: Mapping[str, str] | None = None, initial: Mapping[str, Any] | None = None) -> Session: ...
    def wait_for_specialization(self) -> None: ...
    def _positional_names(self, count: int) -> list[str]: ...

_Declaration = tuple[str, str, list[int | str | None]]

@final
class OrtSession:
    def __new__(
        cls,
        source: str | bytes,
        threads: int,
        is_deterministic: bool,
        entries: dict[str, str],
        sizes_by_name: list[tuple[str, int]],
        sizes_by_denotation: list[tuple[str, int]],
    ) -> Self: ...
    def inputs(self) -> list[_Declaration]: ...
    def overridable(self) -> list[_Declaration]: ...
    def outputs(self) -> list[_Declaration]: ...
    def to_maps(self, name: str, matrix: NDArray[Any]) -> list[dict[str | int, float]]: ...
    def map_parts(self) -> dict[str, list[str]]: ...
    def metadata(self) -> dict[str, Any]: ...
    def run(self, inputs: Mapping[str, Any], cancel: CancelHandle | None) -> dict[str, Any]: ...
