"""The JAX programs behind the cases in `cases/`. Each groups the ops of one family."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy import special

Results = dict[str, Array]
Function = Callable[..., Results]


@dataclass(frozen=True)
class Program:
    """A function, and for each argument its type and shape, as in `float32[b, 4]`."""

    function: Function
    arguments: tuple[str, ...]
    # Whether the inputs hold NaN, infinities, zeros, ties and the limits of integer types.
    extreme: bool
    x64: bool


PROGRAMS: list[Program] = []


def program(*arguments: str, extreme: bool = False, x64: bool = False) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        PROGRAMS.append(Program(function, arguments, extreme, x64))
        return function

    return register


def weights(*shape: int) -> Any:
    return (np.random.default_rng(shape).standard_normal(shape) / 3).astype(np.float32)


@program("int32[b, t]")
def transformer(tokens: Array) -> Results:
    """Embedding, layer norm, causal attention and a GELU layer, for any batch and length."""
    batch, length = tokens.shape
    x = jnp.asarray(weights(11, 8))[tokens] + jnp.sin(jnp.arange(length)[:, None] * weights(8))
    h = (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)
    q, k, v = (part.reshape(batch, length, 2, 4) for part in jnp.split(h @ weights(8, 24), 3, -1))
    scores = jnp.where(jnp.tri(length, dtype=bool), jnp.einsum("bqhd,bkhd->bhqk", q, k) / 2, -1e9)
    x += jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), v).reshape(batch, length, 8)
    logits = jax.nn.gelu(x @ weights(8, 16), approximate=False) @ weights(16, 11)
    return {"scores": jax.nn.log_softmax(logits), "next": logits[:, -1].argmax(-1)}


@program("float32[b, 8, 8, 4]")
def convolutions(x: Array) -> Results:
    """Strides, groups, both dilations, negative padding and both layouts."""

    def conv(w: Array, strides: tuple[int, int], padding: Any, **options: Any) -> Array:
        layout = ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(x, w, strides, padding, dimension_numbers=layout, **options)

    pair = jnp.concatenate([x[:1], -x[:1]])
    return {
        "same": jax.nn.relu(conv(weights(3, 3, 4, 2), (2, 2), "SAME") + weights(2)),
        "depthwise": conv(weights(3, 2, 1, 4), (1, 3), "VALID", feature_group_count=4, rhs_dilation=(2, 1)),
        "cropped": conv(weights(2, 2, 4, 1), (1, 1), [(-1, 2), (0, -2)]),
        "spread": conv(weights(3, 2, 2, 4), (3, 2), [(1, -1), (3, 0)], lhs_dilation=(2, 3), feature_group_count=2),
        "transposed": lax.conv_transpose(x[:, :3], weights(3, 3, 4, 1), (2, 2), "SAME"),
        "channels_first": lax.conv(x[:, 0], weights(3, 8, 2), (1,), "SAME"),
        "only_padding": conv(weights(2, 2, 4, 1), (1, 1), [(-9, 4), (3, -9)]),
        "no_window": lax.conv(x[:, 0, 0], weights(3, 4), (), "VALID"),
        "batch_groups": lax.conv_general_dilated(pair, weights(4, 8, 3, 2), (2, 1), "VALID", batch_group_count=2),
    }


@program("float32[b, t, 3]")
def windows(x: Array) -> Results:
    """Pools, running totals and a convolution along an axis of any length."""
    fixed = jnp.tile(x[:, :1], (1, 5, 1)) * weights(5, 3)
    layout = ("NWC", "WIO", "NWC")
    return {
        "max": lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 1), (1, 2, 1), "SAME"),
        "sum": lax.reduce_window(fixed, 0.0, lax.add, (1, 2, 2), (1, 1, 2), "SAME"),
        "dilated": lax.reduce_window(fixed, jnp.inf, lax.min, (1, 3, 1), (1, 1, 1), "VALID", (1, 2, 1), (1, 3, 1)),
        "custom": lax.reduce_window(fixed, 0.0, jnp.hypot, (1, 2, 2), (1, 2, 1), "SAME"),
        "cropped_away": lax.reduce_window(fixed, 0.0, lax.add, (1, 2, 1), (1, 1, 1), [(0, 0), (-3, -3), (0, 0)]),
        "cumsum": x.cumsum(1),
        "cumprod": x.cumprod(2),
        "cummax": lax.cummax(x, 1, reverse=True),
        "conv": lax.conv_general_dilated(x, weights(3, 3, 2), (2,), "SAME", dimension_numbers=layout),
    }


@program("float32[n, 12]", "int32[n, 12]", extreme=True)
def reductions(x: Array, k: Array) -> Results:
    """Plain, variadic and custom reductions."""
    least, most = lax.reduce((k, k), (9, -9), lambda a, b: (lax.min(a[0], b[0]), lax.max(a[1], b[1])), (0, 1))
    return {
        "max": x.max(0),
        "sum": k.sum(),
        "product": k.prod(1),
        "from_three": jnp.max(k, 0, initial=3),
        "any": (k > 2).any(0),
        "all": (k > -5).all(0),
        "xor": lax.reduce(k, 5, lax.bitwise_xor, (1,)),
        "argmax": x.argmax(0),
        "argmin": x.argmin(1),
        "nanargmax": jnp.nanargmax(x, 1),
        "integer_argmax": k.argmax(1),
        "half_argmin": x.astype(jnp.bfloat16).argmin(0),
        "least": least,
        "most": most,
        "logsumexp": special.logsumexp(x, 0),
    }


@program("float32[n, 12]", "int32[n, 12]", extreme=True)
def sorting(x: Array, k: Array) -> Results:
    """Sorts by one key and by two, the greatest elements, and a binary search."""
    greatest, positions = lax.top_k(x, 3)
    return {
        "sorted": jnp.sort(x),
        "order": jnp.argsort(x, 0),
        "descending": jnp.argsort(k, descending=True),
        "two_keys": jnp.lexsort((x, k % 3)),
        "flags": jnp.argsort(k > 0),
        "half": jnp.argsort(x.astype(jnp.float16)),
        "greatest": greatest,
        "positions": positions,
        "all_rows": lax.top_k(k.T, k.shape[0])[1],
        "search": jnp.searchsorted(jnp.sort(x[0]), x),
    }


@program("float32[n, 5, 4]", "int32[m]")
def gathers(x: Array, i: Array) -> Results:
    """Indexing of every kind, with indices out of range at both ends."""
    return {
        "rows": x[i],
        "filled": jnp.take(x, i, 1),
        "pairs": x[:, i, i[::-1]],
        "outer": x[i[:, None], 1:3, i],
        "along": jnp.take_along_axis(x, jnp.argsort(x, 1)[:, :2], 1),
        "windows": jax.vmap(lambda at: lax.dynamic_slice(x[0], (at, 1), (2, 3)))(i),
        "batched": jax.vmap(lambda row, at: row[at])(x, (x[:, 0, 0] * 4).astype(jnp.int32)),
        "unsigned": x[0][i.astype(jnp.uint8)],
        "slice": lax.dynamic_slice_in_dim(x, i[0], 2, 1),
        "strided": x[::2, 4:0:-2],
        "one_hot": jax.nn.one_hot(i, 4),
    }


@program("float32[n, 5]", "int32[m]")
def scatters(x: Array, i: Array) -> Results:
    """Updates of every kind. Those out of range are dropped."""
    values = jnp.cos(i.astype(jnp.float32))
    window = lax.ScatterDimensionNumbers((1, 2), (), (1,))
    return {
        "set": x.at[i].set(7.0),
        "add": x.at[:, i].add(values),
        "subtract": x.at[i, i].subtract(values),
        "multiply": x.at[i, 1:3].multiply(values[:, None]),
        "max": x.at[0, i].max(values, mode="clip"),
        "one": x.at[i[0]].set(x[0] * 2),
        "apply": x[0].at[i].apply(jnp.sin),
        "windows": lax.scatter_add(x, i[:, None], jnp.ones((i.shape[0], 1, 3)), window),
        "batched": jax.vmap(lambda row, at: row.at[at].add(1.0))(x, (x[:, 0] * 4).astype(jnp.int32)),
        "segments": jax.ops.segment_sum(values, i, 4),
        "flags": (x[0] > 0).at[i].max(values > 0.9),
        "update": lax.dynamic_update_slice(x, x[:1, :2] * 3, (i[0], i[-1])),
    }


@program("float32[t, 4]", "int32[]")
def control(x: Array, k: Array) -> Results:
    """A scan in each direction, and a switch and a conditional inside loops."""

    def cell(state: Array, row: Array) -> tuple[Array, Array]:
        state = jnp.tanh(state @ weights(4, 4) + row)
        return state, state * 2

    def step(index: Array, value: Array) -> Array:
        return lax.switch((index + k) % 4, [jnp.sin, jnp.negative, lambda v: v + x.sum(0)], value)

    def collatz(state: tuple[Array, Array]) -> tuple[Array, Array]:
        return lax.cond(state[0] % 2 == 0, lambda n: n // 2, lambda n: 3 * n + 1, state[0]), state[1] + 1

    last, states = lax.scan(cell, jnp.zeros(4), x)
    return {
        "last": last,
        "states": states,
        "backward": lax.scan(cell, last, x, reverse=True)[1],
        "switched": lax.fori_loop(0, k + 4, step, x[0]),
        "steps": lax.while_loop(lambda state: state[0] > 1, collatz, (abs(k) + 6, jnp.int32(0)))[1],
        "mapped": lax.map(lambda row: jnp.outer(row, row), lax.optimization_barrier(x)),
    }


@program("float32[48]", "float32[48]", extreme=True)
def floats(x: Array, y: Array) -> Results:
    """Elementwise functions of floats."""
    unary: list[Any] = [lax.abs, lax.sign, lax.floor, lax.ceil, lax.round, jnp.rint, lax.sqrt, lax.rsqrt, lax.cbrt]
    unary += [lax.exp, lax.expm1, lax.log, lax.log1p, lax.logistic, lax.tanh, lax.sin, lax.cos, lax.tan, lax.is_finite]
    unary += [lax.asin, lax.acos, lax.atan, lax.sinh, lax.cosh, lax.asinh, lax.acosh, lax.atanh, lax.square]
    unary += [lax.erf, lax.erfc, lax.erf_inv, jax.nn.softplus, jnp.signbit]
    binary: list[Any] = [lax.div, lax.rem, lax.pow, lax.atan2, lax.max, lax.min, lax.ge, lax.ne, jnp.copysign]
    results = {function.__name__: function(x) for function in unary}
    results |= {function.__name__: function(x, y) for function in binary}
    return results | {
        "lgamma": lax.lgamma(abs(x) + 0.25),
        "digamma": lax.digamma(abs(x) + 0.25),
        "clamp": lax.clamp(-1.0, x, y),
        "integer": (x * 1e9).astype(jnp.int32),
        "truth": x.astype(bool),
        "sign_of_sign": jnp.signbit(jnp.sign(jnp.nan_to_num(x))),
        "reduced": lax.reduce_precision(x * jnp.float32(30001), 5, 4),
        "next": lax.bitcast_convert_type(jnp.nextafter(jnp.nan_to_num(x), 1), jnp.int32),
    }


@program("int32[48]", "int32[48]", extreme=True)
def integers(a: Array, b: Array) -> Results:
    """Elementwise functions of integers: zero divisors, long shifts and bit counts."""
    binary: list[Any] = [lax.div, lax.rem, jnp.floor_divide, lax.shift_left, lax.shift_right_logical]
    binary += [lax.shift_right_arithmetic, lax.bitwise_xor, lax.lt]
    unary: list[Any] = [lax.population_count, lax.clz, lax.sign, lax.neg, lax.bitwise_not]
    results: Results = {}
    for dtype in ("int32", "uint8"):
        x, y = a.astype(dtype), b.astype(dtype)
        results |= {f"{function.__name__}_{dtype}": function(x, y) for function in binary}
        results |= {f"{function.__name__}_{dtype}": function(x) for function in unary}
    return results | {
        "power": a ** (b % 5),
        "bytes": lax.bitcast_convert_type(a, jnp.uint8),
        "joined": lax.bitcast_convert_type(a.astype(jnp.int16).reshape(24, 2), jnp.uint32),
        "mask": (np.arange(48) % 3 == 0) ^ (a > b),
    }


@program("float32[b, 3, 4]", "int8[b, 4]")
def products(x: Array, q: Array) -> Results:
    """Contractions over any axes, and in mixed types."""
    half = x.astype(jnp.bfloat16)
    return {
        "two_axes": jnp.einsum("bij,jki->kb", x, weights(4, 2, 3)),
        "over_batch": jnp.einsum("bij,bik->ikj", x, x),
        "outer": lax.dot_general(x, x[:, 0], (((), ()), ((0,), (0,)))),
        "scalar": jnp.vdot(x, x),
        "half": jnp.einsum("bij,bkj->bik", half, half, preferred_element_type=jnp.float32),
        "quantised": lax.dot(q * 13, (weights(4, 5) * 99).astype(np.int8), preferred_element_type=jnp.int32),
        "boolean": (x[0] > 0) @ (q > 0).T,
    }


@program("float32[b, 2*h, 3]", "float32[b]")
def shapes(x: Array, y: Array) -> Results:
    """Arithmetic on symbolic extents."""
    batch, rows, _ = x.shape
    return {
        "halves": x.reshape(batch, rows // 2, 6) * y[:, None, None],
        "flat": jnp.concatenate([x.ravel(), y]) / rows,
        "padded": lax.pad(x, 9.0, [(0, batch, 0), (-1, 2, 1), (1, -1, 2)]),
        "reflected": jnp.pad(x, [(0, 0), (0, 0), (2, 1)], "reflect"),
        "rolled": jnp.roll(x, 1, 1).transpose(2, 0, 1),
        "repeated": jnp.repeat(y, 2),
        "diagonal": jnp.eye(batch) * y,
        "resized": jax.image.resize(x, (batch, rows, 5), "linear"),
    }


@program("uint32[2]", "float32[3, 6]")
def sampling(key: Array, logits: Array) -> Results:
    """JAX's own random numbers, which are plain integer arithmetic on a key."""
    first, second = jax.random.split(key)
    return {"normal": jax.random.normal(first, (5,)), "choice": jax.random.categorical(second, logits)}


@program("float64[n, 4]", "int64[n]", x64=True)
def wide(x: Array, i: Array) -> Results:
    """64-bit elements, indices and extents."""
    return {
        "softmax": jax.nn.softmax(x.reshape(-1, 2)),
        "rows": x[i],
        "order": jnp.argsort(x, 0),
        "argmax": x.argmax(1),
        "bits": lax.population_count(i) + lax.clz(i),
        "words": lax.bitcast_convert_type(x, jnp.uint32),
    }


@program("int32[n, 9]", "int32[n, 9]")
def signed_zeros(i: Array, j: Array) -> Results:
    """In every maximum and minimum -0 is below +0, as the reciprocals show."""
    x, y = (jnp.where(k > 0, 0.0, -0.0) for k in (i, j))
    results = {"relu": jax.nn.relu(x), "clamp": lax.clamp(x, y, x[::-1]), "clamp_to_zero": lax.clamp(0.0, x, 1.0)}
    for name, function, worst in [("max", lax.max, -jnp.inf), ("min", lax.min, jnp.inf)]:
        results |= {
            name: function(x, y),
            f"{name}_half": function(x.astype(jnp.float16), y.astype(jnp.float16)),
            f"{name}_with_zero": function(x, 0.0),
            f"{name}_with_negative_zero": function(-0.0, x),
            f"{name}_reduced": lax.reduce(x[:, :3], worst, function, (1,)),
            f"{name}_pooled": lax.reduce_window(x, worst, function, (1, 2), (1, 1), "SAME"),
            f"{name}_running": getattr(lax, f"cum{name}")(x, 1),
            f"{name}_scattered": getattr(x[0].at[abs(j[0])], name)(y[0]),
        }
    return {name: 1 / result for name, result in results.items()}


@program("float32[n, 11]")
def running_bodies(x: Array) -> Results:
    """Running totals by a body that `core` lacks, in both directions."""
    return {
        "forward": lax.reduce_window(x, 0.0, jnp.hypot, (1, 11), (1, 1), [(0, 0), (10, 0)]),
        "backward": lax.reduce_window(x, 0.0, jnp.hypot, (1, 11), (1, 1), [(0, 0), (0, 10)]),
        "log_sum": lax.cumlogsumexp(x, 0),
    }


@program("float32[b, 6]", "float32[b, 6]")
def complex_numbers(x: Array, y: Array) -> Results:
    """Complex arithmetic in reductions, scans, sorts, scatters and loops, and Fourier transforms."""
    z = lax.complex(x, y)
    spectrum = jnp.fft.rfft(x, 9)
    return {
        "quotient": z / (z.conj() + 2 - 1j),
        "functions": jnp.arcsin(z) + jnp.tanh(z) * jnp.sqrt(z) + z**1.5,
        "product": jnp.prod(z, 1),
        "running": jnp.cumsum(z, 1) + jnp.cumprod(z, 1),
        "greatest": z.max(1),
        "sorted": jnp.sort(z, 1),
        "scattered": z.at[:, jnp.array([1, 1, 4])].multiply(z[:, :3]),
        "looped": lax.fori_loop(0, 3, lambda _, w: w * w / 4 + z, z),
        "matrix": z @ (weights(6, 2) * 1j + 1),
        "spectrum": spectrum,
        "signal": jnp.fft.irfft(spectrum * 1j, 8),
        "plane": jnp.fft.ifft2(z.reshape(-1, 2, 3)),
    }


@program("float32[b, 4, 4]", "float32[b, 4, 2]")
def lapack(a: Array, y: Array) -> Results:
    """The calls into LAPACK. Of vectors whose signs are open, only products are compared."""
    gram = a @ a.mT + jnp.eye(4)
    shifted = a + 3 * jnp.eye(4)[::-1]
    z = shifted + 1j * a.mT
    values, vectors = jnp.linalg.eigh(z @ z.conj().mT)
    u, s, vh = jnp.linalg.svd(y.mT, full_matrices=False)
    return {
        "cholesky": jnp.linalg.cholesky(gram),
        "indefinite": jnp.linalg.cholesky(-gram),
        "solve": jnp.linalg.solve(shifted, y),
        "inverse": jnp.linalg.inv(z),
        "slogdet": jnp.linalg.slogdet(a)[1],
        "lu": lax.linalg.lu(y)[0],
        "right": lax.linalg.triangular_solve(z, y.mT + 0j, transpose_a=True, conjugate_a=True),
        "q": jnp.linalg.qr(y, "complete")[0],
        "r": jnp.linalg.qr(z)[1],
        "eigenvalues": values,
        "eigenvectors": (vectors / values[:, None]) @ vectors.conj().mT,
        "singular": jnp.linalg.svd(a, compute_uv=False),
        "svd": (u / s[:, None]) @ vh,
        "tridiagonal": lax.linalg.tridiagonal_solve(a[:, 0].at[:, 0].set(0), a[:, 1] + 3, a[:, 2].at[:, 3].set(0), y),
    }


@program("float32[b, 5, 6]")
def pooling_gradient(x: Array) -> Results:
    """`select_and_scatter` with ties and padding, and approximate extremes, which are exact on the CPU."""

    def pooled(x: Array) -> Array:
        return (lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 2), (1, 2, 1), "SAME") * jnp.arange(6.0)).sum()

    return {
        "gradient": jax.grad(pooled)(jnp.round(x)),
        "largest": lax.approx_max_k(x, 2)[1],
        "smallest": lax.approx_min_k(x, 3, reduction_dimension=1)[0],
    }


@program("float32[b, 4]", "int32[2]")
def moved_block(x: Array, start: Array) -> Results:
    """A slice of a symbolic size that starts too late is moved inside the tensor."""
    return {"block": lax.dynamic_slice(x, jnp.abs(start) + 1, (x.shape[0], 2))}


@program("float32[b, 16]")
def half_floats(x: Array) -> Results:
    """XLA rounds after each op, so a square overflows, and the greatest of some sums is one of them."""
    half = (x * 200).astype(jnp.float16)
    narrow = x.astype(jnp.bfloat16)
    return {
        "overflow": (half * half / half).astype(jnp.float32),
        "rounded": lax.bitcast_convert_type(narrow * narrow * narrow + narrow, jnp.uint16),
        "best": jnp.argmax(narrow * narrow + narrow, 1),
    }
