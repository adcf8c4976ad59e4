"""The domain `ai.onnx.ml`: trees, linear models, support vector machines, and what prepares their features."""

import numpy as np
from harness import ML, case
from onnx import numpy_helper

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]


def tensor(values, dtype):
    return numpy_helper.from_array(np.asarray(values, dtype))


def floats(g, count, **bounds):
    return g.draw(count, **bounds).tolist()


class Trees:
    """The attributes of the old form, a node at a time."""

    def __init__(self, prefix):
        self.prefix = prefix
        self.nodes = []
        self.votes = []

    def split(self, tree, node, feature, mode, threshold, children, passes_nan=False):
        self.nodes.append((tree, node, int(feature), mode, float(threshold), *children, int(passes_nan)))

    def leaf(self, tree, node, votes):
        self.split(tree, node, 0, "LEAF", 0, (0, 0))
        self.votes += [(tree, node, target, float(weight)) for target, weight in votes.items()]

    def grow(self, g, tree, x, splits, votes, is_lopsided=False):
        """A tree in heap order, or a ladder, whose thresholds are values of `x`."""
        for node in range(2 * splits + 1):
            if node % 2 == 0 and node < 2 * splits if is_lopsided else node < splits:
                first = node + 1 if is_lopsided else 2 * node + 1
                feature = g.random.integers(x.shape[1])
                column = np.sort(x[:, feature])
                threshold = column[node // 2] if is_lopsided else g.random.choice(column)
                self.split(tree, node, feature, MODES[tree % 2], threshold, (first, first + 1), g.random.integers(2))
            else:
                self.leaf(tree, node, votes())

    def attributes(self, doubles=False):
        fields = "treeids nodeids featureids modes values truenodeids falsenodeids missing_value_tracks_true".split()
        names = [f"nodes_{field}" for field in fields]
        names += [f"{self.prefix}_{field}" for field in ["treeids", "nodeids", "ids", "weights"]]
        columns = [*zip(*self.nodes, strict=True), *zip(*self.votes, strict=True)]
        lists = dict(zip(names, map(list, columns), strict=True))
        for name in ["nodes_values", f"{self.prefix}_weights"] if doubles else []:
            lists[f"{name}_as_tensor"] = tensor(lists.pop(name), np.float64)
        return {"domain": ML, **lists}


@case(opset=21, ml_opset=3, rtol=0, atol=0)
def tree_comparisons(g):
    """Each kind of test, with and without NaN passing, at and beside each threshold. A target is one test."""
    for dtype in [np.float32, np.float64]:
        limits = np.finfo(dtype)
        thresholds = np.array(
            [-np.inf, -1.1, -0.0, 0.0, limits.smallest_subnormal, 3, limits.max, np.inf, np.nan], dtype
        )
        with np.errstate(over="ignore"):
            neighbours = [np.nextafter(thresholds, dtype(side)) for side in (-np.inf, np.inf)]
        column = np.concatenate([thresholds, *neighbours, -thresholds])[:, None]
        trees = Trees("target")
        tests = [(mode, threshold, nan) for mode in MODES for threshold in thresholds for nan in (False, True)]
        for tree, (mode, threshold, passes_nan) in enumerate(tests):
            trees.split(tree, 0, 0, mode, threshold, (1, 2), passes_nan)
            trees.leaf(tree, 1, {tree: 1})
            trees.leaf(tree, 2, {tree: 0})
        settings = {"n_targets": len(tests), **trees.attributes(doubles=dtype == np.float64)}
        g.op("TreeEnsembleRegressor", g.input(column, column[:9], column[:0]), **settings)

    # An integer is compared as the nearest f32.
    trees = Trees("class")
    trees.split(0, 0, 0, "BRANCH_LEQ", 2**24, (1, 2))
    trees.leaf(0, 1, {0: 0})
    trees.leaf(0, 2, {0: 1})
    integers = g.input([[2**24], [2**24 + 1], [2**24 + 2]])
    g.op("TreeEnsembleClassifier", integers, results=2, classlabels_int64s=[0, 1], **trees.attributes())


@case(opset=21, ml_opset=3)
def tree_shapes(g):
    """Ensembles that take each way through the kernel, on one row, on part of a tile, and on several tasks."""
    x = g.random.normal(size=(530, 2)).astype(np.float32)
    x[g.random.random(x.shape) < 0.05] = np.nan
    rows = g.input(x, x[:1], x[:15], x[:70])

    # Keys of bytes, in more than one column for a feature, beside a tree that is too large for a sweep.
    trees = Trees("target")
    for tree, splits in enumerate([140] + [63] * 18):
        trees.grow(g, tree, x[:, :1], splits, lambda: {0: g.draw(1)[0]})
    g.op("TreeEnsembleRegressor", rows, n_targets=1, base_values=[0.5], **trees.attributes())

    # Whole keys, with a deep tree, a ladder, a small tree and a lone leaf.
    trees = Trees("target")
    for tree, splits in enumerate([130, 40, 3, 0]):
        trees.grow(g, tree, x, splits, lambda: dict(enumerate(g.draw(2), 1)), is_lopsided=splits == 40)
    g.op("TreeEnsembleRegressor", rows, n_targets=4, aggregate_function="MIN", **trees.attributes())
    doubles = g.node("Cast", rows, to=11)
    g.op("TreeEnsembleRegressor", doubles, n_targets=3, aggregate_function="AVERAGE", **trees.attributes(True))
    g.refuse("a tree reads feature 1, but the input has 1", {rows: x[:3, :1]})


@case(opset=21, ml_opset=3)
def tree_classifiers(g):
    """What two classes mean, classes without a score, each transform, and a set as a chain of tests."""
    x = g.draw(20, 3)
    rows = g.input(x)

    def classify(votes, labels, **settings):
        trees = Trees("class")
        for tree in range(2):
            trees.grow(g, tree, x, 3, votes)
        g.op("TreeEnsembleClassifier", rows, results=2, classlabels_int64s=labels, **settings, **trees.attributes())

    for transform in TRANSFORMS:
        classify(lambda: {0: g.draw(1)[0]}, [5, 7], post_transform=transform, base_values=[0.25])
        classify(lambda: {0: g.draw(1, low=0, high=0.5)[0]}, [5, 7], post_transform=transform)
        classify(lambda: {int(g.random.integers(4)): g.draw(1, high=0.5)[0]}, [3, 1, 4, 2], post_transform=transform)
    for base in [None, [0.5], [0.5, -0.25]]:
        classify(lambda: dict(enumerate(g.draw(2))), [0, 1], base_values=base)
    classify(lambda: dict(enumerate(g.draw(3, low=0.1, high=0.4))), [1, 2, 3], post_transform="PROBIT")

    # A model that was fitted to one class.
    classify(lambda: {0: g.draw(1)[0]}, [7], base_values=[0.25], post_transform="LOGISTIC")

    # A target that some rows, or all, give no vote. onnxmltools writes that for XGBoost's several outputs.
    for targets in [1, 3]:
        for aggregate in ["SUM", "AVERAGE", "MIN", "MAX"]:
            trees = Trees("target")
            trees.split(0, 0, 0, "BRANCH_LEQ", 0, (1, 2))
            trees.leaf(0, 1, {0: 0.5})
            trees.leaf(0, 2, {1: -1} if targets > 1 else {})
            settings = {"aggregate_function": aggregate, "base_values": [1.0, 2.0, 3.0][:targets]}
            settings["post_transform"] = "LOGISTIC" if aggregate == "AVERAGE" else "NONE"
            g.op("TreeEnsembleRegressor", rows, n_targets=targets, **settings, **trees.attributes())

    # Where skl2onnx asks which leaf a row reaches, it repeats the leaf's number for each class.
    trees = Trees("target")
    trees.grow(g, 0, x, 3, lambda: {0: len(trees.nodes)})
    trees.votes *= 3
    g.op("TreeEnsembleRegressor", rows, n_targets=1, **trees.attributes())

    members = [7, 0, 2, 3, 40, 11, 100, 13]
    trees = Trees("class")
    for node, member in enumerate(members):
        trees.split(0, node, 0, "BRANCH_EQ", member, (len(members) + 1, node + 1))
    trees.leaf(0, len(members), {0: 0.25})
    trees.leaf(0, len(members) + 1, {0: 0.75})
    column = g.input(np.r_[np.arange(-1, 42), 100, 2.5, np.nan][:, None], dtype=np.float32)
    g.op("TreeEnsembleClassifier", column, results=2, classlabels_strings=["out", "in é"], **trees.attributes())


@case(opset=21, ml_opset=5)
def trees_by_position(g):
    """The form of opset 5, with sets, each aggregate, and a subtree that two trees share."""
    values = np.array([[1, 0], [2, 5], [2.5, 1], [9, np.nan], [np.nan, 7], [30, -1]])
    for dtype in [np.float32, np.float64]:
        x = g.input(values, dtype=dtype)
        trees = {
            "domain": ML,
            "n_targets": 3,
            "tree_roots": [0, 2],
            "nodes_modes": tensor([6, 3, 6], np.uint8),
            "nodes_featureids": [0, 1, 1],
            "nodes_splits": tensor([0, 1, 0], dtype),
            "nodes_missing_value_tracks_true": [1, 0, 0],
            "membership_values": tensor([1, 2, 30, np.nan, 5, 7, np.nan], dtype),
            "nodes_truenodeids": [1, 1, 3],
            "nodes_trueleafs": [0, 1, 1],
            "nodes_falsenodeids": [0, 2, 1],
            "nodes_falseleafs": [1, 1, 0],
            "leaf_targetids": [0, 1, 0, 1],
            "leaf_weights": tensor([0.5, -1, 2, 4], dtype),
        }
        for aggregate in range(4):
            g.op("TreeEnsemble", x, aggregate_function=aggregate, **trees)
        # ONNX Runtime swaps these two transforms.
        sums = np.array([[4, 0, 0], [0, 3, 0], [2.5, 0, 0], [2.5, 0, 0], [0, 3, 0], [4, 0, 0]], dtype)
        g.state(g.node("TreeEnsemble", x, post_transform=1, **trees), np.exp(sums) / np.exp(sums).sum(1, keepdims=True))
        g.state(g.node("TreeEnsemble", x, post_transform=2, **trees), 1 / (1 + np.exp(-sums)))


@case(opset=21, ml_opset=3)
def linear_models(g):
    """Linear models and support vector machines, of two classes and of more."""
    x = g.input(g.draw(9, 4), g.draw(1, 4))
    for transform in TRANSFORMS[:3]:
        for targets in [1, 3]:
            model = {"coefficients": floats(g, 4 * targets), "intercepts": floats(g, targets), "domain": ML}
            g.op("LinearRegressor", x, targets=targets, post_transform=transform, **model)
            labels = [4, 2, 9][: max(targets, 2)]
            g.op("LinearClassifier", x, results=2, classlabels_ints=labels, post_transform=transform, **model)

    for kernel, counts in [("RBF", [2, 3, 1, 2]), ("POLY", [2, 2, 1]), ("SIGMOID", [3, 1]), ("LINEAR", [1, 2])]:
        duels = len(counts) * (len(counts) - 1) // 2
        vectors = sum(counts)
        model = {"kernel_type": kernel, "kernel_params": [0.125, 0.5, 3.0], "domain": ML}
        model["support_vectors"] = floats(g, 4 * vectors)
        g.op("SVMRegressor", x, n_supports=vectors, coefficients=floats(g, vectors), rho=[0.3], **model)
        model |= {"coefficients": floats(g, vectors * (len(counts) - 1)), "rho": (g.draw(duels) + 0.01).tolist()}
        model |= {"vectors_per_class": counts, "classlabels_ints": [7, 5, 3, 1][: len(counts)]}
        g.op("SVMClassifier", x, results=2, **model)
        g.op("SVMClassifier", x, results=2, prob_a=floats(g, duels), prob_b=floats(g, duels), **model)
    linear = {"rho": [0.3], "kernel_params": [0.0] * 3, "domain": ML}
    g.op("SVMRegressor", x, coefficients=floats(g, 4), one_class=1, **linear)
    g.op("SVMClassifier", x, results=2, coefficients=floats(g, 12), classlabels_ints=[1, 2, 3], **linear)
    g.refuse("the input has 3 features, but the model takes 4", {x: g.draw(2, 3)})


@case(opset=21, ml_opset=3)
def numeric_features(g):
    """Scaling, imputing, normalising and picking features."""
    values = np.array([[1, -4, 0.5], [0, 0, 0], [-1, -2, -3]], np.float32)
    x = g.input(values)
    integers = g.integers(3, 3, low=-2, high=3)
    for features in [x, integers, g.input(values, dtype=np.float64), g.input(values[0])]:
        g.op("Scaler", features, offset=[1.0, 2.0, 3.0], scale=[0.1, -2.0, 3.0], domain=ML)
        g.op("ArrayFeatureExtractor", features, [[2, 0], [0, 1]], domain=ML)
        for norm in ["MAX", "L1", "L2"]:
            g.op("Normalizer", features, norm=norm, domain=ML)
    g.op("Binarizer", x, threshold=0.5, domain=ML)
    g.refuse("the input holds a NaN", {x: np.where(values == 1, np.nan, values)})
    holes = g.input([[np.nan, 1], [2, np.nan]])
    g.op("Imputer", holes, imputed_value_floats=[8.0, 9.0], replaced_value_float=np.nan, domain=ML)
    g.op("Imputer", integers, imputed_value_int64s=[7], replaced_value_int64=-1, domain=ML)
    g.op("FeatureVectorizer", x, x, inputdimensions=[2, 5], domain=ML)
    for metric in ["euclidean", "sqeuclidean"]:
        g.op("CDist", x, g.draw(4, 3), metric=metric, domain="com.microsoft")
    g.state(g.node("ZipMap", x, classlabels_int64s=[5, 1, 3], domain=ML), values)


@case(opset=21, ml_opset=4)
def encoders(g):
    """Tables of strings, integers and floats, with unknown and repeated keys."""
    words = g.input([["b", "é"], ["z", "a"]])
    integers = g.input([3, -1, 0, 8])
    reals = g.input([1.5, np.nan, -0.0, 3.9])
    categories = {"cats_strings": ["a", "b", "é", "b"], "cats_int64s": [3, 0, 3, 9], "domain": ML}
    g.op("CategoryMapper", words, default_int64=-7, **categories)
    g.op("CategoryMapper", integers, **categories)
    g.op("LabelEncoder", words, keys_strings=["a", "b", "a"], values_floats=[1.0, 2.0, 3.0], domain=ML)
    g.op("LabelEncoder", integers, keys_int64s=[8, 3], values_strings=["x", ""], default_string="?", domain=ML)
    g.op("LabelEncoder", reals, keys_floats=[np.nan, 0.0, 1.5], values_int64s=[1, 2, 3], domain=ML)
    shorts = {"values_tensor": tensor([4, 5], np.int16), "default_tensor": tensor([-9], np.int16)}
    g.op("LabelEncoder", words, keys_strings=["z", "é"], domain=ML, **shorts)
    g.op("OneHotEncoder", words, cats_strings=["a", "b", "c"], domain=ML)
    g.op("OneHotEncoder", reals, cats_int64s=[0, 1, 3], domain=ML)
    g.op("OneHotEncoder", integers, cats_int64s=[8, 0, 3, -1], zeros=0, domain=ML)
    g.refuse("a category is unknown", {integers: [3, 4]})
