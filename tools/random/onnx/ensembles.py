"""Random tree ensembles, in the attributes of both forms.

Thresholds are values of the input or their neighbours, so a comparison that is off by one bit shows. Weights are
multiples of 1/64, so their sums are exact."""

from __future__ import annotations

import random
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import numpy_helper

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER"]
LEQ, LT, GTE, GT, EQ, NEQ, MEMBER = range(len(MODES))


@dataclass(eq=False)
class Leaf:
    votes: dict[int, float]


@dataclass(eq=False)
class Split:
    feature: int
    mode: int
    threshold: float
    passes_nan: bool
    children: list[Leaf | Split]
    members: list[float] = field(default_factory=list)


class Grower:
    """Grows the trees of one ensemble, for the rows of `x`."""

    def __init__(self, rng: random.Random, x: NDArray[Any], is_new_form: bool) -> None:
        self.rng = rng
        self.float_type = np.float64 if x.dtype == np.float64 else np.float32
        self.x = x.astype(self.float_type)
        self.is_new_form = is_new_form
        self.modes = rng.choice([[LEQ], [LT], [LEQ, LT, GTE, GT], [LEQ, MEMBER], list(range(len(MODES)))])
        self.nan_share = rng.choice([0, 0.5, 0.5])
        self.least_weight = rng.choice([-64, -64, 0])
        self.features = rng.sample(range(x.shape[1]), rng.choice([x.shape[1], rng.randint(1, x.shape[1])]))

    def forest(self, voted: list[int], votes_for_all: bool) -> list[Leaf | Split]:
        """Few large trees or many small ones, whose leaves vote for all of `voted`, for one, or for any."""
        count, size = self.rng.choice([(1, 2), (3, 8), (9, 40), (3, 400), (150, 8), (70, 60)])
        style = "all" if votes_for_all else self.rng.choice(["all", "one for each tree", "any"])
        trees = []
        for number in range(count):
            targets = [voted[number % len(voted)]] if style == "one for each tree" else voted
            most = 1 if self.is_new_form else len(targets)
            least = 1 if style == "any" else most
            leaves = self.rng.randint(2 if self.is_new_form else 1, size)
            trees.append(self.tree(leaves, self.rng.random() < 0.2, targets, (least, most)))
        return trees

    def tree(self, leaves: int, is_lopsided: bool, targets: list[int], votes: tuple[int, int]) -> Leaf | Split:
        rng = self.rng
        if leaves == 1:
            voted = rng.sample(targets, rng.randint(*votes))
            return Leaf({target: rng.randint(self.least_weight, 64) / 64 for target in voted})
        left = rng.randint(1, max(1, leaves // 8) if is_lopsided else leaves - 1)
        children = [self.tree(size, is_lopsided, targets, votes) for size in rng.sample([left, leaves - left], 2)]
        feature = rng.choice(self.features)
        split = Split(feature, rng.choice(self.modes), self.threshold(feature), rng.random() < self.nan_share, children)
        if split.mode == MEMBER:
            # In the new form, ONNX Runtime truncates what it looks for in a set with any other member.
            candidates = range(31) if self.is_new_form else range(-3, 40)
            split.members = [float(member) for member in rng.sample(candidates, rng.choice([1, 2, 5, 20]))]
            if not self.is_new_form:
                return self.chain(split)
        return split

    def threshold(self, feature: int) -> float:
        value = self.rng.choice(self.x[:, feature]) if len(self.x) else self.float_type(0)
        towards = self.rng.choice([value, value, -np.inf, np.inf])
        with np.errstate(over="ignore"):
            return float(np.nextafter(value, self.float_type(towards)))

    def chain(self, split: Split) -> Leaf | Split:
        """A test of a set as converters write it in the old form: tests for equality that share a child."""
        on_true, rest = split.children
        for member in split.members:
            rest = Split(split.feature, EQ, member, split.passes_nan, [on_true, rest])
        return rest


def nodes_of(root: Leaf | Split) -> list[Leaf | Split]:
    """Each node once, with the root first."""
    nodes = {id(root): root}
    pending = [root]
    while pending:
        node = pending.pop()
        for child in node.children if isinstance(node, Split) else []:
            if id(child) not in nodes:
                nodes[id(child)] = child
                pending.append(child)
    return list(nodes.values())


def old_form(grower: Grower, trees: list[Leaf | Split], prefix: str) -> dict[str, Any]:
    lists: dict[str, Any] = defaultdict(list)
    for tree, root in enumerate(trees):
        nodes = nodes_of(root)
        numbers = list(range(len(nodes)))
        if grower.rng.random() < 0.3:
            numbers[1:] = grower.rng.sample(numbers[1:], len(nodes) - 1)
        ids = {id(node): number for node, number in zip(nodes, numbers, strict=True)}
        for node in nodes:
            row: dict[str, Any] = {"treeids": tree, "nodeids": ids[id(node)]}
            if isinstance(node, Split):
                on_true, on_false = (ids[id(child)] for child in node.children)
                row |= {"modes": MODES[node.mode], "featureids": node.feature, "values": node.threshold}
                row |= {"truenodeids": on_true, "falsenodeids": on_false, "missing_value_tracks_true": node.passes_nan}
            else:
                for target, weight in node.votes.items():
                    for name, value in {**row, "ids": target, "weights": weight}.items():
                        lists[f"{prefix}_{name}"].append(value)
                row |= {"modes": "LEAF", "featureids": 0, "values": 0.0}
                row |= {"truenodeids": 0, "falsenodeids": 0, "missing_value_tracks_true": 0}
            for name, value in row.items():
                lists[f"nodes_{name}"].append(value)
    if grower.float_type == np.float64:
        for name in "nodes_values", f"{prefix}_weights":
            lists[f"{name}_as_tensor"] = numpy_helper.from_array(np.array(lists.pop(name), np.float64))
    return dict(lists)


def new_form(grower: Grower, trees: list[Leaf | Split]) -> dict[str, Any]:
    nodes = [node for root in trees for node in nodes_of(root)]
    splits = [node for node in nodes if isinstance(node, Split)]
    leaves = [node for node in nodes if isinstance(node, Leaf)]
    positions = {id(node): position for kind in (splits, leaves) for position, node in enumerate(kind)}

    def floats(values: list[float]) -> Any:
        return numpy_helper.from_array(np.array(values, grower.float_type))

    attrs = {
        "tree_roots": [positions[id(root)] for root in trees],
        "nodes_modes": numpy_helper.from_array(np.array([split.mode for split in splits], np.uint8)),
        "nodes_featureids": [split.feature for split in splits],
        "nodes_splits": floats([split.threshold for split in splits]),
        "nodes_missing_value_tracks_true": [int(split.passes_nan) for split in splits],
        "leaf_targetids": [target for leaf in leaves for target in leaf.votes],
        "leaf_weights": floats([weight for leaf in leaves for weight in leaf.votes.values()]),
    }
    for side, name in enumerate(["true", "false"]):
        attrs[f"nodes_{name}nodeids"] = [positions[id(split.children[side])] for split in splits]
        attrs[f"nodes_{name}leafs"] = [int(isinstance(split.children[side], Leaf)) for split in splits]
    if members := [member for split in splits if split.mode == MEMBER for member in [*split.members, np.nan]]:
        attrs["membership_values"] = floats(members)
    return attrs
