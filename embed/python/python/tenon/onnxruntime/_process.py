"""ONNX Runtime's functions that concern the whole process."""

from tenon._native import ORT_BUILD_INFO, ORT_PROVIDER, ORT_VERSION
from tenon.onnxruntime._errors import refuse

# How many threads a session without `use_per_session_threads` may use. 0 is every core.
global_threads = 0


def set_global_thread_pool_sizes(intra_op_num_threads: int = 0, inter_op_num_threads: int = 0) -> None:
    global global_threads
    global_threads = intra_op_num_threads


def get_available_providers() -> list[str]:
    return [ORT_PROVIDER]


def get_all_providers() -> list[str]:
    return [ORT_PROVIDER]


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return ORT_VERSION


def get_build_info() -> str:
    """It starts with "Tenon", which tells this module from ONNX Runtime."""
    return ORT_BUILD_INFO


def set_default_logger_severity(severity: int) -> None:
    """Tenon logs nothing."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Tenon logs nothing."""


def set_default_logger_callback(callback: object, severity: int = 2) -> None:
    """Tenon logs nothing."""


def enable_telemetry_events() -> None:
    """Tenon sends nothing."""


def disable_telemetry_events() -> None:
    """Tenon sends nothing."""


def preload_dlls(cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None) -> None:
    """Tenon needs no other libraries."""


def set_seed(seed: int) -> None:
    refuse("set_seed: give the model's random operators a `seed` attribute")
