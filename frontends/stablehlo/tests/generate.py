"""Writes `cases/`: each program of `programs.py` as `jax.export` serialises it, with the results that JAX gives.

Run `python generate.py` with JAX and TensorFlow installed, and check the cases with `tenon check cases`.
With the names of programs as arguments, only those are written.
"""

import inspect
import itertools
import json
import sys
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import export
from jax.extend.backend import get_backend
from jaxlib.mlir.dialects import stablehlo
from programs import PROGRAMS, Program, shapes

CASES = Path(__file__).parent / "cases"

# The values of the symbolic extents, one mapping per run.
RUNS = [{"b": 2, "t": 5, "n": 6, "m": 7, "h": 3}, {"b": 1, "t": 1, "n": 1, "m": 2, "h": 1}]

Arrays = dict[str, Any]


def parse(argument: str) -> tuple[np.dtype[Any], str]:
    dtype, shape = argument.removesuffix("]").split("[")
    return np.dtype(dtype), shape


def sample(argument: str, extents: dict[str, int], extreme: bool, rng: np.random.Generator) -> Any:
    dtype, spelled = parse(argument)
    factors = [extent.strip().split("*") for extent in spelled.split(",") if extent]
    shape = [int(np.prod([extents.get(factor) or int(factor) for factor in extent])) for extent in factors]
    plain: Any
    if dtype.kind == "f":
        plain, rare = rng.standard_normal(shape), [np.nan, np.inf, -np.inf, 0.0, -0.0, 0.5, -2.5, 1.0, -1.0]
    else:
        plain, rare = rng.integers(-7, 8, shape), [np.iinfo(dtype).min, np.iinfo(dtype).max, 0, -1, 31, 32]
    return np.where(extreme & (rng.random(shape) < 0.4), rng.choice(rare, shape), plain).astype(dtype)


def inputs_of(program: Program) -> list[Arrays]:
    rng = np.random.default_rng(0)
    arguments = dict(zip(inspect.signature(program.function).parameters, program.arguments, strict=True))
    return [{name: sample(kind, run, program.extreme, rng) for name, kind in arguments.items()} for run in RUNS]


def write_case(name: str, content: bytes, runs: list[tuple[Arrays, Arrays | None]], **description: Any) -> None:
    folder = CASES / name
    folder.mkdir(parents=True, exist_ok=True)
    description = {
        "model": "model.mlirbc",
        "oracle": f"jax {jax.__version__}",
        "rtol": 1e-4,
        "atol": 1e-5,
    } | description
    (folder / "case.json").write_text(json.dumps(description, indent=1) + "\n")
    (folder / str(description["model"])).write_bytes(content)
    for run, (inputs, outputs) in enumerate(runs):
        np.savez_compressed(folder / f"{run}.in.npz", **inputs)
        if outputs is not None:
            np.savez_compressed(folder / f"{run}.out.npz", **outputs)


def exported(program: Program) -> export.Exported:
    scope = export.SymbolicScope()
    kinds = map(parse, program.arguments)
    specs = [jax.ShapeDtypeStruct(export.symbolic_shape(shape, scope=scope), dtype) for dtype, shape in kinds]
    return export.export(jax.jit(program.function))(*specs)


def write_program(program: Program) -> None:
    with jax.enable_x64(program.x64):
        function = jax.jit(program.function)
        runs: list[tuple[Arrays, Arrays | None]] = [(inputs, dict(function(**inputs))) for inputs in inputs_of(program)]
        model = exported(program).mlir_module_serialized
    write_case(program.function.__name__, model, runs, about=program.function.__doc__)


def write_refusals() -> None:
    """Inputs that break what the symbolic shapes promise, and an op that Tenon lacks."""
    model = exported(next(program for program in PROGRAMS if program.function is shapes)).mlir_module_serialized
    sizes = [((2, 3, 3), 2), ((2, 4, 3), 1), ((0, 4, 3), 0)]
    runs: list[tuple[Arrays, Arrays | None]]
    runs = [({"x": np.ones(x, np.float32), "y": np.ones(y, np.float32)}, None) for x, y in sizes]
    write_case("wrong_shapes", model, runs, about="An odd extent, two batches, no batch.", error=["polymorphic shapes"])

    a = np.eye(2, dtype=np.float32)
    model = export.export(jax.jit(lambda a: jax.numpy.linalg.eig(a)[0]))(a).mlir_module_serialized
    write_case("unknown_call", model, [({"a": a}, None)], about="A routine that Tenon lacks.", error=["lapack_sgeev"])


def write_graph_def() -> None:
    """Two `XlaCallModule` nodes in one graph, of which one is for several platforms."""
    import tensorflow as tf
    from jax.experimental import jax2tf

    def centre(x: jax.Array) -> jax.Array:
        return jax.lax.platform_dependent(x, cpu=lambda x: x - x.mean(0), default=lambda x: x)

    first = jax2tf.convert(centre, polymorphic_shapes=["b, 3"], native_serialization_platforms=["tpu", "cpu"])
    second = jax2tf.convert(jax.nn.softmax, polymorphic_shapes=["b, 3"], with_gradient=False)
    function = tf.function(lambda x: tf.identity(second(first(x) * 2), name="y"), autograph=False)
    graph = function.get_concrete_function(tf.TensorSpec([None, 3], tf.float32, "x")).graph.as_graph_def()
    inputs = [sample("float32[n, 3]", run, False, np.random.default_rng(0)) for run in RUNS]
    runs: list[tuple[Arrays, Arrays | None]] = [({"x": x}, {"y": jax.nn.softmax(centre(x) * 2)}) for x in inputs]
    model = graph.SerializeToString(deterministic=True)
    write_case("graph_def", model, runs, about=write_graph_def.__doc__, model="model.pb", outputs=["y"])

    for node in graph.node:
        if node.op == "XlaCallModule":
            node.attr["disabled_checks"].list.s.append(b"shape_assertions")
    empty = np.zeros((0, 3), np.float32)
    about = "With its shape assertions disabled, a module takes a batch of 0."
    model = graph.SerializeToString(deterministic=True)
    write_case("unchecked_shapes", model, [({"x": empty}, {"y": empty})], about=about, model="model.pb", outputs=["y"])


def triangular_module(batch: int | str, side: int | str) -> str:
    """Every form of both ops, of which JAX writes only some."""
    square = f"tensor<{batch}x{side}x{side}xf32>"
    tall = f"tensor<{batch}x{side}x3xf32>"
    wide = f"tensor<{batch}x3x{side}xf32>"
    flags = ["true", "false"]
    results = [(f"stablehlo.cholesky %a, lower = {lower} : {square}", square) for lower in flags]
    transposes = ["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"]
    for left, lower, transpose, unit in itertools.product(flags, flags, transposes, flags):
        operand, ty = ("%tall", tall) if left == "true" else ("%wide", wide)
        attributes = f"left_side = {left}, lower = {lower}, unit_diagonal = {unit}"
        attributes += f", transpose_a = #stablehlo<transpose {transpose}>"
        results.append(
            (f'"stablehlo.triangular_solve"(%a, {operand}) <{{{attributes}}}> : ({square}, {ty}) -> {ty}', ty)
        )
    body = "\n".join(f"%{index} = {op}" for index, (op, _) in enumerate(results))
    values = ", ".join(f"%{index}" for index in range(len(results)))
    types = ", ".join(ty for _, ty in results)
    arguments = f'%a: {square} loc("a"), %tall: {tall} loc("tall"), %wide: {wide} loc("wide")'
    return f"func.func public @main({arguments}) -> ({types}) {{\n{body}\nreturn {values} : {types}\n}}"


def write_triangular() -> None:
    """Both triangles and sides, transposes and unit diagonals, as XLA runs them. One matrix has no factor."""
    rng = np.random.default_rng(0)
    backend = get_backend()
    runs: list[tuple[Arrays, Arrays | None]] = []
    for batch, side in [(3, 5), (1, 1), (2, 0)]:
        a = rng.uniform(-0.5, 0.5, (batch, side, side)) + 3 * np.eye(side)
        a[2:] *= -1
        inputs = {"a": a, "tall": rng.normal(size=(batch, side, 3)), "wide": rng.normal(size=(batch, 3, side))}
        inputs = {name: array.astype(np.float32) for name, array in inputs.items()}
        compiled = backend.compile_and_load(triangular_module(batch, side), backend.devices()[:1])
        outputs = compiled.execute([jax.device_put(array) for array in inputs.values()])
        runs.append((inputs, {f"output{index}": output for index, output in enumerate(outputs)}))
    model = stablehlo.serialize_portable_artifact_str(triangular_module("?", "?"), stablehlo.get_current_version())
    write_case("triangular", model, runs, about=write_triangular.__doc__)


def write_cholesky_solve() -> None:
    """An export for TPUs has StableHLO's own linear algebra, where one for CPUs calls LAPACK."""

    def solve(x: jax.Array, y: jax.Array) -> Arrays:
        factor = jax.numpy.linalg.cholesky(x @ x.T + jax.numpy.eye(x.shape[0]))
        return {"factor": factor, "solution": jax.scipy.linalg.cho_solve((factor, True), y)}

    inputs = inputs_of(Program(solve, ("float32[6, 4]", "float32[6, 2]"), extreme=False, x64=False))[0]
    model = export.export(jax.jit(solve), platforms=["tpu"])(*inputs.values()).mlir_module_serialized
    write_case("cholesky_solve", model, [(inputs, solve(**inputs))], about=write_cholesky_solve.__doc__)


def write_platforms() -> None:
    """An export for several platforms, as `serialize()` saves it and as a bare module."""

    def pick(x: jax.Array) -> Arrays:
        scaled = jax.lax.platform_dependent(x, cpu=lambda x: 2 * x, default=lambda x: -x)
        return {"scaled": scaled, "q": jax.numpy.linalg.qr(x)[0], "inverse": jax.numpy.linalg.inv(x)}

    x = sample("float32[3, 3]", {}, False, np.random.default_rng(0))
    on_cpu = pick(x)
    saved = export.export(jax.jit(pick), platforms=["cuda", "cpu"])(x).serialize()
    write_case("serialized", bytes(saved), [({"x": x}, on_cpu)], about=write_platforms.__doc__, model="model.jax")

    module = export.export(jax.jit(pick), platforms=["tpu", "cpu"])(x).mlir_module_serialized
    runs: list[tuple[Arrays, Arrays | None]]
    runs = [({"x": x}, on_cpu | {"scaled": -x}), ({"x": x, "_platform_index": np.int32(1)}, on_cpu)]
    write_case("platforms", module, runs, about="A bare module runs as on its first platform, unless it is told.")


if __name__ == "__main__":
    # Keeps the paths of this machine out of the modules.
    jax.config.update("jax_traceback_in_locations_limit", 0)
    for each in PROGRAMS:
        if each.function.__name__ in sys.argv[1:] or not sys.argv[1:]:
            write_program(each)
    if not sys.argv[1:] or "refusals" in sys.argv[1:]:
        write_refusals()
    if not sys.argv[1:] or "platforms" in sys.argv[1:]:
        write_platforms()
    if not sys.argv[1:]:
        write_graph_def()
    if not sys.argv[1:] or "triangular" in sys.argv[1:]:
        write_triangular()
        write_cholesky_solve()
