// RUN: opt-tool %s --split-input-file --verify-diagnostics --legalize
// RUN: opt-tool %s --split-input-file --legalize --remarks -o %t 2>&1 | FileCheck %s
// CHECK: remarks.mlir:{{[0-9]+}}:{{[0-9]+}}: remark: node "sum" (onnx.ReduceSum): needs the value
// CHECK-NEXT: "onnx.ReduceSum"(%x, %wide)

// Only the op that is blocked has a remark, and not those that wait for it.
func.func @main(%x: tensor<2x3xf32>, %axes: tensor<1xi32>) -> tensor<*xf32> attributes {inputs = ["x", "axes"]} {
  %wide = "onnx.Cast"(%axes) {to = 7} : (tensor<1xi32>) -> tensor<1xi64> loc("widen")
  // expected-remark @below {{needs the value of operand 1, which comes from input "axes", through node "widen" (onnx.Cast)}}
  %sum = "onnx.ReduceSum"(%x, %wide) : (tensor<2x3xf32>, tensor<1xi64>) -> tensor<*xf32> loc("sum")
  %y = "onnx.Relu"(%sum) : (tensor<*xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// -----

func.func @main(%c: tensor<i1>, %vector: tensor<2xf32>, %matrix: tensor<2x2xf32>) -> tensor<*xf32> {
  %either = "onnx.If"(%c) ({
    "onnx.Yield"(%vector) : (tensor<2xf32>) -> ()
  }, {
    "onnx.Yield"(%matrix) : (tensor<2x2xf32>) -> ()
  }) : (tensor<i1>) -> tensor<*xf32> loc("choose")
  // expected-remark @below {{needs the rank of operand 0, which comes from node "choose" (onnx.If)}}
  %y = "onnx.Relu"(%either) : (tensor<*xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}
