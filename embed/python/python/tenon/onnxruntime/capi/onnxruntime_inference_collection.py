"""The classes that ONNX Runtime writes in Python."""

from tenon.onnxruntime._binding import IOBinding
from tenon.onnxruntime._session import InferenceSession
from tenon.onnxruntime._values import OrtValue

__all__ = ["IOBinding", "InferenceSession", "OrtValue"]
