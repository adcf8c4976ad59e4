"""tenon-serve through NVIDIA's `tritonclient[http]`.

Run `cargo build -p tenon-serve` first, or set TENON_SERVE to the binary.
"""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tritonclient.http as http
from tritonclient.utils import InferenceServerException, np_to_triton_dtype, triton_to_np_dtype

ROOT = Path(__file__).resolve().parents[3]
BINARY = os.environ.get("TENON_SERVE", ROOT / "target/debug/tenon-serve")
MODELS = {"identity": "identity", "lookup": "lookup", "endless": "endless", 'naïve "sum" 100%': "sum"}
DATATYPES = "BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64 FP16 FP32 FP64".split()


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    models = tmp_path_factory.mktemp("models")
    for name, source in MODELS.items():
        (models / name).mkdir()
        shutil.copy(ROOT / f"embed/testdata/{source}.mlir", models / name / "model.mlir")
    command = [BINARY, models, "--port", "0", "--body-limit", "8MiB"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            prefix = "listening on http://"
            address = next(line for line in server.stderr if line.startswith(prefix)).removeprefix(prefix).strip()
            with http.InferenceServerClient(address, concurrency=8) as client:
                yield client
        finally:
            server.terminate()
    assert server.returncode == 0


def tensor(name, array, binary=True):
    array = np.asarray(array)
    given = http.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    return given.set_data_from_numpy(array, binary_data=binary)


def extremes(dtype):
    if dtype.kind == "b":
        return np.array([[True, False], [False, True]])
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    small = [limits.smallest_subnormal, 0.1] if dtype.kind == "f" else [0, 1]
    return np.array([[limits.min, limits.max], small], dtype)


def assert_refused(status, cause, call, *args, **kwargs):
    with pytest.raises(InferenceServerException) as refusal:
        call(*args, **kwargs)
    assert refusal.value.status() == str(status)
    assert cause in refusal.value.message()


def test_health_and_metadata(client):
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("lookup") and client.is_model_ready("lookup", "1")
    assert not client.is_model_ready("absent")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    assert client.get_model_metadata("lookup")["outputs"] == [{"name": "rows", "datatype": "FP32", "shape": [-1, 2]}]


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("datatype", DATATYPES)
def test_each_datatype_comes_back_in_both_encodings(client, datatype, binary):
    x = extremes(np.dtype(triton_to_np_dtype(datatype)))
    outputs = [http.InferRequestedOutput("y", binary_data=False), http.InferRequestedOutput("z")]
    result = client.infer("identity", [tensor("x", x, binary)], outputs=outputs)
    for name in "yz":
        np.testing.assert_array_equal(result.as_numpy(name), x, strict=True)


@pytest.mark.parametrize("shape", [(), (0, 3), (1000, 1000)])
def test_scalar_empty_and_large_tensors(client, shape):
    x = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    np.testing.assert_array_equal(client.infer("identity", [tensor("x", x)]).as_numpy("z"), x, strict=True)


def test_nan_and_infinities_come_back_as_json(client):
    x = np.array([np.nan, np.inf, -np.inf, 0.1], np.float32)
    result = client.infer("identity", [tensor("x", x)], outputs=[http.InferRequestedOutput("y", binary_data=False)])
    np.testing.assert_array_equal(result.as_numpy("y"), x, strict=True)


def test_an_awkward_name_a_version_and_an_id(client):
    inputs = [tensor("x", np.array([[1, 2], [3, 4]], np.int32)), tensor("axes", np.array([0], np.int64), binary=False)]
    result = client.infer('naïve "sum" 100%', inputs, model_version="1", request_id="r1")
    assert result.as_numpy("sum").tolist() == [4, 6]
    assert result.get_response()["id"] == "r1"


def test_bad_requests_among_concurrent_good_ones(client):
    calls = [client.async_infer("lookup", [tensor("ids", np.array([i % 4], np.int64))]) for i in range(40)]
    for i, call in enumerate(calls):
        if i % 4 == 3:
            assert_refused(400, "index 3 is out of", call.get_result)
        else:
            assert call.get_result().as_numpy("rows").tolist() == [[4 * (i % 4), 4 * (i % 4) + 2]]


def test_refusals_reach_the_client_with_their_cause(client):
    ids = [tensor("ids", np.array([0], np.int64))]
    large = [tensor("x", np.zeros(32 << 20, np.uint8))]
    assert_refused(404, "no model", client.infer, "absent", large)
    assert_refused(413, "limit", client.infer, "identity", large)
    assert_refused(400, "element type", client.infer, "lookup", [tensor("ids", np.array([0], np.int32))])
    assert_refused(415, "gzip", client.infer, "lookup", ids, request_compression_algorithm="gzip")
    assert_refused(504, "deadline", client.infer, "endless", [tensor("go", True)], timeout=20_000)
    assert client.infer("lookup", ids, response_compression_algorithm="gzip").as_numpy("rows").tolist() == [[0, 2]]
