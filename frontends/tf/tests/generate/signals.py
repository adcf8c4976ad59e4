"""Complex numbers, Fourier transforms and audio."""

import struct

import numpy as np
import tensorflow as tf
from harness import apply, graph_case, v1
from linear_algebra import general


@graph_case()
def complex_arithmetic(g):
    """Complex inputs, constants and results, through arithmetic, functions, views and products."""
    z = g.input(general(g.random, 3, 4, dtype=np.complex64), np.zeros((0, 4), np.complex64))
    w = g.input(general(g.random, 4, dtype=np.complex64))
    for name in "Neg Exp Expm1 Log Log1p Sqrt Rsqrt Sin Cos Tan Sinh Cosh Tanh Sigmoid Asin Acos Atan".split():
        g.op(name, z)
    for name in "Asinh Acosh Atanh Sign Square Reciprocal Conj Real Imag Angle ComplexAbs ZerosLike OnesLike".split():
        g.op(name, z)
    for name in "AddV2 Sub Mul RealDiv Pow SquaredDifference DivNoNan Equal".split():
        g.op(name, z, w)
    for name in ("TanhGrad", "SigmoidGrad", "SqrtGrad", "RsqrtGrad", "ReciprocalGrad"):
        g.op(name, z, z * w)
    g.expect(z * tf.constant(2 - 1j, tf.complex64) + v1.constant([1j, 2], tf.complex64, [4]))
    g.expect(tf.reduce_sum(z, 0), tf.reduce_mean(z, 1), tf.cumsum(z, 1), tf.cast(z, tf.complex128))
    g.expect(tf.reduce_prod(z, 1), tf.math.cumprod(z, 1, exclusive=True))
    g.expect(tf.pad(z, [[1, 0], [0, 2]]), tf.gather(z, [3, 0], axis=1), tf.concat([z, w[None]], 0)[::-1])
    g.expect(tf.linalg.adjoint(z), tf.matmul(z[None], z[None], adjoint_b=True), tf.einsum("ij,j->i", z, w))
    g.expect(tf.bitcast(z, tf.float32), tf.where(tf.abs(z) > 1, z, w), tf.complex(tf.abs(z), 1.0))
    g.op("ComplexAbs", g.input(np.array([3e300 + 4e300j, 3e-300j, 0, complex(np.inf, np.nan)])), Tout=tf.float64)


@graph_case()
def complex_control_flow(g):
    """Complex values in a loop, in a branch, and through ops that wait for a rank or for axes."""
    z = g.input(general(g.random, 2, 3, dtype=np.complex64))
    count = g.input(3, 0)
    _, grown = tf.while_loop(lambda i, _: i < count, lambda i, x: (i + 1, x * x * 0.25 + z), [0, z])
    g.expect(grown, tf.cond(count > 1, lambda: tf.math.conj(z), lambda: z[:1] * 1j))
    g.expect(tf.reduce_sum(z, g.input([0], [1])) * 1j)
    unranked = v1.placeholder(tf.complex64, None, name="unranked")
    g.runs[unranked] = [np.complex64(1 + 2j), general(g.random, 2, 1, 2, dtype=np.complex64)]
    g.expect(tf.abs(unranked * unranked), -unranked)


@graph_case()
def fourier(g):
    """Transforms of one to three axes, of lengths that are powers of two, odd, prime, and known only in a run."""
    g.tolerance = {"atol": 1e-4}
    z = g.input(general(g.random, 2, 3, 4, 7, dtype=np.complex64), general(g.random, 1, 1, 2, 67, dtype=np.complex64))
    for name in ("FFT", "IFFT", "FFT2D", "IFFT2D", "FFT3D", "IFFT3D"):
        g.op(name, z)
    x = tf.math.real(z)
    length = g.input([6], [61])
    g.op("RFFT", x, length)
    g.op("IRFFT", z, length)
    g.expect(tf.signal.rfft(x, [16]), tf.signal.irfft(z, [9]), tf.signal.rfft2d(x, [3, 5]))
    g.expect(tf.signal.irfft2d(tf.signal.rfft2d(x, [2, 6])), tf.signal.irfft3d(tf.signal.rfft3d(x, [2, 3, 8])))
    g.expect(tf.signal.rfft(tf.cast(x, tf.float64), [12]))


@graph_case()
def audio(g):
    """The spectrograms and cepstra of `tf.signal` and of the audio ops, also of a clip too short for a frame."""
    g.tolerance = {"rtol": 1e-3, "atol": 1e-4}
    clip = g.input(*[np.round(g.random.uniform(-1, 1, (n, 2)) * 64).astype(np.float32) / 64 for n in (300, 40)])
    g.op("AudioSpectrogram", clip, window_size=32, stride=50)
    power = apply("AudioSpectrogram", clip, window_size=100, stride=60, magnitude_squared=True)
    g.op("Mfcc", power, g.input(16000))
    g.op("Mfcc", power, 8000, lower_frequency_limit=300, filterbank_channel_count=9, dct_coefficient_count=5)

    spectra = tf.signal.stft(tf.transpose(clip), 30, 15)
    mels = tf.tensordot(tf.abs(spectra), tf.signal.linear_to_mel_weight_matrix(6, 17), 1)
    g.expect(tf.signal.mfccs_from_log_mel_spectrograms(tf.math.log(mels + 1e-3)))
    g.expect(tf.signal.inverse_stft(spectra, 30, 15))


def wav(samples, rate, extra=b""):
    """A file with a further chunk before its samples."""
    channels = samples.shape[1]
    form = struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, channels, rate, rate * channels * 2, channels * 2, 16)
    chunks = form + extra + struct.pack("<4sI", b"data", samples.size * 2) + samples.astype("<i2").tobytes()
    return struct.pack("<4sI4s", b"RIFF", len(chunks) + 4, b"WAVE") + chunks


@graph_case()
def wav_files(g):
    """Mono and stereo, cut and padded, with a chunk to skip; and a file that ends early."""
    g.errors = ["WAV file ends"]
    # An `.npz` drops the zero bytes at the end of a string.
    mono = wav(np.array([[-32768], [0], [32767], [-1]]), 8000)
    stereo = wav(g.random.integers(-30000, -1, (7, 2)), 44100, b"LIST\4\0\0\0abcd")
    contents = g.input(mono, stereo, stereo[:-4])
    g.op("DecodeWav", contents)
    g.op("DecodeWav", contents, desired_channels=3, desired_samples=5)
