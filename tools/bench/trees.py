"""The set `trees`: ensembles that scikit-learn, XGBoost and LightGBM train on a made-up table, as their converters
write them. This module needs those libraries, so it is imported only to write its cases."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
import onnxmltools
import skl2onnx
from lightgbm import LGBMRegressor
from models import Cache, Case, Rng
from numpy.typing import NDArray
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from xgboost import XGBClassifier

Array = NDArray[Any]
Trainer = Callable[[Array, Array], onnx.ModelProto]

FEATURES = 40
# The last features are categories, each with this many values.
CATEGORICAL = [38, 39]
CATEGORIES = 100
INPUT = [("x", FloatTensorType([None, FEATURES]))]
# A forest's trees grow with the table.
FOREST_ROWS = 5000


def table(rng: Rng) -> tuple[Array, Array]:
    """Features, of which one in fifty is missing, and a noisy function of them."""
    x = rng.normal(size=(20000, FEATURES))
    y = np.sin(x[:, :10] * x[:, 10:20]).sum(1) + x[:, 20:30] @ rng.normal(size=10) / 3 + rng.normal(size=len(x))
    for feature in CATEGORICAL:
        categories = rng.integers(CATEGORIES, size=len(x))
        x[:, feature] = categories
        y += rng.normal(size=CATEGORIES)[categories] / 2
    x[rng.random(x.shape) < 0.02] = np.nan
    return x.astype(np.float32), y


def classes(y: Array, count: int) -> Array:
    return np.asarray(np.digitize(y, np.quantile(y, np.arange(1, count) / count)))


def xgboost(count: int, x: Array, y: Array) -> Any:
    model = XGBClassifier(n_estimators=500 if count == 2 else 500 // count, max_depth=6)
    return onnxmltools.convert_xgboost(model.fit(x, classes(y, count)), initial_types=INPUT)


def lightgbm(trees: int, categorical: list[int], x: Array, y: Array) -> Any:
    model = LGBMRegressor(n_estimators=trees, max_depth=12, num_leaves=63, verbose=-1)
    return onnxmltools.convert_lightgbm(model.fit(x, y, categorical_feature=categorical), initial_types=INPUT)


def forest(x: Array, y: Array) -> Any:
    model = RandomForestRegressor(100, max_depth=14, max_features="sqrt", random_state=0)
    return skl2onnx.to_onnx(model.fit(x[:FOREST_ROWS], y[:FOREST_ROWS]), x[:1])


def deep_forest(x: Array, y: Array) -> Any:
    """Its votes are multiples of 1/64, so that classes tie in any order of summing."""
    model = RandomForestClassifier(64, random_state=0).fit(x[:FOREST_ROWS], classes(y, 5)[:FOREST_ROWS])
    return skl2onnx.to_onnx(model, x[:1], options={"zipmap": False})


def trained(name: str, train: Trainer, rows: int, cache: Cache, rng: Rng) -> Case:
    x, y = table(rng)
    path = cache.root / f"{name}.onnx"
    if not path.exists():
        onnx.save(train(x, y), path)
    port = onnx.load(path).graph.input[0].name
    return Case(f"{name}, on {rows} rows", path, [{port: x[-rows:]}, {port: x[-2007:-2000]}])


TRAINERS: dict[str, Trainer] = {
    "deep_forest": deep_forest,
    "forest": forest,
    "lightgbm": partial(lightgbm, 500, []),
    "lightgbm_categories": partial(lightgbm, 100, CATEGORICAL),
    "xgboost": partial(xgboost, 2),
    "xgboost_five_classes": partial(xgboost, 5),
}
TREES = {name: partial(trained, name, train, 1000) for name, train in TRAINERS.items()}
TREES["xgboost_one_row"] = partial(trained, "xgboost", TRAINERS["xgboost"], 1)
