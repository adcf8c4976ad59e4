// RUN: opt-tool %s --split-input-file --verify-diagnostics --legalize | FileCheck %s

// The square stays f32, also through a view, and only the output is rounded.
// CHECK-LABEL: func.func @between_ops
// CHECK: core.mul
// CHECK-NOT: core.cast
// CHECK: core.sqrt
// CHECK-NEXT: core.cast {{.*}}{to = f16}
// CHECK-NEXT: return
func.func @between_ops(%x: tensor<2x3xf16>) -> tensor<*xf16> {
  %square = "onnx.Mul"(%x, %x) : (tensor<2x3xf16>, tensor<2x3xf16>) -> tensor<*xf16>
  %turned = "onnx.Transpose"(%square) : (tensor<*xf16>) -> tensor<*xf16>
  %y = "onnx.Sqrt"(%turned) : (tensor<*xf16>) -> tensor<*xf16>
  return %y : tensor<*xf16>
}

// A Cast rounds its result, and reads its operand as it is rounded.
// CHECK-LABEL: func.func @at_casts
// CHECK: core.cast %arg0 {to = bf16}
// CHECK-NEXT: core.cast {{.*}}{to = f32}
// CHECK-NEXT: core.sqrt
// CHECK-NEXT: core.cast {{.*}}{to = bf16}
// CHECK-NEXT: core.cast {{.*}}{to = f32}
// CHECK-NEXT: return
func.func @at_casts(%x: tensor<4xf32>) -> tensor<*xf32> {
  %narrow = "onnx.Cast"(%x) {to = 16} : (tensor<4xf32>) -> tensor<*xbf16>
  %root = "onnx.Sqrt"(%narrow) : (tensor<*xbf16>) -> tensor<*xbf16>
  %y = "onnx.Cast"(%root) {to = 1} : (tensor<*xbf16>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// TensorFlow itself rounds after each op.
// CHECK-LABEL: func.func @tensorflow
// CHECK: core.mul
// CHECK-NEXT: core.cast {{.*}}{to = f16}
// CHECK-NEXT: core.cast {{.*}}{to = f32}
// CHECK-NEXT: core.sqrt
func.func @tensorflow(%x: tensor<2x3xf16>) -> tensor<*xf16> {
  %square = "tf.Mul"(%x, %x) : (tensor<2x3xf16>, tensor<2x3xf16>) -> tensor<*xf16>
  %y = "tf.Sqrt"(%square) : (tensor<*xf16>) -> tensor<*xf16>
  return %y : tensor<*xf16>
}

// -----

module attributes {tenon.numerics = "strict"} {
  // CHECK-LABEL: func.func @strict
  // CHECK: core.mul
  // CHECK-NEXT: core.cast {{.*}}{to = f16}
  // CHECK-NEXT: core.cast {{.*}}{to = f32}
  // CHECK-NEXT: core.sqrt
  func.func @strict(%x: tensor<2x3xf16>) -> tensor<*xf16> {
    %square = "onnx.Mul"(%x, %x) : (tensor<2x3xf16>, tensor<2x3xf16>) -> tensor<*xf16>
    %y = "onnx.Sqrt"(%square) : (tensor<*xf16>) -> tensor<*xf16>
    return %y : tensor<*xf16>
  }
}
