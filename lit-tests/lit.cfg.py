"""Runs these tests under LLVM's lit and FileCheck: `cargo build && lit lit-tests`.

`--param tools=DIR` names the folder that holds `opt-tool` and `tenon`. `FileCheck` and `not` come from the PATH.
"""

import os
from pathlib import Path
from typing import Any

import lit.formats  # type: ignore[import-untyped, import-not-found, unused-ignore]

# lit defines these two before it runs this file.
config: Any = globals()["config"]
lit_config: Any = globals()["lit_config"]

root = Path(__file__).resolve().parent
target = Path(os.environ.get("CARGO_TARGET_DIR", root.parent / "target")).resolve()
tools = Path(lit_config.params.get("tools", target / "debug")).resolve()

config.name = "tenon"
config.suffixes = [".mlir"]
config.test_format = lit.formats.ShTest()
config.test_source_root = str(root)
config.test_exec_root = str(target / "lit")
config.environment["PATH"] = os.pathsep.join([str(tools), os.environ["PATH"]])
