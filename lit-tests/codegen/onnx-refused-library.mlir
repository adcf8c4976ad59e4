// RUN: not tenon export %s --to onnx --output %t.onnx 2>&1 | FileCheck %s

// CHECK: node "factor": core.cholesky cannot be exported to ONNX
func.func @main(%x: tensor<4x4xf32>) -> tensor<4x4xf32> attributes {inputs = ["x"], outputs = ["y"]} {
  %y = core.cholesky %x : tensor<4x4xf32> loc("factor")
  return %y : tensor<4x4xf32>
}
