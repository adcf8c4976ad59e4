// RUN: tenon export %s --to onnx --output %t.onnx
// RUN: tenon run %t.onnx --input 'x=[0,1.25,5,9]' --input 'at=[3]' | FileCheck %s
// RUN: not tenon run %t.onnx --input 'x=[0,1.25,5,9]' --input 'at=[-1]' 2>&1 | FileCheck %s --check-prefix=NEGATIVE

// The tail of erfc keeps its digits.
// CHECK: tail: float32[4] = [1.0, 0.077099{{[0-9]*}}, 1.53745{{[0-9]*}}e-12, 4.13703{{[0-9]*}}e-37]
// CHECK: picked: float32[1] = [9.0]
// An index that may not count from the end does not do so in the exported model.
// NEGATIVE: out of range
func.func @main(%x: tensor<4xf32>, %at: tensor<1xi64>) -> (tensor<4xf32>, tensor<1xf32>)
    attributes {inputs = ["x", "at"], outputs = ["tail", "picked"]} {
  %tail = core.erfc %x : tensor<4xf32>
  %picked = core.gather %x, %at {follows = [-1], wrap = false} : tensor<1xf32>
  return %tail, %picked : tensor<4xf32>, tensor<1xf32>
}
