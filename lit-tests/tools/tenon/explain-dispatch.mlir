// RUN: tenon explain %s | FileCheck %s
// CHECK: core.dispatch
// CHECK: compiled at run time
// CHECK-NEXT: "rectify" (onnx.Relu): needs the rank of operand 0, which comes from input "x"
// CHECK-NEXT: memory:

// With the shape of the input, nothing waits.
// RUN: tenon explain %s --input 'x=[[1,2,3],[4,5,6]]' | FileCheck %s --check-prefix=SHAPED --implicit-check-not=dispatch
// SHAPED: kernel.fused -> tensor<2x3xf32>
// SHAPED-NOT: compiled at run time

// RUN: not tenon explain %s --input z=1 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: the model has no input "z"

func.func @main(%x: tensor<*xf32>) -> tensor<*xf32> attributes {inputs = ["x"], outputs = ["y"]} {
  %y = "onnx.Relu"(%x) : (tensor<*xf32>) -> tensor<*xf32> loc("rectify")
  return %y : tensor<*xf32>
}
