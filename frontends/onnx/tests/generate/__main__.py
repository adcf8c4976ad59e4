"""Writes the cases beside this folder, with ONNX Runtime's results:
`python frontends/onnx/tests/generate [NAME...]`."""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import arrays  # noqa: F401
import classic  # noqa: F401
import control_flow  # noqa: F401
import elementwise  # noqa: F401
import images  # noqa: F401
import layers  # noqa: F401
import quantized  # noqa: F401
import text  # noqa: F401
import vendor_floats  # noqa: F401
from harness import CASES

for name in sys.argv[1:] or CASES:
    CASES[name]()
