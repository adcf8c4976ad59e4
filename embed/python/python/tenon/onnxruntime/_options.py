"""The options of sessions and of runs. What they mean to Tenon is decided natively, when a session is made."""

import enum
import operator
from typing import Any

from tenon._native import CancelHandle
from tenon.onnxruntime._errors import refuse


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class _Options:
    """The public attributes of a subclass are its options, with their defaults. Only those can be set."""

    def __init__(self) -> None:
        self._entries: dict[str, str] = {}

    def __setattr__(self, name: str, value: Any) -> None:
        is_ours = type(self).__module__ == __name__
        if not name.startswith("_") and (is_ours or hasattr(type(self), name)):
            value = _like(getattr(self, name), name, value)
        super().__setattr__(name, value)

    def _add_entry(self, key: str, value: str) -> None:
        if not isinstance(key, str) or not isinstance(value, str):
            raise TypeError(f"a config entry is a pair of strings, not {key!r} and {value!r}")
        self._entries[key] = value

    def _entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"the options have no config entry {key!r}")
        return self._entries[key]


def _like(current: Any, name: str, value: Any) -> Any:
    """`value` as the type that the option has."""
    if isinstance(current, bool):
        return bool(value)
    if isinstance(current, int):
        return type(current)(operator.index(value))
    if isinstance(current, str) and not isinstance(value, str):
        raise TypeError(f"{name} takes a str, not {value!r}")
    return value


class SessionOptions(_Options):
    # These are honoured.
    intra_op_num_threads = 0
    use_deterministic_compute = False
    use_per_session_threads = True

    # These are refused, if they are set when a session is made.
    enable_profiling = False
    optimized_model_filepath = ""

    # These only tune ONNX Runtime.
    enable_cpu_mem_arena = True
    enable_mem_pattern = True
    enable_mem_reuse = True
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    execution_order = ExecutionOrder.DEFAULT
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads = 0
    log_severity_level = -1
    log_verbosity_level = 0
    logid = ""
    profile_file_prefix = "onnxruntime_profile_"

    def __init__(self) -> None:
        super().__init__()
        self._sizes_by_name: list[tuple[str, int]] = []
        self._sizes_by_denotation: list[tuple[str, int]] = []

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._add_entry(key, value)

    def get_session_config_entry(self, key: str) -> str:
        return self._entry(key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._sizes_by_name.append((name, size))

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        self._sizes_by_denotation.append((denotation, size))

    def has_providers(self) -> bool:
        return False

    def add_initializer(self, name: str, value: object) -> None:
        refuse("SessionOptions.add_initializer")

    def add_external_initializers(self, names: object, values: object) -> None:
        refuse("SessionOptions.add_external_initializers")

    def register_custom_ops_library(self, path: str) -> None:
        refuse(f"libraries of custom operators, such as {path}")


class RunOptions(_Options):
    # These only tune ONNX Runtime, as its config entries for a run do.
    log_severity_level = -1
    log_verbosity_level = 0
    logid = ""
    only_execute_path_to_fetches = False

    def __init__(self) -> None:
        super().__init__()
        self._cancel = CancelHandle()
        self._is_terminated = False

    @property
    def terminate(self) -> bool:
        """While it is true, the runs that have these options fail, also those that are under way."""
        return self._is_terminated

    @terminate.setter
    def terminate(self, value: bool) -> None:
        if value:
            self._cancel.cancel()
        elif self._is_terminated:
            # A handle stays cancelled.
            self._cancel = CancelHandle()
        self._is_terminated = value

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._add_entry(key, value)

    def get_run_config_entry(self, key: str) -> str:
        return self._entry(key)

    def add_active_adapter(self, adapter: object) -> None:
        refuse("LoRA adapters")
