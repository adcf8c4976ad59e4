"""ONNX Runtime's inner modules, which programs import its exceptions and some of its classes from."""

from tenon.onnxruntime.capi import _pybind_state, onnxruntime_inference_collection, onnxruntime_pybind11_state

__all__ = ["_pybind_state", "onnxruntime_inference_collection", "onnxruntime_pybind11_state"]
