// RUN: opt-tool %s --shape-inference | FileCheck %s

// The declared extent of a row gives the shape of a stack of no rows, so inference must not forget it.
// CHECK: "onnx.Add"{{.*}} -> tensor<1xi64>
// CHECK: "onnx.Slice"{{.*}} -> tensor<2xf32>
func.func @main(%x: tensor<?xf32>, %count: tensor<i64>, %go: tensor<i1>) -> !core.any {
  %rows = "onnx.Loop"(%count, %go) ({
  ^bb0(%step: tensor<i64>, %go_on: tensor<i1>):
    %two = "onnx.Constant"() {value = dense<2> : tensor<1xi64>} : () -> tensor<1xi64>
    %stop = "onnx.Add"(%two, %step) : (tensor<1xi64>, tensor<i64>) -> !core.any
    %start = "onnx.Sub"(%stop, %two) : (!core.any, tensor<1xi64>) -> !core.any
    %row = "onnx.Slice"(%x, %start, %stop) : (tensor<?xf32>, !core.any, !core.any) -> tensor<2xf32>
    "onnx.Yield"(%go_on, %row) : (tensor<i1>, tensor<2xf32>) -> ()
  }) : (tensor<i64>, tensor<i1>) -> !core.any
  return %rows : !core.any
}
