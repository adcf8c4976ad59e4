// RUN: opt-tool %s --pass-pipeline='builtin.module(legalize,func.func(canonicalize,fuse))' | FileCheck %s

// CHECK-LABEL: func.func @elementwise_chain
// CHECK: kernel.fused
// CHECK-NOT: kernel.fused
// CHECK: core.add
// CHECK: core.tanh
// CHECK: core.mul
// CHECK: kernel.write
// CHECK-NOT: kernel.fused
func.func @elementwise_chain(%x: tensor<?x64xf32>, %bias: tensor<64xf32>) -> tensor<*xf32> {
  %sum = "onnx.Add"(%x, %bias) : (tensor<?x64xf32>, tensor<64xf32>) -> tensor<*xf32>
  %gate = "onnx.Tanh"(%sum) : (tensor<*xf32>) -> tensor<*xf32>
  %y = "onnx.Mul"(%sum, %gate) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// One kernel per row: the exponentials are stored in scratch memory by the loop that sums them.
// CHECK-LABEL: func.func @softmax_rows
// CHECK: kernel.fused {{.*}}{rank = 1}
// CHECK: kernel.fold {{.*}}["max"]
// CHECK: kernel.scratch {{.*}}tensor<128xf32>
// CHECK: kernel.fold {{.*}}["add"]
// CHECK: core.exp
// CHECK: kernel.write
// CHECK-NOT: core.exp
// CHECK-NOT: kernel.fused
func.func @softmax_rows(%x: tensor<?x128xf32>) -> tensor<*xf32> {
  %y = "onnx.Softmax"(%x) : (tensor<?x128xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// Computing the exponential in the second kernel would repeat it for every row.
// CHECK-LABEL: func.func @broadcast_work_is_not_repeated
// CHECK: kernel.fused {{.*}}tensor<64xf32>
// CHECK: core.exp
// CHECK: kernel.fused {{.*}}tensor<32x64xf32>
// CHECK-NOT: core.exp
func.func @broadcast_work_is_not_repeated(%x: tensor<32x64xf32>, %row: tensor<64xf32>) -> tensor<*xf32> {
  %scale = "onnx.Exp"(%row) : (tensor<64xf32>) -> tensor<*xf32>
  %y = "onnx.Mul"(%x, %scale) : (tensor<32x64xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @two_results
// CHECK: :2 = kernel.fused
// CHECK-NOT: kernel.fused
func.func @two_results(%x: tensor<100xf32>) -> (tensor<*xf32>, tensor<*xf32>) {
  %root = "onnx.Sqrt"(%x) : (tensor<100xf32>) -> tensor<*xf32>
  %y = "onnx.Neg"(%root) : (tensor<*xf32>) -> tensor<*xf32>
  return %root, %y : tensor<*xf32>, tensor<*xf32>
}

// CHECK-LABEL: func.func @reshape_copies_nothing
// CHECK-NOT: kernel.fused
// CHECK: kernel.view %arg0
// CHECK-NEXT: return
func.func @reshape_copies_nothing(%x: tensor<2x3x4xf32>) -> tensor<*xf32> {
  %y = "onnx.Flatten"(%x) : (tensor<2x3x4xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}
