"""The set `irregular`: PyTorch modules of scatters, gathers, sorts, scripted loops and sizes from data.

This module needs PyTorch and torchvision, so it is imported only to write its cases.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
import torchvision
from dialects import Arrays
from models import Cache, Case, Rng
from torch import Tensor, nn

Example = tuple[nn.Module, Arrays]


def floats(rng: Rng, *shape: int) -> np.ndarray:
    return rng.standard_normal(shape, np.float32)


def graph(rng: Rng, nodes: int, edges: int, features: int) -> Arrays:
    return {"x": floats(rng, nodes, features), "edges": rng.integers(0, nodes, (2, edges))}


def sum_by_node(messages: Tensor, target: Tensor, nodes: Tensor) -> Tensor:
    """As PyTorch Geometric writes it: the index is broadcast to the messages' shape."""
    index = target.view([-1] + [1] * (messages.dim() - 1)).expand_as(messages)
    return messages.new_zeros((nodes.size(0), *messages.shape[1:])).scatter_add(0, index, messages)


class GraphConvolution(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(50, 64), nn.Linear(64, 64), nn.Linear(64, 7)])

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        source, target = edges[0], edges[1]
        degree = sum_by_node(torch.ones_like(target, dtype=x.dtype), target, x).clamp(min=1)
        weight = degree.pow(-0.5)[source] * degree.pow(-0.5)[target]
        for layer in self.layers:
            x = sum_by_node(layer(x.relu())[source] * weight[:, None], target, x)
        return x.log_softmax(-1)


class GraphAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(50, 4 * 12)
        self.attend = nn.Parameter(torch.randn(2, 4, 12) * 0.3)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        source, target = edges[0], edges[1]
        heads = self.project(x).view(-1, 4, 12)
        scores = (heads * self.attend[0]).sum(-1)[source] + (heads * self.attend[1]).sum(-1)[target]
        scores = nn.functional.leaky_relu(scores, 0.2)
        index = target[:, None].expand_as(scores)
        greatest = scores.new_zeros(x.size(0), 4).scatter_reduce(0, index, scores, "amax")
        weights = (scores - greatest[target]).exp()
        weights = weights / (sum_by_node(weights, target, x)[target] + 1e-16)
        return nn.functional.elu(sum_by_node(heads[source] * weights[..., None], target, x).flatten(1))


class Recommender(nn.Module):
    """Bags of embeddings and their pairwise products, as in DLRM."""

    def __init__(self) -> None:
        super().__init__()
        self.bags = nn.ModuleList(nn.EmbeddingBag(5000, 24, mode="sum") for _ in range(6))
        self.bottom = nn.Sequential(nn.Linear(13, 64), nn.ReLU(), nn.Linear(64, 24), nn.ReLU())
        self.top = nn.Sequential(nn.Linear(24 + 21, 96), nn.ReLU(), nn.Linear(96, 1), nn.Sigmoid())
        self.pairs = torch.triu_indices(7, 7, 1)

    def forward(self, dense: Tensor, ids: Tensor, offsets: Tensor) -> Tensor:
        own = self.bottom(dense)
        fields = torch.stack([own, *(bag(ids[field], offsets) for field, bag in enumerate(self.bags))], 1)
        products = (fields @ fields.transpose(1, 2))[:, self.pairs[0], self.pairs[1]]
        return self.top(torch.cat([own, products], 1))


class Detections(nn.Module):
    """A detector's post-processing: a threshold, the best candidates, their boxes, and suppression in each class."""

    def forward(self, logits: Tensor, deltas: Tensor, anchors: Tensor) -> Tensor:
        scores = logits.sigmoid().flatten()
        candidates = torch.where(scores > 0.05)[0]
        scores, best = scores[candidates].topk(1000)
        rows = torch.div(candidates[best], logits.size(1), rounding_mode="floor")
        labels = candidates[best] % logits.size(1)
        centres = anchors[rows, :2] + deltas[rows, :2] * anchors[rows, 2:] * 0.1
        halves = anchors[rows, 2:] * (deltas[rows, 2:] * 0.2).exp() / 2
        boxes = torch.cat([centres - halves, centres + halves], 1).clamp(0, 640)
        kept = torchvision.ops.nms(boxes + labels[:, None] * 1000.0, scores, 0.5)[:100]
        return torch.cat([boxes[kept], scores[kept, None], labels[kept, None].float()], 1)


class Tagger(nn.Module):
    """The best path of a conditional random field, with its back pointers in a list."""

    def __init__(self) -> None:
        super().__init__()
        self.transitions = nn.Parameter(torch.randn(17, 17))

    def forward(self, emissions: Tensor) -> Tensor:
        score = emissions[0]
        pointers: list[Tensor] = []
        for step in range(1, emissions.size(0)):
            score, previous = (score.unsqueeze(2) + self.transitions).max(1)
            score = score + emissions[step]
            pointers.append(previous)
        history = torch.stack(pointers)
        tag = score.argmax(1, keepdim=True)
        tags = [tag]
        for step in range(history.size(0)):
            tag = history[history.size(0) - 1 - step].gather(1, tag)
            tags.append(tag)
        return torch.cat(tags, 1).flip(1)


class Experts(nn.Module):
    """Each token goes to two experts of eight."""

    def __init__(self) -> None:
        super().__init__()
        self.router = nn.Linear(96, 8)
        self.experts = nn.ModuleList(nn.Sequential(nn.Linear(96, 128), nn.SiLU(), nn.Linear(128, 96)) for _ in range(8))

    def forward(self, tokens: Tensor) -> Tensor:
        weights, chosen = self.router(tokens).softmax(-1).topk(2)
        total = torch.zeros_like(tokens)
        for number, expert in enumerate(self.experts):
            rows, rank = torch.where(chosen == number)
            total = total + sum_by_node(expert(tokens[rows]) * weights[rows, rank, None], rows, tokens)
        return total


class EdgeConvolution(nn.Module):
    """Features of each point's nearest neighbours."""

    def __init__(self) -> None:
        super().__init__()
        self.edge = nn.Linear(6, 32)

    def forward(self, points: Tensor) -> Tensor:
        squares = (points * points).sum(1, keepdim=True)
        nearest = (2 * points @ points.T - squares - squares.T).topk(16)[1]
        centres = points[:, None].expand(-1, 16, -1)
        return self.edge(torch.cat([points[nearest] - centres, centres], 2)).relu().amax(1)


class Nucleus(nn.Module):
    """Keeps the likeliest tokens, up to a total probability."""

    def forward(self, logits: Tensor) -> Tensor:
        ranked, order = logits.sort(descending=True)
        probabilities = ranked.softmax(-1)
        dropped = probabilities.cumsum(-1) - probabilities > 0.9
        return logits.masked_fill(dropped.scatter(1, order, dropped), -1e9).softmax(-1)


class Warp(nn.Module):
    """Moves features along an optical flow."""

    def forward(self, features: Tensor, flow: Tensor) -> Tensor:
        return nn.functional.grid_sample(features, flow.tanh(), align_corners=False) - features


class Regions(nn.Module):
    def forward(self, features: Tensor, boxes: Tensor) -> Tensor:
        return torchvision.ops.roi_align(features, [boxes], 7, sampling_ratio=2)


def recommender(rng: Rng) -> Example:
    offsets = np.sort(np.append(0, rng.integers(0, 1500, 127)))
    return Recommender(), {"dense": floats(rng, 128, 13), "ids": rng.integers(0, 5000, (6, 1500)), "offsets": offsets}


def detections(rng: Rng) -> Example:
    anchors = rng.uniform([0, 0, 30, 30], [640, 640, 200, 200], (8400, 4)).astype(np.float32)
    return Detections(), {"logits": floats(rng, 8400, 20) - 5, "deltas": floats(rng, 8400, 4), "anchors": anchors}


def regions(rng: Rng) -> Example:
    corners = rng.uniform(0, 30, (100, 2))
    boxes = np.hstack([corners, corners + rng.uniform(2, 20, (100, 2))]).astype(np.float32)
    return Regions(), {"features": floats(rng, 1, 64, 50, 50), "boxes": boxes}


EXAMPLES: dict[str, Callable[[Rng], Example]] = {
    "graph_convolution": lambda rng: (GraphConvolution(), graph(rng, 2700, 13000, 50)),
    "graph_attention": lambda rng: (GraphAttention(), graph(rng, 2700, 13000, 50)),
    "recommender": recommender,
    "detections": detections,
    "tagger": lambda rng: (torch.jit.script(Tagger()), {"emissions": floats(rng, 120, 8, 17)}),
    "experts": lambda rng: (Experts(), {"tokens": floats(rng, 200, 96)}),
    "edge_convolution": lambda rng: (EdgeConvolution(), {"points": floats(rng, 1000, 3)}),
    "nucleus": lambda rng: (Nucleus(), {"logits": 3 * floats(rng, 4, 32000)}),
    "warp": lambda rng: (Warp(), {"features": floats(rng, 1, 32, 60, 80), "flow": floats(rng, 1, 60, 80, 2)}),
    "regions": regions,
}


def export(name: str, cache: Cache, rng: Rng) -> Case:
    """The first axis of each input is dynamic."""
    torch.manual_seed(0)
    module, inputs = EXAMPLES[name](rng)
    path = cache.root / f"{name}.onnx"
    torch.onnx.export(
        module.eval(),
        tuple(map(torch.from_numpy, inputs.values())),
        path,
        dynamo=False,  # the newer exporter takes no scripted loop
        opset_version=18,
        input_names=list(inputs),
        output_names=["output"],
        dynamic_axes={key: {0: f"{key}_rows"} for key in inputs},
    )
    return Case(name, path, [inputs], atol=1e-3)
