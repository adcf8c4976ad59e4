"""The benchmark's programs. Each takes a dialect `x` and its inputs, and returns its outputs."""

from . import base, held_out, odd
from .registry import WORKLOADS

__all__ = ["WORKLOADS", "base", "held_out", "odd"]
