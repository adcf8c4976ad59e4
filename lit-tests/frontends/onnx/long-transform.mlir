// RUN: tenon run %s --input 'x=[[[0],[1]]]' --input n=30011 --memory-limit 64MB | FileCheck %s
// RUN: tenon run %s --input 'x=[[[0],[1]]]' --input n=262147 --memory-limit 256MB | FileCheck %s --check-prefix=COMPOSED

// The length is a prime that only the run knows. The matrix of a quadratic transform would take gigabytes.
// The terms of a delayed impulse are the roots of unity, and sin(2 pi / 30011) is 0.00020936274.
// CHECK: term: float32[2] = [1.0, -0.0002093627{{[0-9]?}}]
// This length is too long for `core.fft`, and sin(2 pi / 262147) is 0.000023968175.
// COMPOSED: term: float32[2] = [1.0, -2.396817{{[0-9]?}}e-5]
func.func @main(%x: tensor<1x2x1xf32>, %n: tensor<i64>) -> !core.any attributes {inputs = ["x", "n"], outputs = ["term"]} {
  %spectrum = "onnx.DFT"(%x, %n) : (tensor<1x2x1xf32>, tensor<i64>) -> !core.any
  %position = "onnx.Constant"() {value_ints = [0, 1]} : () -> tensor<2xi64>
  %term = "onnx.GatherND"(%spectrum, %position) : (!core.any, tensor<2xi64>) -> !core.any
  return %term : !core.any
}
