"""What the benchmarks of the server share: small models, servers on loopback, and a lean HTTP client.

The client does next to nothing for each request, since it shares the machine with the server that it measures.
"""

from __future__ import annotations

import argparse
import contextlib
import itertools
import json
import socket
import subprocess
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

ROOT = Path(__file__).resolve().parents[2]
Floats = NDArray[np.float32]


def add_server_argument(parser: argparse.ArgumentParser) -> None:
    default = ROOT / "target/release/tenon-serve"
    parser.add_argument("--server", type=Path, default=default, help="from `cargo build --release -p tenon-serve`")


class Perceptron:
    """Products and ReLUs from the input `x` to the output `y`."""

    def __init__(self, widths: list[int], seed: int = 0) -> None:
        rng = np.random.default_rng(seed)
        self.widths = widths
        self.weights = [
            rng.standard_normal(shape, np.float32) * np.float32(2 / shape[0]) ** 0.5
            for shape in itertools.pairwise(widths)
        ]

    def __call__(self, x: Floats) -> Floats:
        for weight in self.weights:
            x = np.maximum(x @ weight, 0)
        return x

    def row(self, seed: int) -> Floats:
        return np.random.default_rng(seed).standard_normal((1, self.widths[0]), np.float32)

    def onnx(self) -> bytes:
        names = ["x", *(f"h{layer}" for layer in range(1, len(self.weights))), "y"]
        nodes = []
        for layer, (given, result) in enumerate(itertools.pairwise(names)):
            nodes.append(helper.make_node("MatMul", [given, f"w{layer}"], [f"p{layer}"]))
            nodes.append(helper.make_node("Relu", [f"p{layer}"], [result]))
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N", self.widths[0]])
        y = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["N", self.widths[-1]])
        weights = [numpy_helper.from_array(weight, f"w{layer}") for layer, weight in enumerate(self.weights)]
        graph = helper.make_graph(nodes, "perceptron", [x], [y], weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
        return bytes(model.SerializeToString())


def write(path: Path, contents: bytes | str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


@dataclass
class Server:
    process: subprocess.Popen[str]
    # In the order in which it has logged them.
    ports: list[int]


@contextlib.contextmanager
def running(command: list[object], ports: int = 1) -> Iterator[Server]:
    """Starts a server that logs `listening on ...:PORT` for each port, and stops it afterwards."""
    with subprocess.Popen([*map(str, command)], stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr is not None
        discard = threading.Thread(target=process.stderr.read)
        try:
            server = Server(process, [])
            log = ""
            while len(server.ports) < ports:
                line = process.stderr.readline()
                if not line:
                    raise RuntimeError(f"{command[0]} did not start:\n{log}")
                log += line
                if line.startswith("listening on"):
                    server.ports.append(int(line.rpartition(":")[2]))
            discard.start()
            yield server
        finally:
            process.terminate()
            if discard.is_alive():
                discard.join()


def request(path: str, body: bytes | None = None, headers: str = "") -> bytes:
    """A GET, or with a body a POST. Each of `headers` ends in CRLF."""
    if body is None:
        return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{headers}Content-Length: {len(body)}\r\n\r\n".encode() + body


def json_inference(model: str, x: Floats) -> bytes:
    body = {"inputs": [{"name": "x", "datatype": "FP32", "shape": x.shape, "data": x.ravel().tolist()}]}
    return request(f"/v2/models/{model}/infer", json.dumps(body).encode(), "Content-Type: application/json\r\n")


def binary_inference(model: str, x: Floats) -> bytes:
    given = {"name": "x", "datatype": "FP32", "shape": x.shape, "parameters": {"binary_data_size": x.nbytes}}
    text = json.dumps({"inputs": [given], "parameters": {"binary_data_output": True}}).encode()
    return request(f"/v2/models/{model}/infer", text + x.tobytes(), f"Inference-Header-Content-Length: {len(text)}\r\n")


def prediction(model: str, x: Floats) -> bytes:
    return request(f"/v1/models/{model}:predict", json.dumps({"instances": x.tolist()}).encode())


@dataclass
class Response:
    head: bytes
    body: bytes

    @property
    def status(self) -> int:
        return int(self.head[9:12])

    def json(self) -> Any:
        return json.loads(self.body)

    def output(self) -> Floats:
        """The elements of the one output, in whichever form they have come."""
        if self.status != 200:
            raise RuntimeError(f"status {self.status}: {self.body[:300]!r}")
        if length := header(self.head, b"inference-header-content-length"):
            return np.frombuffer(self.body[length:], np.float32)
        answer = self.json()
        return np.array(answer.get("predictions") or answer["outputs"][0]["data"], np.float32).ravel()


def header(head: bytes, name: bytes) -> int:
    """A header that is a number, or 0. Both servers spell their names in lower case."""
    _, found, rest = head.partition(b"\r\n" + name + b": ")
    return int(rest.partition(b"\r\n")[0]) if found else 0


def agrees(got: Floats, expected: Floats) -> bool:
    return got.size == expected.size and bool(np.allclose(got.ravel(), expected.ravel(), rtol=1e-3, atol=1e-3))


class Client:
    """One connection, which is kept open."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def ask(self, message: bytes) -> Response:
        self.socket.sendall(message)
        return self.receive()

    def receive(self) -> Response:
        data = self.more()
        while b"\r\n\r\n" not in data:
            data += self.more()
        head, _, body = data.partition(b"\r\n\r\n")
        length = header(head, b"content-length")
        while len(body) < length:
            body += self.more()
        return Response(head, body)

    def more(self) -> bytes:
        if data := self.socket.recv(1 << 16):
            return data
        raise ConnectionError("the server hung up")
