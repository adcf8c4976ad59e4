"""What programs share an arena between sessions with. That only tunes ONNX Runtime, so it has no effect."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass

from tenon.onnxruntime._errors import refuse
from tenon.onnxruntime._values import require_cpu


class OrtAllocatorType(enum.IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(enum.IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


@dataclass(frozen=True)
class OrtMemoryInfo:
    name: str
    allocator_type: OrtAllocatorType
    device_id: int
    mem_type: OrtMemType

    def __post_init__(self) -> None:
        require_cpu(self.name)


class OrtArenaCfg:
    """It takes a mapping of settings, or their values in order, of which `max_mem` is the first."""

    def __init__(self, first: Mapping[str, int] | int, /, *others: int) -> None:
        # Unlike the other settings, a program may rely on this one.
        if first.get("max_mem") if isinstance(first, Mapping) else first:
            refuse("an arena with a max_mem")


def create_and_register_allocator(mem_info: OrtMemoryInfo, arena_cfg: OrtArenaCfg | None) -> None:
    """Each of Tenon's models keeps its own working memory."""


def create_and_register_allocator_v2(
    provider_type: str, mem_info: OrtMemoryInfo, options: Mapping[str, str], arena_cfg: OrtArenaCfg | None
) -> None:
    """`mem_info` can only be the CPU's, so this has no effect either."""
