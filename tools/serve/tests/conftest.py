"""One server for all the tests. Run `cargo build -p tenon-serve` first, or set TENON_SERVE to the binary."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
BINARY = os.environ.get("TENON_SERVE", ROOT / "target/debug/tenon-serve")
SAVED_MODELS = ROOT / "frontends/tf/tests/cases"

# Each name, with its file in `embed/testdata` and its configuration.
MODELS = {
    "identity": ("identity", ""),
    "lookup": ("lookup", ""),
    "endless": ("endless", ""),
    "spare": ("lookup", ""),
    'naïve "sum" 100%': ("sum", ""),
    # A batch starts only when it is full.
    "batched": ("lookup", "max_batch_size: 8 dynamic_batching { max_queue_delay_microseconds: 3600000000 }"),
    "decoder": ("decoder", 'sequence_batching { state { input_name: "past" output_name: "present" } }'),
}


@dataclass
class Server:
    http: str
    grpc: str
    models: Path


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    models = tmp_path_factory.mktemp("models")
    for name, (source, config) in MODELS.items():
        (models / name).mkdir()
        shutil.copy(ROOT / f"embed/testdata/{source}.mlir", models / name / "model.mlir")
        (models / name / "config.pbtxt").write_text(config)
    for name in ["feature_columns", "saved_objects", "tables_from_assets", "written_resources"]:
        shutil.copytree(SAVED_MODELS / name / "model", models / name / "1")
    flags = ["--port=0", "--grpc-port=0", "--body-limit=8MiB", "--timeout=10m", "--allow-model-control"]
    with subprocess.Popen([BINARY, models, *flags], stderr=subprocess.PIPE, text=True) as process:
        try:
            addresses = (line.strip().partition("://")[2] for line in process.stderr if line.startswith("listening"))
            yield Server(next(addresses), next(addresses), models)
        finally:
            process.terminate()
    assert process.returncode == 0
