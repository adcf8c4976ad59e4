import numpy as np
import pytest
import tenon.backend
from onnx import TensorProto, helper, numpy_helper


def subtraction():
    a, b, c = (helper.make_tensor_value_info(name, TensorProto.INT32, [1]) for name in "abc")
    default = numpy_helper.from_array(np.int32([10]), "a")
    return helper.make_model(
        helper.make_graph([helper.make_node("Sub", ["a", "b"], ["c"])], "g", [a, b], [c], [default])
    )


def test_inputs_go_by_position_or_by_name():
    prepared = tenon.backend.prepare(subtraction(), "CPU")
    one, five = np.int32([1]), np.int32([5])
    assert prepared.run([one])[0] == prepared.run(one)["c"] == 9
    assert prepared.run([five, one]).c == prepared.run({"b": one, "a": five}).c == 4
    with pytest.raises(tenon.Error, match="3 values"):
        prepared.run([one] * 3)


def test_only_the_cpu_is_offered():
    assert tenon.backend.supports_device("CPU") and not tenon.backend.supports_device("CUDA")
    with pytest.raises(ValueError, match="CUDA"):
        tenon.backend.prepare(subtraction(), "CUDA")
