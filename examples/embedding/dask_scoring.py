"""Scores a large array on a Dask cluster, block by block. The model travels by pickle, so workers need no file."""

from pathlib import Path

import dask.array as da
import numpy as np
import tenon
from dask.distributed import Client, LocalCluster
from numpy.typing import NDArray


def score_block(block: NDArray[np.float32], model: tenon.Model) -> NDArray[np.float32]:
    scores: NDArray[np.float32] = model.run({"x": block})["score"]
    return scores


def score(client: Client, model: tenon.Model, rows: da.Array) -> NDArray[np.float32]:
    # Scattered, the model is compiled once on each worker, and not once for each block.
    shared = client.scatter(model, broadcast=True)
    scores = rows.map_blocks(score_block, shared, drop_axis=1, meta=np.empty(0, np.float32))
    return np.asarray(scores.compute())


def local_cluster() -> LocalCluster:
    return LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def main() -> None:
    # Dask keeps the cores busy, so each run takes one thread.
    model = tenon.Model(Path(__file__).with_name("scorer.mlir"), threads=1)
    rows = da.random.default_rng(0).standard_normal((1_000_000, 4), chunks=(100_000, 4), dtype=np.float32)
    with local_cluster() as cluster, Client(cluster) as client:
        scores = score(client, model, rows)
    print(f"{len(scores)} rows, mean score {scores.mean():.3f}")


if __name__ == "__main__":
    main()
