// RUN: opt-tool %s --split-input-file --pass-pipeline='builtin.module(legalize,func.func(canonicalize,fuse))' | FileCheck %s

// CHECK-LABEL: func.func @scale_and_shift
// CHECK: core.mul_contract
func.func @scale_and_shift(%x: tensor<64xf32>, %a: tensor<64xf32>, %b: tensor<64xf32>) -> tensor<64xf32> {
  %p = core.mul %x, %a : tensor<64xf32>
  %y = core.add %p, %b : tensor<64xf32>
  return %y : tensor<64xf32>
}

// One division for each row.
// CHECK-LABEL: func.func @softmax
// CHECK: %[[ONE:[0-9]+]] = core.constant dense<1.0>
// CHECK: core.div %[[ONE]], %
// CHECK-NOT: core.div
// CHECK: return
func.func @softmax(%x: tensor<?x128xf32>) -> tensor<*xf32> {
  %y = "onnx.Softmax"(%x) : (tensor<?x128xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @thresholded_softmax
// CHECK-NOT: dense<1.0>
// CHECK: core.div
// CHECK: return
func.func @thresholded_softmax(%x: tensor<?x128xf32>, %least: tensor<f32>) -> tensor<*xi1> {
  %p = "onnx.Softmax"(%x) : (tensor<?x128xf32>) -> tensor<*xf32>
  %y = "onnx.Less"(%p, %least) : (tensor<*xf32>, tensor<f32>) -> tensor<*xi1>
  return %y : tensor<*xi1>
}

// -----

module attributes {tenon.numerics = "strict"} {
  // CHECK-LABEL: func.func @strict
  // CHECK-NOT: dense<1.0>
  // CHECK: core.div
  // CHECK-NOT: core.mul_contract
  // CHECK: return
  func.func @strict(%x: tensor<?x128xf32>, %a: tensor<f32>) -> tensor<*xf32> {
    %p = "onnx.Softmax"(%x) : (tensor<?x128xf32>) -> tensor<*xf32>
    %q = "onnx.Mul"(%p, %a) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    %y = "onnx.Add"(%q, %a) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    return %y : tensor<*xf32>
  }
}
