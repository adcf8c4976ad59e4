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


def general(random, *shape, dtype=np.float32):
    """Matrices that need pivoting, with complex elements if the type has them."""
    parts = np.round(random.uniform(-2, 2, (2, *shape)) * 16) / 16
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


@graph_case()
def general_systems(g):
    """Inverses, determinants, LU factors and solvers, real and complex, and on empty batches."""
    g.tolerance = {"rtol": 1e-3, "atol": 1e-4}
    for dtype in (np.float32, np.complex128):
        a = g.input(general(g.random, 2, 5, 5, dtype=dtype), general(g.random, 0, 3, 3, dtype=dtype))
        b = g.input(general(g.random, 2, 5, 2, dtype=dtype), general(g.random, 0, 3, 1, dtype=dtype))
        g.op("MatrixInverse", a)
        g.op("MatrixSolve", a, b, adjoint=True)
        g.op("MatrixDeterminant", a)
        g.op("LogMatrixDeterminant", a)
        g.op("MatrixTriangularSolve", a, b, adjoint=True)
        g.op("Cholesky", tf.matmul(a, a, adjoint_b=True))
    g.op("Lu", g.input(general(g.random, 3, 4, 4)))
    singular = g.input([[[1.0, 2], [2, 4]], [[0, 0], [0, 0]], [[0, 1], [1, 0]]])
    g.op("MatrixDeterminant", singular)
    g.op("LogMatrixDeterminant", singular)
    g.op("TridiagonalSolve", g.input(general(g.random, 2, 3, 6)), g.input(general(g.random, 2, 6, 2)))

    a = g.input(general(g.random, 2, 6, 3), general(g.random, 1, 3, 5))
    b = g.input(general(g.random, 2, 6, 2), general(g.random, 1, 3, 1))
    g.op("MatrixSolveLs", a, b, np.float64(0.5))
    g.op("MatrixSolveLs", a, b, np.float64(0), fast=False)


@graph_case()
def singular_inverse(g):
    """A matrix with a pivot of zero has no inverse."""
    g.errors = ["not invertible"]
    g.op("MatrixInverse", g.faults([[1.0, 2], [3, 4]], [[1.0, 2], [2, 4]]))


@graph_case()
def decompositions(g):
    """QR, eigenvalues and singular values. Of vectors whose signs are open, only products are compared."""
    for dtype in (np.float32, np.complex128):
        tall, wide = general(g.random, 2, 6, 4, dtype=dtype), general(g.random, 1, 3, 5, dtype=dtype)
        a = g.input(tall, wide, np.zeros((1, 3, 2), dtype))
        g.op("Qr", a)
        g.op("Qr", a, full_matrices=True)
        s, u, v = apply("Svd", a)
        g.expect(s, tf.matmul(u * s[:, None, :], v, adjoint_b=True), tf.matmul(u, u, adjoint_a=True))
        _, u, v = apply("Svd", a, full_matrices=True)
        g.expect(tf.matmul(u, u, adjoint_a=True), tf.matmul(v, v, adjoint_a=True))

        # The upper triangle must not be read. The last matrix has a repeated eigenvalue.
        matrices = [general(g.random, 2, n, n, dtype=dtype) for n in (7, 4)] + [np.ones((1, 3, 3), dtype)]
        square = g.input(*[m - (1j * m.imag * np.eye(m.shape[-1]) if dtype != np.float32 else 0) for m in matrices])
        e, v = apply("SelfAdjointEigV2", square)
        g.expect(e, tf.matmul(v * e[:, None, :], v, adjoint_b=True), tf.matmul(v, v, adjoint_a=True))
