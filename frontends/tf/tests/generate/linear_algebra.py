"""Factorisations and solvers."""

import numpy as np
import tensorflow as tf
from harness import apply, graph_case


def well_conditioned(random, *shape, dtype=np.float32):
    """Either triangle makes a positive definite matrix. The two differ, so reading the wrong one shows."""
    return (np.round(random.uniform(-1, 1, shape) * 16) / 16 + shape[-1] * np.eye(shape[-1])).astype(dtype)


@graph_case()
def triangular(g):
    """Cholesky factors and triangular systems: both triangles, broadcast batches, and matrices that have no answer."""
    a = g.input(well_conditioned(g.random, 2, 1, 11, 11), np.zeros((2, 1, 0, 0), np.float32))
    b = g.input(g.random.integers(-9, 9, (3, 11, 4)).astype(np.float32), np.zeros((1, 0, 4), np.float32))
    doubles = g.input(well_conditioned(g.random, 5, 5, dtype=np.float64))
    g.op("Cholesky", a)
    g.op("Cholesky", doubles)
    g.op("MatrixTriangularSolve", a, b)
    g.op("MatrixTriangularSolve", a, b, adjoint=True)
    g.op("MatrixTriangularSolve", a, b, lower=False)
    g.op("MatrixTriangularSolve", a, b, lower=False, adjoint=True)
    g.op("MatrixTriangularSolve", doubles, g.floats(2, 5, 1, dtype=np.float64))

    # Indefinite, singular, with a NaN, and sound. TensorFlow leaves the upper triangle of a failure unwritten.
    odd = g.input([[[4.0, 9], [2, -1]], [[4, 9], [2, 1]], [[4, 9], [2, np.nan]], [[4, 9], [2, 5]]])
    g.expect(tf.linalg.band_part(apply("Cholesky", odd), -1, 0))
    g.op("MatrixTriangularSolve", g.input([[2.0, 9], [1, 0]]), g.input([[2.0, 2], [3, 1]]))
