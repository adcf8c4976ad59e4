"""Times `tenon-serve`: what it adds to a small request, beside KServe, and what dynamic batching gains.

It needs `requirements-serving.txt`, and exits with 1 if an answer is wrong or a target is missed.
"""

from __future__ import annotations

import argparse
import selectors
import statistics
import sys
import tempfile
import time
from pathlib import Path

from servers import (
    Client,
    Perceptron,
    add_server_argument,
    agrees,
    binary_inference,
    json_inference,
    prediction,
    request,
    running,
    write,
)

MAX_ADDED_MICROSECONDS = 150
MIN_BATCHING_GAIN = 2
CLIENTS = 32
# The contenders take turns, so that a disturbance meets them all.
ROUNDS = 5
REQUESTS_PER_ROUND = 1000
SECONDS_PER_ROUND = 1.5


def round_trips(client: Client, message: bytes, count: int) -> list[float]:
    """In microseconds."""
    times = []
    for _ in range(count):
        start = time.perf_counter()
        response = client.ask(message)
        times.append((time.perf_counter() - start) * 1e6)
        if response.status != 200:
            sys.exit(f"status {response.status}: {response.body!r}")
    return times


def latency(binary: Path, root: Path) -> bool:
    """The model takes next to no time, so the whole round trip counts as added, with the client and the kernel."""
    model = Perceptron([16, 4])
    x = model.row(0)
    path = write(root / "m/model.onnx", model.onnx())
    peer = [sys.executable, Path(__file__).with_name("kserve_peer.py"), path]
    with running(peer) as kserve, running([binary, root, "--port=0"]) as tenon:
        ours = Client(tenon.ports[0])
        contenders = {
            "Tenon, JSON": (ours, json_inference("m", x)),
            "Tenon, binary": (ours, binary_inference("m", x)),
            "Tenon, :predict": (ours, prediction("m", x)),
            "KServe on ONNX Runtime, JSON": (Client(kserve.ports[0]), json_inference("m", x)),
        }
        for name, (client, message) in contenders.items():
            if not agrees(client.ask(message).output(), model(x)):
                sys.exit(f"{name} is wrong")
            round_trips(client, message, 200)
        times: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(ROUNDS):
            for name, (client, message) in contenders.items():
                times[name] += round_trips(client, message, REQUESTS_PER_ROUND)

    print("| One small request at a time | median, µs | 99th percentile, µs |\n| --- | --- | --- |")
    for name, all_times in times.items():
        print(f"| {name} | {statistics.median(all_times):.0f} | {statistics.quantiles(all_times, n=100)[-1]:.0f} |")
    worst = max(statistics.median(all_times) for name, all_times in times.items() if name.startswith("Tenon"))
    print(f"\nThe server adds at most {worst:.0f} µs; the target is {MAX_ADDED_MICROSECONDS}.\n")
    return worst <= MAX_ADDED_MICROSECONDS


def throughput(clients: list[Client], name: str, model: Perceptron) -> float:
    """Requests per second, when each client sends its own row again as soon as it has an answer."""
    rows = [model.row(seed) for seed in range(len(clients))]
    messages = [binary_inference(name, row) for row in rows]
    answered = 0
    with selectors.DefaultSelector() as selector:
        for position, client in enumerate(clients):
            selector.register(client.socket, selectors.EVENT_READ, position)
            client.socket.sendall(messages[position])
        start = time.perf_counter()
        while (elapsed := time.perf_counter() - start) < SECONDS_PER_ROUND:
            for key, _ in selector.select():
                client = clients[key.data]
                if (response := client.receive()).status != 200:
                    sys.exit(f"status {response.status}: {response.body!r}")
                answered += 1
                client.socket.sendall(messages[key.data])
    for client, row in zip(clients, rows, strict=True):
        if not agrees(client.receive().output(), model(row)):
            sys.exit(f"{name} is wrong")
    return answered / elapsed


def batching(binary: Path, root: Path) -> bool:
    model = Perceptron([256, 2048, 2048, 2048, 16])
    configs = {"alone": "", "batched": "dynamic_batching {}"}
    for name, config in configs.items():
        write(root / name / "model.onnx", model.onnx())
        write(root / name / "config.pbtxt", f"max_batch_size: {CLIENTS} {config}")
    with running([binary, root, "--port=0"]) as server:
        clients = [Client(server.ports[0]) for _ in range(CLIENTS)]
        # The first round warms up.
        rounds = [{name: throughput(clients, name, model) for name in configs} for _ in range(ROUNDS + 1)][1:]
        rates = {name: statistics.median(rates[name] for rates in rounds) for name in configs}
        print(f"| {CLIENTS} clients, one row each | requests per second | rows per run |\n| --- | --- | --- |")
        for name, rate in rates.items():
            (counts,) = clients[0].ask(request(f"/v2/models/{name}/stats")).json()["model_stats"]
            print(f"| {name} | {rate:.0f} | {counts['inference_count'] / counts['execution_count']:.1f} |")
    gain = rates["batched"] / rates["alone"]
    print(f"\nBatching gives {gain:.2f} times the throughput; the target is {MIN_BATCHING_GAIN}.\n")
    return gain >= MIN_BATCHING_GAIN


def main() -> None:
    measurements = {"latency": latency, "batching": batching}
    parser = argparse.ArgumentParser(description=__doc__)
    add_server_argument(parser)
    parser.add_argument("--only", choices=measurements)
    arguments = parser.parse_args()
    are_met = []
    for name in [arguments.only] if arguments.only else measurements:
        with tempfile.TemporaryDirectory() as root:
            are_met.append(measurements[name](arguments.server, Path(root)))
    sys.exit(0 if all(are_met) else 1)


if __name__ == "__main__":
    main()
