from pathlib import Path

import onnx.parser
import pytest
import tenon

MODELS = Path(__file__).parents[2] / "testdata"
TF_CASES = Path(__file__).parents[3] / "frontends" / "tf" / "tests" / "cases"


def fails(kind, cause, call, *arguments, **keywords):
    with pytest.raises(tenon.Error, match=cause) as caught:
        call(*arguments, **keywords)
    assert caught.value.kind == kind
    return caught.value


def onnx_model(graph):
    """The bytes of a model, from its graph in ONNX's own syntax."""
    header = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]>'
    return onnx.parser.parse_model(header + graph).SerializeToString()
