// RUN: not tenon export %s --to onnx --output %t.onnx 2>&1 | FileCheck %s

// CHECK: node "gamma": lgamma of f32 cannot be exported to ONNX
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> attributes {inputs = ["x"], outputs = ["y"]} {
  %y = core.lgamma %x : tensor<4xf32> loc("gamma")
  return %y : tensor<4xf32>
}
