from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import pytest
import tenon
from helpers import fails

Load = Callable[[str], tenon.Model]


@pytest.mark.parametrize(
    "names",
    [
        ["Zoë", ""],
        ("Zoë".encode(), b""),
        np.array(["Zoë", b""], object),
        np.array(["Zoë", ""]),
        np.array(["Zoë".encode(), b""]),
        np.array(["", "unused", "Zoë"], ">U8")[::-2],
        np.array(["Zoë", ""], np.dtypes.StringDType()),
    ],
)
def test_strings_go_in_in_any_form(load: Load, names: Any) -> None:
    model = load("greet")
    assert model.inputs[0].dtype == object
    greetings = model.run({"names": names})["greetings"]
    assert greetings.dtype == object and greetings.tolist() == ["hello, Zoë".encode(), b"hello, "]


def test_zero_bytes_are_kept(load: Load) -> None:
    assert load("greet").run({"names": [b"a\0\0"]})["greetings"][0] == b"hello, a\0\0"


def test_what_is_no_string_is_refused(load: Load) -> None:
    run = load("greet").run
    fails("input", "expected str or bytes, but got int", run, {"names": ["a", 1]})
    fails("input", "expected str or bytes, but got list", run, {"names": [["a"], ["b", "c"]]})
    fails("input", "element type differs", run, {"names": np.zeros(2)})
    fails("input", "surrogates", run, {"names": ["\ud800"]})
    fails("out_of_memory", "limit", run, {"names": ["a" * 10_000]}, memory_limit=5000)


def test_onnx_gives_text() -> None:
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21]>
        main (string[n, 2] x) => (string[n, 2] y, string one) <string[2] blanks = {"é", "-"}> {
            one = Constant<value_string = "">()
            is_empty = Equal(x, one)
            y = Where(is_empty, blanks, x)
        }
    """)
    outputs = tenon.Model(model.SerializeToString()).run({"x": np.array([["", "b"], ["c", ""]], order="F")})
    assert outputs["y"].tolist() == [["é", "b"], ["c", "-"]]
    assert outputs["one"].shape == () and outputs["one"][()] == ""
