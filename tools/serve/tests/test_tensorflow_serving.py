"""Plain requests of TensorFlow Serving's REST API, to SavedModels whose results TensorFlow has given."""

import base64
import json
import urllib.error
import urllib.request

import numpy as np
import pytest
from conftest import SAVED_MODELS


def call(server, path, body=None):
    data = None if body is None else json.dumps(body).encode()
    with urllib.request.urlopen(f"http://{server.http}/v1/models/{path}", data) as response:
        return json.load(response)


def spell(value):
    """As nested lists, with every string in base64."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list):
        return [spell(item) for item in value]
    if isinstance(value, str | bytes):
        return {"b64": base64.b64encode(value.encode() if isinstance(value, str) else value).decode()}
    return value


def case(name, run=0):
    return [dict(np.load(SAVED_MODELS / name / f"{run}.{side}.npz")) for side in ["in", "out"]]


def assert_equal(answer, expected):
    # A single output comes without its name.
    named = answer if len(expected) > 1 else dict.fromkeys(expected, answer)
    assert named.keys() == expected.keys()
    for name, array in expected.items():
        if array.dtype.kind == "S":
            assert named[name] == np.char.decode(array).tolist()
        else:
            np.testing.assert_allclose(np.array(named[name], array.dtype), array, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize("name", ["feature_columns", "saved_objects", "tables_from_assets"])
def test_columns(server, name):
    inputs, expected = case(name)
    answer = call(server, f"{name}:predict", {"inputs": {key: spell(array) for key, array in inputs.items()}})
    assert_equal(answer["outputs"], expected)


def test_rows_of_serialised_examples(server):
    inputs, expected = case("feature_columns")
    body = {"signature_name": "serving_default", "instances": spell(inputs["records"])}
    assert_equal(call(server, "feature_columns/versions/1:predict", body)["predictions"], expected)


def test_written_variables_last_from_request_to_request(server):
    for run in range(3):
        inputs, expected = case("written_resources", run)
        body = {"inputs": {key: spell(array) for key, array in inputs.items()}}
        assert_equal(call(server, "written_resources:predict", body)["outputs"], expected)


def test_status_metadata_and_errors(server):
    assert call(server, "saved_objects")["model_version_status"][0]["state"] == "AVAILABLE"
    signatures = call(server, "saved_objects/metadata")["metadata"]["signature_def"]["signature_def"]
    x = signatures["serving_default"]["inputs"]["x"]
    assert (x["dtype"], [dim["size"] for dim in x["tensor_shape"]["dim"]]) == ("DT_FLOAT", ["-1", "3"])
    with pytest.raises(urllib.error.HTTPError) as refusal:
        call(server, "saved_objects:predict", {"instances": [[1, 2]]})
    assert refusal.value.code == 400 and "axis 1" in json.load(refusal.value)["error"]
