import importlib
from pathlib import Path

import dask.array as da
import numpy as np
import tenon
from dask.distributed import Client

EXAMPLES = Path(__file__).parents[3] / "examples" / "embedding"


def test_two_workers_score_an_array(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    example = importlib.import_module("dask_scoring")
    rows = np.random.default_rng(0).standard_normal((1000, 4), np.float32)
    model = tenon.Model(EXAMPLES / "scorer.mlir", threads=1)
    with example.local_cluster() as cluster, Client(cluster) as client:
        scores = example.score(client, model, da.from_array(rows, chunks=(300, 4)))
    np.testing.assert_allclose(scores, 1 / (1 + np.exp(-rows @ [0.5, -1, 0.25, 2])), rtol=1e-5)
