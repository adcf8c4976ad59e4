"""Imported as `onnxruntime`, this puts `tenon.onnxruntime` and its submodules in its own place."""

import sys
from importlib.machinery import PathFinder

import tenon.onnxruntime


def _stand_in() -> None:
    for name, module in list(sys.modules.items()):
        if f"{name}.".startswith("tenon.onnxruntime.") and name != "tenon.onnxruntime.__main__":
            sys.modules[name.removeprefix("tenon.")] = module

    # ONNX Runtime also ships tools in plain Python, such as `onnxruntime.quantization`. If it is installed they stay
    # importable, and their sessions are Tenon's.
    for entry in sys.path:
        spec = PathFinder.find_spec("onnxruntime", [entry])
        if spec is not None and spec.origin is not None and spec.submodule_search_locations:
            tenon.onnxruntime.__path__.extend(spec.submodule_search_locations)
            return


if __name__ == "onnxruntime":
    _stand_in()
