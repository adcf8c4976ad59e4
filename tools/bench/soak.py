"""Keeps `tenon-serve` under a mixed load, with bad requests and a roll-out every few seconds, and watches its memory.

It needs Linux and `requirements-serving.txt`. It exits with 1 if a request ends otherwise than it should, or if the
resident memory of the last quarter is above that of the second by more than the tolerance.
"""

from __future__ import annotations

import argparse
import collections
import gzip
import itertools
import json
import queue
import random
import shutil
import signal
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import tritonclient.grpc as triton
from servers import (
    ROOT,
    Client,
    Floats,
    Perceptron,
    Server,
    add_server_argument,
    agrees,
    binary_inference,
    json_inference,
    prediction,
    request,
    running,
    write,
)
from tritonclient.utils import InferenceServerException

CLIENTS = 6
SECONDS_PER_ROLLOUT = 3
TOLERANCE_MIB = 8
# Versions take turns with these weights, of 6 MiB each.
MODELS = [Perceptron([64, 1024, 1024, 512, 8], seed) for seed in range(2)]
CONFIG = """max_batch_size: 16 dynamic_batching { max_queue_delay_microseconds: 1000 }
model_warmup { inputs { key: "x" value { data_type: TYPE_FP32 dims: 64 random_data: true } } }"""
DECODER_CONFIG = """sequence_batching {
  max_sequence_idle_microseconds: 120000000 state { input_name: "past" output_name: "present" } }"""


class User:
    """One client. Each of its actions raises unless the server answers as it should."""

    def __init__(self, server: Server, seed: int) -> None:
        self.port = server.ports[0]
        self.http = Client(self.port)
        self.grpc = triton.InferenceServerClient(f"127.0.0.1:{server.ports[1]}")
        self.random = random.Random(seed)

    def actions(self) -> list[Callable[[], None]]:
        good = [self.over_http, self.over_grpc, self.streamed_sequence, self.compressed, self.large]
        return [*good, *good, self.malformed, self.misfit, self.late, self.hung_up, self.metadata]

    def rows(self) -> Floats:
        return np.concatenate([MODELS[0].row(self.random.getrandbits(32)) for _ in range(self.random.randint(1, 12))])

    def check(self, x: Floats, y: Floats) -> None:
        assert any(agrees(y, model(x)) for model in MODELS), "a wrong answer"

    def expect(self, status: int, message: bytes) -> None:
        response = self.http.ask(message)
        assert response.status == status, f"{response.status} in place of {status}: {response.body[:300]!r}"

    def over_http(self) -> None:
        x = self.rows()
        spell = self.random.choice([json_inference, binary_inference, prediction])
        self.check(x, self.http.ask(spell("rolling", x)).output())

    def over_grpc(self) -> None:
        x = self.rows()
        self.check(x, self.grpc.infer("rolling", [grpc_input(x)]).as_numpy("y"))

    def streamed_sequence(self) -> None:
        """One in twenty is left to expire."""
        replies: queue.Queue[Any] = queue.Queue()
        self.grpc.start_stream(lambda result, error: replies.put(error or result.as_numpy("sum").max()))
        steps = self.random.randint(1, 5)
        sequence = self.random.getrandbits(60) + 1
        ends = self.random.random() > 0.05
        for step in range(steps):
            marks = {"sequence_id": sequence, "sequence_start": step == 0, "sequence_end": ends and step == steps - 1}
            self.grpc.async_stream_infer("decoder", [grpc_input(np.ones((1, 2, 1, 32), np.float32))], **marks)
        self.grpc.stop_stream()
        totals = [replies.get_nowait() for _ in range(steps)]
        assert totals == list(range(1, steps + 1)), totals

    def compressed(self) -> None:
        x = self.rows()
        body = gzip.compress(json.dumps({"instances": x.tolist()}).encode(), 1)
        self.check(x, self.http.ask(request("/v1/models/rolling:predict", body, "Content-Encoding: gzip\r\n")).output())

    def large(self) -> None:
        x = np.ones(self.random.randint(0, 200_000), np.float32)
        assert self.http.ask(binary_inference("identity", x)).output().sum() == 2 * x.size

    def malformed(self) -> None:
        path = self.random.choice(["/v2/models/rolling/infer", "/v1/models/rolling:predict"])
        self.expect(400, request(path, self.random.randbytes(1000)))
        self.expect(404, request(f"/v2/models/m{self.random.getrandbits(32)}/infer", b"{}"))

    def misfit(self) -> None:
        x = np.zeros((1, self.random.randint(65, 999)), np.float32)
        self.expect(400, binary_inference("rolling", x))
        try:
            self.grpc.infer("rolling", [grpc_input(x)])
        except InferenceServerException as refusal:
            assert "INVALID_ARGUMENT" in refusal.status(), refusal
        else:
            raise AssertionError("a misfit was answered")

    def late(self) -> None:
        self.expect(504, endless(timeout=2000))

    def hung_up(self) -> None:
        message = endless(timeout=0)
        with Client(self.port).socket as connection:
            connection.sendall(message[: self.random.choice([20, -5, len(message)])])
            time.sleep(0.002)

    def metadata(self) -> None:
        for path in ["/metrics", "/v2/models/stats", "/v2/models/rolling/config", "/v1/models/rolling/metadata"]:
            self.expect(200, request(path))
        self.expect(200, request("/v2/repository/index", b""))


def grpc_input(x: Floats) -> Any:
    return triton.InferInput("x", x.shape, "FP32").set_data_from_numpy(x)


def endless(timeout: int) -> bytes:
    go = {"name": "go", "datatype": "BOOL", "shape": [], "data": [True]}
    return request(
        "/v2/models/endless/infer", json.dumps({"inputs": [go], "parameters": {"timeout": timeout}}).encode()
    )


def keep_busy(user: User, pause: float, stop: threading.Event) -> collections.Counter[str]:
    counts: collections.Counter[str] = collections.Counter()
    try:
        while not stop.wait(user.random.expovariate(1 / pause)):
            action = user.random.choice(user.actions())
            action()
            counts[action.__name__] += 1
    finally:
        stop.set()
    return counts


def roll_out(server: Server, root: Path, stop: threading.Event) -> int:
    """Publishes versions, of which every fourth is cut short, until `stop`. The result is how many."""
    files = [model.onnx() for model in MODELS]
    for version in itertools.count(2):
        if stop.wait(SECONDS_PER_ROLLOUT):
            break
        contents = files[version % 2]
        write(root / ".incoming/model.onnx", contents[: len(contents) // 2] if version % 4 == 0 else contents)
        (root / ".incoming").rename(root / "rolling" / str(version))
        if version > 3:
            shutil.rmtree(root / "rolling" / str(version - 3))
        server.process.send_signal(signal.SIGHUP)
    return version - 2


def resident_mib(server: Server) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_server_argument(parser)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--rate", type=float, default=100, help="actions per second, of all clients together")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        write(root / "rolling/1/model.onnx", MODELS[1].onnx())
        write(root / "rolling/config.pbtxt", CONFIG)
        write(root / "decoder/config.pbtxt", DECODER_CONFIG)
        for name in ["decoder", "endless", "identity"]:
            write(root / name / "model.mlir", (ROOT / f"embed/testdata/{name}.mlir").read_text())
        command = [arguments.server, root, "--port=0", "--grpc-port=0", "--timeout=5m"]
        stop = threading.Event()
        with running(command, ports=2) as server, ThreadPoolExecutor(CLIENTS + 1) as pool:
            pause = CLIENTS / arguments.rate
            users = [pool.submit(keep_busy, User(server, seed), pause, stop) for seed in range(CLIENTS)]
            rollouts = pool.submit(roll_out, server, root, stop)
            samples: list[float] = []
            try:
                while len(samples) < arguments.seconds and not stop.wait(1):
                    samples.append(resident_mib(server))
            finally:
                stop.set()
            counts = sum((user.result() for user in users), collections.Counter[str]())
            metrics = Client(server.ports[0]).ask(request("/metrics")).body.decode()

    print(f"{counts.total()} actions, each as it should be: {dict(counts)}")
    print(f"{rollouts.result()} versions were published")
    print(*(line for line in metrics.splitlines() if line.startswith("tenon_model_loads_total")), sep="\n")
    quarters = [statistics.median(quarter) for quarter in np.array_split(samples, 4)]
    print("median resident MiB in each quarter:", *(f"{mib:.1f}" for mib in quarters), f"(peak {max(samples):.1f})")
    sys.exit(0 if quarters[3] <= quarters[1] + TOLERANCE_MIB else 1)


if __name__ == "__main__":
    main()
