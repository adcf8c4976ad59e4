"""tenon-serve through NVIDIA's `tritonclient`. A test that takes `api` runs over both HTTP and gRPC."""

import queue
import shutil
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import grpc
import numpy as np
import pytest
import tritonclient.grpc
import tritonclient.http
from grpc_health.v1 import health_pb2, health_pb2_grpc
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException, np_to_triton_dtype, triton_to_np_dtype

DATATYPES = "BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64 FP16 FP32 FP64".split()
GRPC_CODES = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 413: "RESOURCE_EXHAUSTED", 504: "DEADLINE_EXCEEDED"}
# Only turns a hang into a failure.
PATIENCE = 600


@dataclass
class Api:
    module: ModuleType
    client: Any

    @property
    def is_grpc(self):
        return self.module is tritonclient.grpc

    def tensor(self, name, array, **encoding):
        array = np.asarray(array)
        given = self.module.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
        return given.set_data_from_numpy(array, **encoding)

    def ask(self, method, *args):
        """The answer as a dictionary. Those of gRPC have 64-bit integers as strings."""
        return getattr(self.client, method)(*args, **({"as_json": True} if self.is_grpc else {}))

    def assert_refused(self, status, cause, call, *args, **kwargs):
        with pytest.raises(InferenceServerException) as refusal:
            call(*args, **kwargs)
        assert refusal.value.status() == (f"StatusCode.{GRPC_CODES[status]}" if self.is_grpc else str(status))
        assert cause in refusal.value.message()


@pytest.fixture
def over_http(server):
    with tritonclient.http.InferenceServerClient(server.http, concurrency=8, network_timeout=PATIENCE) as client:
        yield Api(tritonclient.http, client)


@pytest.fixture
def over_grpc(server):
    with tritonclient.grpc.InferenceServerClient(server.grpc) as client:
        yield Api(tritonclient.grpc, client)


@pytest.fixture(params=["over_http", "over_grpc"])
def api(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def stream(over_grpc):
    """Opens the client's stream, and gives the function that waits for its next result and error."""
    replies = queue.Queue()
    over_grpc.client.start_stream(lambda result, error: replies.put((result, error)))
    yield lambda: replies.get(timeout=PATIENCE)
    over_grpc.client.stop_stream()
    assert replies.empty()


def extremes(datatype):
    dtype = np.dtype(triton_to_np_dtype(datatype))
    if dtype.kind == "b":
        return np.array([[True, False], [False, True]])
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    small = [limits.smallest_subnormal, 0.1] if dtype.kind == "f" else [0, 1]
    return np.array([[limits.min, limits.max], small], dtype)


def ids(api, *values):
    return [api.tensor("ids", np.array(values, np.int64))]


def step(api, value):
    return [api.tensor("x", np.full((1, 2, 1, 32), value, np.float32))]


def test_health_and_metadata(api):
    client = api.client
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("lookup") and client.is_model_ready("lookup", "1")
    assert not client.is_model_ready("absent") and not client.is_model_ready("lookup", "2")
    assert "binary_tensor_data" in api.ask("get_server_metadata")["extensions"]
    (output,) = api.ask("get_model_metadata", "lookup")["outputs"]
    assert (output["name"], output["datatype"], [int(it) for it in output["shape"]]) == ("rows", "FP32", [-1, 2])


def test_the_configuration(api):
    config = api.ask("get_model_config", "batched")
    config = config["config"] if api.is_grpc else config
    assert (config["name"], config["max_batch_size"]) == ("batched", 8)
    assert int(config["dynamic_batching"]["max_queue_delay_microseconds"]) == 3600000000
    assert config["version_policy"] == {"latest": {"num_versions": 1}}
    assert config["input"][0]["data_type"] == "TYPE_INT64" and config["input"][1]["optional"]
    assert [int(extent) for extent in config["output"][0]["dims"]] == [2]


@pytest.mark.parametrize("datatype", DATATYPES)
def test_each_datatype_comes_back(api, datatype):
    x = extremes(datatype)
    result = api.client.infer("identity", [api.tensor("x", x)], outputs=[api.module.InferRequestedOutput("z")])
    np.testing.assert_array_equal(result.as_numpy("z"), x, strict=True)
    assert result.as_numpy("y") is None


@pytest.mark.parametrize("x", [*map(extremes, DATATYPES), np.array([np.nan, np.inf, -np.inf, 0.1], np.float32)])
def test_each_datatype_comes_back_as_json(over_http, x):
    given = over_http.tensor("x", x, binary_data=bool(np.isnan(x).any()))
    outputs = [tritonclient.http.InferRequestedOutput("y", binary_data=False)]
    result = over_http.client.infer("identity", [given], outputs=outputs)
    np.testing.assert_array_equal(result.as_numpy("y"), x, strict=True)


@pytest.mark.parametrize(
    ("datatype", "field"),
    [("BOOL", "bool"), ("INT8", "int"), ("INT32", "int"), ("INT64", "int64"), ("UINT16", "uint")]
    + [("UINT64", "uint64"), ("FP32", "fp32"), ("FP64", "fp64"), ("BYTES", "bytes")],
)
def test_typed_contents(server, datatype, field):
    x = np.array([[b"\xff\0", b""]], object) if datatype == "BYTES" else extremes(datatype)
    request = service_pb2.ModelInferRequest(model_name="identity")
    given = request.inputs.add(name="x", datatype=datatype, shape=x.shape)
    getattr(given.contents, f"{field}_contents").extend(x.ravel().tolist())
    with grpc.insecure_channel(server.grpc) as channel:
        response = service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer(request)
    np.testing.assert_array_equal(tritonclient.grpc.InferResult(response).as_numpy("y"), x, strict=True)


@pytest.mark.parametrize("shape", [(), (0, 3), (1000, 1000)])
def test_scalar_empty_and_large_tensors(api, shape):
    x = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    np.testing.assert_array_equal(api.client.infer("identity", [api.tensor("x", x)]).as_numpy("z"), x, strict=True)


def test_strings(api):
    x = np.array([[b"", "é".encode()], [b"\xff\0", b"x" * 100_000]], object)
    np.testing.assert_array_equal(api.client.infer("identity", [api.tensor("x", x)]).as_numpy("y"), x, strict=True)


def test_an_awkward_name_a_version_and_an_id(api):
    inputs = [api.tensor("x", np.array([[1, 2], [3, 4]], np.int32)), api.tensor("axes", np.array([0], np.int64))]
    result = api.client.infer('naïve "sum" 100%', inputs, model_version="1", request_id="r1")
    assert result.as_numpy("sum").tolist() == [4, 6]
    assert (result.get_response().id if api.is_grpc else result.get_response()["id"]) == "r1"


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
def test_compression(api, algorithm):
    option = {"compression_algorithm" if api.is_grpc else "request_compression_algorithm": algorithm}
    x = np.arange(100_000) % 7
    np.testing.assert_array_equal(api.client.infer("identity", [api.tensor("x", x)], **option).as_numpy("y"), x)
    bomb = [api.tensor("x", np.zeros(9 << 20, np.uint8))]
    api.assert_refused(413, "once inflated", api.client.infer, "identity", bomb, **option)


def test_bad_requests_among_concurrent_good_ones(over_http):
    calls = [over_http.client.async_infer("lookup", ids(over_http, i % 4)) for i in range(40)]
    for i, call in enumerate(calls):
        if i % 4 == 3:
            over_http.assert_refused(400, "index 3 is out of", call.get_result)
        else:
            assert call.get_result().as_numpy("rows").tolist() == [[4 * (i % 4), 4 * (i % 4) + 2]]


def test_refusals_reach_the_client_with_their_cause(api):
    infer = api.client.infer
    api.assert_refused(404, "no model", infer, "absent", [api.tensor("x", np.zeros(7 << 20, np.uint8))])
    api.assert_refused(413, "limit", infer, "identity", [api.tensor("x", np.zeros(32 << 20, np.uint8))])
    api.assert_refused(400, "element type", infer, "lookup", [api.tensor("ids", np.array([0], np.int32))])
    api.assert_refused(400, "its inputs are", infer, "lookup", [api.tensor("é" * 10_000, 0)])
    api.assert_refused(400, "max_batch_size is 8", infer, "batched", ids(api, *[0] * 9))
    api.assert_refused(504, "deadline", infer, "endless", [api.tensor("go", True)], timeout=20_000)
    classes = [api.module.InferRequestedOutput("rows", class_count=1)]
    api.assert_refused(400, "classification", infer, "lookup", ids(api, 0), outputs=classes)
    assert infer("lookup", ids(api, 0)).as_numpy("rows").tolist() == [[0, 2]]


def test_sequences(api):
    def total(sequence, value, **marks):
        return api.client.infer("decoder", step(api, value), sequence_id=sequence, **marks).as_numpy("sum").max()

    assert total(7, 1, sequence_start=True) == 1
    assert total("seven", 10, sequence_start=True) == 10
    assert total(7, 2) == 3
    assert total("seven", 20, sequence_end=True) == 30
    assert total(7, 4, sequence_end=True) == 7
    api.assert_refused(400, "has not begun", total, 7, 0)


def test_the_repository(api, server):
    def states():
        index = api.ask("get_model_repository_index")
        entries = index["models"] if api.is_grpc else index
        return [(entry.get("version"), entry["state"]) for entry in entries if entry["name"] == "spare"]

    client = api.client
    client.unload_model("spare")
    assert states() == [(None, "UNAVAILABLE")] and not client.is_model_ready("spare")
    client.load_model("spare")
    (server.models / "spare/2").mkdir()
    api.assert_refused(400, "holds no SavedModel", client.load_model, "spare")
    assert states() == [("1", "READY"), ("2", "UNAVAILABLE")]
    shutil.rmtree(server.models / "spare/2")
    api.assert_refused(404, "the folder has no model", client.load_model, "absent")
    api.assert_refused(400, "only from the models folder", client.load_model, "spare", config="{}")


def test_a_stream_answers_in_order_and_outlasts_errors(over_grpc, stream):
    for i in range(100):
        over_grpc.client.async_stream_infer("lookup", ids(over_grpc, i % 4), request_id=str(i))
    for i in range(100):
        result, error = stream()
        if i % 4 == 3:
            assert "index 3 is out of" in error.message()
        else:
            assert (result.get_response().id, result.as_numpy("rows")[0, 0]) == (str(i), 4 * (i % 4))


def test_a_stream_keeps_the_order_of_each_sequence(over_grpc, stream):
    sent = [(sequence, position) for position in range(20) for sequence in [1, "two", 3]]
    for sequence, position in sent:
        marks = {"sequence_id": sequence, "sequence_start": position == 0, "sequence_end": position == 19}
        over_grpc.client.async_stream_infer("decoder", step(over_grpc, position), **marks)
    for _, position in sent:
        assert stream()[0].as_numpy("sum").max() == sum(range(position + 1))


def test_the_requests_of_a_stream_fill_batches(over_grpc, over_http, stream):
    for i in range(16):
        over_grpc.client.async_stream_infer("batched", ids(over_grpc, i % 3))
    assert [stream()[0].as_numpy("rows")[0, 0] for _ in range(16)] == [4 * (i % 3) for i in range(16)]
    for api in [over_grpc, over_http]:
        (statistics,) = api.ask("get_inference_statistics", "batched")["model_stats"]
        assert (int(statistics["inference_count"]), int(statistics["execution_count"])) == (16, 2)
        assert [int(batch["batch_size"]) for batch in statistics["batch_stats"]] == [8]
        assert len(api.ask("get_inference_statistics")["model_stats"]) > 1


def test_the_standard_health_service(server):
    with grpc.insecure_channel(server.grpc, compression=grpc.Compression.Gzip) as channel:
        health = health_pb2_grpc.HealthStub(channel)
        for service in ["", "inference.GRPCInferenceService"]:
            request = health_pb2.HealthCheckRequest(service=service)
            assert health.Check(request).status == health_pb2.HealthCheckResponse.SERVING
            assert next(health.Watch(request)).status == health_pb2.HealthCheckResponse.SERVING
        with pytest.raises(grpc.RpcError) as refusal:
            health.Check(health_pb2.HealthCheckRequest(service="absent"))
        assert refusal.value.code() == grpc.StatusCode.NOT_FOUND
