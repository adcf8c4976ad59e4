// RUN: tenon explain %s | FileCheck %s
// RUN: tenon explain %s --dot | FileCheck %s --check-prefix=DOT
// RUN: tenon explain %s --code clif | FileCheck %s --check-prefix=CLIF

// CHECK: kernels:
// CHECK-NEXT: kernel.fused -> tensor<64xf32>
// CHECK-NEXT: from "a \"quoted\" <name>" (onnx.Exp)
// CHECK-NEXT: kernel.fused -> tensor<32x64xf32>
// CHECK-NEXT: from "rectify" (onnx.Relu)
// CHECK-NEXT: from "scale" (onnx.Mul)
// CHECK-NEXT: stored rather than fused:
// CHECK-NEXT: (onnx.Exp): core.exp -> tensor<64xf32> is stored: its elements are read more than once
// CHECK: memory:
// CHECK-NEXT: frame 0..256: memref<64xf32>
// CHECK-NEXT: pool: memref<32x64xf32>

// DOT: [[EXP:op[0-9]+]] [style=solid label="kernel.fused -> tensor<64xf32>\n\"a \\\"quoted\\\" <name>\" (onnx.Exp)"]
// DOT: [[EXP]] -> op

// CLIF: = %routine.return_tensor sig
// CLIF: return v
func.func @main(%x: tensor<32x64xf32>, %row: tensor<64xf32>) -> tensor<*xf32> attributes {inputs = ["x", "row"], outputs = ["y"]} {
  %factor = "onnx.Exp"(%row) : (tensor<64xf32>) -> tensor<*xf32> loc("a \"quoted\" <name>")
  %scaled = "onnx.Mul"(%x, %factor) : (tensor<32x64xf32>, tensor<*xf32>) -> tensor<*xf32> loc("scale")
  %y = "onnx.Relu"(%scaled) : (tensor<*xf32>) -> tensor<*xf32> loc("rectify")
  return %y : tensor<*xf32>
}
