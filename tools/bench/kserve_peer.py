"""Serves one ONNX model as `m`, with KServe's own Python server on ONNX Runtime: `kserve_peer.py MODEL`.

KServe's entry point listens on every interface, so its REST server is given a socket on loopback instead. Logs of
requests are off, and the model runs on the thread that serves, which is quickest for a small one.
"""

from __future__ import annotations

import logging
import os
import socket
import sys
from typing import Any

os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "OTEL_SDK_DISABLED": "true"}

import kserve  # noqa: E402
import onnxruntime  # noqa: E402
from kserve.protocol.dataplane import DataPlane  # noqa: E402
from kserve.protocol.model_repository_extension import ModelRepositoryExtension  # noqa: E402
from kserve.protocol.rest.server import RESTServer  # noqa: E402


class OnnxModel(kserve.Model):
    def __init__(self, path: str) -> None:
        super().__init__("m")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(path, options)
        self.ready = True

    async def predict(self, payload: Any, headers: Any = None, response_headers: Any = None) -> Any:
        (y,) = self.session.run(None, {given.name: given.as_numpy() for given in payload.inputs})
        output = kserve.InferOutput("y", list(y.shape), "FP32", y.ravel().tolist())
        return kserve.InferResponse(payload.id or "", self.name, [output])


def main() -> None:
    logging.disable(logging.INFO)
    models = kserve.ModelRepository()
    models.update(OnnxModel(sys.argv[1]))
    server = RESTServer("kserve.model_server:app", DataPlane(models), ModelRepositoryExtension(models), http_port=0)
    server.config.access_log = False
    listener = socket.create_server(("127.0.0.1", 0))
    # Accepted connections inherit it.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"listening on http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    server.run([listener])


if __name__ == "__main__":
    main()
