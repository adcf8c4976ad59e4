"""Shapes, slices, pads, ranges and indexing."""

import numpy as np
from harness import INT32, INT64, case
from onnx import numpy_helper


@case(opset=21)
def shapes(g):
    """Operators that rearrange elements, on extents that change between runs."""
    x = g.input(g.draw(2, 3, 4), g.draw(1, 5, 2))
    shape = g.op("Shape", x)
    g.op("Shape", x, start=-2)
    g.op("Size", x)
    g.op("Reshape", x, [0, -1])
    g.op("Flatten", x, axis=2)
    g.op("Flatten", x, axis=3)
    g.op("Squeeze", g.op("Unsqueeze", x, [0, -1]), [0])
    g.op("Transpose", x, perm=[2, 0, 1])
    g.op("Concat", x, x, axis=-1)
    g.op("Expand", g.floats(1, 1), shape)
    g.op("Tile", x, g.setting([1, 2, 1]))
    g.op("Split", x, axis=1, num_outputs=2, results=2)
    g.op("Trilu", x, 1, upper=0)
    g.op("ConstantOfShape", shape, value=numpy_helper.from_array(np.int32([7])))
    g.op("EyeLike", g.floats(2, 4), k=1)
    g.op("CenterCropPad", x, [2, 5], axes=[1, 2])
    for mode in ["DCR", "CRD"]:
        g.op("SpaceToDepth", g.op("DepthToSpace", g.floats(1, 8, 1, 2), blocksize=2, mode=mode), blocksize=2)


@case(opset=21)
def indexing(g):
    """Gathers and scatters, with indices that count from the end."""
    x = g.floats(3, 4)
    rows = g.input([[2, -1], [0, -3]])
    g.op("Gather", x, rows)
    g.op("GatherElements", x, rows, axis=1)
    g.op("GatherND", x, g.setting([[2, -1], [0, 1]]))
    g.op("GatherND", x, g.setting([[3], [0], [1]]), batch_dims=1)
    for reduction in ["none", "add", "max"]:
        g.op("ScatterElements", x, rows, g.floats(2, 2), axis=1, reduction=reduction)
    g.op("ScatterND", x, g.setting([[2], [0]]), g.floats(2, 4), reduction="mul")
    g.op("Compress", x, g.input([True, False, True]), axis=0)
    g.op("NonZero", g.node("Less", x, 0.0))
    g.op("OneHot", g.input([0, -1, 5, INT64.min]), 3, [0.5, 2.0])
    g.op("ReverseSequence", x, g.input([3, 1, 2, 2]))
    g.refuse("out of range", {rows: [[3, 0], [0, 0]]})
    g.refuse("out of range", {rows: [[INT64.min, 0], [0, 0]]})


@case(opset=21)
def extreme_integers(g):
    """Bounds, steps, pads and sizes at the ends of their types give the right answer or an error, and never wrap."""
    x = g.input([1.0, 2.0, 3.0, 4.0, 5.0])
    slices = [
        (1, INT64.max, 2),
        (-1, INT64.min, -1),
        (3, INT64.max, -1),
        (-1, INT32.max, -2),
        (3, INT32.max + 1, -1),
        (INT64.min, INT64.max, INT32.max),
    ]
    start, end, step = (g.setting(*([value] for value in values)) for values in zip(*slices, strict=True))
    g.op("Slice", x, start, end, [0], step)
    g.op("Slice", x, [-1], [INT64.max], [0], [-1])
    g.state(g.node("Slice", x, [1], [5], [0], g.setting([INT64.max])), [2.0])
    g.state(g.node("Slice", x, [3], [0], [0], g.setting([INT64.min])), [4.0])

    for mode in ["constant", "edge", "reflect", "wrap"]:
        pads = g.setting([2, 1], [-1, 2])
        g.op("Pad", x, pads, mode=mode)
        g.refuse("too large", {pads: [INT64.max, INT64.max]})
        g.refuse("removes too much", {pads: [INT64.min, INT64.min]})

    def add_range(dtype, *runs):
        bounds = [g.input(*values, dtype=dtype) for values in zip(*runs, strict=True)]
        g.state(g.node("Range", *bounds), *(np.array(range(*run), dtype) for run in runs))
        return bounds

    add_range(np.int32, (0, INT32.max, 2**30), (INT32.max, INT32.min, INT32.min), (5, 1, 1))
    low, high, delta = add_range(
        np.int64,
        (0, 10, INT64.max),
        (10, 0, INT64.min),
        (INT64.max, -5, 1),
        (INT64.min, 5, -1),
        (INT64.max - 3, INT64.max, 2),
        (7, -2, -3),
    )
    g.refuse("too far apart", {low: INT64.min, high: INT64.max, delta: 1})
    g.refuse("is zero", {delta: 0})
    limit = g.input(0.4, 3e38)
    g.op("Range", g.input(0.1, -3e38), limit, g.input(0.1, 2.5e38))
    g.refuse("not finite", {limit: np.nan})

    parts = g.node("SplitToSequence", x, g.input(INT64.max))
    g.state(g.node("SequenceLength", parts), 1)
    repeats = g.setting([2])
    g.op("Tile", x, repeats)
    g.refuse("too large", {repeats: [2**62]})
    sizes = g.setting([2, 2, 1])
    g.op("Split", x, sizes, results=3)
    g.refuse("too large", {sizes: [INT64.max, INT64.max, 7]})
    g.state(g.node("OneHot", g.input([2**64 - 1], dtype=np.uint64), 2, [0.0, 1.0]), [[0.0, 0.0]])
