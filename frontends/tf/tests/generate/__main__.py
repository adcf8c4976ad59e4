"""Writes the cases beside this folder, with TensorFlow's own results:
`python frontends/tf/tests/generate [NAME...]`."""

import os
import sys

# oneDNN's kernels differ from TensorFlow's own in corner cases, such as NaN.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

import arrays  # noqa: F401
import control_flow  # noqa: F401
import edges  # noqa: F401
import elementwise  # noqa: F401
import gradients  # noqa: F401
import images  # noqa: F401
import linear_algebra  # noqa: F401
import quantized  # noqa: F401
import ragged_and_sparse  # noqa: F401
import records  # noqa: F401
import saved_models  # noqa: F401
import sequence_models  # noqa: F401
import signals  # noqa: F401
import stateless_random  # noqa: F401
import string_ops  # noqa: F401
import tables  # noqa: F401
import variables  # noqa: F401
from harness import CASES

for name in sys.argv[1:] or CASES:
    CASES[name]()
