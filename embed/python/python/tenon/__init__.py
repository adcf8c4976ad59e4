"""Compiles ONNX, TensorFlow and JAX models to native code inside your process.

model = tenon.Model("model.onnx")
outputs = model.run({"x": array}, timeout=2.0)
"""

from tenon._native import CancelHandle, Error, Model, Port, Session, __version__

__all__ = ["CancelHandle", "Error", "Model", "Port", "Session", "__version__"]
