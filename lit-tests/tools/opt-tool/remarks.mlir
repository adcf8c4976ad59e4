// Fusion says why it stores a tensor, but only if it is asked.
// RUN: opt-tool %s --default-pipeline --remarks -o %t 2>&1 | FileCheck %s
// RUN: opt-tool %s --default-pipeline --verify-diagnostics
// RUN: not opt-tool %s --default-pipeline --verify-diagnostics --remarks -o %t 2>&1 | FileCheck %s --check-prefix=UNANNOUNCED

// CHECK: remarks.mlir:{{[0-9]+}}:13: remark: node "factor" (onnx.Exp):
// CHECK-NEXT: "onnx.Exp"(%row)
// CHECK-NEXT: ^
// UNANNOUNCED: error: node "factor" (onnx.Exp): unexpected remark:
func.func @main(%x: tensor<32x64xf32>, %row: tensor<64xf32>) -> tensor<*xf32> {
  %factor = "onnx.Exp"(%row) : (tensor<64xf32>) -> tensor<*xf32> loc("factor")
  %y = "onnx.Mul"(%x, %factor) : (tensor<32x64xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}
