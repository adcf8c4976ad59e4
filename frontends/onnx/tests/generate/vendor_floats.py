"""The float operators of ONNX Runtime's own domain."""

import numpy as np
from harness import case


def vendor(g, operator, *operands, **attributes):
    return g.op(operator, *operands, domain="com.microsoft", **attributes)


def varying(g, *shapes, **distribution):
    """An input with another shape in each run."""
    return g.input(*(g.draw(*shape, **distribution) for shape in shapes))


def int32(g, *values):
    return g.input(*values, dtype=np.int32)


@case(opset=17)
def fused_operators(g):
    """The Gelu family, and the products and convolutions that ONNX Runtime's optimiser writes."""
    x = varying(g, (2, 3, 4), (1, 5, 4))
    vendor(g, "Gelu", x)
    vendor(g, "BiasGelu", x, g.draw(4))
    vendor(g, "FastGelu", x)
    vendor(g, "FastGelu", x, g.draw(4))
    vendor(g, "QuickGelu", x)
    vendor(g, "QuickGelu", x, alpha=1.0)
    vendor(g, "FusedMatMul", x, x, transB=1, alpha=0.5)
    vendor(g, "FusedMatMul", x, g.draw(4), transB=1)
    vendor(g, "FusedMatMul", x, x, transA=1, transBatchA=1, transBatchB=1)
    vendor(g, "TransposeMatMul", x, x, transA=1)
    matrix = varying(g, (3, 4), (1, 4))
    for activation, parameters in [
        ("Relu", {}),
        ("LeakyRelu", {"activation_alpha": 0.25}),
        ("HardSigmoid", {"activation_alpha": 0.25, "activation_beta": 0.375}),
        ("Selu", {"activation_alpha": 1.5, "activation_gamma": 1.25}),
    ]:
        settings = {"transA": 0, "transB": 1, "alpha": 0.5, "beta": 2.0, **parameters}
        vendor(g, "FusedGemm", matrix, g.draw(2, 4), g.draw(2), activation=activation, **settings)
    image = varying(g, (1, 2, 4, 3), (2, 2, 3, 3))
    convolution = [image, g.draw(2, 2, 3, 3), g.draw(2)]
    vendor(g, "FusedConv", *convolution, activation="Clip", activation_params=[-1.0, 2.0])
    vendor(g, "FusedConv", *convolution, activation="LeakyRelu", activation_params=[0.25])
    vendor(g, "FusedConv", *convolution, image, activation="Relu", pads=[1, 1, 1, 1])


@case(opset=17)
def fused_normalizations(g):
    """Normalisations of sums and of embeddings, with all of their results."""
    x = varying(g, (2, 3, 4), (1, 1, 4))
    skip = varying(g, (2, 3, 4), (1, 1, 4))
    gamma, beta, bias = g.draw(4), g.draw(4), g.draw(4)
    vendor(g, "SkipLayerNormalization", x, skip, gamma, beta, bias, results=4)
    vendor(g, "SkipLayerNormalization", x, varying(g, (3, 4), (1, 4)), gamma, epsilon=0.5)
    vendor(g, "SkipSimplifiedLayerNormalization", x, skip, gamma, bias, epsilon=0.25, results=4)
    g.op("SimplifiedLayerNormalization", x, gamma, results=2)

    ids = int32(g, [[4, 0, 2], [1, 1, 3]], [[2]])
    segments = int32(g, [[0, 0, 1], [1, 0, 1]], [[1]])
    mask = int32(g, [[1, 1, 0], [1, 2, 0]], [[1]])
    positions = int32(g, [[3, 1, 0]], [[2]])
    tables = [g.draw(5, 4), g.draw(4, 4)]
    vendor(g, "EmbedLayerNormalization", ids, segments, *tables, g.draw(2, 4), gamma, beta, mask, results=3)
    vendor(g, "EmbedLayerNormalization", ids, "", *tables, "", gamma, beta, "", positions, results=2)
    g.refuse("out of range", {ids: [[5, 0, 2], [1, 1, 3]]})


@case(opset=17)
def masked_attention(g):
    """Attention and MultiHeadAttention with each kind of mask, a bias, a past and causality."""
    x = varying(g, (2, 3, 8), (1, 1, 8), (2, 2, 8))
    projection = [x, g.draw(8, 24, low=-0.5, high=0.5), g.draw(24)]
    bounds = int32(g, [3, 1], [1], [2, 2, 1, 0])
    vendor(g, "Attention", *projection, bounds, num_heads=2)
    vendor(g, "Attention", *projection, num_heads=2, qkv_hidden_sizes=[6, 6, 12], scale=0.25)
    # The second sequence of the first run is masked altogether.
    padding = int32(g, [[0, 1, 1, 1, 1], [0, 0, 0, 0, 0]], [[1, 0, 2, -1]], [[1, 1], [0, 1]])
    past = varying(g, (2, 2, 2, 2, 4), (2, 1, 2, 3, 4), (2, 2, 2, 0, 4))
    bias = varying(g, (1, 2, 3, 5), (1, 1, 1, 4), (2, 1, 2, 2))
    settings = {"num_heads": 2, "unidirectional": 1, "mask_filter_value": -20.0}
    vendor(g, "Attention", *projection, padding, past, results=2, **settings)
    vendor(g, "Attention", *projection, int32(g, [4, 2], [3], [2, 1]), past, results=2, num_heads=2)

    keys, values = (varying(g, (2, 3, 8), (1, 1, 8), (2, 2, 8)) for _ in range(2))
    pasts = [varying(g, (2, 2, 2, 4), (1, 2, 3, 4), (2, 2, 0, 4)) for _ in range(2)]
    vendor(g, "MultiHeadAttention", x, keys, values, g.draw(24), padding, bias, *pasts, results=3, **settings)
    pairs = int32(g, *(g.random.integers(0, 2, shape) for shape in [(2, 3, 3), (1, 1, 1), (2, 2, 2)]))
    vendor(g, "Attention", *projection, pairs, num_heads=2, mask_filter_value=-3.0)
    own_bias = varying(g, (2, 2, 3, 3), (1, 1, 1, 1), (1, 2, 2, 2))
    vendor(g, "Attention", *projection, "", "", own_bias, num_heads=2)
    memory = [varying(g, (2, 2, 4, 4), (1, 2, 2, 4), (2, 2, 1, 4)) for _ in range(2)]
    vendor(g, "MultiHeadAttention", x, *memory, g.draw(24), num_heads=2)
    vendor(g, "MultiHeadAttention", x, keys, varying(g, (2, 3, 4), (1, 1, 4), (2, 2, 4)), num_heads=2)
    g.refuse("does not fit a batch of 2", {bounds: [1, 2, 3]})


@case(opset=17)
def rotary_positions(g):
    """RotaryEmbedding of whole heads and of a part, from one offset or from each step's position."""
    x = varying(g, (2, 3, 8), (1, 1, 8))
    caches = [g.draw(6, 2), g.draw(6, 2)]
    positions = g.input([[5, 0, 2], [1, 2, 3]], [[4]])
    vendor(g, "RotaryEmbedding", x, positions, *caches)
    vendor(g, "RotaryEmbedding", x, g.input([2], [5]), *caches, interleaved=1)
    vendor(g, "RotaryEmbedding", x, positions, *caches, num_heads=1, rotary_embedding_dim=4)
    vendor(g, "RotaryEmbedding", varying(g, (2, 2, 3, 4), (1, 3, 1, 4)), positions, *caches)
    g.refuse("out of range", {positions: [[6, 0, 2], [1, 2, 3]]})


@case(opset=17)
def grouped_queries(g):
    """GroupQueryAttention: a padded prompt, a step with a cache that grows, a step in a buffer with room to spare,
    and a second prompt."""
    # For each run: the batch, the new steps, the steps that the past has room for, and the longest sequence.
    runs = [(2, 4, 0, 4), (2, 1, 3, 4), (2, 1, 6, 3), (1, 2, 2, 4)]
    last_keys = int32(g, [3, 0], [3, 1], [1, 2], [3])
    lengths = [last_keys, int32(g, *(total for *_, total in runs))]
    query, keys, values, packed = (
        varying(g, *((batch, steps, 16 * heads) for batch, steps, _, _ in runs)) for heads in [4, 2, 2, 8]
    )
    pasts = [varying(g, *((batch, 2, held, 16) for batch, _, held, _ in runs)) for _ in range(2)]
    bias = varying(g, *((1, 4, steps, total) for _, steps, _, total in runs))
    positions = g.input([[1, 0, 0, 0], [3, 3, 3, 3]], [[5], [0]], [[2], [2]], [[4, 1]])
    caches = [g.draw(8, 8, low=-1, high=1), g.draw(8, 8, low=-1, high=1)]

    def attend(*operands, **attributes):
        vendor(g, "GroupQueryAttention", *operands, results=3, num_heads=4, kv_num_heads=2, **attributes)

    separate = [query, keys, values, *pasts, *lengths]
    attend(*separate, *caches, do_rotary=1, local_window_size=2)
    attend(packed, "", "", *pasts, *lengths, *caches, positions, do_rotary=1, rotary_interleaved=1, scale=0.125)
    attend(*separate, "", "", "", bias, g.draw(4), softcap=1.5)
    attend(*separate, causal=0, smooth_softmax=1)
    g.refuse("'seqlens_k' does not fit", {last_keys: [4, 0]})


@case(opset=17, rtol=4e-3, atol=4e-3)
def half_decoder_layer(g):
    """A normalisation and a GroupQueryAttention without a past, in float16."""
    x = varying(g, (1, 3, 64), (2, 1, 64), low=-1, high=1, dtype=np.float16)
    gamma = g.draw(64, low=0.5, high=1, dtype=np.float16)
    packed = vendor(g, "SkipSimplifiedLayerNormalization", x, x, gamma)
    lengths = [int32(g, [2], [0, 0]), int32(g, 3, 1)]
    caches = [g.draw(4, 8, low=-1, high=1, dtype=np.float16) for _ in range(2)]
    operands = [packed, "", "", "", "", *lengths, *caches]
    vendor(g, "GroupQueryAttention", *operands, results=3, num_heads=2, kv_num_heads=1, do_rotary=1)
